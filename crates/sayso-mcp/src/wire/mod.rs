//! MCP as bytes: framing, reading and editing messages without re-encoding them.

pub mod ambiguity;
mod fault;
pub mod headers;
mod lines;
mod message;
pub mod revision;
mod salvage;

pub use fault::Fault;
pub use lines::{Frame, Lines};
pub use message::{Kind, Malformed, Message, id_key};
pub use sayso::json::raw;
