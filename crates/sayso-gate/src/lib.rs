//! Decides tool calls. It gathers the grants and the evidence, puts them to the kernel, and then hears objections.
//!
//! Nothing here does IO or reads a clock. `gate/judge.rs` has the path of one call.

mod error;
mod evidence;
mod gate;
mod grants;
mod judgement;
mod labels;
mod memory;
mod objections;
mod plan;
mod policy;
mod settings;
mod unused;

pub use error::ConfigError;
pub use evidence::RESULTS_REMEMBERED;
pub use gate::{Gate, Scene};
pub use grants::{Lifetime, Permission, StatedGrant, deliberate};
pub use judgement::{Assessment, Circumstances, Decision, Judgement, Leak, Provenance};
pub use labels::{Origin, Trust};
pub use memory::{InMemory, Memory, MemoryError, Scope};
pub use objections::default_policy;
pub use plan::{PlanRequest, Planned};
pub use policy::POLICY_SCHEMA;
pub use sayso_action::values::places::Protection;
pub use sayso_action::{
    Action, Content, Effect, Intent, Kind, Machine, NoMachine, Observation, Presence, Quote, Source, Target, ToolCall,
    visible,
};
pub use sayso_kernel::{Clearance, wildcard};
pub use sayso_manifest::Classification;
pub use sayso_shell::SERVER_TO_READ;
pub use settings::{GateSettings, Preset, User, entries_for};
pub use unused::unused_requests;
