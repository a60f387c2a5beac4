use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use miette::{Context, IntoDiagnostic};
use sayso::{Error, Guard, StoreError, Verification};

use crate::report::{counted, unless_reader_left};
use crate::terminal::open_for_reading;
use crate::walk::read_text;

/// Check that no record was edited, removed or reordered
///
/// Exits with 0 if the log is intact, 1 if it was tampered with, and 2 if it could not be checked, as when its file
/// is damaged. A write that a crash tore is discarded whole, and leaves the log intact.
#[derive(clap::Args)]
pub struct Args {
    /// A file of lines from `sayso log checkpoint`; with them a rollback shows too
    #[arg(long, value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let texts: Vec<String> = self.checkpoints.iter().map(read_checkpoints).collect::<miette::Result<_>>()?;
        let checkpoints: Vec<_> = texts.iter().flat_map(|text| text.split_whitespace()).collect();
        // Opening would create an empty store, and an empty log is intact.
        let home = sayso::default_home()?;
        if !Guard::has_store(&home)? {
            miette::bail!("there is no log in {}", home.display());
        }
        match open_for_reading().and_then(|guard| guard.verify(&checkpoints)) {
            Ok(found) => {
                unless_reader_left(report(&found, checkpoints.len()))?;
                Ok(ExitCode::from(u8::from(!found.faults.is_empty())))
            }
            Err(error @ Error::Store(StoreError::Damaged(_))) => {
                Err(error).context("the log cannot be checked: this is damage to its file, not an edit of its records")
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn read_checkpoints(path: &PathBuf) -> miette::Result<String> {
    let text = std::fs::File::open(path).and_then(read_text).into_diagnostic();
    match text.with_context(|| format!("could not read {}", path.display()))?.trim_start_matches('\u{feff}').trim() {
        "" => miette::bail!("{} holds no checkpoint", path.display()),
        text => Ok(text.to_owned()),
    }
}

fn report(found: &Verification, checkpoints: usize) -> io::Result<()> {
    let (mut out, records) = (io::stdout().lock(), counted(found.records, "record"));
    if !found.faults.is_empty() {
        found.faults.iter().try_for_each(|fault| writeln!(out, "{fault}"))?;
        return writeln!(out, "The log was TAMPERED with ({records} checked).");
    }
    write!(out, "The log is intact: {records}")?;
    if found.erased > 0 {
        write!(out, ", {} with content erased", found.erased)?;
    }
    match (checkpoints, found.outdated_marks) {
        (0, _) => writeln!(out, ". Only --checkpoints can rule out a return to an older copy."),
        (_, 0) => writeln!(out, ", in agreement with {}.", counted(checkpoints, "checkpoint")),
        (_, old) => writeln!(out, ". Of {}, {old} fell out of retention.", counted(checkpoints, "checkpoint")),
    }
}
