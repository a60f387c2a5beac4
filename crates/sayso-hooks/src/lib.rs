//! Hooks for coding agents: one event in, at most one objection out.
//!
//! A host's event is translated (`event`), put to the Guard (`handle`) and answered in the host's own shape (`reply`).

mod codex;
mod commands;
mod confine;
mod copilot;
mod event;
mod handle;
mod hearing;
mod host;
mod host_sandbox;
mod process;
mod prompt;
mod reply;
mod saving;
mod tool;

pub use self::handle::Asker;
pub use self::host::{Host, UnknownHost};
pub use self::process::run;
pub use self::prompt::Prompt;
