//! The SQLite backend: one file that every process of the user opens, with no daemon.

mod checkpointer;
mod known;
mod packed;
mod tables;

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use self::checkpointer::Checkpointer;
use self::known::KnownRows;
use self::tables::SqliteTables;
use crate::backend::{Backend, Tables};
use crate::files::identity;
use crate::{Durability, Error, Plan};

/// The `user_version` that packed.sql sets.
const FORMAT: i64 = 2;

/// Commits do not wait for the disk. Folding the write-ahead log into the database does, so it is done seldom,
/// and by then the checkpointer has left little to fold.
const WRITER_SETTINGS: &str = "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; \
                               PRAGMA wal_autocheckpoint=4000; PRAGMA journal_size_limit=9000000";

/// A batch this large means a busy server, which is worth some memory and disk.
const BUSY_BATCH: usize = 8;

/// A cache that holds the pages of a thousand conversations, and a log that is folded less often.
const BUSY_SETTINGS: &str =
    "PRAGMA cache_size=-8000; PRAGMA wal_autocheckpoint=32000; PRAGMA journal_size_limit=70000000";
const BUSY_SCALE: u64 = 8;

/// The write-ahead log may stay behind when the last process closes, up to this many bytes. Folding it into the
/// database costs two waits for the disk, too much for every hook; but the next process reads all that is left.
const JOURNAL_LEFT_AT_CLOSE: u64 = 192 << 10;

/// A write-ahead log this large means that processes die without closing, so the next to open folds it.
const JOURNAL_FOLDED_AT_OPEN: u64 = 16 << 20;

const FOLDING_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Sqlite {
    path: PathBuf,
    journal: PathBuf,
    /// The files that the writer has open under those two names.
    opened: [Option<(u64, u64)>; 2],
    writer: Mutex<Connection>,
    /// Locked only by whoever holds the writer.
    known: Mutex<KnownRows>,
    /// Opened on first use, so that a long search of the log holds up no call.
    reader: OnceLock<Mutex<Connection>>,
    checkpointer: Checkpointer,
    is_busy: AtomicBool,
}

impl Sqlite {
    pub fn create(empty_file: &Path) -> Result<Self, Error> {
        connect(empty_file)?.execute_batch(include_str!("schema.sql"))?;
        Self::open(empty_file)
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let writer = connect(path)?;
        match writer.query_row("PRAGMA user_version", [], |row| row.get(0))? {
            FORMAT => {}
            1 => writer.execute_batch(concat!("BEGIN IMMEDIATE;", include_str!("packed.sql"), "COMMIT;"))?,
            found if found > FORMAT => return Err(Error::Newer { found, supported: FORMAT }),
            _ => return Err(Error::Damaged("it holds no sayso store".into())),
        }
        writer.execute_batch(WRITER_SETTINGS)?;
        let mut journal = writer.path().map_or(path.as_os_str(), AsRef::as_ref).to_owned();
        journal.push("-wal");
        let journal = PathBuf::from(journal);
        let store = Self {
            opened: [path, &journal].map(identity),
            path: path.to_owned(),
            journal,
            writer: Mutex::new(writer),
            known: Mutex::default(),
            reader: OnceLock::new(),
            checkpointer: Checkpointer::new(path),
            is_busy: AtomicBool::new(false),
        };
        if store.journal_size() > JOURNAL_FOLDED_AT_OPEN {
            // A long reader may be what made it grow. That is no reason to wait or to fail.
            let connection = connect(path)?;
            connection.busy_timeout(Duration::ZERO)?;
            let _ = fold_journal(&connection);
        }
        Ok(store)
    }

    /// Moves the write-ahead log into the database file and empties it.
    pub fn fold_journal(&self) -> Result<(), Error> {
        let (writer, began) = (lock(&self.writer), Instant::now());
        loop {
            match fold_journal(&writer) {
                // SQLite waits for readers and writers, but gives up at once while another connection is folding.
                Err(Error::Busy) if began.elapsed() < FOLDING_PATIENCE => std::thread::sleep(Duration::from_millis(2)),
                outcome => return outcome,
            }
        }
    }

