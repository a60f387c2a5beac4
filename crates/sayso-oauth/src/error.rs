//! What can go wrong. No message holds a token.

use std::path::PathBuf;

/// A failure to obtain, keep or check a token.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot set up HTTPS")]
    Client(#[source] reqwest::Error),
    #[error("cannot reach {host}")]
    Unreachable { host: String, source: reqwest::Error },
    /// A server or an issuer does not keep to the protocol.
    #[error("{0}")]
    Protocol(String),
    #[error("the issuer refused: {code} {description}")]
    Refused { code: String, description: String },
    #[error("the sign-in has expired or was revoked: run `sayso login {server}`")]
    Expired { server: String },
    #[error("the stored sign-in is damaged or from a later sayso; run `sayso login`")]
    DamagedLogin,
    /// The command line or `[callers]` needs a change.
    #[error("{0}")]
    Settings(String),
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    #[error("{0}")]
    System(String),
}

impl Error {
    pub(crate) fn system(cause: impl std::fmt::Display) -> Self {
        Self::System(cause.to_string())
    }

    pub(crate) fn refused(code: &str, description: Option<&str>) -> Self {
        Self::Refused { code: quoted(code), description: description.map(quoted).unwrap_or_default() }
    }
}

/// Another party's words, short and fit for a terminal.
pub(crate) fn quoted(text: &str) -> String {
    text.chars().take(300).flat_map(char::escape_debug).collect()
}
