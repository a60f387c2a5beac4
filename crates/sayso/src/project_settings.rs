//! The permissions and manifests in a project's own `sayso.toml`.
//!
//! Whoever can commit can write them, so they count only once the user has accepted that exact text.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sayso_gate::{ConfigError, Gate};
use sayso_settings::Config;
use sayso_store::Transaction;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::machine::{project_of, read_small_file};
use crate::step::{Step, Typed, scope};
use crate::{Door, Error, Event, Guard};

/// The only settings that are a project's to make.
const OWN_KEYS: [&str; 2] = ["allow", "tools"];

/// The one key in [`scope::EVER_ACCEPTED`].
pub(crate) const EVER: &[u8] = b"*";

/// The `sayso.toml` at the top of a project, as it stands now.
pub struct ProjectSettings {
    pub path: PathBuf,
    /// The same for all of a repository's work trees.
    pub project: PathBuf,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Accepted {
    project: PathBuf,
    text: String,
}

/// The gate for the text that was last needed.
#[derive(Default)]
pub(crate) struct ProjectGate(Mutex<Option<(String, Arc<Gate>)>>);

impl ProjectSettings {
    /// Those of the project that `folder` lies in, if it has any.
    pub fn find(folder: &Path) -> Option<Self> {
        let root = project_of(folder);
        let path = root.join("sayso.toml");
        let text = read_small_file(&path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let project = main_work_tree(root).unwrap_or_else(|| root.to_owned()).canonicalize().ok()?;
        Some(Self { path, project, text })
    }

    /// The part of the file that counts, without its comments. It is empty if there is none.
    pub fn what_counts(&self) -> Result<String, Error> {
        self.parse()?;
        let mut table: toml::Table = self.text.parse().unwrap_or_default();
        table.retain(|key, _| OWN_KEYS.contains(&key));
        Ok(table.to_string())
    }

    fn parse(&self) -> Result<Config, ConfigError> {
        let name = self.path.to_string_lossy();
        let config = Config::parse(&name, &self.text)?;
        // The doors apply these two, and no door knows of projects.
        match config.tools.values().any(|tool| tool.hide || tool.quarantine.is_some()) {
            true => Err(ConfigError::at(&name, &self.text, None, "a project cannot set `hide` or `quarantine`")),
            false => Ok(config),
        }
    }
}

fn main_work_tree(linked: &Path) -> Option<PathBuf> {
    let link = read_small_file(&linked.join(".git"))?;
    let own_folder = link.strip_prefix("gitdir:")?.trim();
    let (main, _) = own_folder.rsplit_once("/.git/worktrees/")?;
    // Any folder can claim to be a work tree, so the repository must know it.
    let own_folder = linked.join(own_folder);
    let known = own_folder.join(read_small_file(&own_folder.join("gitdir"))?.trim()).canonicalize().ok()?;
    (known == linked.join(".git").canonicalize().ok()?).then(|| linked.join(main))
}

impl Guard {
    /// Lets the file count in its project, for as long as its text stays the same.
    pub fn accept(&self, file: &ProjectSettings, approver: &str) -> Result<(), Error> {
        let grant = json!({ "project": file.project, "settings": file.what_counts()?, "approver": approver });
        let accepted = Accepted { project: file.project.clone(), text: file.text.clone() };
        self.conversation(Door::Operator, "").step(|step| {
            step.make_durable();
            step.log("", &Event::Granted { grant })?;
            step.store.put(scope::EVER_ACCEPTED, EVER, b"", None)?;
            step.store.save(scope::ACCEPTED, &self.project_key(&file.project), &accepted, None)
        })
    }

    /// Takes back what was accepted for `project`, and says whether there was anything.
    pub fn withdraw_acceptance(&self, project: &Path) -> Result<bool, Error> {
        self.conversation(Door::Operator, "").step(|step| {
            let key = self.project_key(project);
            let Some(Accepted { text, .. }) = step.store.load(scope::ACCEPTED, &key)? else { return Ok(false) };
            for permission in Config::parse("", &text).map(|config| config.allow).unwrap_or_default() {
                step.log("", &Event::Revoked { permission })?;
            }
            step.make_durable();
            Ok(step.store.remove(scope::ACCEPTED, &key)?)
        })
    }

    /// The projects for which a text was accepted.
    pub fn accepted_projects(&self) -> Result<Vec<PathBuf>, Error> {
        let all: Vec<Accepted> = self.store().read()?.load_all(scope::ACCEPTED)?;
        Ok(all.into_iter().map(|accepted| accepted.project).collect())
    }

    /// Whether the file was accepted as it stands.
    pub fn has_accepted(&self, file: &ProjectSettings) -> Result<bool, Error> {
        let store = self.store().read()?;
        Ok(has_ever_accepted(&store)? && self.is_accepted(&store, file)?)
    }

    fn is_accepted(&self, store: &Transaction<'_>, file: &ProjectSettings) -> Result<bool, Error> {
        let accepted: Option<Accepted> = store.load(scope::ACCEPTED, &self.project_key(&file.project))?;
        Ok(accepted.is_some_and(|accepted| accepted.text == file.text))
    }

    /// `gate` with the accepted settings of the project that `folder` lies in, if it has any.
    pub(crate) fn gate_in_project(&self, gate: &Gate, folder: &Path) -> Result<Option<Gate>, Error> {
        match ProjectSettings::find(folder) {
            Some(file) if self.has_accepted(&file)? => Ok(Some(gate.with_project(file.parse()?.for_gate()))),
            _ => Ok(None),
        }
    }

    fn project_key(&self, project: &Path) -> [u8; 32] {
        self.digest(scope::ACCEPTED, &[project.as_os_str().as_encoded_bytes()])
    }
}

fn has_ever_accepted(store: &Transaction<'_>) -> Result<bool, Error> {
    Ok(store.get(scope::EVER_ACCEPTED, EVER)?.is_some())
}

impl Step<'_> {
    /// The gate with the accepted settings of this conversation's project, if it has any.
    pub(crate) fn project_gate(&self) -> Result<Option<Arc<Gate>>, Error> {
        let Some(folder) = self.conversation.folder() else { return Ok(None) };
        let file = if has_ever_accepted(self.store)? { ProjectSettings::find(folder) } else { None };
        let Some(file) = file else { return Ok(None) };
        if !self.guard.is_accepted(self.store, &file)? {
            return Ok(None);
        }
        let rules = self.guard.shared.rules.load();
        let mut last = rules.project_gate.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ref().is_none_or(|(text, _)| *text != file.text) {
            let gate = rules.gate.with_project(file.parse()?.for_gate());
            *last = Some((file.text, gate.into()));
        }
        Ok(last.as_ref().map(|(_, gate)| Arc::clone(gate)))
    }
}
