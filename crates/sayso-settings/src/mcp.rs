//! The limits of the MCP gateway.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

/// The MCP gateway.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    /// The largest message in either direction. A larger one fails alone.
    pub max_message_bytes: usize,
    /// How long a server may be silent on a request. Progress starts the count again.
    pub timeout_seconds: NonZeroU64,
    /// How many HTTP clients are served at once. Each has its own server processes.
    pub max_sessions: usize,
    /// Host names other than localhost that HTTP requests may have as `Host` or `Origin`.
    pub hosts: Vec<String>,
}

impl Default for McpSettings {
    fn default() -> Self {
        const HOUR: NonZeroU64 = NonZeroU64::new(60 * 60).unwrap();
        Self { max_message_bytes: 64 << 20, timeout_seconds: HOUR, max_sessions: 64, hosts: Vec::new() }
    }
}
