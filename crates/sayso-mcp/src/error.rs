use std::net::SocketAddr;

use crate::wire::Fault;

/// Why the gateway cannot start, or cannot read what it has stored.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error("sayso.toml has no server with a command or a URL")]
    #[diagnostic(help("add one under [servers.NAME], or guard one directly with `sayso mcp -- COMMAND`"))]
    NoServers,
    #[error("the server \"{0}\" needs either a command or a URL")]
    Address(String),
    #[error("the address of {} is not an http or https URL", .0.as_ref().map_or("the server".to_owned(), |name| format!("\"{name}\"")))]
    Url(Option<String>),
    #[error("the header \"{0}\" has a name or a value that HTTP does not allow")]
    Header(String),
    #[error("listening on {0} would give the MCP servers to anyone who can connect")]
    #[diagnostic(help("name who may call under [callers] in sayso.toml, or listen on 127.0.0.1"))]
    OpenToAll(SocketAddr),
    #[error("what the gateway stored cannot be read: {0}")]
    Stored(serde_json::Error),
    #[error("what the gateway stored is in format {0}, which needs a newer sayso")]
    Newer(u32),
    #[error("{0}")]
    Server(String),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Guard(#[from] sayso::Error),
    #[error(transparent)]
    Callers(#[from] sayso_oauth::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Server(fault.message)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::internal(error)
    }
}
