//! The MCP gateway: it stands between a client and its servers, and puts every call and result to the Guard.
//!
//! ```text
//! client ── serve (stdio, HTTP) ── relay (gate, scan, ask, merge) ── upstream (process, HTTP) ── servers
//! ```
//!
//! Messages stay the text they arrived as (`wire`), so what the gateway does not change passes byte for byte.

mod error;
mod log;
pub mod pins;
mod relay;
mod serve;
mod support;
mod upstream;
mod wire;

use sayso::Guard;
use sayso::config::McpSettings;
use tokio::sync::watch;

pub use self::error::Error;
use self::log::Log;
pub use self::serve::{Sessions, router, serve_stdio};
use self::support::{OnDrop, blocking, change_stored, random_id, stored};
pub use self::upstream::Server;

/// What all sessions of one process share.
#[derive(Clone)]
pub struct Gateway {
    guard: Guard,
    log: Log,
    /// Has a receiver for each tool call that is under way.
    calling: watch::Sender<()>,
    /// The limits, at first those of `[mcp]` in `sayso.toml`.
    pub settings: McpSettings,
}

impl Gateway {
    /// A gateway whose calls `guard` decides.
    pub fn new(guard: Guard) -> Self {
        Self {
            calling: watch::Sender::new(()),
            log: Log::start(guard.clone()),
            settings: guard.config().mcp.clone(),
            guard,
        }
    }
}
