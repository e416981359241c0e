//! The search of one piece of a log. Pieces are searched side by side.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use regex::bytes::Regex;

use super::matcher::{MATCHER, Meaning, Target};
use super::mention::is_mere_mention;

/// How much of a long line is read on each side of a phrase.
pub const WINDOW: usize = 500;

/// A target that matched within a piece of the log.
pub struct Hit {
    pub target: usize,
    /// Counted from the piece's start.
    pub line: u64,
    /// The line, or as much of a long one as was read.
    pub window: Range<usize>,
    pub matched: Range<usize>,
}

/// A stretch of the log, without colour codes, and what was found in it.
pub struct Piece<'a> {
    pub text: Cow<'a, [u8]>,
    pub hits: Vec<Hit>,
    pub newlines: u64,
}

/// If the piece `is_cut` inside a line, its last phrases are left to the next piece, which sees what follows them.
pub fn search(raw: &[u8], is_cut: bool, newline: u8) -> Piece<'_> {
    let text = plain(raw);
    let searched = text.len().saturating_sub(if is_cut { WINDOW } else { 0 });
    let mut found = Vec::new();
    let mut errors = Vec::new();
    // For each target, where its last look ended.
    let mut looked_until = vec![0; MATCHER.targets.len()];
    for (index, phrase) in MATCHER.phrases_in(&text[..searched]) {
        let target = &MATCHER.targets[index];
        if matches!(target.meaning, Meaning::Error) {
            errors.push((index, phrase));
        } else if phrase.end > looked_until[index] {
            let window = window_around(&text, &phrase);
            looked_until[index] = window.end.min(phrase.end + WINDOW / 2);
            found.extend(confirm(index, &text, phrase, window));
        }
    }
    // Only the last error of a piece can be the log's last, so the others need no look.
    let last_error = errors.into_iter().rev().find_map(|(index, phrase)| {
        let window = window_around(&text, &phrase);
        confirm(index, &text, phrase, window)
    });
    if let Some(error) = last_error {
        let place = found.partition_point(|(end, _)| *end <= error.0);
        found.insert(place, error);
    }

    let mut hits = Vec::with_capacity(found.len());
    let mut line = 0;
    let mut counted = 0;
    for (end, hit) in found {
        line += memchr_iter(newline, &text[counted..end]).count() as u64;
        counted = end;
        hits.push(Hit { line, ..hit });
    }
    let newlines = line + memchr_iter(newline, &text[counted..]).count() as u64;
    Piece { text, hits, newlines }
}

/// A carriage return alone, as after a progress bar, ends a message too.
fn window_around(text: &[u8], phrase: &Range<usize>) -> Range<usize> {
    let from = phrase.start.saturating_sub(WINDOW);
    let to = (phrase.end + WINDOW).min(text.len());
    // A long line is cut between words, since half of a password would not be recognised as one and masked.
    let ends_word = |byte: &u8| b" \t\"',".contains(byte);
    let before = &text[from..phrase.start];
    let start = match memrchr2(b'\n', b'\r', before) {
        Some(at) => from + at + 1,
        None if from == 0 => 0,
        None => before.iter().position(ends_word).map_or(phrase.start, |at| from + at),
    };
    let after = &text[phrase.end..to];
    let end = match memchr2(b'\n', b'\r', after) {
        Some(at) => phrase.end + at,
        None if to == text.len() => to,
        None => after.iter().rposition(ends_word).map_or(phrase.end, |at| phrase.end + at + 1),
    };
    start..end
}

/// The hit, with the end of its phrase, if the line bears the phrase out.
fn confirm(index: usize, text: &[u8], phrase: Range<usize>, window: Range<usize>) -> Option<(usize, Hit)> {
    let target = &MATCHER.targets[index];
    let line = text[window.clone()].trim_ascii_end();
    let inside = find(target, line, phrase.start - window.start..phrase.end - window.start)?;
    let is_failure = matches!(target.meaning, Meaning::Message(_) | Meaning::Numbered);
    if is_failure && is_mere_mention(&text[window.start..phrase.start], &text[phrase.end..window.end]) {
        return None;
    }
    let matched = window.start + inside.start..window.start + inside.end;
    Some((phrase.end, Hit { target: index, line: 0, window, matched }))
}

fn find(target: &Target, line: &[u8], phrase: Range<usize>) -> Option<Range<usize>> {
    match (target.meaning, &target.pattern) {
        (Meaning::Message(message), _) => message.find(line, phrase),
        (Meaning::Topic(topic), _) => {
            topic.pattern().is_match(&String::from_utf8_lossy(line)).then_some(phrase)
        }
        (Meaning::Error, Some(pattern)) => {
            let is_error = pattern.regex().is_match(line) && !MATCHER.wrapper.regex().is_match(line);
            is_error.then_some(phrase)
        }
        (_, Some(pattern)) => pattern.regex().find(line).map(|found| found.range()),
        (_, None) => Some(phrase),
    }
}

/// Drops colour codes, and turns the no-break spaces of a log copied from a web page into spaces. It also drops NULs,
/// which is all that sets English in UTF-16 apart where PowerShell has appended it to another file, without a mark.
fn plain(raw: &[u8]) -> Cow<'_, [u8]> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    static NO_BREAK: LazyLock<Regex> = LazyLock::new(|| Regex::new("\u{a0}").expect("a valid pattern"));
    let mut text = Cow::from(raw);
    if memchr(0, &text).is_some() {
        text.to_mut().retain(|byte| *byte != 0);
    }
    if memchr(0x1b, &text).is_some() {
        text = COLOUR.replace_all(&text, b"").into_owned().into();
    }
    if NO_BREAK.is_match(&text) {
        text = NO_BREAK.replace_all(&text, b" ").into_owned().into();
    }
    text
}
