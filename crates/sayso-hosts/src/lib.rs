//! The conventions of coding agents, which hold at whichever door one is seen.

mod calls;
pub mod commands;
mod host;
mod prompt;
mod table;

pub use self::host::{Host, Moment, UnknownHost};
pub use self::prompt::Prompt;
pub use self::table::{Alias, Dialect, SKILL_COMMAND, Traits};
