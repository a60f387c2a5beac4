//! Checks the chain from end to end, in flat memory.

use crate::backend::Tables;
use crate::chain::{GENESIS, Head, Link};
use crate::{Error, Mark, Millis, Query, Secret};

const PAGE: u32 = 512;
const MOST_FAULTS_LISTED: usize = 100;

/// A sign of tampering. A crash causes none: a record and its lane's head are written in one transaction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("record {0} was edited or forged")]
    Edited(i64),
    #[error("record {0} is out of place: records were reordered, or one was inserted")]
    Moved(i64),
    #[error("records were removed before record {before}, up to record {through}")]
    Removed { through: i64, before: i64 },
    #[error("the chain is broken before record {0}: what it followed was removed or replaced")]
    Broken(i64),
    #[error("the log ends at record {found} but ran to record {expected}: the last records were removed")]
    Truncated { found: i64, expected: i64 },
    #[error("the seal on the end of the log is missing, forged or stale: the last records may have been removed")]
    Head,
    #[error("record {0}, which a checkpoint names, is gone or different: the log was rolled back or rewritten")]
    Checkpoint(i64),
}

/// What [`Store::verify`](crate::Store::verify) found.
#[derive(Debug, Default)]
pub struct Verification {
    /// How many records were checked.
    pub records: usize,
    /// How many of them have had their content erased.
    pub erased: usize,
    /// How many marks name a record that retention has since removed, and so prove nothing.
    pub outdated_marks: usize,
    /// The first hundred faults; empty if the log is intact.
    pub faults: Vec<Fault>,
}

impl Verification {
    fn report(&mut self, fault: Fault) {
        if self.faults.len() < MOST_FAULTS_LISTED {
            self.faults.push(fault);
        }
    }
}

/// How far one lane has been followed.
struct Walk {
    head: Option<Head>,
    sequence: i64,
    /// Unknown for a record that retention removed.
    seal: Option<Vec<u8>>,
}

impl Walk {
    fn from_start(head: Option<Head>) -> Self {
        let sequence = head.as_ref().map_or(0, |head| head.pruned);
        Self { head, sequence, seal: (sequence == 0).then(|| GENESIS.into()) }
    }

    fn step(&mut self, link: Link, secret: &Secret) -> Option<Fault> {
        let sequence = link.entry.sequence;
        let fault = match (link.is_sealed(secret), link.previous == self.sequence) {
            (false, true) => Some(Fault::Edited(sequence)),
            (false, false) => Some(Fault::Moved(sequence)),
            (true, false) if link.previous > self.sequence => {
                Some(Fault::Removed { through: link.previous, before: sequence })
            }
            (true, true) if self.seal.as_ref().is_none_or(|seal| *seal == link.previous_seal) => None,
            (true, _) => Some(Fault::Broken(sequence)),
        };
        // After a forged record, the next should not be blamed for failing to follow it.
        self.seal = (!matches!(fault, Some(Fault::Edited(_) | Fault::Moved(_)))).then_some(link.seal);
        self.sequence = sequence;
        fault
    }

    fn finish(&self) -> Option<Fault> {
        let Some(Head { last, .. }) = &self.head else { return Some(Fault::Head) };
        if last.sequence > self.sequence {
            return Some(Fault::Truncated { found: self.sequence, expected: last.sequence });
        }
        let agrees = last.sequence == self.sequence && self.seal.as_ref().is_none_or(|seal| *seal == last.seal);
        (!agrees).then_some(Fault::Head)
    }
}

pub(crate) fn log(
    tables: &dyn Tables,
    secret: &Secret,
    lanes: u32,
    marks: &[Mark],
    cutoff: Millis,
) -> Result<Verification, Error> {
    let mut found = Verification::default();
    let mut walks = Vec::new();
    for lane in 0..lanes {
        walks.push(Walk::from_start(Head::load(tables, secret, lane)?));
    }

    let mut query = Query { limit: Some(PAGE), ..Query::default() };
    loop {
        let links = tables.links(None, &query)?;
        let Some(last) = links.last() else { break };
        query.after = Some(last.entry.sequence);
        for link in links {
            found.records += 1;
            found.erased += usize::from(link.entry.content.is_none());
            let fault = match walks.get_mut(link.lane as usize) {
                Some(walk) => walk.step(link, secret),
                None => Some(Fault::Edited(link.entry.sequence)),
            };
            fault.into_iter().for_each(|fault| found.report(fault));
        }
    }
    walks.iter().filter_map(Walk::finish).for_each(|fault| found.report(fault));

    for mark in marks.iter().filter(|mark| mark.sequence > 0) {
        let head = walks.get(mark.lane as usize).and_then(|walk| walk.head.as_ref());
        let at_mark = Query { after: Some(mark.sequence - 1), limit: Some(1), ..Query::default() };
        if head.is_some_and(|head| mark.sequence <= head.pruned) && mark.time < cutoff {
            found.outdated_marks += 1;
        } else if !tables.links(Some(mark.lane), &at_mark)?.iter().any(|link| link.seal == mark.seal) {
            found.report(Fault::Checkpoint(mark.sequence));
        }
    }
    Ok(found)
}
