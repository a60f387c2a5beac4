//! Puts sayso in front of the agents on this computer, takes it out again, and proves that it works.
//!
//! [`Plan::install`] and [`Plan::undo`] only read. A plan can be shown, and changes files when it is applied.

mod allow_rules;
mod backups;
mod change;
mod clients;
mod computer;
mod confinement;
pub mod doctor;
mod document;
mod error;
mod files;
mod hooks;
mod install;
mod launcher;
mod merge;
mod plan;
mod plugin;
mod sandbox;
mod servers;
mod tokens;
mod undo;

pub use allow_rules::proposed_permissions;
pub use change::Change;
pub use clients::Client;
pub use computer::Computer;
pub use error::Error;
pub use install::{Answers, Options};
pub use plan::Plan;
pub use servers::remote_urls;
