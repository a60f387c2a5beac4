//! What a database must provide. The chain, expiry and verification are built on it once, for every database.

use crate::chain::Link;
use crate::{Durability, Error, Millis, Query};

pub(crate) trait Backend: Send + Sync {
    /// How many independent chains the log has. Writers of one lane take turns, so a database that can run writers
    /// side by side has many lanes, and SQLite has one.
    fn lanes(&self) -> u32;

    /// One value, outside any transaction.
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error>;

    /// A consistent view that blocks no writer.
    fn read(&self) -> Result<Box<dyn Tables + '_>, Error>;

    /// Waits, for a bounded time, until no one else writes in `lane` or in the plan's scopes.
    fn write(&self, lane: u32, plan: &Plan<'_>) -> Result<Box<dyn Tables + '_>, Error>;

    /// Like `write`, but a database with many writers waits for none of them. None if the lane is taken.
    fn write_where_free(&self, lane: u32, plan: &Plan<'_>) -> Result<Option<Opening<'_>>, Error> {
        Ok(Some(Opening { tables: self.write(lane, plan)?, held: vec![true; plan.scopes.len()] }))
    }

    /// Like `write` in the only lane, unless that would wait for another writer or for a network.
    fn write_at_once(&self) -> Option<Box<dyn Tables + '_>> {
        None
    }

    /// Compresses some older records, if the database does so and any are due. Says whether it did.
    fn pack(&self) -> Result<bool, Error> {
        Ok(false)
    }

    /// A sequence number below which no record is still to appear. Lanes commit out of order.
    fn settled(&self) -> Result<i64, Error>;

    /// Forces everything committed so far to disk.
    fn sync(&self) -> Result<(), Error>;

    /// Removes what is left on disk of deleted content.
    fn scrub(&self) -> Result<(), Error>;
}

/// What a transaction will do. A database across a network is asked for all of it at once.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// No one else writes these meanwhile.
    pub scopes: &'a [&'a str],
    /// A guess at what will be read.
    pub reads: &'a dyn Fn() -> Vec<EntryKey>,
    /// A guess at how many records will be added.
    pub records: usize,
}

impl Default for Plan<'_> {
    fn default() -> Self {
        Self { scopes: &[], reads: &Vec::new, records: 0 }
    }
}

/// A transaction, and which of its plan's scopes it holds.
pub(crate) struct Opening<'a> {
    pub tables: Box<dyn Tables + 'a>,
    pub held: Vec<bool>,
}

/// What became of one part of a transaction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempt {
    Kept,
    /// It was undone, because it read values that were not at hand.
    Lacking,
    /// It failed, and was undone.
    Undone,
    /// It failed, and the whole transaction must go.
    Spoilt,
}

/// The lane that a writer of `scope` takes first.
pub(crate) fn lane_of(scope: &str, lanes: u32) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(scope.as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d]) % lanes
}

/// Where a value is: its scope and key.
pub type EntryKey = (String, Vec<u8>);

/// What a look at some places has found.
#[derive(Default)]
pub(crate) struct Swept {
    pub expired: Vec<EntryKey>,
    /// The last that was looked at, unless the table ended first.
    pub last: Option<EntryKey>,
}

/// A key and its value.
pub type Pair = (Vec<u8>, Vec<u8>);

/// One transaction on the two tables. Dropping it rolls back.
pub(crate) trait Tables {
    /// Keeps out, until this transaction ends, every other that has called this.
    fn exclude_others(&self) -> Result<(), Error>;
    /// Takes those of `scopes` that need no waiting, and says which.
    fn try_scopes(&self, scopes: &[&str]) -> Result<Vec<bool>, Error>;

    /// Begins a part that waits for no network: a value that is not at hand reads as absent, and spoils the attempt.
    fn begin_attempt(&self) {}
    fn end_attempt(&self, succeeded: bool) -> Attempt {
        if succeeded { Attempt::Kept } else { Attempt::Spoilt }
    }
    /// Fetches what attempts have lacked.
    fn fetch_lacking(&self) -> Result<(), Error> {
        Ok(())
    }

    /// A hint that these values will be read.
    fn preload(&self, _places: &mut dyn Iterator<Item = (&str, Vec<u8>)>) {}
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error>;
    fn put(&self, scope: &str, key: &[u8], value: &[u8], expires: Option<Millis>) -> Result<(), Error>;
    fn remove(&self, scope: &str, key: &[u8]) -> Result<bool, Error>;
    /// In key order.
    fn list(&self, scope: &str) -> Result<Vec<Pair>, Error>;
    /// Up to `limit` values, chosen for expiring last.
    fn latest(&self, scope: &str, limit: u32) -> Result<Vec<Vec<u8>>, Error>;
    fn count(&self, scope: &str) -> Result<i64, Error>;
    fn clear(&self, scopes: &[&str]) -> Result<(), Error>;
    /// Removes those of the values that have still expired at `now`, and returns their places.
    fn remove_expired(&self, places: Vec<EntryKey>, now: Millis) -> Result<Vec<EntryKey>, Error>;
    /// Looks at the next `limit` places after `after`.
    fn expired(&self, after: &EntryKey, limit: u32, now: Millis) -> Result<Swept, Error>;

    /// A sequence number above `floor` and above every stored one.
    fn next_sequence(&self, floor: i64) -> Result<i64, Error>;
    fn add_link(&self, link: Link) -> Result<(), Error>;
    /// Drops a record's content, and stores `witness` in place of its own.
    fn erase_link(&self, sequence: i64, witness: &[u8]) -> Result<(), Error>;
    fn links(&self, lane: Option<u32>, query: &Query<'_>) -> Result<Vec<Link>, Error>;
    /// The time of the first record of `lane`, if it has any; or else two times between which that lies.
    fn first_times(&self, lane: u32) -> Result<Vec<Millis>, Error> {
        let first = self.links(Some(lane), &Query { limit: Some(1), ..Query::default() })?;
        Ok(first.iter().map(|link| link.entry.time).collect())
    }
    fn remove_links(&self, lane: u32, through: i64) -> Result<usize, Error>;

    fn commit(self: Box<Self>, durability: Durability) -> Result<(), Error>;
}
