//! Saves the project around a host's and MCP servers' file tools, and around shell commands that `sayso exec` does not run.

use std::path::{Path, PathBuf};

use sayso::{Conversation, LocalMachine, Machine, ToolCall};
use sayso_undo::{Error, Jobs, SavedWork};
use serde_json::Value;

use crate::tool::is_mcp;

const FILE_TOOLS: [&str; 8] =
    ["Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "replace", "StrReplace", "Delete"];
const SHELL_TOOLS: [&str; 4] = ["Bash", "PowerShell", "run_shell_command", "Shell"];
/// How the names of MCP tools start that are not worth saving for.
const LOOKING: [&str; 6] = ["read", "get", "list", "search", "find", "view"];

/// One call that may change the project.
pub(crate) struct Saving {
    work: SavedWork,
    id: String,
    label: String,
    /// Empty for a command, which may change any.
    files: Vec<PathBuf>,
    jobs: Jobs,
}

impl Saving {
    pub fn of(conversation: &Conversation, folder: &Path, call: &ToolCall) -> Option<Self> {
        let guard = conversation.guard();
        guard.config().sandbox.allowances()?;
        let text = |names: &[&str]| names.iter().find_map(|name| call.arguments.get(name)?.as_str());
        let project = || SavedWork::new(guard.home(), &sayso_undo::project_of(guard.home(), folder));
        let id = format!("{} {}", conversation.id(), call.id);
        if call.server.is_some() {
            let only_looks = LOOKING.iter().any(|verb| call.tool.to_lowercase().starts_with(verb));
            let files = sayso_undo::paths_in(&call.arguments, folder);
            let label = format!("{} {}", call.tool, files.first().filter(|_| !only_looks && is_mcp(call))?.display());
            return Some(Self { work: project().only(&files)?, id, label, files, jobs: Jobs::Ended });
        }
        let names = match call.tool.as_str() {
            "apply_patch" => files_of_patch(text(&["command", "input", "patch"])?),
            tool if FILE_TOOLS.contains(&tool) => vec![text(&["file_path", "notebook_path", "path"])?],
            tool if SHELL_TOOLS.contains(&tool) => {
                let line = text(&["command"])?;
                let label = sayso::secrets::redact(line).into_owned();
                return Some(Self { work: project(), id, label, files: Vec::new(), jobs: jobs_of(line, call) });
            }
            _ => return None,
        };
        let machine = LocalMachine::new(folder, guard.home());
        let real = |name: &&str| machine.resolve(&folder.join(sayso::expand_tilde(name.as_ref())).to_string_lossy());
        let files: Vec<PathBuf> = names.iter().map(real).map(Into::into).collect();
        let label = format!("{} {}", call.tool, names.join(" "));
        Some(Self { work: project().only(&files)?, id, label, files, jobs: Jobs::Ended })
    }

    /// Returns one of the call's files that is too large to save, if there is one.
    pub fn begin(&self) -> Result<Option<&Path>, Error> {
        let too_large = match self.work.begin(&self.id, &self.label) {
            Err(Error::NotAProject(_)) => return Ok(None),
            other => other?.too_large,
        };
        Ok(self.files.iter().map(PathBuf::as_path).find(|file| too_large.iter().any(|large| file.starts_with(large))))
    }

    /// The call has run, so a failure here is no reason to keep its result from the model.
    pub fn finish(&self) {
        if let Err(error) = self.work.finish(&self.id, self.jobs) {
            eprintln!("sayso: {error}");
        }
    }
}

fn files_of_patch(patch: &str) -> Vec<&str> {
    patch.lines().filter_map(|line| Some(line.trim().strip_prefix("*** ")?.split_once(": ")?.1.trim())).collect()
}

fn jobs_of(line: &str, call: &ToolCall) -> Jobs {
    let is_set = |name: &str| call.arguments.get(name) == Some(&Value::Bool(true));
    let has_job = line.replace("&&", "").replace(">&", "").replace("&>", "").contains('&');
    if has_job || is_set("run_in_background") || is_set("is_background") { Jobs::StillRunning } else { Jobs::Ended }
}
