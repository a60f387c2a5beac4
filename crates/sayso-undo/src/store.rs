//! One project's database. Whoever has it open is alone with it, and is inside a transaction.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use crate::Error;
use crate::entry::{Entry, Hash, bytes_of};
use crate::scan::{Known, Summary};
use crate::system::{self, Stamp};

/// Each opening reads SQLite's whole log, and emptying it waits for the disk. This size keeps both brief.
const LONGEST_LOG: u64 = 512 << 10;

pub(crate) struct Store {
    database: Connection,
    log: PathBuf,
    /// Declared last, so that it is released after the database is closed.
    _lock: Lock,
}

pub(crate) struct Saved {
    pub entry: Entry,
    pub stamp: Option<Stamp>,
    pub weight: u64,
}

struct Lock(File);

impl Drop for Lock {
    /// Closing alone would leave the lock with any process that was forked meanwhile.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Store {
    pub fn open(storage: &Path) -> Result<Self, Error> {
        if !storage.exists() {
            fs::create_dir_all(storage)?;
            system::set_mode(storage, 0o700)?;
        }
        let lock = Lock(File::create(storage.join("lock"))?);
        lock.0.lock()?;
        let database = Connection::open(storage.join("work.db"))?;
        database.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        database.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL")?;
        let is_new = database.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? == 0;
        if is_new {
            database.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")?;
        }
        database.execute_batch("BEGIN")?;
        if is_new {
            database.execute_batch(include_str!("schema.sql"))?;
        }
        Ok(Self { database, log: storage.join("work.db-wal"), _lock: lock })
    }

    /// Commits, and starts the next transaction.
    pub fn commit(&self) -> Result<(), Error> {
        self.database.execute_batch("COMMIT")?;
        if fs::metadata(&self.log).is_ok_and(|log| log.len() > LONGEST_LOG) {
            self.database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(self.database.execute_batch("BEGIN")?)
    }

    /// Like `commit`, but it also outlasts a loss of power.
    pub fn commit_to_disk(&self) -> Result<(), Error> {
        Ok(self.database.execute_batch("COMMIT; PRAGMA wal_checkpoint(TRUNCATE); BEGIN")?)
    }

    pub fn execute(&self, sql: &str, values: impl Params) -> Result<(), Error> {
        self.database.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn one<T>(&self, sql: &str, values: impl Params, read: Reader<T>) -> Result<Option<T>, Error> {
        Ok(self.database.prepare_cached(sql)?.query_row(values, read).optional()?)
    }

    pub fn all<T, C: FromIterator<T>>(&self, sql: &str, values: impl Params, read: Reader<T>) -> Result<C, Error> {
        Ok(self.database.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    pub fn number(&self, sql: &str, values: impl Params) -> Result<i64, Error> {
        Ok(self.one(sql, values, |row| row.get::<_, Option<i64>>(0))?.flatten().unwrap_or(0))
    }

    /// The bytes in use.
    pub fn size(&self) -> Result<u64, Error> {
        let pages = self.number("PRAGMA page_count", [])? - self.number("PRAGMA freelist_count", [])?;
        Ok((pages * self.number("PRAGMA page_size", [])?) as u64)
    }

    pub fn known(&self) -> Result<Known, Error> {
        Ok(Known {
            folders: self.all("SELECT path, fingerprint, version, names FROM folders", [], |row| {
                Ok((
                    path(row, 0)?.into(),
                    Summary { fingerprint: row.get(1)?, version: row.get(2)?, names: row.get(3)? },
                ))
            })?,
            unsaved: self.all("SELECT folder, name, stamp FROM entries WHERE weight = 0", [], |row| {
                Ok((path(row, 0)?.join(path(row, 1)?), row.get(2)?))
            })?,
        })
    }

    pub fn too_large(&self) -> Result<Vec<PathBuf>, Error> {
        let sql = "SELECT folder, name FROM entries WHERE weight = 0 AND entry = ?";
        self.all(sql, [Entry::TooLarge], |row| Ok(path(row, 0)?.join(path(row, 1)?)))
    }

    pub fn entries_in(&self, folder: &Path) -> Result<HashMap<OsString, Saved>, Error> {
        self.all("SELECT name, entry, stamp, weight FROM entries WHERE folder = ?", [bytes_of(folder)], |row| {
            let saved = Saved { entry: row.get(1)?, stamp: row.get(2)?, weight: row.get::<_, i64>(3)? as u64 };
            Ok((path(row, 0)?.into(), saved))
        })
    }

    pub fn entry(&self, path: &Path) -> Result<Option<Entry>, Error> {
        self.one("SELECT entry FROM entries WHERE folder = ? AND name = ?", key(path), |row| row.get(0))
    }

    pub fn put_entry(&self, path: &Path, saved: &Saved) -> Result<(), Error> {
        let [folder, name] = key(path);
        let values = params![folder, name, saved.entry, saved.stamp, saved.weight as i64];
        self.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", values)
    }

    pub fn remove_entry(&self, path: &Path) -> Result<(), Error> {
        self.execute("DELETE FROM folders WHERE path = ?", [bytes_of(path)])?;
        self.execute("DELETE FROM entries WHERE folder = ? AND name = ?", key(path))
    }

    /// Unless `is_complete`, the next scan looks at the folder again.
    pub fn put_folder(&self, folder: &Path, summary: &Summary, is_complete: bool) -> Result<(), Error> {
        let values =
            params![bytes_of(folder), summary.fingerprint.filter(|_| is_complete), summary.version, summary.names];
        self.execute("REPLACE INTO folders VALUES (?, ?, ?, ?)", values)
    }

    pub fn put_content(&self, bytes: &[u8]) -> Result<Hash, Error> {
        let hash: Hash = blake3::hash(bytes).into();
        self.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", params![hash, bytes])?;
        Ok(hash)
    }

    pub fn content(&self, hash: &Hash) -> Result<Vec<u8>, Error> {
        let bytes = self.one("SELECT bytes FROM contents WHERE hash = ?", [hash], |row| row.get(0))?;
        Ok(bytes.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }
}

type Reader<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

pub(crate) fn path(row: &Row<'_>, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(system::path_from(row.get_ref(column)?.as_blob()?))
}

fn key(path: &Path) -> [&[u8]; 2] {
    [path.parent().map_or(&[][..], bytes_of), path.file_name().map_or(&[][..], |name| name.as_encoded_bytes())]
}
