//! Decides tool calls from provenance, effect and policy. Nothing here does IO or reads a clock.

mod action;
mod call;
pub mod config;
mod evidence;
mod gate;
mod judgement;
mod labels;
mod machine;
mod memory;
mod permission;
mod policy;
mod profile;
mod request;
pub mod secrets;
mod shell;
mod values;
mod visible;

pub use action::{Action, Content, Deed, Effect, Kind, Target};
pub use call::{Observation, ToolCall};
pub use config::{Config, ConfigError};
pub use gate::{Gate, Scene};
pub use judgement::{Assessment, Circumstances, Decision, Judgement, Leak, Provenance, Source};
pub use labels::{Origin, Trust};
pub use machine::{Machine, NoMachine};
pub use memory::{InMemory, Memory, MemoryError, Scope};
pub use permission::Permission;
pub use policy::{DEFAULT_POLICY, POLICY_SCHEMA};
pub use profile::Classification;
pub use values::places::Place;
pub use visible::visible;
