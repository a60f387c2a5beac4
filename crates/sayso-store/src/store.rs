use std::path::Path;
use std::time::Duration;

use crate::backend::{Backend, Opening, Tables, lane_of};
use crate::chain::Head;
use crate::files::Files;
use crate::sqlite::Sqlite;
use crate::{
    Database, Durability, Entry, Error, Mark, Millis, Plan, Query, Secret, Transaction, Verification, housekeeping,
    verify,
};

/// The store of one installation, shared by all its threads and processes.
pub struct Store {
    pub(crate) backend: Box<dyn Backend>,
    secret: Secret,
    retention: Option<Duration>,
}

impl Store {
    /// Opens the SQLite store in `home`, creating both on first use. Records older than `retention` are removed.
    pub fn open(home: &Path, retention: Option<Duration>) -> Result<Self, Error> {
        let files = Files::at(home);
        files.create(|draft| {
            let backend = Sqlite::create(draft)?;
            let tables = backend.write(0, &Plan::default())?;
            Head::empty(0).save(&*tables, &files.read_secret()?)?;
            tables.commit(Durability::Process)?;
            backend.fold_journal()
        })?;
        let store = Self { secret: files.read_secret()?, backend: Box::new(Sqlite::open(&files.database)?), retention };
        if store.has_other_secret()? { Err(Error::OtherSecret { path: files.secret }) } else { Ok(store) }
    }

    /// One record written under another key would break the chain for good. A head that was forged or removed is not
    /// taken for that: the log goes on, and shows the break.
    fn has_other_secret(&self) -> Result<bool, Error> {
        let (scope, key) = Head::place(0);
        let Some(head) = self.backend.get(&scope, &key)? else { return Ok(false) };
        if Head::read(&head, &self.secret, 0).is_some() {
            return Ok(false);
        }
        let (tables, last) = (self.backend.read()?, Query { limit: Some(1), ..Query::default() });
        let ends = [tables.links(None, &Query { after: Some(0), ..last })?, tables.links(None, &last)?];
        Ok(!ends.iter().flatten().any(|link| link.is_sealed(&self.secret)))
    }

    /// Opens `tenant`'s store in a PostgreSQL database, creating it on first use. Tenants share nothing but the
    /// connections and the numbering of records.
    pub fn open_in(database: &Database, tenant: &str, retention: Option<Duration>) -> Result<Self, Error> {
        let (backend, secret) = database.tenant(tenant)?;
        Ok(Self { backend: Box::new(backend), secret, retention })
    }

    /// Whether `home` holds a store.
    pub fn exists(home: &Path) -> bool {
        Files::at(home).database.exists()
    }