    fn begin_writing(&self) -> Result<SqliteTables<'_>, Error> {
        let writer = lock(&self.writer);
        take_write_lock(&writer)?;
        SqliteTables::writing(self, writer)
    }

    /// SQLite itself goes on writing to a file that has been moved or deleted.
    fn check_in_place(&self) -> Result<(), Error> {
        let moved =
            [&self.path, &self.journal].into_iter().zip(self.opened).find(|(path, opened)| identity(path) != *opened);
        moved.map_or(Ok(()), |(path, _)| Err(Error::Moved { path: path.clone() }))
    }

    fn after_commit(&self, rows: u64) {
        self.checkpointer.after_commit(rows, if self.is_busy.load(Ordering::Relaxed) { BUSY_SCALE } else { 1 });
    }

    fn journal_size(&self) -> u64 {
        fs::metadata(&self.journal).map_or(0, |metadata| metadata.len())
    }
}

impl Backend for Sqlite {
    fn lanes(&self) -> u32 {
        1
    }

    /// The writer's cache is warm, while the reader's is emptied by every commit.
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        match self.writer.try_lock() {
            Ok(writer) => tables::get(&writer, scope, key),
            Err(_) => self.read()?.get(scope, key),
        }
    }

    fn read(&self) -> Result<Box<dyn Tables + '_>, Error> {
        let reader = match self.reader.get() {
            Some(reader) => reader,
            None => {
                let connection = connect(&self.path)?;
                connection.execute_batch("PRAGMA query_only=ON")?;
                self.reader.get_or_init(|| Mutex::new(connection))
            }
        };
        Ok(Box::new(SqliteTables::reading(self, lock(reader))?))
    }

    fn write(&self, _lane: u32, plan: &Plan<'_>) -> Result<Box<dyn Tables + '_>, Error> {
        if plan.scopes.len() >= BUSY_BATCH && !self.is_busy.swap(true, Ordering::Relaxed) {
            lock(&self.writer).execute_batch(BUSY_SETTINGS)?;
        }
        Ok(Box::new(self.begin_writing()?))
    }

    fn write_at_once(&self) -> Option<Box<dyn Tables + '_>> {
        let mut writer = self.writer.try_lock().ok()?;
        let taken = writer.busy_handler(Some(|_| false)).and_then(|()| take_write_lock(&writer));
        let restored = writer.busy_handler(Some(wait_for_lock));
        let tables = taken.ok().and_then(|()| SqliteTables::writing(self, writer).ok())?;
        restored.is_ok().then(|| Box::new(tables) as _)
    }

    fn pack(&self) -> Result<bool, Error> {
        let tables = Box::new(self.begin_writing()?);
        let has_packed = tables.pack_block()?;
        tables.commit(Durability::Process).map(|()| has_packed)
    }

    fn settled(&self) -> Result<i64, Error> {
        Ok(i64::MAX)
    }

    /// `synchronous` cannot change once a transaction has begun, which is before anyone knows whether the call is
    /// consequential. Syncing the write-ahead log by hand does the same, and holds no lock while the disk works.
    /// SQLite keeps no lock on that file, so closing this handle releases none.
    fn sync(&self) -> Result<(), Error> {
        let journal = OpenOptions::new().write(true).open(&self.journal);
        journal.and_then(|file| file.sync_data()).map_err(Error::at(&self.journal))
    }

    fn scrub(&self) -> Result<(), Error> {
        lock(&self.writer).execute_batch("VACUUM")?;
        self.fold_journal()
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        self.reader.take();
        self.checkpointer.finish();
        if self.journal_size() > JOURNAL_LEFT_AT_CLOSE {
            let writer = self.writer.get_mut().unwrap_or_else(PoisonError::into_inner);
            let _ = writer.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// A thread that panicked rolled its transaction back as it unwound, so what it held is sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_write_lock(writer: &Connection) -> rusqlite::Result<()> {
    writer.prepare_cached("BEGIN IMMEDIATE")?.execute([]).map(drop)
}

fn connect(path: &Path) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // An absolute path is never taken for a `file:` URI.
    let mut connection = Connection::open_with_flags(std::path::absolute(path).map_err(Error::at(path))?, flags)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_handler(Some(wait_for_lock))?;
    Ok(connection)
}

fn fold_journal(connection: &Connection) -> Result<(), Error> {
    let blocked: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if blocked { Err(Error::Busy) } else { Ok(()) }
}

/// Retries for about five seconds. SQLite's own handler soon sleeps 100 ms at a time, for a lock held 50 µs.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(50 << attempts.clamp(0, 5)));
    attempts < 3000
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::Busy,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}
