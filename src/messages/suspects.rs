//! The possible causes of a message, and which of them a log leaves standing.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::pattern::Pattern;
use super::projects::ProjectFix;
use super::{Candidate, Seen};

/// The causes that several messages have, by name.
static SHARED: LazyLock<HashMap<String, Suspect>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/messages/causes.toml")).expect("a valid table")
});

/// An item of an entry's `causes`.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Listed {
    /// The name of a cause in `causes.toml`.
    Shared(String),
    Own(Box<Suspect>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspect {
    cause: String,
    /// What tells it from the others.
    check: String,
    fix: String,
    windows_fix: Option<String>,
    /// Taken in place of `fix` if the project that failed has one of this kind.
    project_fix: Option<ProjectFix>,
    /// It is left out for a log from Windows.
    #[serde(default)]
    linux: bool,
    /// It is left out for any other log.
    #[serde(default)]
    windows: bool,
    /// It comes last if the project that failed is known not to be built on PyTorch.
    #[serde(default)]
    of_torch: bool,
    /// It is listed only if the lines around the message match this, and then comes first.
    pub only_if: Option<Pattern>,
    /// It comes first if they match this.
    pub first_if: Option<Pattern>,
    /// It is left out if they match this.
    pub unless: Option<Pattern>,
}

impl Listed {
    pub fn suspect(&self) -> &Suspect {
        match self {
            Self::Shared(name) => &SHARED[name],
            Self::Own(suspect) => suspect,
        }
    }
}

impl Seen {
    /// The entry's causes that fit this log, the likeliest first.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let around = self.around();
        let is_windows = self.is_windows();
        let shows =
            |pattern: &Option<Pattern>| pattern.as_ref().is_some_and(|pattern| pattern.is_in(&around));
        let fits = |suspect: &Suspect| {
            let is_for_other_system = if is_windows { suspect.linux } else { suspect.windows };
            !is_for_other_system
                && !shows(&suspect.unless)
                && (suspect.only_if.is_none() || shows(&suspect.only_if))
        };
        let mut causes: Vec<_> = self.message.causes.iter().filter(|listed| fits(listed.suspect())).collect();
        let is_without_torch = || self.project().is_some_and(|project| !project.base().is_torch());
        causes.sort_by_cached_key(|listed| {
            let suspect = listed.suspect();
            (suspect.only_if.is_none(), !shows(&suspect.first_if), suspect.of_torch && is_without_torch())
        });
        causes.into_iter().map(|listed| self.candidate(listed)).collect()
    }

    fn candidate(&self, listed: &'static Listed) -> Candidate {
        let suspect = listed.suspect();
        let for_windows = suspect.windows_fix.as_ref().filter(|_| self.is_windows());
        let usual = self.fill_fix(for_windows.unwrap_or(&suspect.fix));
        Candidate {
            cause: self.fill(&suspect.cause),
            check: self.fill(&suspect.check),
            fix: suspect.project_fix.and_then(|which| self.project_fix(which)).unwrap_or(usual),
            name: if let Listed::Shared(name) = listed { Some(name) } else { None },
        }
    }
}
