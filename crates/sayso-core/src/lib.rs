//! Decides tool calls from provenance, effect and policy. Nothing here does IO or reads a clock.

mod action;
mod call;
pub mod config;
mod gate;
mod judgement;
mod labels;
mod machine;
mod memory;
mod permission;
pub mod secrets;
mod visible;

pub use action::{Action, Content, Deed, Effect, Kind, Target};
pub use call::{Observation, ToolCall};
pub use config::{Config, ConfigError};
pub use gate::{Gate, Scene};
pub use judgement::{Assessment, Decision, Judgement, Leak, Provenance, Source};
pub use labels::{Origin, Trust};
pub use machine::{Machine, NoMachine};
pub use memory::{InMemory, Memory, MemoryError, Scope};
pub use permission::Permission;
pub use visible::visible;
