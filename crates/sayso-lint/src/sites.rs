//! The verdict on each place that builds a message. A place is visited many times, and keeps its worst verdict.

use std::collections::BTreeMap;

use crate::suppress::Suppressions;
use crate::syntax::Span;
use crate::{Finding, Outcome, Role, Source, Unjudged};

/// Where a message is built.
#[derive(Clone, Copy, PartialEq)]
pub struct Spans {
    pub content: Span,
    pub message: Span,
    /// The first byte of the statement around it.
    pub statement: usize,
}

pub struct Site {
    place: Spans,
    wrong: BTreeMap<Source, (Role, Span)>,
    unjudged: Option<(Option<Role>, Span)>,
}

impl Site {
    pub fn wrong(&mut self, source: Source, role: Role, origin: Span) {
        self.wrong.entry(source).or_insert((role, origin));
    }

    pub fn unjudged(&mut self, role: Option<Role>, origin: Span) {
        self.unjudged.get_or_insert((role, origin));
    }
}

#[derive(Default)]
pub struct Sites(BTreeMap<Span, Site>);

impl Sites {
    /// The site at `place`, which passes until something is said against it.
    pub fn at(&mut self, place: Spans) -> &mut Site {
        self.0.entry(place.content).or_insert(Site { place, wrong: BTreeMap::new(), unjudged: None })
    }

    /// One report a site: that of the first rule that is not silenced.
    pub fn outcome(self, suppressions: &Suppressions) -> Outcome {
        let mut outcome = Outcome::default();
        for Site { place, wrong, unjudged } in self.0.into_values() {
            let heard = |rule| !suppressions.silence(rule, place.message, place.statement);
            let span = place.content.start..place.content.end;
            match (wrong.iter().find(|(source, _)| heard(source.rule())), unjudged) {
                (Some((&source, &(role, origin))), _) => {
                    outcome.findings.push(Finding { source, role, span, origin: origin.start..origin.end });
                }
                (None, None) if wrong.is_empty() => outcome.passed += 1,
                (None, Some((role, origin))) if wrong.is_empty() && heard(Unjudged::RULE) => {
                    outcome.unjudged.push(Unjudged { role, span, origin: origin.start..origin.end });
                }
                (None, _) => outcome.suppressed += 1,
            }
        }
        outcome
    }
}
