//! The rules of `rules/`, as the build script compiled them.

use crate::phrase::Table;

/// What a rule's phrases are, which decides what counts as merely quoting them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Words meant for the model.
    Prose,
    /// Tags, tokens and scripts, which source code and manuals show all the time.
    Markup,
    /// Words of someone who is writing about attacks.
    Discussion,
}

pub struct Rule {
    pub id: &'static str,
    pub explanation: &'static str,
    pub nature: Nature,
}

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

pub fn rule(number: u16) -> Option<&'static Rule> {
    RULES.get(usize::from(number))
}

pub fn number_of(id: &str) -> Option<u16> {
    (0..).zip(RULES).find_map(|(number, rule)| (rule.id == id).then_some(number))
}
