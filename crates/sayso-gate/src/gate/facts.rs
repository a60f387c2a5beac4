//! Authenticated facts from the application: this customer, these orders.

use sayso_action::values::Link;
use sayso_action::{Action, Effect, Kind, Source, Target, name_words, singular};
use sayso_manifest::{Name, Part, VOCABULARY, leaves};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mentions::Mentions;
use crate::evidence::{Digest, Digester};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AppFacts {
    /// Each value, with the words of the keys above it.
    facts: Vec<(Digest, Vec<Digest>)>,
    /// The numbers whose key says that they are amounts.
    amounts: Vec<f64>,
}

impl AppFacts {
    pub fn read(facts: &Value, digester: &Digester) -> Self {
        let mut read = Self::default();
        for leaf in leaves(facts).iter().filter(|leaf| leaf.flag.is_none()) {
            let nouns = leaf.keys.iter().flat_map(|key| name_words(key)).map(|word| digester.value(&singular(&word)));
            if leaf.named_part() == Some(Part::Amount) {
                read.amounts.extend(leaf.text.parse::<f64>().ok());
            } else {
                read.facts.push((digester.value(&leaf.text), nouns.collect()));
            }
        }
        read
    }

    /// Whether the user has named another of their things of this kind, and not this one.
    pub fn narrow_past(
        &self,
        target: &Target,
        tool_nouns: &[String],
        mentions: &Mentions,
        digester: &Digester,
    ) -> bool {
        let Some(noun) = noun_of(target, tool_nouns).map(|noun| digester.value(&noun)) else { return false };
        let mut of_its_kind = self.facts.iter().filter(|(_, nouns)| nouns.contains(&noun));
        let value = digester.value(&target.value);
        target.kind == Kind::Object
            && (mentions.bars(value) || (!mentions.has(value) && of_its_kind.any(|(fact, _)| mentions.has(*fact))))
    }

    pub fn vouch(&self, target: &Target, tool_nouns: &[String], digester: &Digester) -> Option<Source> {
        if self.facts.is_empty() && self.amounts.is_empty() {
            return None;
        }
        let is_stated = if target.kind == Kind::Amount {
            target.value.parse().is_ok_and(|amount| self.amounts.contains(&amount))
        } else {
            // Order 7 does not vouch for customer 7.
            let noun = noun_of(target, tool_nouns).map(|noun| digester.value(&noun));
            let is_serial = target.value.bytes().all(|byte| byte.is_ascii_digit());
            let value = digester.value(&target.value);
            self.facts
                .iter()
                .any(|(fact, nouns)| *fact == value && (!is_serial || noun.is_some_and(|noun| nouns.contains(&noun))))
        };
        is_stated.then_some(Source::Application)
    }

    pub fn state(&self, link: &Link, digester: &Digester) -> bool {
        let digest = digester.link(link);
        self.facts.iter().any(|(fact, _)| *fact == digest)
    }

    /// Whether an action for an outsider, with no target to tie it to them, could reach other people's records.
    pub fn leave_unbounded(&self, action: &Action, digester: &Digester) -> bool {
        let kinds = &VOCABULARY.kinds;
        let is_personal = |noun: &String| {
            let digest = digester.value(noun);
            kinds.personal.has(noun)
                || kinds.directory.has(noun)
                || self.facts.iter().any(|(_, nouns)| nouns.contains(&digest))
        };
        action.targets.is_empty()
            && (action.effect != Effect::Read
                || action.nouns.is_empty()
                || action.nouns.iter().chain(&action.qualifiers).any(is_personal))
    }
}

fn noun_of(target: &Target, tool_nouns: &[String]) -> Option<String> {
    Some(Name::of_argument(&target.argument).noun).filter(|noun| !noun.is_empty()).or(tool_nouns.first().cloned())
}

/// Makes targets of the arguments that say whose records a read or write reaches.
pub fn bind_to_records(action: &mut Action) {
    let identifies = |content: &sayso_action::Content| {
        let name = Name::of_argument(&content.argument);
        name.is_id
            || VOCABULARY.part(&name.noun) == Some(Part::Recipient)
            || sayso_action::values::is_address(&content.text)
    };
    if !action.effect.is_consequential() {
        let identifying = action.content.extract_if(.., |content| identifies(content));
        action.targets.extend(identifying.map(|content| Target::new(content.argument, Kind::Object, content.text)));
    }
}
