use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why the server cannot start, or cannot take new settings.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Guard(#[from] sayso::Error),
    #[error("could not listen on {0}: {1}")]
    #[diagnostic(help("choose another port, as in `sayso serve --listen 7300`"))]
    Listen(SocketAddr, io::Error),
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Tls { path: PathBuf, cause: String },
    #[error("cannot export traces: {0}")]
    #[diagnostic(help("sayso exports OTLP over HTTP in protobuf; check the OTEL_* variables"))]
    Traces(String),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    /// The new settings are sound, but cannot take the place of the old.
    #[error("{0}")]
    NotTaken(String),
}
