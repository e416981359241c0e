//! Two things that disagree, who is affected, and the smallest fix.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cuda::{Arch, Code, Evidence, Fix, Severity};
use crate::machine::{Component, Consumer, Machine};
use crate::util::{FilePath, Page, Row, Tone};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub summary: String,
    /// Each is a short label, `: `, and a fact.
    #[schemars(with = "Vec<String>")]
    pub evidence: Vec<Evidence>,
    /// Alternatives, the smallest first. One that is a command is nothing but the command.
    #[schemars(with = "Vec<String>")]
    pub fix: Vec<Fix>,
    /// The names of the consumers; empty if it is all of them.
    #[serde(default)]
    pub affects: Vec<String>,
    /// The code of the nearest finding before this one that has no `caused_by`, if that is its root cause.
    pub caused_by: Option<Code>,
    /// The files at odds.
    #[serde(default)]
    pub paths: Vec<FilePath>,
}

impl Finding {
    pub fn new(code: Code, severity: Severity, summary: impl Into<String>) -> Self {
        let (evidence, fix, affects, paths) = Default::default();
        Self { code, severity, summary: summary.into(), evidence, fix, affects, caused_by: None, paths }
    }

    pub fn with(mut self, evidence: Evidence) -> Self {
        self.evidence.push(evidence);
        self
    }

    pub fn fact(self, label: impl Display, fact: impl Display) -> Self {
        self.with(Evidence::remark(label, fact))
    }

    pub fn fact_if(self, label: &str, fact: Option<impl Display>) -> Self {
        match fact {
            Some(fact) => self.fact(label, fact),
            None => self,
        }
    }

    pub fn file(mut self, component: &Component) -> Self {
        self.paths.push(component.path.clone());
        self.with(Evidence::File {
            what: component.kind.to_string(),
            version: component.version.clone(),
            path: component.path.clone(),
            owner: component.package.as_ref().map(|package| package.name.clone()),
        })
    }

    pub fn files<'a>(self, components: impl IntoIterator<Item = &'a Component>) -> Self {
        components.into_iter().fold(self, Self::file)
    }

    /// The consumer's package and its version.
    pub fn package_of(self, consumer: &Consumer) -> Self {
        let name = consumer.package.as_ref().unwrap_or(&consumer.name).clone();
        self.with(Evidence::Package { name, version: consumer.version.clone().unwrap_or_default() })
    }

    pub fn driver(self, machine: &Machine) -> Self {
        let Some(driver) = &machine.driver else { return self };
        self.with(Evidence::Driver {
            version: driver.version.clone(),
            cuda: driver.cuda,
            assumed: driver.assumed,
        })
    }

    pub fn gpu(self, machine: &Machine, arch: Arch) -> Self {
        let gpu = machine.gpus.iter().find(|gpu| gpu.arch == Some(arch));
        self.with(Evidence::Gpu { arch, name: gpu.and_then(|gpu| gpu.name.clone()) })
    }

    /// Plain text counts as advice; a command must come as a `Fix`.
    pub fn fix(self, fix: impl Into<Fix>) -> Self {
        self.fixes([fix])
    }

    pub fn fixes(mut self, fixes: impl IntoIterator<Item = impl Into<Fix>>) -> Self {
        for fix in fixes {
            let fix = fix.into();
            if !self.fix.contains(&fix) {
                self.fix.push(fix);
            }
        }
        self
    }

    pub fn affects(mut self, name: &str) -> Self {
        self.affects.push(name.to_owned());
        self
    }

    pub fn headline(&self) -> Row {
        Row::of(self.severity.tone(), format!("{}[{}]", self.severity, self.code))
            .add(Tone::Strong, format!(": {}", self.summary))
    }

    /// The headline, then the evidence, `extra` rows and the fixes as a table.
    pub fn page_with(&self, extra: Vec<Vec<Row>>) -> Page {
        self.page_for_causes(extra, &[])
    }

    /// Each of `of_causes` is the fix for one of several causes, and gets that cause's number.
    pub fn page_for_causes(&self, extra: Vec<Vec<Row>>, of_causes: &[&Fix]) -> Page {
        let labelled = |label: &str, tone, text: &str| vec![Row::of(Tone::Dim, label), Row::of(tone, text)];
        let mut rows = Vec::new();
        for evidence in &self.evidence {
            rows.push(labelled(&evidence.label(), Tone::Plain, &evidence.text()));
        }
        if !self.affects.is_empty() {
            rows.push(labelled("affects", Tone::Plain, &self.affects.join(", ")));
        }
        rows.extend(extra);
        for (index, fix) in self.fix.iter().enumerate() {
            let label = match of_causes.iter().position(|of_cause| *of_cause == fix) {
                Some(cause) => format!("fix {}", cause + 1),
                None if index == 0 => "fix".to_owned(),
                None => "or".to_owned(),
            };
            rows.push(labelled(&label, Tone::Accent, fix.text()));
        }
        let mut page = Page::from(self.headline());
        page.table(2, rows);
        page
    }

    /// For a pane so small that the evidence would push the fixes out of sight.
    pub fn page_with_fixes_first(&self) -> Page {
        let mut page = self.page();
        page.rows[1..].rotate_right(self.fix.len());
        page
    }

    pub fn page(&self) -> Page {
        self.page_with(Vec::new())
    }
}
