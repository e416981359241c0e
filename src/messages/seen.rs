//! One message as it was met, with the lines around it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use regex::Regex;

use super::facts::Facts;
use super::pattern::Pattern;
use super::table::{MESSAGES, Message, fix_from};
use super::versions::USUAL_MAJOR;
use super::{Cause, Clue, Expect, read};
use crate::catalogue::Part;
use crate::cuda::{Arch, Fix};
use crate::util::{regex, unique};

/// How far above its text the label of one of CMake's messages may be.
const CMAKE_MESSAGE_LINES: usize = 8;

#[derive(Clone, Debug)]
pub struct Seen {
    pub(super) message: &'static Message,
    /// The line, without colour codes.
    pub line: String,
    /// How many spaces the line began with.
    indent: usize,
    pub(super) before: String,
    pub(super) after: String,
    /// What the whole log says.
    pub(super) facts: Arc<Facts>,
    groups: HashMap<&'static str, String>,
}

/// The entry that best explains one message, such as a compiler's diagnostic.
pub fn recognise(text: &str) -> Option<Seen> {
    let lowered = text.to_ascii_lowercase();
    let has_phrase = |message: &&Message| {
        message.phrases.iter().any(|phrase| lowered.contains(&phrase.to_ascii_lowercase()))
    };
    MESSAGES
        .iter()
        .filter(has_phrase)
        .filter(|message| message.find(text.as_bytes(), 0..0).is_some())
        .map(|message| Seen::new(message, text.as_bytes()))
        .filter(Seen::has_its_neighbours)
        .min_by_key(|seen| seen.message.rank)
}

impl Message {
    /// Whether a line that has the entry's number is this message. A number needs none of the words that the pattern
    /// asks for, unless they are what tells the entry from another of that number.
    pub(super) fn takes_its_number_in(&self, line: &[u8]) -> bool {
        !self.number_needs_pattern || self.find(line, 0..0).is_some()
    }

    /// Whether a line that has one of the phrases is this message. The answer is the part that tells it from others
    /// of its kind.
    pub(super) fn find(&self, line: &[u8], phrase: Range<usize>) -> Option<Range<usize>> {
        let matched = match &self.pattern {
            Some(pattern) => pattern.regex().find(line)?.range(),
            None => phrase,
        };
        let lacks_the_rest = self.also.as_ref().is_some_and(|also| !also.is_in(line));
        if lacks_the_rest || self.unless.as_ref().is_some_and(|unless| unless.is_in(line)) {
            return None;
        }
        let about_cuda = regex!(
            r"(?i-u:cuda|nvidia|nvml|call to cu|cuInit|GPUassert|CuError|CUresult|\.cu\b)|(?-u:\b)cu[A-Z][a-z]+[A-Z]"
        );
        if self.only_about_cuda && !about_cuda.is_match(&String::from_utf8_lossy(line)) {
            return None;
        }
        match self.cause.and_then(Cause::finder) {
            Some(find) => find(&String::from_utf8_lossy(line)).filter(|found| found.end <= line.len()),
            None => Some(matched),
        }
    }
}

impl Seen {
    pub(super) fn new(message: &'static Message, line: &[u8]) -> Self {
        let groups = message.pattern.iter().flat_map(|pattern| groups_of(pattern, line)).collect();
        let line = String::from_utf8_lossy(line);
        let (before, after, facts) = Default::default();
        Self { message, indent: indent_of(&line), line: line.trim().to_owned(), before, after, facts, groups }
    }

    pub fn cause(&self) -> Option<Cause> {
        self.message.cause
    }

    /// The text of a named group of the entry's patterns, or nothing if that took no part.
    pub fn group(&self, name: &str) -> &str {
        self.groups.get(name).map_or("", String::as_str)
    }

    /// The target that the message names.
    pub fn arch(&self) -> Option<Arch> {
        Arch::parse(self.group("arch"))
    }

    /// `None` if the rest of the log shows that the message is not what it seemed.
    pub fn clue(&self) -> Option<Clue> {
        if !self.has_its_neighbours() {
            return None;
        }
        let mut seen = self.clone();
        if let Some(near) = &self.message.near {
            let around = self.around();
            for (name, text) in groups_of(near, around.as_bytes()) {
                seen.groups.entry(name).or_insert(text);
            }
        }
        let clue = seen.as_the_table_has_it();
        let mut clue = match self.cause() {
            Some(cause) => read::complete(cause, &seen, clue)?,
            None => clue,
        };
        seen.narrow(&mut clue);
        clue.user = self.message.package.clone().or_else(|| self.user());
        Some(clue)
    }

    /// The clue that this message would give if its line were `text`.
    pub(super) fn read_as(&self, text: &str) -> Option<Clue> {
        let other = recognise(text)?;
        Seen { before: self.before.clone(), after: self.after.clone(), facts: self.facts.clone(), ..other }
            .clue()
    }

    /// The clue that this line would give if it were the message of another entry.
    pub(super) fn read_as_entry(&self, id: &str) -> Option<Clue> {
        Seen { message: Message::with_id(id), ..self.clone() }.clue()
    }

    fn has_its_neighbours(&self) -> bool {
        let is_around = |pattern: &Pattern| pattern.is_in(self.around());
        self.message.near.as_ref().is_none_or(is_around)
            && !self.message.unless_near.as_ref().is_some_and(is_around)
    }

