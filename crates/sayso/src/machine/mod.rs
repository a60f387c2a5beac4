//! The machine that sayso runs on, as the gate sees it.

mod restorable;

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use sayso_gate::{Machine, Presence};

/// Larger files are not read: no manifest or script that matters is this long.
const LARGEST_FILE: u64 = 1 << 20;

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Answers the gate's questions from the local file system.
pub struct LocalMachine {
    cwd: String,
    home: Option<String>,
    own_folder: String,
    confines: bool,
}

impl LocalMachine {
    /// A machine on which relative paths start at `cwd`.
    pub fn new(cwd: &Path, sayso_home: &Path) -> Self {
        Self {
            cwd: spell(cwd),
            home: std::env::home_dir().as_deref().map(spell),
            own_folder: spell(sayso_home),
            confines: false,
        }
    }

    /// The same machine, which runs shell commands confined or not.
    #[must_use]
    pub fn confining(self, confines: bool) -> Self {
        Self { confines, ..self }
    }
}

impl Machine for LocalMachine {
    fn cwd(&self) -> Option<&str> {
        Some(&self.cwd)
    }

    fn home(&self) -> Option<&str> {
        self.home.as_deref()
    }

    fn own_folder(&self) -> Option<&str> {
        Some(&self.own_folder)
    }

    fn confines(&self) -> bool {
        self.confines
    }

    fn resolve(&self, path: &str) -> String {
        let mut links_left = MOST_LINKS;
        spell(&follow(PathBuf::new(), Path::new(path), &mut links_left))
    }

    fn presence(&self, path: &str) -> Presence {
        match Path::new(path).try_exists() {
            Ok(true) => Presence::Present,
            Ok(false) => Presence::Absent,
            Err(_) => Presence::Unknown,
        }
    }

    fn restorable(&self, path: &str) -> bool {
        restorable::restorable(Path::new(path), Path::new(&self.cwd), self.home.as_deref().map(Path::new))
    }

    fn is_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    fn made_at(&self, path: &str) -> Option<u64> {
        let about = fs::metadata(path).ok()?;
        Some(about.created().or_else(|_| about.modified()).ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn read(&self, path: &str) -> Option<String> {
        read_small_file(Path::new(path))
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }
}

pub(crate) fn read_small_file(path: &Path) -> Option<String> {
    // Opening a pipe or a device could block.
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    let mut bytes = Vec::new();
    fs::File::open(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The repository that `folder` lies in, or else the folder itself. A repository of the whole home folder is no project.
pub(crate) fn project_of(folder: &Path) -> &Path {
    let repository = folder.ancestors().find(|folder| folder.join(".git").exists());
    repository.filter(|root| Some(*root) != std::env::home_dir().as_deref()).unwrap_or(folder)
}

/// Git, in a way that runs nothing of the repository's own.
pub(crate) fn git(repository: &Path) -> Command {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "--no-optional-locks", "-C"]).arg(repository);
    git
}

/// Unlike `canonicalize`, it also follows a link to something that does not exist yet, as a write would.
fn follow(mut real: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                if let Some(target) = fs::read_link(&real).ok().filter(|_| *links_left > 0) {
                    *links_left -= 1;
                    real.pop();
                    real = follow(real, &target, links_left);
                }
            }
        }
    }
    real
}

fn spell(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_as_the_kernel_would() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("deep")).unwrap();
        symlink("a/not-yet", root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let machine = LocalMachine::new(&root, &root);
        let resolve = |path: &str| PathBuf::from(machine.resolve(&spell(&root.join(path))));
        assert_eq!(resolve("deep/../x"), root.join("a/x"));
        assert_eq!(resolve("dangling"), root.join("a/not-yet"));
        assert_eq!(resolve("missing/../deep/y"), root.join("a/b/y"));
        assert_eq!(resolve("loop"), root.join("loop"));
    }
}
