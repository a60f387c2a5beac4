//! Runs commands inside limits that the operating system enforces. `docs/confinement.md` says which.
//!
//! A door derives a command's [`Rights`] from the gate's judgement and writes them into a [`Ticket`]. `sayso exec`
//! redeems the ticket and [`run`]s the command. What it blocks becomes a [`Need`], which is put to the Guard.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has errands and layers"))]

mod asked_reads;
mod confinement;
mod errand;
#[cfg(target_os = "linux")]
mod git;
#[cfg(target_os = "linux")]
mod linux;
mod lists;
#[cfg_attr(not(target_os = "macos"), allow(dead_code, reason = "its rules are tested on every system"))]
mod macos;
mod need;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod other_systems;
mod project;
mod rights;
mod self_test;
mod ticket;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::confinement::{Confinement, Standing, server_command};
#[cfg(target_os = "linux")]
pub use self::linux::{internal, run};
#[cfg(target_os = "macos")]
pub use self::macos::{internal, run};
pub use self::need::Need;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub use self::other_systems::{internal, run};
pub use self::project::Project;
pub use self::rights::{Approval, Rights};
pub use self::self_test::{self_test, self_test_once};
pub use self::ticket::Ticket;

/// What confined commands see of sayso. It exists nowhere else.
const INSIDE: &str = "/dev/sayso";

/// One command to run confined.
#[derive(Clone)]
pub struct Job {
    /// sayso's folder.
    pub home: PathBuf,
    pub conversation: String,
    pub project: Project,
    pub rights: Rights,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The command as the agent wrote it, under which what is blocked is noted for its next try.
    pub line: Option<String>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: std::process::ExitStatus,
    pub left_jobs_running: bool,
}

impl Ending {
    /// Ends this process by the signal that ended the command, if one did. Otherwise it returns the command's status.
    pub fn pass_on(self) -> std::process::ExitCode {
        #[cfg(target_os = "linux")]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&self.status) {
            linux::die_of(signal);
        }
        (self.status.code().unwrap_or(1) as u8).into()
    }
}

/// Why a command was not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {doing}: {cause}")]
    System { doing: String, cause: std::io::Error },
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Guard(#[from] sayso::Error),
}

/// Whether this process is confined by sayso already. The limits cannot be nested, and need not be.
pub fn is_inside() -> bool {
    Path::new(INSIDE).exists()
}

/// Names the step that failed.
trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, Error> {
        self.map_err(|cause| Error::System { doing: what.to_string(), cause: cause.into() })
    }
}

/// A file name that stands for `text`.
fn name_for(text: impl AsRef<[u8]>) -> String {
    format!("{:.24}", blake3::hash(text.as_ref()).to_hex())
}

fn random_name() -> Result<String, Error> {
    let mut bytes = [0; 8];
    getrandom::fill(&mut bytes).doing("get random numbers")?;
    Ok(hex::encode(bytes))
}

/// Makes a folder that other users cannot look into.
fn make_private_folder(path: &Path) -> Result<(), Error> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).doing(format_args!("make {}", path.display()))
}

/// Removes the entries of `folder` that have not changed for `age`.
fn remove_old(folder: &Path, age: std::time::Duration) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|entry| entry.modified());
        if changed.is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > age)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
