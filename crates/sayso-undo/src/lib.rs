//! Saved work: a copy of a project, kept outside it, and what each command changed.
//!
//! Before and after a command the project is listed (`scan`) and the copy brought up to date (`update`). What differed
//! is noted under a step (`steps`), which can be taken back (`restore`).

mod arguments;
mod budget;
mod entry;
mod expiry;
mod generated;
mod git;
mod restore;
mod scan;
mod steps;
mod store;
mod system;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod update;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

pub use self::arguments::paths_in;
pub use self::restore::{Change, Plan, Problem, Remedy};
use self::scan::Depth;
pub use self::steps::{Cause, Step};
use self::store::Store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} holds the whole home folder, so it is not a project whose files can be saved", .0.display())]
    NotAProject(PathBuf),
    #[error("the project's files could not be saved: {0}")]
    Files(#[from] io::Error),
    #[error("the project's saved work could not be used ({0}); `sayso undo --forget` starts it afresh")]
    Database(#[from] rusqlite::Error),
}

/// Whether a command that has ended left processes behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jobs {
    Ended,
    /// What changes until the next command, or until [`SavedWork::finish_jobs`], counts as this one's doing.
    StillRunning,
}

/// What was noticed while the project was saved.
pub struct Survey {
    /// The files and folders that are too large to save, which the command must not be free to change.
    pub too_large: Vec<PathBuf>,
    /// The files named like `.npmrc` or `prod.env`, at any depth. They may hold secrets.
    pub settings_files: Vec<PathBuf>,
}

/// Sizes are in bytes.
#[derive(Clone, Copy)]
struct Limits {
    file: u64,
    /// The copy of a project as it is now.
    copy: u64,
    /// That copy and its earlier versions.
    project: u64,
    all_projects: u64,
    age: Duration,
}

const LIMITS: Limits = Limits {
    file: 100 << 20,
    copy: 2 << 30,
    project: 4 << 30,
    all_projects: 10 << 30,
    age: Duration::from_secs(14 * 86_400),
};

/// The saved work of one project. It keeps nothing open between calls.
pub struct SavedWork {
    root: PathBuf,
    sayso_home: PathBuf,
    /// Where this project's copy is.
    storage: PathBuf,
    limits: Limits,
    /// Relative to the project. Empty for all of it.
    only: Vec<PathBuf>,
}

/// The nearest folder at or above `folder` that is a repository or has saved work; failing that, `folder`.
pub fn project_of(sayso_home: &Path, folder: &Path) -> PathBuf {
    known_project_of(sayso_home, folder).unwrap_or_else(|| real(folder))
}

/// The nearest folder at or above `path` that is a repository or has saved work.
pub fn known_project_of(sayso_home: &Path, path: &Path) -> Option<PathBuf> {
    let folder = real(path);
    let candidates = || folder.ancestors().take_while(|candidate| !holds_home(candidate));
    let repository = candidates().find(|candidate| candidate.join(".git").exists());
    let saved = || candidates().find(|candidate| storage_of(sayso_home, candidate).exists());
    repository.or_else(saved).map(Path::to_owned)
}

impl SavedWork {
    pub fn new(sayso_home: &Path, project: &Path) -> Self {
        let root = real(project);
        Self {
            storage: storage_of(sayso_home, &root),
            root,
            sayso_home: real(sayso_home),
            limits: LIMITS,
            only: Vec::new(),
        }
    }

    /// For a tool that changes only `paths`, whose links have been followed. None if they are all outside the project.
    pub fn only(self, paths: &[PathBuf]) -> Option<Self> {
        let only: Vec<PathBuf> = paths.iter().flat_map(|path| path.strip_prefix(&self.root)).map(Into::into).collect();
        (!only.is_empty()).then_some(Self { only, ..self })
    }

    pub fn project(&self) -> &Path {
        &self.root
    }

    /// Saves the project before a command. `id` tells the command from others that are running, and `label` is shown.
    pub fn begin(&self, id: &str, label: &str) -> Result<Survey, Error> {
        expiry::sweep_projects(self)?;
        let store = self.open()?;
        let settings_files = update::update(self, &store, Depth::Quick)?;
        steps::begin(&store, id, label)?;
        expiry::drop_old_steps(&store, &self.limits)?;
        let too_large = store.too_large()?.iter().map(|path| self.root.join(path)).collect();
        store.commit()?;
        Ok(Survey { too_large, settings_files })
    }

    /// Notes what the command changed. If this is never called, all changes until the next command count as its own.
    pub fn finish(&self, id: &str, jobs: Jobs) -> Result<(), Error> {
        if !self.storage.exists() {
            return Ok(());
        }
        let store = self.open()?;
        if steps::resume(&store, id)? {
            update::update(self, &store, Depth::Quick)?;
            steps::finish(&store, id, jobs)?;
        }
        store.commit()
    }

    /// Notes the last changes of the jobs that a command left behind. It began at `started`, after its `begin`.
    pub fn finish_jobs(&self, started: SystemTime) -> Result<(), Error> {
        if !self.storage.exists() {
            return Ok(());
        }
        let store = self.open()?;
        if let Some(step) = steps::lingering(&store, started)? {
            update::update(self, &store, Depth::Quick)?;
            steps::close(&store, step)?;
        }
        store.commit()
    }

    /// The steps that changed something, newest first. Changes since the last command are saved as a step of their own.
    pub fn steps(&self) -> Result<Vec<Step>, Error> {
        if !self.storage.exists() {
            return Ok(Vec::new());
        }
        let store = self.open()?;
        update::update(self, &store, Depth::Thorough)?;
        expiry::drop_old_steps(&store, &self.limits)?;
        let steps = steps::list(&store)?;
        store.commit()?;
        Ok(steps)
    }

    /// What [`undo`](Self::undo) would do to the project as [`steps`](Self::steps) found it.
    pub fn plan(&self, steps: &[Step]) -> Result<Plan, Error> {
        Ok(restore::plan(&self.root, &self.open()?, steps)?.0)
    }

    /// Puts back what `steps` changed. What it replaces is saved first, so this is a step that can be taken back too.
    pub fn undo(&self, steps: &[Step]) -> Result<Vec<Problem>, Error> {
        let store = self.open()?;
        let saved_at = SystemTime::now();
        update::update(self, &store, Depth::Thorough)?;
        let (plan, mut problems) = restore::plan(&self.root, &store, steps)?;
        let undo = steps::begin_undo(&store, steps)?;
        store.commit_to_disk()?;
        problems.extend(restore::apply(&self.root, &store, &plan, saved_at));
        update::update(self, &store, Depth::Quick)?;
        steps::finish_undo(&store, undo, steps)?;
        store.commit()?;
        Ok(problems)
    }

    /// Deletes all that is saved of the project.
    pub fn forget(&self) -> Result<(), Error> {
        if self.storage.exists() {
            fs::remove_dir_all(&self.storage)?;
        }
        Ok(())
    }

    fn open(&self) -> Result<Store, Error> {
        if holds_home(&self.root) {
            return Err(Error::NotAProject(self.root.clone()));
        }
        Store::open(&self.storage)
    }
}

fn storage_of(sayso_home: &Path, root: &Path) -> PathBuf {
    let name: String = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex().chars().take(32).collect();
    sayso_home.join("undo").join(name)
}

fn holds_home(folder: &Path) -> bool {
    folder.parent().is_none() || std::env::home_dir().is_some_and(|home| real(&home).starts_with(folder))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
