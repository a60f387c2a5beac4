//! What one command may do beyond the defaults.

use std::path::{Path, PathBuf};

use sayso::config::Allowances;
use sayso::{Effect, Judgement, Kind, NoMachine, Permit, Protection, Source};
use sayso_undo::Survey;
use serde::{Deserialize, Serialize};

use crate::errand::Errands;
use crate::project::real;
use crate::{Need, lists};

/// What one command may do beyond the defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rights {
    pub(crate) changes: Vec<Change>,
    /// Credentials to show as they are.
    pub(crate) read: Vec<PathBuf>,
    /// Hosts, with or without a port, and the paths of sockets.
    pub(crate) reach: Vec<String>,
    pub(crate) registries: Vec<String>,
    /// Secret variables to pass on.
    pub(crate) variables: Vec<String>,
    pub(crate) errands: Errands,
    /// Parts of the project that could not be saved, and so must not change.
    pub(crate) frozen: Vec<PathBuf>,
    /// Files of the project that may hold secrets, as far as saving it has shown.
    pub(crate) settings_files: Vec<PathBuf>,
    /// It is git, and brings commits from a remote.
    pub(crate) fetches: bool,
}

/// The right to change a file, or what is in a folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub path: PathBuf,
    pub extent: Extent,
}

/// How much of a folder a [`Change`] covers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Extent {
    /// Files that the command makes itself, with ordinary names: `cp notes.txt ~/Documents` replaces no thesis.
    NewFiles,
    OrdinaryFiles,
    /// Ordinary files, also those that could not be saved. A person has allowed it.
    Permitted,
    Everything,
}

/// Who lets a command run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    Gate,
    /// A person saw this very command.
    Person,
}

impl Approval {
    /// Who has let the call of `permit` run.
    pub fn of(permit: &Permit) -> Self {
        if permit.is_approved() { Self::Person } else { Self::Gate }
    }
}

impl Rights {
    /// The rights of the shell command `line`, which is allowed to run as `judgement` describes it.
    pub(crate) fn of(line: &str, errands: Errands, judgement: &Judgement, approval: Approval) -> Self {
        let mut rights = Self { errands, ..Self::default() };
        for action in &judgement.actions {
            for argument in &action.arguments {
                let path = Path::new(&argument.value);
                if !matches!(argument.target, Some(Kind::Path | Kind::Attachment)) || !path.is_absolute() {
                    continue;
                }
                let is_permitted = approval == Approval::Person || argument.source == Source::Permission;
                if argument.target == Some(Kind::Path) && matches!(action.effect, Effect::Write | Effect::Destroy) {
                    let extent = match action.effect {
                        _ if is_permitted => Extent::Permitted,
                        Effect::Write if path.is_dir() => Extent::NewFiles,
                        _ => Extent::OrdinaryFiles,
                    };
                    rights.changes.push(Change::of(path, extent));
                } else if is_permitted || (argument.source == Source::User && !is_settings_file(path)) {
                    rights.read.push(path.into());
                }
            }
        }
        if approval == Approval::Person {
            rights.variables.extend(variables_in(line));
        }
        rights
    }

    /// Adds what the settings allow.
    pub fn allow(&mut self, sandbox: &Allowances) {
        let path = |text: &String| real(&sayso::expand_tilde(text.as_ref()));
        self.changes.extend(sandbox.write.iter().map(|text| Change::of(&path(text), Extent::Permitted)));
        self.read.extend(sandbox.read.iter().map(path));
        for place in &sandbox.reach {
            self.reach.push(if place.starts_with(['/', '~']) {
                path(place).display().to_string()
            } else {
                place.to_lowercase()
            });
        }
        self.registries.extend(sandbox.registries.iter().map(|host| host.to_lowercase()));
        self.variables.extend_from_slice(&sandbox.variables);
    }

    /// Adds what a person has allowed.
    pub fn add(&mut self, need: &Need) {
        match need {
            Need::Reach(place) => self.reach.push(place.clone()),
            Need::Read(path) => self.read.push(path.clone()),
            Need::Change(path) => self.changes.push(Change::of(path, Extent::Permitted)),
        }
    }

    /// Keeps what could not be saved from changing, unless another right names it, and notes where secrets may be.
    pub fn heed(&mut self, Survey { too_large, mut settings_files }: Survey) {
        settings_files.retain(|path| is_settings_file(path));
        (self.frozen, self.settings_files) = (too_large, settings_files);
    }

    /// Whether the credential at `path` is shown as it is. A file that may change is, or placeholders would replace it.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        let changed = self.changes.iter().filter(|change| {
            change.extent == Extent::Everything || (change.extent == Extent::Permitted && change.path == path)
        });
        let read = self.read.iter().filter(|shown| *shown == path || is_protected(shown, Effect::Read));
        read.chain(changed.map(|change| &change.path)).any(|shown| path.starts_with(shown))
    }
}

impl Change {
    /// A right to a protected place covers all of it, since only a person can have given it.
    ///
    /// `path` has no links in it. They are not followed again here, because one may have been made since the judgement.
    pub fn of(path: &Path, extent: Extent) -> Self {
        let extent = if is_protected(path, Effect::Write) { Extent::Everything } else { extent };
        Self { path: path.into(), extent }
    }
}

/// Whether the gate would not let `effect` touch `path` unasked.
pub(crate) fn is_protected(path: &Path, effect: Effect) -> bool {
    sayso_action::values::places::place(&path.to_string_lossy(), effect, &NoMachine) != Protection::Ordinary
}

fn is_settings_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| lists::has("masked_in_project", &name.to_string_lossy()))
}

fn variables_in(line: &str) -> impl Iterator<Item = String> {
    let name = |rest: &str| rest.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    line.split('$').skip(1).map(move |rest| name(rest.trim_start_matches('{')))
}
