//! What `sayso init` is about to do, and doing it in an order that is safe to interrupt.

use std::path::Path;

use sayso::{ExposeSecret, Guard, SecretString, visible};

use crate::backups::{self, Backup};
use crate::launcher::{Launcher, copy_path};
use crate::{Change, Client, Computer, Error, files, tokens};

/// The changes to make, and what the user should know. All text in it is fit for a terminal.
#[derive(Default)]
pub struct Plan {
    /// The clients that were found.
    pub clients: Vec<Client>,
    pub changes: Vec<Change>,
    /// Files that were left alone or will not work, each with the reason.
    pub problems: Vec<String>,
    /// What sayso will not be in front of.
    pub unprotected: Vec<String>,
    /// What only the user can do.
    pub next_steps: Vec<String>,
    pub(crate) launcher: Option<Launcher>,
    pub(crate) backups_to_save: Vec<Backup>,
    pub(crate) backups_to_discard: Vec<Backup>,
    pub(crate) tokens_to_store: Vec<(String, SecretString)>,
    pub(crate) tokens_to_forget: Vec<String>,
    pub(crate) removes_copy: bool,
}

impl Plan {
    /// Whether applying it would do nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.backups_to_discard.is_empty() && self.copies_program_to().is_none()
    }

    /// Where sayso will copy itself, because it is running from a folder that gets emptied.
    pub fn copies_program_to(&self) -> Option<&str> {
        self.launcher.as_ref().filter(|launcher| launcher.copy_of.is_some()).map(|launcher| launcher.program.as_str())
    }

    /// Whatever a file will need is in place before the file is written, and goes only after it is restored.
    pub fn apply(&self, computer: &Computer) -> Result<(), Error> {
        let _lock = files::lock(&backups::folder(computer))?;
        self.changes.iter().try_for_each(Change::check)?;
        self.launcher.iter().try_for_each(Launcher::install_copy)?;
        for (name, token) in &self.tokens_to_store {
            store(name, token).map_err(|cause| Error::Other(format!("cannot put {name} in the keyring: {cause}")))?;
        }
        self.backups_to_save.iter().try_for_each(|backup| backup.save(computer))?;
        self.changes.iter().try_for_each(Change::apply)?;
        self.backups_to_discard.iter().try_for_each(|backup| backup.discard(computer))?;
        // What fails to go from here on is only litter.
        for name in &self.tokens_to_forget {
            let _ = Guard::set_keyring_entry(name, None);
        }
        if self.removes_copy {
            let _ = std::fs::remove_file(copy_path(computer));
        }
        Ok(())
    }

    pub(crate) fn advise(&mut self, step: String) {
        if !self.next_steps.contains(&step) {
            self.next_steps.push(step);
        }
    }

    pub(crate) fn leave_alone(&mut self, computer: &Computer, path: &Path, why: &str) {
        self.problems.push(format!("{} is left as it is: {}.", computer.show(path), visible(why)));
    }
}

/// The keyring is about to hold the only copy, so it is read back.
fn store(name: &str, token: &SecretString) -> Result<(), String> {
    Guard::set_keyring_entry(name, Some(token)).map_err(|error| error.to_string())?;
    let is_kept = tokens::in_keyring(name)?.is_some_and(|kept| kept.expose_secret() == token.expose_secret());
    if is_kept { Ok(()) } else { Err("it did not keep the token".into()) }
}
