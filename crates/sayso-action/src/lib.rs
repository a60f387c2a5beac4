//! What a tool call does, in the terms that manifests, the shell reader and the gate share.

mod action;
mod call;
mod machine;
mod names;
mod source;
pub mod values;
mod visible;
mod work;

pub use action::{Action, Content, Effect, Intent, Kind, Quote, Target};
pub use call::{Observation, ToolCall};
pub use machine::{Machine, NoMachine, Presence};
pub use names::{name_words, singular};
pub use source::Source;
pub use visible::visible;
pub use work::{Work, WorkStep};
