use std::cell::{Cell, RefCell};

use crate::backend::{Attempt, Pair, Tables};
use crate::chain::Head;
use crate::secret::RandomSupply;
use crate::{Error, Heading, Millis, Query, Store, housekeeping};

/// What a commit must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The death of the process. After a power failure the commit is whole or absent.
    Process,
    /// A power failure: waits for the disk.
    Disk,
}

/// Changes to state and log that happen together or not at all. Dropping it discards them.
///
/// State is values under a scope and a key. An expired value is removed some time after its expiry and can be read
/// until then. The empty key is the scope's lease: when it expires, the whole scope goes at once.
pub struct Transaction<'a> {
    store: &'a Store,
    pub(crate) tables: Box<dyn Tables + 'a>,
    lane: u32,
    /// Loaded by the first append.
    head: RefCell<Option<Head>>,
    housekeeping_due: Cell<Option<Millis>>,
    random: RefCell<RandomSupply>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(store: &'a Store, tables: Box<dyn Tables + 'a>, lane: u32) -> Self {
        Self {
            store,
            tables,
            lane,
            head: RefCell::default(),
            housekeeping_due: Cell::default(),
            random: RefCell::default(),
        }
    }

    /// Unguessable bytes, more quickly than from [`random`](crate::random).
    pub fn random<const N: usize>(&self) -> Result<[u8; N], Error> {
        self.random.borrow_mut().take()
    }

    /// Keeps out, until this transaction ends, every other that has called this. Call it before reading a value that
    /// many conversations change.
    pub fn exclude_others(&self) -> Result<(), Error> {
        self.tables.exclude_others()
    }

    /// Says which scopes and keys will be read, so that a database across a network is asked for them at once.
    pub fn preload<'s>(&self, places: impl IntoIterator<Item = (&'s str, Vec<u8>)>) {
        self.tables.preload(&mut places.into_iter());
    }

    /// The value under `key`.
    pub fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.tables.get(scope, key)
    }

    /// Sets the value under `key`, and when it may be removed.
    pub fn put(&self, scope: &str, key: &[u8], value: &[u8], expires: Option<Millis>) -> Result<(), Error> {
        self.tables.put(scope, key, value, expires)
    }

    /// Removes a value, and says whether there was one.
    pub fn remove(&self, scope: &str, key: &[u8]) -> Result<bool, Error> {
        self.tables.remove(scope, key)
    }

    /// Every key and value of a scope, in key order.
    pub fn list(&self, scope: &str) -> Result<Vec<Pair>, Error> {
        self.tables.list(scope)
    }

    /// Up to `limit` values of a scope, chosen for expiring last, for a transaction that only reads.
    pub fn latest(&self, scope: &str, limit: u32) -> Result<Vec<Vec<u8>>, Error> {
        self.tables.latest(scope, limit)
    }

    /// How many values a scope has, for a transaction that only reads.
    pub fn count(&self, scope: &str) -> Result<usize, Error> {
        Ok(self.tables.count(scope)?.try_into().unwrap_or(0))
    }

    /// Removes a whole scope.
    pub fn clear(&self, scope: &str) -> Result<(), Error> {
        self.tables.clear(&[scope])
    }

    /// Adds a record to the log and returns its sequence number.
    pub fn append(&self, time: Millis, heading: Heading, content: String) -> Result<i64, Error> {
        let (tables, secret) = (&*self.tables, self.store.secret());
        let mut head = self.head.borrow_mut();
        let head = match &mut *head {
            Some(loaded) => loaded,
            empty => empty.insert(Head::load_for_append(tables, secret, self.lane)?),
        };
        let before = head.last;
        head.append(tables, secret, time, heading, content, self.random()?)?;
        if housekeeping::is_due(&before, &head.last) {
            self.housekeeping_due.set(Some(time));
        }
        Ok(head.last.sequence)
    }

    /// Drops the content of a conversation's records and keeps their headings and seals. Returns how many had any.
    /// [`Store::scrub`] then clears the disk.
    pub fn erase(&self, conversation: &str) -> Result<usize, Error> {
        let mut query = Query { conversation: Some(conversation), limit: Some(256), ..Query::default() };
        let mut erased = 0;
        loop {
            let links = self.tables.links(None, &query)?;
            let Some(last) = links.last() else { return Ok(erased) };
            query.after = Some(last.entry.sequence);
            for link in links.iter().filter(|link| link.entry.content.is_some()) {
                let witness = link.witness_of_erasure(self.store.secret()).unwrap_or_default();
                self.tables.erase_link(link.entry.sequence, &witness)?;
                erased += 1;
            }
        }
    }

    /// Runs one part of the transaction, which says whether it succeeded.
    pub(crate) fn attempt(&self, part: impl FnOnce() -> bool) -> Attempt {
        let head = *self.head.borrow();
        self.tables.begin_attempt();
        let attempt = self.tables.end_attempt(part());
        if attempt != Attempt::Kept {
            self.head.replace(head);
        }
        attempt
    }

    /// Whether the commit will be followed by a step of expiry and compression, which takes a while.
    pub fn is_housekeeping_due(&self) -> bool {
        self.housekeeping_due.get().is_some()
    }

    /// Makes the changes take effect.
    pub fn commit(self, durability: Durability) -> Result<(), Error> {
        let head = self.head.into_inner();
        head.iter().try_for_each(|head| head.save(&*self.tables, self.store.secret()))?;
        self.tables.commit(durability)?;
        if let Some(now) = self.housekeeping_due.get() {
            // The caller's changes stand whatever becomes of this, and the next step makes up for it.
            let _ = self.store.keep_house(self.lane, now);
        }
        Ok(())
    }
}
