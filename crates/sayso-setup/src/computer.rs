//! Where things are on this computer.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;

/// The folders that set-up looks in.
pub struct Computer {
    pub(crate) home: PathBuf,
    /// Where desktop applications keep their settings.
    pub(crate) applications: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) sayso_home: PathBuf,
}

impl Computer {
    /// Reads the environment and the current folder.
    pub fn current() -> Result<Self, Error> {
        let home = env::home_dir().ok_or_else(|| Error::Other("there is no home folder; set HOME".into()))?;
        let project = env::current_dir().map_err(Error::at(Path::new(".")))?;
        let applications = match env::consts::OS {
            "macos" => home.join("Library/Application Support"),
            "windows" => variable("APPDATA").unwrap_or_else(|| home.join("AppData/Roaming")),
            _ => variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
        };
        let sayso_home = project.join(sayso::default_home().map_err(|error| Error::Other(error.to_string()))?);
        Ok(Self { home, applications, project, sayso_home })
    }

    /// The path as a person would write it, fit for a terminal.
    pub fn show(&self, path: &Path) -> String {
        let short = path.strip_prefix(&self.home).map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
        sayso::visible(&short.to_string_lossy()).into_owned()
    }
}

/// A variable that holds a path.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

/// Every program of that name on the path, first choice first.
pub(crate) fn programs(name: &str) -> Vec<PathBuf> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let candidates =
        folders.flat_map(|folder| endings.iter().map(move |ending| folder.join(format!("{name}{ending}"))));
    candidates.filter(|program| program.is_file()).collect()
}

/// Whether git tracks the file, so that other people get what is written in it.
pub(crate) fn is_tracked(file: &Path) -> bool {
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return false };
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", "--"]).arg(name).current_dir(folder);
    git.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}
