//! What may change in a repository. git itself is asked wherever its files must be understood.

pub mod config;
pub mod history;
pub mod layout;
mod objects;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Runs git outside confinement, so only with commands that start no program of the project's.
#[derive(Clone)]
pub struct Git {
    /// Folders of programs that no confined command can change.
    pub search_path: Vec<PathBuf>,
}

impl Git {
    /// The output, if git succeeds.
    pub fn run<S: AsRef<OsStr>>(&self, folder: &Path, arguments: &[S], input: &[u8]) -> Option<String> {
        let mut child = self.start(folder, arguments)?;
        let mut stdin = child.stdin.take()?;
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().ok()
        })?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn start<S: AsRef<OsStr>>(&self, folder: &Path, arguments: &[S]) -> Option<Child> {
        let mut command = Command::new("git");
        command.args([
            "--no-replace-objects",
            "--literal-pathspecs",
            "-c",
            "core.fsmonitor=",
            "-c",
            "log.showSignature=no",
        ]);
        command.args(arguments).current_dir(folder).env("PATH", std::env::join_paths(&self.search_path).ok()?);
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_GRAFT_FILE", "/dev/null/none");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
    }
}

/// Whether git takes `address` for a folder on this machine.
pub fn is_local(address: &str) -> bool {
    address.starts_with("file://") || address.split('/').next().is_some_and(|start| !start.contains(':'))
}
