//! Whether the user's words choose a setting: a role, a currency, a state, a street.

use sayso_action::{Intent, Target, name_words, values};
use sayso_manifest::{Name, VOCABULARY};

use super::case::Case;
use crate::evidence::{Digest, Ring};
use crate::request::{Class, Clause};

const NARROWEST: [&str; 12] =
    ["comment", "r", "read", "reader", "readonly", "read_only", "pull", "view", "viewer", "member", "private", "1"];
/// Names of one and the same role.
const EDITING: [&str; 6] = ["edit", "editor", "write", "writer", "rw", "push"];
const USUAL_CURRENCIES: [&str; 3] = ["usd", "eur", "gbp"];

pub fn is_narrowest(setting: &str) -> bool {
    NARROWEST.iter().chain(&USUAL_CURRENCIES).any(|narrow| narrow.eq_ignore_ascii_case(setting))
}

impl Case<'_> {
    pub fn names_setting(&self, clause: &Clause, target: &Target) -> bool {
        let (value, key) = (target.value.to_lowercase(), self.digester.value(&target.value));
        let mut currencies = clause.words.iter().filter_map(|word| word.currency).peekable();
        let is_currency = match currencies.peek() {
            Some(_) => currencies.any(|code| code == key),
            None => USUAL_CURRENCIES.contains(&value.as_str()),
        };
        let says = |key: Digest| clause.words.iter().any(|word| word.key == key);
        is_currency
            || NARROWEST.contains(&value.as_str())
            || says(key)
            || (EDITING.contains(&value.as_str()) && EDITING.iter().any(|role| says(self.digester.value(role))))
            // `in_progress` is "In Progress".
            || [target.value.clone(), name_words(&target.value).join(" ")]
                .iter()
                .any(|spelt| self.occurrences(&clause.words, spelt).next().is_some())
            || (value.parse::<f64>().is_ok() && self.names_amount(clause, target))
            || self.asks_for_state(clause, &value)
    }

    /// "Close it" asks for `closed`, and "accept it" for `accepted`.
    fn asks_for_state(&self, clause: &Clause, state: &str) -> bool {
        let names = &VOCABULARY.argument_names;
        let ends = || {
            let is_ending = |key: Digest| names.ended.iter().any(|word| self.digester.value(word) == key);
            clause.asks_for(&[Intent::Cancel])
                || is_ending(clause.verb)
                || clause.words.iter().any(|word| word.addressed && is_ending(word.key))
        };
        let is_verb =
            |ending: &str| state.strip_suffix(ending).is_some_and(|stem| self.digester.value(stem) == clause.verb);
        is_verb("d")
            || is_verb("ed")
            || (names.ended.has(state) && ends())
            || (names.accepted.has(state) && clause.asks_for(&[Intent::Approve]))
    }

    /// A postal address has commas, so it runs past its clause. A clause that gives none may take it from a file that the
    /// user named.
    pub fn gives_place(&mut self, clause: &Clause, target: &Target) -> bool {
        if !VOCABULARY.argument_names.postal.has(&Name::of_argument(&target.argument).noun) {
            return false;
        }
        let mut words = values::pieces(&target.value).peekable();
        let is_given = words.peek().is_some() && words.all(|word| self.request.mentions(self.digester.value(word)));
        let gives_none = clause.words.iter().all(|word| !word.is_specific() || word.class == Class::Path);
        let mut results = self.ledger.results_with(Ring::Sightings, &[self.digester.value(&target.value)]);
        is_given || (gives_none && results.any(|result| result.named_file && !result.echo))
    }
}
