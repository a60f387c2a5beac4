//! The model API proxy: guards any agent whose base URL points at it.
//!
//! A request (`serve`) from a known sender (`client`) is read and rewritten (`request`) and sent on (`upstream`). The
//! reply is filtered (`reply`), and each call in it is put to the Guard (`judge`).

mod buffer;
mod client;
mod confirm;
mod endpoint;
mod failure;
mod judge;
mod links;
mod planner;
mod reply;
mod request;
mod serve;
mod transport;
mod upstream;

pub use self::serve::{Options, router};
pub use self::upstream::{Upstream, Vendor};

/// Why the proxy cannot start.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("expected PROVIDER=URL, where PROVIDER is anthropic, openai or gemini and URL is an http(s) base URL")]
    Upstream,
    #[error(transparent)]
    Callers(#[from] sayso_oauth::Error),
}
