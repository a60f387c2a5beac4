//! Decides tool calls from provenance, effect and policy. Nothing here does IO or reads a clock.

mod error;
mod evidence;
mod gate;
mod judgement;
mod labels;
mod memory;
mod permission;
mod policy;
mod request;
mod settings;

pub use error::ConfigError;
pub use gate::{Gate, Scene};
pub use judgement::{Assessment, Circumstances, Decision, Judgement, Leak, Provenance};
pub use labels::{Origin, Trust};
pub use memory::{InMemory, Memory, MemoryError, Scope};
pub use permission::{Permission, deliberate, wildcard};
pub use policy::{DEFAULT_POLICY, POLICY_SCHEMA};
pub use sayso_action::values::places::Protection;
pub use sayso_action::{
    Action, Content, Effect, Intent, Kind, Machine, NoMachine, Observation, Source, Target, ToolCall, visible,
};
pub use sayso_manifest::Classification;
pub use settings::{GateSettings, Preset, User, entries_for};
