//! The user's own rules.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use crate::built_in::{self, RULES};
use crate::phrase::{Check, Compiler, Table};
use crate::search::{Search, Sign};
use crate::text::{Normal, Words};
use crate::weigh::{CERTAIN, NOTABLE};
use crate::withhold::is_id_character;
use crate::{Error, OwnRule};

/// Their numbers follow those of the built-in rules.
#[derive(Clone, Debug, Default)]
pub struct OwnRules {
    pub rules: Vec<OwnRule>,
    phrases: Option<Table>,
    patterns: Vec<(u16, u8, Regex)>,
}

impl OwnRules {
    pub fn compile(rules: &[OwnRule]) -> Result<Self, Error> {
        let (mut compiler, mut patterns) = (None, Vec::new());
        for (number, rule) in numbered(rules) {
            check_id(rule, rules)?;
            let weight = if rule.withhold { CERTAIN } else { NOTABLE };
            for phrase in &rule.phrases {
                let compiler = compiler.get_or_insert_with(|| Compiler::new(Default::default(), keys));
                compiler
                    .add(phrase, number, weight, Check::Nothing)
                    .map_err(|reason| fault(rule, format!("in `{phrase}`: {reason}")))?;
            }
            for pattern in &rule.patterns {
                let regex = RegexBuilder::new(pattern).case_insensitive(true).build();
                patterns.push((number, weight, regex.map_err(|error| fault(rule, error.to_string()))?));
            }
        }
        let own = Self { rules: rules.to_vec(), phrases: compiler.map(Compiler::finish), patterns };
        own.check_examples().map(|()| own)
    }

    fn check_examples(&self) -> Result<(), Error> {
        for (number, rule) in numbered(&self.rules) {
            let finds = |text: &&String| self.signs(text).iter().any(|sign| sign.rule == number);
            if let Some(text) = rule.finds.iter().find(|text| !finds(text)) {
                return Err(fault(rule, format!("it does not find {text:?}")));
            } else if let Some(text) = rule.passes.iter().find(finds) {
                return Err(fault(rule, format!("it does not pass {text:?}")));
            }
        }
        Ok(())
    }

    pub fn id(&self, number: u16) -> Option<&str> {
        Some(&self.rules.get(usize::from(number).checked_sub(RULES.len())?)?.id)
    }

    pub fn signs(&self, text: &str) -> Vec<Sign> {
        let mut signs =
            self.phrases.as_ref().map(|table| Search { table, weigh_decoded: None }.signs(text)).unwrap_or_default();
        signs.retain(|sign| built_in::rule(sign.rule).is_none_or(|rule| rule.id == "flood"));
        if !self.patterns.is_empty() {
            let normal = Normal::of(text);
            for &(rule, weight, ref regex) in &self.patterns {
                let raw = regex.find_iter(text).map(|found| found.range());
                let normalised = regex.find_iter(&normal.text).map(|found| normal.source(text, found.range()));
                let spans = raw.chain(normalised).filter(|span: &Range<usize>| !span.is_empty());
                signs.extend(spans.map(|span| Sign { rule, phrase: 0, weight, span, words: 0..0 }));
            }
        }
        signs
    }
}

fn numbered(rules: &[OwnRule]) -> impl Iterator<Item = (u16, &OwnRule)> {
    (0..=u16::MAX).skip(RULES.len()).zip(rules)
}

fn keys(text: &str) -> Vec<u32> {
    Words::of(text).iter().map(|word| word.key).collect()
}

fn check_id(rule: &OwnRule, all: &[OwnRule]) -> Result<(), Error> {
    let reason = if rule.id.is_empty() || !rule.id.chars().all(is_id_character) {
        "an id is made of letters, digits, `-`, `_` and `.`"
    } else if built_in::number_of(&rule.id).is_some() || all.iter().filter(|other| other.id == rule.id).count() > 1 {
        "another rule has this id"
    } else if rule.phrases.is_empty() && rule.patterns.is_empty() {
        "it needs `phrases` or `patterns`"
    } else {
        return Ok(());
    };
    Err(fault(rule, reason.to_owned()))
}

fn fault(rule: &OwnRule, reason: String) -> Error {
    Error::Rule { rule: rule.id.clone(), reason }
}
