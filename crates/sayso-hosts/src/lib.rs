//! The conventions of coding agents, which hold at whichever door one is seen.

mod calls;
pub mod commands;
mod host;
mod prompt;

pub use self::host::{Host, Moment, SKILL_COMMAND, UnknownHost};
pub use self::prompt::Prompt;
