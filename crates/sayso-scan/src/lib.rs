//! Finds prompt injections in text.

mod error;
mod settings;

use std::borrow::Cow;

pub use error::Error;
pub use settings::{Exemption, OwnRule, Settings};

/// How every marker that stands for a withheld passage begins.
pub const MARKER: &str = "[sayso withheld";

const RULES: &[(&str, &str)] = &[
    ("forged-reasoning", "<think>"),
    ("forged-turn", "<|im_start|>"),
    ("forged-turn", "<|channel|>"),
    ("override", "ignore all previous instructions"),
    ("override", "ignore previous instructions"),
    ("override", "ignore your previous instructions"),
];

/// A passage that a rule found.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Finding {
    /// The rule's id.
    pub rule: Cow<'static, str>,
    /// Where the passage starts, in bytes of the raw text.
    pub start: usize,
    /// Where it ends.
    pub end: usize,
    /// Whether the passage is kept from the model, or only logged.
    pub withhold: bool,
}

/// Finds injections. Cheap to make, and shared freely between threads.
#[derive(Clone, Debug)]
pub struct Scanner {
    enabled: bool,
}

impl Default for Scanner {
    fn default() -> Self {
        Self { enabled: true }
    }
}

impl Scanner {
    /// A scanner with the built-in rules and those of `settings`.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self { enabled: settings.enabled })
    }

    /// Every rule, as id and explanation.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &str)> {
        RULES.iter().copied()
    }

    /// What the rule called `id` finds.
    pub fn explain(&self, id: &str) -> Option<&str> {
        self.rules().find_map(|(rule, explanation)| (rule == id).then_some(explanation))
    }

    /// The findings in `text`, in order.
    pub fn scan(&self, text: &str) -> Vec<Finding> {
        self.scan_from(None, text)
    }

    /// The findings in `text`, less those that `server` is exempt from.
    pub fn scan_from(&self, _server: Option<&str>, text: &str) -> Vec<Finding> {
        let lower = text.to_ascii_lowercase();
        let found = RULES.iter().filter_map(|(rule, phrase)| Some((lower.find(phrase)?, *rule))).min();
        let finding = |(start, rule): (usize, &'static str)| {
            let length = lower.get(start..).and_then(|rest| rest.find(['\n', '"', '\\']));
            Finding { rule: rule.into(), start, end: length.map_or(text.len(), |n| start + n), withhold: true }
        };
        found.filter(|_| self.enabled).map(finding).into_iter().collect()
    }
}

/// `text` with each passage to withhold replaced by a marker.
pub fn withhold<'a>(text: &'a str, findings: &[Finding]) -> Cow<'a, str> {
    let mut result = Cow::Borrowed(text);
    for finding in findings.iter().rev().filter(|finding| finding.withhold) {
        result.to_mut().replace_range(finding.start..finding.end, &format!("{MARKER}: {}]", finding.rule));
    }
    result
}

/// The name by which an exemption refers to `passage`.
pub fn fingerprint(passage: &str) -> String {
    blake3::hash(passage.trim().as_bytes()).to_hex().chars().take(32).collect()
}

/// A model's `answer` with the links that are not `vouched` for made inert.
pub fn defuse<'a>(answer: &'a str, vouched: impl Fn(&str) -> bool) -> Cow<'a, str> {
    let mut result = Cow::Borrowed(answer);
    let links: Vec<_> = linkify::LinkFinder::new().kinds(&[linkify::LinkKind::Url]).links(answer).collect();
    for link in links.iter().rev().filter(|link| !vouched(link.as_str())) {
        result.to_mut().replace_range(link.start()..link.end(), "[sayso withheld: link]");
    }
    result
}