    pub(super) fn around(&self) -> String {
        format!("{}\n{}\n{}", self.before, self.line, self.after)
    }

    fn as_the_table_has_it(&self) -> Clue {
        let message = self.message;
        let is_windows = self.is_windows();
        let mut clue = Clue::new(message.code, message.rank, self.fill(&message.summary));
        if let Some(note) = &message.note {
            clue.note("note", self.fill(note));
        }
        clue.candidates = self.candidates();
        let of_project = message.project_fix.and_then(|which| self.project_fix(which));
        let of_causes = clue.candidates.iter().map(|candidate| candidate.fix.clone());
        let usual = message.windows_fix.as_ref().filter(|_| is_windows).unwrap_or(&message.fix);
        let usual = usual.iter().map(|fix| self.fill_fix(fix));
        clue.fixes = unique(of_project.into_iter().chain(of_causes).chain(usual));
        clue.may_lack_driver = clue.lists("no-gpu");
        clue.expects.extend(message.state.map(Expect::State));
        clue.is_of_the_program = message.of_the_program || is_windows;
        clue
    }

    pub(super) fn fill(&self, template: &str) -> String {
        let value = |found: &regex::Captures| match (&found[1], found.get(2)) {
            ("who", _) => self.who(),
            ("base", _) => self.project().map_or_else(|| self.who(), |project| project.base().name.clone()),
            // JAX, CuPy and the like are no longer published for older releases.
            ("cuda", _) => self.major_to_install().max(USUAL_MAJOR).to_string(),
            ("wheel", Some(id)) => self.wheel_of(Part::named(id.as_str())).unwrap_or_default(),
            (name, _) => self.groups.get(name).cloned().unwrap_or(found[0].to_owned()),
        };
        regex!(r"\{([a-z]+)(?::([a-z]+))?\}").replace_all(template, value).into_owned()
    }

    pub(super) fn fill_fix(&self, template: &str) -> Fix {
        fix_from(&self.fill(template))
    }

    pub(super) fn says(&self, words: &str) -> bool {
        self.line.to_ascii_lowercase().contains(&words.to_ascii_lowercase())
    }

    /// Whether the line or one around it matches.
    pub(super) fn is_near(&self, pattern: &Regex) -> bool {
        [&self.line, &self.before, &self.after].iter().any(|text| pattern.is_match(text))
    }

    /// The group of the nearest match: in the line, else the last before it, else the first after it.
    pub(super) fn nearest(&self, pattern: &Regex) -> Option<&str> {
        let found = pattern
            .captures(&self.line)
            .or_else(|| pattern.captures_iter(&self.before).last())
            .or_else(|| pattern.captures(&self.after))?;
        found.iter().skip(1).flatten().next().map(|group| group.as_str())
    }

    /// The target that a compiler was given.
    pub fn given_target(&self) -> Option<Arch> {
        Arch::parse(
            self.nearest(regex!(r"(?:gpu-architecture|gpu-name|-arch)[= ]+'?((?:sm|compute)_[0-9]+[af]?)"))?,
        )
    }

    /// `Error` or `Warning`, if the line is one of CMake's messages. Their text is indented under the label.
    pub(super) fn cmake_label(&self) -> Option<&str> {
        let label = regex!("^ *CMake (Error|Warning)");
        let heading = self.before.lines().rev().take(CMAKE_MESSAGE_LINES);
        let heading =
            heading.filter(|line| !line.trim().is_empty()).find(|line| indent_of(line) < self.indent);
        let heading = heading.filter(|heading| indent_of(heading) + 2 == self.indent);
        let found = label.captures(&self.line).or_else(|| label.captures(heading?))?;
        found.get(1).map(|label| label.as_str())
    }

    /// The folder of packages that the traceback runs through, if its path is a whole one of Linux.
    pub fn site_folder(&self) -> Option<&str> {
        self.nearest(regex!(r#"(?:^|[\s"'])(/[^\s"':]*?/(?:site|dist)-packages)/"#))
    }

    pub fn is_windows(&self) -> bool {
        let windows = regex!(
            r"(?-u:\b)[A-Za-z]:(?:\\|/[A-Z])|(?i-u:\.dll\b|\.exe\b)|WinError| \.\\[a-z]|\.pyd(?-u:\b)|error (?:C|LNK|MSB)[0-9]{4}|DLL load failed|in WDDM mode|Visual (?:Studio|C\+\+)|[a-z]\\[a-z_]+\\[a-z_]+\.(?:py|rs|cc|cu|h)"
        );
        let linux = regex!(r"\.so(?-u:\b)|/usr/|/home/|/opt/|/mnt/[a-z]/");
        if self.message.linux || linux.is_match(&self.line) {
            return false;
        }
        windows.is_match(&self.line) || (self.is_near(windows) && !self.is_near(linux))
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn groups_of(pattern: &'static Pattern, text: &[u8]) -> Vec<(&'static str, String)> {
    let Some(found) = pattern.regex().captures(text) else { return Vec::new() };
    let mut groups = Vec::new();
    for name in pattern.regex().capture_names().flatten() {
        if let Some(group) = found.name(name) {
            let shared_name = name.trim_end_matches(|c: char| c.is_ascii_digit());
            groups.push((shared_name, String::from_utf8_lossy(group.as_bytes()).into_owned()));
        }
    }
    groups
}
