//! How `sayso serve` treats connections, and how it stops.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

/// The server of `sayso serve`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// Serves HTTPS in place of HTTP.
    pub tls: Option<TlsFiles>,
    /// Further connections are refused at once.
    pub max_connections: NonZeroU32,
    /// The most bytes of requests that the gateway and the proxy hold at once. Further ones are refused.
    pub max_bytes_in_flight: usize,
    /// How long a connection may take to send a request's head, idle time included.
    pub header_seconds: NonZeroU16,
    /// How long a peer may stall in a TLS handshake, in sending a body or in reading a response.
    pub stall_seconds: NonZeroU16,
    /// How long calls are still taken after SIGTERM, while readiness fails already.
    pub notice_seconds: u16,
    /// How long the calls under way then have to finish.
    pub shutdown_seconds: u16,
}

/// Files in PEM form, relative to this file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    /// The server's certificate, and then the rest of its chain.
    pub certificate: String,
    pub key: String,
}

impl Default for ServeSettings {
    fn default() -> Self {
        let seconds = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
        Self {
            tls: None,
            max_connections: NonZeroU32::new(4096).unwrap_or(NonZeroU32::MIN),
            max_bytes_in_flight: 1 << 30,
            // Longer than load balancers keep an idle connection, so that they close it first.
            header_seconds: seconds(75),
            stall_seconds: seconds(30),
            notice_seconds: 0,
            shutdown_seconds: 20,
        }
    }
}
