//! One hook event, with the fields of all hosts under common names.

use std::path::{Path, PathBuf};

use sayso_hosts::{Host, Moment};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Why an event could not be handled. The host is told to stop.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the event could not be read: {0}")]
    Input(#[from] std::io::Error),
    #[error("the event is larger than {0} MiB")]
    TooLarge(u64),
    #[error("the event is not what the host's hooks send: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the event has no `{0}`")]
    Missing(&'static str),
    #[error("the event is one of {0}'s, so its hook should be `sayso hook {name}`", name = .0.name())]
    OtherHost(Host),
    #[error(
        "this agent runs the hooks in {0}'s settings, but sayso does not know its events. Have it leave those hooks out, or \
         start it with SAYSO_UNKNOWN_AGENT=unguarded"
    )]
    UnknownAgent(Host),
    #[error(transparent)]
    Guard(#[from] sayso::Error),
    #[error(transparent)]
    Confinement(#[from] sayso_confine::Error),
    #[error(transparent)]
    Saving(#[from] sayso_undo::Error),
    #[error(
        "another hook rewrote the command, so it ran unconfined; while that goes on, commands are judged as unconfined"
    )]
    Replaced,
    #[error("it took too long")]
    Late,
    #[error("sayso has a bug")]
    Panic,
}

#[derive(Deserialize)]
pub(crate) struct Event<'a> {
    pub hook_event_name: String,
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<PathBuf>,
    pub workspace_roots: Option<Vec<PathBuf>>,
    cursor_version: Option<String>,
    pub transcript_path: Option<PathBuf>,

    pub prompt: Option<String>,
    /// What the host adds to the prompt, where it keeps the two apart.
    pub inserted: Option<String>,
    /// The text of the user's command that the prompt gives arguments to.
    pub template: Option<String>,
    /// Who wrote the prompt, or why the session starts.
    pub source: Option<String>,
    /// Present inside a sub-agent that shares its parent's session.
    pub agent_id: Option<String>,
    /// Present inside a sub-agent that has a session of its own.
    pub parent_agent_id: Option<String>,
    pub subagent_id: Option<String>,
    pub parent_conversation_id: Option<String>,

    pub permission_mode: Option<String>,
    pub tool_name: Option<String>,
    #[serde(borrow)]
    pub tool_input: Option<&'a RawValue>,
    pub tool_use_id: Option<String>,
    #[serde(alias = "mcp_context")]
    pub mcp_server: Option<Server>,
    pub command: Option<String>,

    #[serde(borrow, alias = "tool_output", alias = "tool_result")]
    pub tool_response: Option<&'a RawValue>,
    #[serde(borrow, alias = "error_message")]
    pub error: Option<&'a RawValue>,
    pub failure_type: Option<String>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
}

/// The MCP server that offers a tool.
#[derive(Deserialize)]
pub(crate) struct Server {
    #[serde(alias = "server_name")]
    pub name: String,
    pub tool_name: Option<String>,
}

impl<'a> Event<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Failure> {
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    }

    /// Cursor also runs the hooks in Claude Code's settings, and so can VS Code. That always runs Copilot CLI's, whose own
    /// calls have no id.
    pub fn sender(&self, installed_for: Host) -> Host {
        let mut folders = self.transcript_path.iter().flat_map(|path| path.iter());
        if self.cursor_version.is_some() {
            Host::Cursor
        } else if folders.any(|name| name.eq_ignore_ascii_case("github.copilot-chat"))
            || (installed_for == Host::Copilot && self.tool_use_id.is_some())
        {
            Host::VsCode
        } else {
            installed_for
        }
    }

    /// None for an event that sayso has no use for. Ignoring another host's calls would leave that host unguarded.
    pub fn moment(&self, host: Host) -> Result<Option<Moment>, Failure> {
        let name = self.hook_event_name.as_str();
        let own = host.moment_of(name);
        match Host::ALL.into_iter().find(|other| other.moment_of(name) == Some(Moment::Call)) {
            Some(other) if own.is_none() => Err(Failure::OtherHost(other)),
            _ => Ok(own),
        }
    }

    pub fn conversation(&self) -> Result<&str, Failure> {
        let mut ids = [&self.conversation_id, &self.session_id].into_iter().flatten();
        ids.find(|id| !id.is_empty()).map(String::as_str).ok_or(Failure::Missing("session_id"))
    }

    pub fn folder(&self) -> Result<PathBuf, Failure> {
        let mended = |folder: &PathBuf| if cfg!(windows) { drive_first(folder) } else { folder.clone() };
        let mut given = self.cwd.iter().chain(self.workspace_roots.iter().flatten()).map(mended);
        Ok(given.find(|folder| folder.is_absolute()).map_or_else(std::env::current_dir, Ok)?)
    }
}

/// Cursor on Windows sends `/c:/work`.
fn drive_first(folder: &Path) -> PathBuf {
    let rest = folder.to_str().and_then(|folder| folder.strip_prefix('/'));
    rest.filter(|rest| rest.get(1..2) == Some(":")).map_or_else(|| folder.to_owned(), PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_workspace_is_the_folder_where_it_sends_none() {
        assert_eq!(drive_first(Path::new("/c:/my work")), Path::new("c:/my work"));
        assert_eq!(drive_first(Path::new("/c/work")), Path::new("/c/work"));
        let event = Event::parse(r#"{"hook_event_name": "", "cwd": "", "workspace_roots": ["/c:/work"]}"#).unwrap();
        assert_eq!(event.folder().unwrap(), Path::new(if cfg!(windows) { "c:/work" } else { "/c:/work" }));
    }
}
