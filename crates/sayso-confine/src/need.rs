//! Something that a command was kept from, as a question to the user.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use sayso::{Conversation, Permit, ToolCall, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, Project, asked_reads};

/// The tool in whose name a need is judged, asked about and logged.
const TOOL: &str = "widen_confinement";

const NOTES_LAST: Duration = Duration::from_secs(86_400);

/// Something that a command was kept from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Need {
    /// `host:port`, or the path of a socket.
    Reach(String),
    Change(PathBuf),
    /// The secrets in a file or folder.
    Read(PathBuf),
}

impl Need {
    /// Puts it to the Guard. A lasting answer holds for this need in this project.
    pub fn admit(&self, conversation: &Conversation, project: &Project) -> Result<Verdict<Permit>, Error> {
        let arguments = json!({ "lets": format!("commands in {} {self}", project.root.display()) });
        let call = ToolCall::new(format!("confine-{}", crate::random_name()?), TOOL, arguments);
        let verdict = conversation.admit_unplanned(&call);
        match (self, &verdict) {
            (Self::Read(path), Verdict::Ask(asked)) => asked_reads::note(conversation, project, path, Some(&asked.id)),
            (Self::Read(path), Verdict::Allow(_)) => asked_reads::note(conversation, project, path, None),
            _ => {}
        }
        Ok(verdict)
    }

    /// What `line` was kept from, if it was the conversation's last call. That the agent repeats it at once shows a need,
    /// while a build that gets on without its telemetry is worth no question.
    pub fn take_noted(home: &Path, conversation: &str, line: Option<&str>) -> Vec<Self> {
        let path = notes(home, conversation);
        let Ok(text) = fs::read_to_string(&path) else { return Vec::new() };
        let _ = fs::remove_file(path);
        let notes = text.lines().filter_map(|note| serde_json::from_str::<(String, Self)>(note).ok());
        let line = line.map(crate::name_for);
        notes.filter(|(noted, _)| Some(noted) == line.as_ref()).map(|(_, need)| need).collect()
    }

    pub(crate) fn note(&self, home: &Path, conversation: &str, line: &str) -> io::Result<()> {
        let path = notes(home, conversation);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
            crate::remove_old(folder, NOTES_LAST);
        }
        let note = serde_json::to_string(&(crate::name_for(line), self))? + "\n";
        OpenOptions::new().create(true).append(true).open(path)?.write_all(note.as_bytes())
    }
}

/// Reads after "may".
impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reach(place) => write!(formatter, "reach {}", sayso::visible(place)),
            Self::Read(path) => write!(formatter, "read the secrets in {}", sayso::visible(&path.to_string_lossy())),
            Self::Change(path) => write!(formatter, "change {}", sayso::visible(&path.to_string_lossy())),
        }
    }
}

fn notes(home: &Path, conversation: &str) -> PathBuf {
    home.join("confine/blocked").join(crate::name_for(conversation))
}
