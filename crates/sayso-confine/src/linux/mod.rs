//! Confinement on Linux.
//!
//! ```text
//! sayso exec ─┬─ the command      in the namespaces of a `keeper`, behind a `view`, under `limits`
//!             ├─ its `supervisor` makes the command's changes to files and its connections, if they are allowed
//!             └─ its `errands`
//! ```
//!
//! The kernel forbids the command every change outside its private layers, so a call that the supervisor misreads,
//! or leaves to the kernel, fails.

mod alarm;
mod caller;
mod drafts;
mod errand_hosts;
mod errand_plan;
mod errands;
mod files;
mod filter;
mod git_drivers;
mod git_errand;
mod keeper;
mod launch;
mod layers;
mod limits;
mod masks;
mod names;
mod ports;
mod probe;
mod publishing;
mod reads;
mod registries;
mod rules;
mod sockets;
mod supervisor;
mod sys;
mod trust;
mod view;
mod zones;

use std::ffi::OsString;
use std::process::ExitCode;

use self::launch::Launch;
pub use self::sys::die_of;
use crate::{Doing, Ending, Error, Job};

/// Runs `job` confined, and waits for it. This process must have one thread, and be sayso.
pub fn run(mut job: Job) -> Result<Ending, Error> {
    crate::asked_reads::add_allowed(&mut job)?;
    let folder = std::env::current_dir().doing("find the current folder")?;
    Launch::plain(job, folder, std::env::vars_os().collect()).run(None)
}

/// Does the work of a process that sayso has started for itself, as `sayso exec --internal -- ARGUMENTS`.
pub fn internal(arguments: &[OsString]) -> Result<ExitCode, Error> {
    match arguments {
        [role] if role == "keeper" => keeper::keep(),
        [role, program, arguments @ ..] if role == "errand" => errands::ask_for(program, arguments),
        [role] if role == "self-test" => Ok(probe::self_test()),
        [role, targets @ ..] if role == "probe" => Ok(probe::probe(targets)),
        _ => Err(Error::Unavailable("only sayso itself uses --internal".into())),
    }
}
