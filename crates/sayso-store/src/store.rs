use std::path::Path;
use std::time::Duration;

use crate::backend::Backend;
use crate::chain::Head;
use crate::files::Files;
use crate::sqlite::Sqlite;
use crate::{Durability, Error, Mark, Millis, Secret, Transaction, Verification, housekeeping, verify};

/// The store of one installation, shared by all its threads and processes.
pub struct Store {
    backend: Box<dyn Backend>,
    secret: Secret,
    retention: Option<Duration>,
}

impl Store {
    /// Opens the SQLite store in `home`, creating both on first use. Records older than `retention` are removed.
    pub fn open(home: &Path, retention: Option<Duration>) -> Result<Self, Error> {
        let files = Files::at(home);
        files.create(|draft| {
            let backend = Sqlite::create(draft)?;
            let tables = backend.write(0)?;
            Head::empty(0).save(&*tables, &files.read_secret()?)?;
            tables.commit(Durability::Process)?;
            backend.fold_journal()
        })?;
        Ok(Self { secret: files.read_secret()?, backend: Box::new(Sqlite::open(&files.database)?), retention })
    }

    /// Whether `home` holds a store.
    pub fn exists(home: &Path) -> bool {
        Files::at(home).database.exists()
    }

    /// The installation's secret.
    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// Begins a transaction that only reads. A thread must hold one transaction at a time.
    pub fn read(&self) -> Result<Transaction<'_>, Error> {
        Ok(Transaction::new(self, self.backend.read()?, 0))
    }

    /// Begins a transaction that excludes every other writer of `conversation`.
    pub fn write(&self, conversation: &str) -> Result<Transaction<'_>, Error> {
        let [a, b, c, d, ..] = *blake3::hash(conversation.as_bytes()).as_bytes();
        let lane = u32::from_le_bytes([a, b, c, d]) % self.backend.lanes();
        Ok(Transaction::new(self, self.backend.write(lane)?, lane))
    }

    /// The end of each intact lane. It is on disk by the time it is returned, so no crash can make it look removed.
    pub fn marks(&self) -> Result<Vec<Mark>, Error> {
        let tables = self.backend.read()?;
        let mut marks = Vec::new();
        for lane in 0..self.backend.lanes() {
            marks.extend(Head::load(&*tables, &self.secret, lane)?.map(|head| head.last));
        }
        self.backend.sync()?;
        Ok(marks)
    }

    /// Checks the whole log, and that it still holds the records that `marks` name.
    pub fn verify(&self, marks: &[Mark], now: Millis) -> Result<Verification, Error> {
        verify::log(&*self.backend.read()?, &self.secret, self.backend.lanes(), marks, self.cutoff(now))
    }

    /// Removes all expired state and all records past retention now. Returns how many records.
    pub fn tidy(&self, now: Millis) -> Result<usize, Error> {
        // The sweep resumes in mid-table, so it has seen every row only on reaching the end twice.
        let mut ends = 0;
        while ends < 2 {
            let tables = self.backend.write(0)?;
            ends += u8::from(housekeeping::sweep(&*tables, now)?);
            tables.commit(Durability::Process)?;
        }
        let mut total = 0;
        for lane in 0..self.backend.lanes() {
            loop {
                let tables = self.backend.write(lane)?;
                let mut head = Head::load_for_append(&*tables, &self.secret, lane)?;
                match housekeeping::prune(&*tables, &self.secret, &mut head, self.cutoff(now))? {
                    0 => break,
                    removed => total += removed,
                }
                head.save(&*tables, &self.secret)?;
                tables.commit(Durability::Process)?;
            }
        }
        Ok(total)
    }

    /// Rewrites the store's files so that nothing deleted or erased remains in them. Writers wait meanwhile.
    pub fn scrub(&self) -> Result<(), Error> {
        self.backend.scrub()
    }

    /// Records from before this time are past retention.
    pub(crate) fn cutoff(&self, now: Millis) -> Millis {
        let retention = self.retention.and_then(|retention| Millis::try_from(retention.as_millis()).ok());
        retention.map_or(Millis::MIN, |retention| now.saturating_sub(retention))
    }
}
