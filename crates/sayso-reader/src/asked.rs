//! What a request asks for, for people to read. It grants nothing.

use sayso_action::Intent;

use crate::clauses::{Clause, Mood};
use crate::lexicon::Order;
use crate::request::Request;
use crate::tokens::is_unspaced;

/// A clause that asks for something.
pub struct Asked<'a>(&'a Clause);

impl Request {
    /// The clauses that can become grants.
    pub fn asked(&self) -> impl Iterator<Item = Asked<'_>> {
        self.clauses.iter().filter(|clause| clause.mood == Mood::Asks && clause.verb.is_some()).map(Asked)
    }
}

impl Asked<'_> {
    /// Whether its verb can mean one of these.
    pub fn may_mean(&self, intents: &[Intent]) -> bool {
        self.0.asks_for(intents)
    }

    /// Whether its verb means any action that sayso knows.
    pub fn is_known(&self) -> bool {
        self.0.intents != 0
    }

    /// Its verb and the words that go with it.
    pub fn words(&self) -> String {
        let mut words: Vec<&str> = self.0.verb.iter().chain(&self.0.tokens).map(|token| token.text.as_str()).collect();
        words.retain(|word| !word.is_empty());
        if self.0.lexicon.order == Order::Last {
            words.reverse();
        }
        words.join(if words.iter().any(|word| word.starts_with(is_unspaced)) { "" } else { " " })
    }
}
