//! Many conversations' changes in one transaction, so that they share its locks, round trips and wait for the disk.

use crate::backend::{Attempt, Opening};
use crate::{Durability, Error, Plan, Store, Transaction};

/// How many lanes are tried for a free one.
const LANES_TRIED: usize = 3;

/// What a part reads can depend on what it has read, so it may need a few rounds.
const ROUNDS: usize = 4;

impl Store {
    /// Runs `part` for the index of each of the plan's scopes, commits, and says whose changes were kept.
    ///
    /// A part returns what its commit must survive, or none if it failed. It may be run again, and only its last run
    /// counts. One that is not kept has changed nothing: it failed, or needs a transaction of its own.
    pub fn write_together(
        &self,
        plan: &Plan<'_>,
        mut part: impl FnMut(usize, &Transaction<'_>) -> Option<Durability>,
    ) -> Result<Vec<bool>, Error> {
        let mut kept = vec![false; plan.scopes.len()];
        let Some((transaction, mut waiting)) = self.begin_together(plan)? else { return Ok(kept) };
        let mut durability = Durability::Process;
        for _ in 0..ROUNDS {
            if waiting.is_empty() {
                break;
            }
            transaction.tables.fetch_lacking()?;
            for index in std::mem::take(&mut waiting) {
                let mut wanted = None;
                match transaction.attempt(|| part(index, &transaction).inspect(|it| wanted = Some(*it)).is_some()) {
                    Attempt::Kept => {
                        durability = wanted.map_or(durability, |wanted| wanted.max(durability));
                        kept.get_mut(index).into_iter().for_each(|kept| *kept = true);
                    }
                    Attempt::Lacking => waiting.push(index),
                    Attempt::Undone => {}
                    Attempt::Spoilt => return Ok(vec![false; kept.len()]),
                }
            }
        }
        transaction.commit(durability).map(|()| kept)
    }

    /// A transaction in a free lane, and the indexes of the scopes that it holds.
    fn begin_together(&self, plan: &Plan<'_>) -> Result<Option<(Transaction<'_>, Vec<usize>)>, Error> {
        for lane in (self.first_lane(plan)..).take(LANES_TRIED).map(|lane| lane % self.backend.lanes()) {
            if let Some(Opening { tables, held }) = self.backend.write_where_free(lane, plan)? {
                let held = held.into_iter().enumerate().filter_map(|(index, held)| held.then_some(index));
                return Ok(Some((Transaction::new(self, tables, lane), held.collect())));
            }
        }
        Ok(None)
    }
}