    /// The installation's secret.
    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// The value under `key`, more quickly than through [`read`](Self::read).
    pub fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.backend.get(scope, key)
    }

    /// Begins a transaction that only reads. A thread must hold one transaction at a time.
    pub fn read(&self) -> Result<Transaction<'_>, Error> {
        Ok(Transaction::new(self, self.backend.read()?, 0))
    }

    /// Begins a transaction that excludes every other writer of `scope`.
    pub fn write(&self, scope: &str) -> Result<Transaction<'_>, Error> {
        self.write_planned(&Plan { scopes: &[scope], ..Plan::default() })
    }

    /// Like [`write`](Self::write), with what the transaction is expected to do.
    pub fn write_planned(&self, plan: &Plan<'_>) -> Result<Transaction<'_>, Error> {
        let lane = self.first_lane(plan);
        Ok(Transaction::new(self, self.backend.write(lane, plan)?, lane))
    }

    /// Begins a transaction that excludes every other writer, unless that would wait for one, or for a network.
    pub fn write_at_once(&self) -> Option<Transaction<'_>> {
        Some(Transaction::new(self, self.backend.write_at_once()?, 0))
    }

    pub(crate) fn first_lane(&self, plan: &Plan<'_>) -> u32 {
        lane_of(plan.scopes.first().unwrap_or(&""), self.backend.lanes())
    }

    /// The records that match, oldest first. None with a lower number than the last can appear later, so a reader
    /// that goes on from there misses nothing.
    pub fn entries(&self, query: &Query<'_>) -> Result<Vec<Entry>, Error> {
        let before = Some(self.backend.settled()?.min(query.before.unwrap_or(i64::MAX)));
        let links = self.backend.read()?.links(None, &Query { before, ..*query })?;
        Ok(links.into_iter().map(|link| link.entry).collect())
    }

    /// The end of each intact lane that has records. It is on disk by the time it is returned, so no crash can make it look removed.
    pub fn marks(&self) -> Result<Vec<Mark>, Error> {
        let tables = self.backend.read()?;
        let mut marks = Vec::new();
        for lane in 0..self.backend.lanes() {
            marks.extend(Head::load(&*tables, &self.secret, lane)?.map(|head| head.last));
        }
        marks.retain(|mark| mark.sequence > 0);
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
            let tables = self.backend.write(self.sweepers_lane(), &Plan::default())?;
            ends += u8::from(housekeeping::sweep(&*tables, now)?);
            tables.commit(Durability::Process)?;
        }
        let mut total = 0;
        for lane in 0..self.backend.lanes() {
            while let removed @ 1.. = self.prune(lane, now, now)? {
                total += removed;
            }
        }
        while self.backend.pack()? {}
        Ok(total)
    }

    /// Sweeps take turns in a lane that has no records, so that no busy conversation keeps them out.
    fn sweepers_lane(&self) -> u32 {
        self.backend.lanes()
    }

    /// One step of expiry and of `lane`'s retention, unless another is sweeping.
    pub(crate) fn keep_house(&self, lane: u32, now: Millis) -> Result<(), Error> {
        let plan = Plan { reads: &housekeeping::places, ..Plan::default() };
        let Some(Opening { tables, .. }) = self.backend.write_where_free(self.sweepers_lane(), &plan)? else {
            return Ok(());
        };
        let believed = housekeeping::believable(&*tables, now)?;
        housekeeping::sweep(&*tables, believed)?;
        let in_turn = housekeeping::lane_in_turn(&*tables, self.backend.lanes())?;
        tables.commit(Durability::Process)?;
        self.prune(lane, believed, now)?;
        // Two blocks a step make up for those that a step missed, or that an older release left.
        if self.backend.pack()? {
            self.backend.pack()?;
        }
        // A lane that no one writes in any more must be emptied too.
        let other = if in_turn == lane { None } else { self.backend.write_where_free(in_turn, &Plan::default())? };
        other.map_or(Ok(0), |other| self.prune_in(other.tables, in_turn, believed, now)).map(drop)
    }

    /// Waits its turn: a lane that writers queue for is never free, and has the most to remove.
    fn prune(&self, lane: u32, believed: Millis, now: Millis) -> Result<usize, Error> {
        self.prune_in(self.backend.write(lane, &Plan::default())?, lane, believed, now)
    }

    fn prune_in(&self, tables: Box<dyn Tables + '_>, lane: u32, believed: Millis, now: Millis) -> Result<usize, Error> {
        let removed = housekeeping::prune(&*tables, &self.secret, lane, self.cutoff(believed), now)?;
        tables.commit(Durability::Process)?;
        Ok(removed)
    }

    /// Rewrites the database's files so that nothing deleted or erased remains in them. Writers wait meanwhile.
    pub fn scrub(&self) -> Result<(), Error> {
        self.backend.scrub()
    }

    /// Records from before this time are past retention.
    fn cutoff(&self, now: Millis) -> Millis {
        let retention = self.retention.and_then(|retention| Millis::try_from(retention.as_millis()).ok());
        retention.map_or(Millis::MIN, |retention| now.saturating_sub(retention))
    }
}
