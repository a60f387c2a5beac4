//! The folder that a command may change.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A work tree, or a folder that is in none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub root: PathBuf,
}

impl Project {
    /// The project at `root`.
    pub fn at(root: &Path) -> Self {
        Self { root: real(root) }
    }

    /// Whether it holds the home folder, which is never writable as a whole.
    pub fn is_too_wide(&self) -> bool {
        self.root.parent().is_none() || std::env::home_dir().is_some_and(|home| real(&home).starts_with(&self.root))
    }

    /// Whether both are work trees of one repository.
    pub fn shares_repository_with(&self, other: &Self) -> bool {
        self.shared_git_folder().is_some_and(|own| Some(own) == other.shared_git_folder())
    }

    /// Where git keeps this work tree's index and `HEAD`.
    pub(crate) fn git_folder(&self) -> Option<PathBuf> {
        let entry = self.root.join(".git");
        let folder = match fs::read_to_string(&entry) {
            Ok(text) => self.root.join(text.strip_prefix("gitdir:")?.trim()),
            Err(_) => entry,
        };
        folder.canonicalize().ok().filter(|folder| folder.join("HEAD").exists())
    }

    pub(crate) fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_folder()?.join("HEAD")).ok()?;
        head.trim().strip_prefix("ref: refs/heads/").map(str::to_owned)
    }

    /// Where git keeps the objects and settings, which a linked work tree shares with the main one.
    pub(crate) fn shared_git_folder(&self) -> Option<PathBuf> {
        let own = self.git_folder()?;
        let shared = fs::read_to_string(own.join("commondir")).map_or_else(|_| own.clone(), |to| own.join(to.trim()));
        // A command can forge a work tree among temporary files, but not its place in the repository.
        let is_linked = |shared: &PathBuf| *shared == own || own.parent() == Some(&shared.join("worktrees"));
        shared.canonicalize().ok().filter(|shared| is_linked(shared) && shared.join("objects").is_dir())
    }

    /// Where sayso keeps what it knows of the project's commands.
    pub(crate) fn state(&self, home: &Path) -> PathBuf {
        home.join("confine/projects").join(crate::name_for(self.root.as_os_str().as_encoded_bytes()))
    }
}

/// `path` with links followed, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => real(parent).join(name),
        _ => path.to_owned(),
    }
}
