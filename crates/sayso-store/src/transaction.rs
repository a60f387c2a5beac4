use std::cell::RefCell;

use crate::backend::{Pair, Tables};
use crate::chain::{Head, Mark};
use crate::{Entry, Error, Heading, Millis, Query, Store, housekeeping};

/// What a commit must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    tables: Box<dyn Tables + 'a>,
    lane: u32,
    /// The lane's last record before this transaction, and its head now; loaded by the first append.
    appended: RefCell<Option<(Mark, Head)>>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(store: &'a Store, tables: Box<dyn Tables + 'a>, lane: u32) -> Self {
        Self { store, tables, lane, appended: RefCell::default() }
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

    /// Removes a whole scope.
    pub fn clear(&self, scope: &str) -> Result<(), Error> {
        self.tables.clear(scope)
    }

    /// Adds a record to the log and returns its sequence number.
    pub fn append(&self, time: Millis, heading: Heading, content: String) -> Result<i64, Error> {
        let (tables, secret) = (&*self.tables, self.store.secret());
        let mut appended = self.appended.borrow_mut();
        let (_, head) = match &mut *appended {
            Some(loaded) => loaded,
            empty => {
                let head = Head::load_for_append(tables, secret, self.lane)?;
                empty.insert((head.last, head))
            }
        };
        head.append(tables, secret, time, heading, content)?;
        Ok(head.last.sequence)
    }

    /// The records that match, oldest first.
    pub fn entries(&self, query: &Query<'_>) -> Result<Vec<Entry>, Error> {
        Ok(self.tables.links(None, query)?.into_iter().map(|link| link.entry).collect())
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
            for mut link in links.into_iter().filter(|link| link.entry.content.is_some()) {
                link.erase(self.store.secret());
                self.tables.put_link(&link)?;
                erased += 1;
            }
        }
    }

    /// Makes the changes take effect.
    pub fn commit(self, durability: Durability) -> Result<(), Error> {
        if let Some((before, mut head)) = self.appended.into_inner() {
            let (tables, secret, now) = (&*self.tables, self.store.secret(), head.last.time);
            if housekeeping::is_due(&before, &head.last) {
                housekeeping::sweep(tables, now)?;
                housekeeping::prune(tables, secret, &mut head, self.store.cutoff(now))?;
            }
            head.save(tables, secret)?;
        }
        self.tables.commit(durability)
    }
}
