//! The store's files, private to the user, and their first creation.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::{Error, Secret, random};

pub(crate) struct Files {
    home: PathBuf,
    pub database: PathBuf,
    pub secret: PathBuf,
}

impl Files {
    pub fn at(home: &Path) -> Self {
        Self { home: home.to_owned(), database: home.join("sayso.db"), secret: home.join("sayso.key") }
    }

    pub fn read_secret(&self) -> Result<Secret, Error> {
        let unusable = || Error::Secret { path: self.secret.clone() };
        match fs::read(&self.secret) {
            Ok(bytes) => bytes.try_into().map(Secret).map_err(|_| unusable()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(unusable()),
            Err(cause) => Err(Error::at(&self.secret)(cause)),
        }
    }

    /// Creates the secret and the database unless they exist; `fill` turns an empty file into a database.
    ///
    /// Racing processes queue on a lock, and each file gets its name only when whole, the database last. So whoever
    /// sees the database needs no lock, and a crash leaves nothing half made.
    pub fn create(&self, fill: impl FnOnce(&Path) -> Result<(), Error>) -> Result<(), Error> {
        if self.database.exists() {
            return Ok(());
        }
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        folder.mode(0o700);
        folder.recursive(true).create(&self.home).map_err(Error::at(&self.home))?;

        let lock_path = self.home.join("sayso.lock");
        let lock = empty_private_file(&lock_path)?;
        lock.lock().map_err(Error::at(&lock_path))?;
        if self.database.exists() {
            return Ok(());
        }

        let draft = self.home.join("sayso.new");
        if !self.secret.exists() {
            let mut file = empty_private_file(&draft)?;
            file.write_all(&random::<32>()?).and_then(|()| file.sync_all()).map_err(Error::at(&draft))?;
            fs::rename(&draft, &self.secret).map_err(Error::at(&self.secret))?;
        }
        // The write-ahead log of a database that was moved aside would be replayed into the new one.
        self.set_journal_aside()?;
        self.remove_journals();
        empty_private_file(&draft)?;
        fill(&draft)?;
        self.remove_journals();
        fs::rename(&draft, &self.database).map_err(Error::at(&self.database))
    }

    /// It holds that database's latest records.
    fn set_journal_aside(&self) -> Result<(), Error> {
        let journal = self.home.join("sayso.db-wal");
        if fs::metadata(&journal).is_ok_and(|journal| journal.len() > 0) {
            let aside = self.home.join(format!("sayso.db-wal.left-{:08x}", u32::from_le_bytes(random()?)));
            fs::rename(&journal, &aside).map_err(Error::at(&aside))?;
        }
        Ok(())
    }

    fn remove_journals(&self) {
        for leftover in ["sayso.db-wal", "sayso.db-shm", "sayso.new-wal", "sayso.new-shm"] {
            let _ = fs::remove_file(self.home.join(leftover));
        }
    }
}

fn empty_private_file(path: &Path) -> Result<File, Error> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(true).open(path).map_err(Error::at(path))
}

/// Which file `path` names now. On Windows, a file that is open cannot be moved.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    #[cfg(unix)]
    return fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    #[cfg(not(unix))]
    path.exists().then_some((0, 0))
}
