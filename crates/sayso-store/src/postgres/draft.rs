//! What a transaction has read and has yet to write. Round trips are what it costs, so each value is read once and
//! writes wait for the commit.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::Millis;
use crate::backend::{Attempt, EntryKey};
use crate::chain::Link;

/// A value and its expiry.
pub type Written = (Vec<u8>, Option<Millis>);

#[derive(Default)]
pub struct Draft {
    pub read: HashMap<EntryKey, Option<Vec<u8>>>,
    /// In order, so that transactions lock the rows that they share in the same order.
    pub written: BTreeMap<EntryKey, Written>,
    pub added: Vec<Link>,
    /// Sequence numbers, rising, that were drawn for the records of `added` and for those to come.
    pub numbers: Vec<i64>,
    /// What to read in the next round trip.
    pub lacking: HashSet<EntryKey>,
    attempt: Option<Undo>,
}

/// How to take back the attempt that is running.
#[derive(Default)]
struct Undo {
    overwritten: Vec<(EntryKey, Option<Written>)>,
    records_before: usize,
    lacked: bool,
}

impl Draft {
    pub fn is_attempting(&self) -> bool {
        self.attempt.is_some()
    }

    /// The value, if it is at hand. During an attempt it always is: one that was not read yet counts as absent.
    pub fn get(&mut self, place: &EntryKey) -> Option<Option<Vec<u8>>> {
        let written = self.written.get(place).map(|(value, _)| Some(value.clone()));
        written.or_else(|| self.read.get(place).cloned()).or_else(|| {
            self.attempt.as_mut()?.lacked = true;
            self.lacking.insert(place.clone());
            Some(None)
        })
    }

    pub fn put(&mut self, place: EntryKey, written: Written) {
        match &mut self.attempt {
            Some(undo) => undo.overwritten.push((place.clone(), self.written.insert(place, written))),
            None => drop(self.written.insert(place, written)),
        }
    }

    /// The records to be stored. Their numbers are used up.
    pub fn take_added(&mut self) -> Vec<Link> {
        self.numbers.drain(..self.added.len().min(self.numbers.len()));
        std::mem::take(&mut self.added)
    }

    pub fn begin_attempt(&mut self) {
        self.attempt = Some(Undo { records_before: self.added.len(), ..Undo::default() });
    }

    pub fn end_attempt(&mut self, succeeded: bool) -> Attempt {
        let Some(undo) = self.attempt.take() else { return Attempt::Spoilt };
        if succeeded && !undo.lacked {
            return Attempt::Kept;
        }
        self.added.truncate(undo.records_before);
        for (place, old) in undo.overwritten.into_iter().rev() {
            match old {
                Some(old) => self.written.insert(place, old),
                None => self.written.remove(&place),
            };
        }
        if undo.lacked { Attempt::Lacking } else { Attempt::Undone }
    }
}
