//! Carries a command's rights from the door that allowed it to `sayso exec`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sayso::{Answer, Guard};
use serde::{Deserialize, Serialize};

use crate::{Doing, Error, INSIDE, Job, Project, Rights};

/// A host's own question can stay open for long before the command runs.
const LIFETIME: Duration = Duration::from_secs(86_400);

const FOLDER: &str = "confine/tickets";
const ARGUMENTS: &str = " exec --ticket ";
const ENDING: &str = "; exit\n";

/// The right to run one command, once. It lies in sayso's folder, which confined commands cannot see.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub conversation: String,
    pub project: Project,
    pub rights: Rights,
    /// The shell command. A server has none, and no saved work either.
    pub line: Option<String>,
    /// The questions in the host's dialog. That the command runs means that the user said yes.
    pub questions: Vec<String>,
}

impl Ticket {
    /// Stores it under `name` for `sayso exec --ticket PATH`, and returns that path.
    pub(crate) fn issue(&self, home: &Path, name: &str) -> Result<PathBuf, Error> {
        let folder = home.join(FOLDER);
        crate::make_private_folder(&folder)?;
        // Now and then is enough for those that were never used.
        if name.starts_with("00") {
            crate::remove_old(&folder, LIFETIME);
        }
        let path = folder.join(name);
        fs::write(&path, serde_json::to_vec(self).doing("write a ticket")?).doing("write a ticket")?;
        Ok(path)
    }

    /// The line of the ticket `name`, if that has not been used.
    pub(crate) fn unused_line(home: &Path, name: &str) -> Option<String> {
        serde_json::from_slice::<Self>(&fs::read(home.join(FOLDER).join(name)).ok()?).ok()?.line
    }

    /// A shell command that runs the ticket's confined. `program` is sayso.
    ///
    /// The shell never gets past the first line. The command still follows it, so that the host's own rules match it
    /// and the host's dialog shows it.
    pub(crate) fn issue_as_command(&self, home: &Path, name: &str, program: &Path) -> Result<String, Error> {
        let ticket = self.issue(home, name)?;
        let line = self.line.as_deref().unwrap_or_default();
        Ok(format!("{}{}{ENDING}{line}", Self::command_prefix(program), quoted(&ticket)))
    }

    /// How each such command starts.
    pub fn command_prefix(program: &Path) -> String {
        quoted(program) + ARGUMENTS
    }

    /// The command that follows the first line of `text`, if a door has put that line there.
    pub fn original_of(text: &str) -> Option<&str> {
        let (first, rest) = text.split_once(ENDING)?;
        (first.contains(ARGUMENTS) && !first.contains('\n')).then_some(rest)
    }

    /// Uses up the ticket at `path`. Without a `command`, the job is the ticket's line.
    pub fn redeem(path: &Path, command: Vec<OsString>) -> Result<Job, Error> {
        let gone = || Error::Unavailable("this command's ticket is used up; give the command again".into());
        let home = path.ancestors().nth(3).ok_or_else(gone)?.to_owned();
        let stored = fs::read(path).map_err(|_| gone())?;
        let ticket: Self = serde_json::from_slice(&stored).doing("read the ticket")?;
        fs::remove_file(path).doing("use up the ticket, as happens inside an agent's own sandbox")?;
        for question in &ticket.questions {
            // It may have been answered elsewhere meanwhile.
            let _ = Guard::open_at(&home)?.for_chosen_tenant()?.answer(
                question,
                Answer::Conversation,
                "the agent's dialog",
            );
        }
        let command = match &ticket.line {
            Some(line) if command.is_empty() => shell_command(path, line),
            _ => command,
        };
        let Self { conversation, project, rights, line, .. } = ticket;
        Ok(Job { home, conversation, project, rights, command, line })
    }
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// The shell that started this process, once more, without the line that did so. Hosts wrap a command in a script of
/// their own, which loads the user's aliases and notes the folder that the command ends in.
fn shell_command(ticket: &Path, line: &str) -> Vec<OsString> {
    let finds_errands = format!("PATH={INSIDE}/command/bin:$PATH");
    let prefix = std::env::args().next().map(|program| Ticket::command_prefix(program.as_ref())).unwrap_or_default();
    let own_line = format!("{prefix}{}{}", quoted(ticket), ENDING.trim_end());
    let words = parent_command().unwrap_or_default();
    match words.iter().any(|word| word.contains(&own_line)) {
        true => words.iter().map(|word| word.replacen(&own_line, &finds_errands, 1).into()).collect(),
        false => ["bash", "-c", line].map(Into::into).into(),
    }
}

fn parent_command() -> Option<Vec<String>> {
    #[cfg(unix)]
    let text = fs::read_to_string(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())).ok()?;
    #[cfg(not(unix))]
    let text = String::new();
    Some(text.split_terminator('\0').map(str::to_owned).collect())
}
