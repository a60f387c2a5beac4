//! Hooks for coding agents: one event in, at most one objection out.
//!
//! A host's event is translated (`event`), put to the Guard (`handle`) and answered in the host's own shape (`reply`).

mod codex;
mod confine;
mod copilot;
mod event;
mod handle;
mod hearing;
mod host_sandbox;
mod lineage;
mod opencode;
mod process;
mod reply;
mod rival_hooks;
mod saving;
mod tool;
mod unknown;
mod vscode;

pub use sayso_hosts::{Host, Moment};

pub use self::handle::Asker;
pub use self::process::run;
pub use self::rival_hooks::rival_hook;
pub use self::unknown::borrowed_hooks;
