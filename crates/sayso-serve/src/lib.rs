//! The HTTP server under `sayso serve` and `sayso run`. It knows nothing of what the routes do.
//!
//! ```text
//! listener (cap, TLS, timeouts) ── requests (count, trace, drain) ── the doors' routes
//!                                        └── monitor: /healthz, /readyz, /metrics
//! ```

mod error;
mod listener;
mod metrics;
mod monitor;
mod patience;
mod reload;
mod requests;
mod sampled;
mod server;
mod signals;
mod tls;
mod traces;

pub use self::error::Error;
pub use self::listener::Listener;
pub use self::reload::Objection;
pub use self::server::Server;
pub use self::signals::Stop;

/// Tells the operator something on standard error, which may be closed.
fn say(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "sayso: {message}");
}
