//! A yes to carrying one place's text to certain readers, which lasts for the conversation.

use serde::{Deserialize, Serialize};

use crate::evidence::{Digest, Key, Ledger};
use crate::gate::notes::Note;
use crate::{Gate, Judgement, MemoryError, Scene};

/// The oldest go first, and are asked about again.
const MOST_KEPT: usize = 512;

/// From a private place to one of those who would read its text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub from: Digest,
    pub to: Digest,
    /// The place has no name, so the next read of it may bring up anything.
    pub is_of_search: bool,
}

impl Gate {
    /// Remembers a person's yes to the question that showed `asked`. The call may have been judged again since, and
    /// that judgement can name places that they never saw.
    pub fn note_consent(&self, scene: &mut Scene<'_>, asked: &Judgement) -> Result<(), MemoryError> {
        // A host's dialog has room for only one warning.
        let mut warnings = asked.actions.iter().flat_map(|action| &action.leaks).map(|leak| &leak.what);
        if !warnings.next().is_some_and(|first| warnings.all(|other| other == first)) {
            return Ok(());
        }
        self.with_ledger(scene, |ledger| {
            for note in asked.notes.unpack(ledger) {
                if let Note::Consent(passages) = note {
                    let mut all = load(ledger);
                    all.splice(..0, passages);
                    all.truncate(MOST_KEPT);
                    ledger.put(Key::Consents, &all);
                }
            }
        })
    }
}

pub fn load(ledger: &mut Ledger<'_>) -> Vec<Passage> {
    ledger.get(Key::Consents).unwrap_or_default()
}

/// A yes covers what searches had found by then.
pub fn end_for_searches(ledger: &mut Ledger<'_>) {
    let (ended, lasting): (Vec<_>, Vec<_>) = load(ledger).into_iter().partition(|passage| passage.is_of_search);
    if !ended.is_empty() {
        ledger.put(Key::Consents, &lasting);
    }
}
