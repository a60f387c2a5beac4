//! The machine that sayso runs on, as the gate sees it.

use std::path::Path;

use sayso_core::Machine;

/// Answers the gate's questions from the local file system.
pub struct LocalMachine {
    cwd: String,
    home: Option<String>,
    own_folder: String,
}

impl LocalMachine {
    /// A machine on which relative paths start at `cwd`.
    pub fn new(cwd: &Path, sayso_home: &Path) -> Self {
        Self { cwd: spell(cwd), home: std::env::home_dir().as_deref().map(spell), own_folder: spell(sayso_home) }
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

    fn resolve(&self, path: &str) -> String {
        let path = Path::new(path);
        let resolved = path.ancestors().find_map(|existing| {
            let mut real = existing.canonicalize().ok()?;
            real.extend(path.strip_prefix(existing).ok()?);
            Some(real)
        });
        spell(resolved.as_deref().unwrap_or(path))
    }

    fn exists(&self, path: &str) -> Option<bool> {
        Path::new(path).try_exists().ok()
    }
}

fn spell(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
