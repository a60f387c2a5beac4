//! Systems on which sayso confines nothing.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::{Ending, Error, Job};

/// Fails: only Linux and macOS confine.
pub fn run(_job: Job) -> Result<Ending, Error> {
    Err(unavailable())
}

/// Fails: only Linux and macOS confine.
pub fn internal(_arguments: &[OsString]) -> Result<ExitCode, Error> {
    Err(unavailable())
}

fn unavailable() -> Error {
    Error::Unavailable("confinement needs Linux or macOS".into())
}
