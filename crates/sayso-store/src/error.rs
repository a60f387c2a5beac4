use std::io;
use std::path::{Path, PathBuf};

/// The latest records are in the second file.
const AFRESH: &str = "move sayso.db, sayso.db-wal and sayso.key aside together to start afresh";

/// Why the store could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// The installation's secret is gone or is not one.
    #[error(
        "{} is missing or damaged, and the store is sealed with it: restore it, or {AFRESH}",
        path.display()
    )]
    Secret { path: PathBuf },
    /// The secret is not the one that the SQLite store is sealed with.
    #[error("{} is not the key that the store is sealed with: restore that key, or {AFRESH}", path.display())]
    OtherSecret { path: PathBuf },
    /// What this process wrote from now on, no other would find.
    #[error("{} was moved or deleted while sayso was running: restart sayso, or the agent that runs it", path.display())]
    Moved { path: PathBuf },
    /// The PostgreSQL URL cannot be used.
    #[error("the store's URL is not usable: {0}")]
    Url(String),
    /// The key given is not the one that the PostgreSQL store was created with.
    #[error("the store was created with another key: every replica needs the same SAYSO_STORE_KEY")]
    OtherKey,
    /// A later release wrote the store.
    #[error("the store has format {found} and this sayso reads format {supported}: upgrade sayso")]
    Newer { found: i64, supported: i64 },
    /// Another process held the store for longer than the bounded wait.
    #[error("the store stayed locked by another process")]
    Busy,
    /// The database file is cut short or garbled, as a failing disk or a careless copy leaves it.
    #[error("the store's file is damaged ({0}): restore sayso.db from a backup, or {AFRESH}")]
    Damaged(String),
    /// Any other failure of the database, such as a full disk.
    #[error("the store failed: {0}")]
    Database(String),
    /// The operating system gave no random bytes.
    #[error("no random bytes: {0}")]
    Random(getrandom::Error),
}

/// One failure fails every member of a batch. `io::Error` is not `Clone`.
impl Clone for Error {
    fn clone(&self) -> Self {
        match self {
            Self::Busy => Self::Busy,
            Self::Damaged(cause) => Self::Damaged(cause.clone()),
            Self::Database(cause) => Self::Database(cause.clone()),
            other => Self::Database(other.to_string()),
        }
    }
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}
