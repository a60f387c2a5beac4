//! Saves a project's files around a call of a local server that names them, so that `sayso undo` can take it back.

use std::path::{Path, PathBuf};

use sayso::{Effect, Guard, Permit};
use sayso_undo::{Jobs, SavedWork};

use crate::wire::Fault;

pub struct Saving {
    work: SavedWork,
    id: String,
}

impl Saving {
    /// None if the call changes nothing in a project.
    pub async fn begin(guard: &Guard, permit: &Permit) -> Result<Option<Self>, Fault> {
        if !matches!(permit.effect(), Effect::Write | Effect::Destroy | Effect::Unknown)
            || !guard.enforces()
            || guard.config().sandbox.allowances().is_none()
        {
            return Ok(None);
        }
        let (call, folder) = (permit.call(), std::env::current_dir().unwrap_or_default());
        let files = sayso_undo::paths_in(&call.arguments, &folder);
        let Some(first) = files.first() else { return Ok(None) };
        let label = format!("{} {}", call.tool, first.display());
        let (home, id) = (guard.home().to_owned(), format!("gateway {}", permit.record()));
        crate::blocking(move || Self::save(&home, &files, id, &label)).await?
    }

    /// A server can be given any folder, so only a repository counts as a project, or what is saved already.
    fn save(home: &Path, files: &[PathBuf], id: String, label: &str) -> Result<Option<Self>, Fault> {
        let project = files.iter().find_map(|file| sayso_undo::known_project_of(home, file));
        let Some(work) = project.and_then(|project| SavedWork::new(home, &project).only(files)) else {
            return Ok(None);
        };
        let too_large = work.begin(&id, label).map_err(|error| Fault::internal(error.to_string()))?.too_large;
        let saving = Self { work, id };
        if files.iter().any(|file| too_large.iter().any(|large| file.starts_with(large))) {
            let _ = saving.work.finish(&saving.id, Jobs::Ended);
            let why = "sayso stopped this call: its file is too large to save, so the change could not be undone.";
            return Err(Fault::new(Fault::REFUSED, why.to_owned()));
        }
        Ok(Some(saving))
    }

    /// The call has run, so a failure here is no reason to keep its result back.
    pub async fn finish(self) {
        let _ = crate::blocking(move || self.work.finish(&self.id, Jobs::Ended)).await;
    }
}
