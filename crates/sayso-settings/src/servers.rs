//! The MCP servers that sayso stands in front of.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Credential, Sandbox};

/// One MCP server: a command or a URL.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The program and arguments of a stdio server.
    pub command: Vec<String>,
    /// The address of an HTTP server.
    pub url: Option<String>,
    /// Variables for the command that are not secret.
    pub env: BTreeMap<String, String>,
    /// Headers for the URL that are not secret.
    pub headers: BTreeMap<String, String>,
    /// What the server holds all the time, ideally read-only: by variable name, or by header name for a URL.
    pub credentials: BTreeMap<String, Credential>,
    /// What the server is given for one permitted call that does more than read.
    pub acting_credentials: BTreeMap<String, Credential>,
    /// Send each call's capability as a signed JWT in `_meta["sayso/capability"]`, for the server to check.
    pub send_capability: bool,
    /// Confine the command like a shell command: `true`, or a table of what else it may do.
    pub sandbox: Option<Sandbox>,
}
