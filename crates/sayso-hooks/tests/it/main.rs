//! What the gate makes of a coding agent's calls. No command is ever run.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail as its body does")]

mod cases;
mod limits;
mod world;
