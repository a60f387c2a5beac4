//! What stops a set-up.

use std::io;
use std::path::{Path, PathBuf};

/// A failure that leaves every file whole.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{} changed while sayso was waiting", .0.display())]
    #[diagnostic(help("Close the program that writes it, and run the command again."))]
    Changed(PathBuf),
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        |source| Self::File { path: path.to_owned(), source }
    }
}
