use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use sayso_gate::{ConfigError, MemoryError};

/// Why the Guard could not do its work. No variant holds a credential or untrusted text.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    /// The Guard mends this itself, and tries again.
    #[error("the request is stored in an earlier format")]
    EarlierFormat,
    /// A mistake in `sayso.toml` or a policy, with its file and line.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("cannot find a home folder: set SAYSO_HOME")]
    NoHome,
    #[error(transparent)]
    Store(#[from] sayso_store::Error),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error("the store holds something that this version cannot read")]
    Unreadable,
    /// No question or passage has that id.
    #[error("there is no such {0}; it may have expired")]
    NotFound(&'static str),
    #[error("{what} is longer than {limit} bytes")]
    TooLong { what: &'static str, limit: usize },
    #[error("too much is in flight (max_bytes_in_flight under [serve] in sayso.toml): try again shortly")]
    NoRoom,
    #[error("the credential {name} cannot be used: {cause}")]
    Credential { name: String, cause: String },
    #[error("{0}")]
    TenantName(&'static str),
    #[error("a time is written as in 2027-01-02T09:30:00+01:00 (RFC 3339)")]
    Time,
    #[error("the permit has expired")]
    PermitExpired,
    #[error("that is not a checkpoint of this installation: it was altered, or signed with another key")]
    Checkpoint,
    #[error("a handle is not one that this conversation was given")]
    UnknownHandle,
    #[error("the reader gave no answer: {0}")]
    Reader(String),
    #[error("sayso hit an internal fault")]
    Panic,
}

impl From<serde_json::Error> for Error {
    /// The cause is dropped, since it can quote what was stored.
    fn from(_: serde_json::Error) -> Self {
        Self::Unreadable
    }
}

/// Runs `work`, and turns a panic into an error, so that every call gets a verdict.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::Panic))
}
