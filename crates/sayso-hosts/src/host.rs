//! The coding agents that sayso guards, and what it needs each to tell it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::table::{self, Traits};

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    VsCode,
    OpenCode,
}

/// When in a conversation an event fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    /// Before a tool runs.
    Call,
    /// After a tool has returned.
    Result,
    /// After a tool has failed.
    Failure,
    /// Before a file's text goes to the model.
    FileRead,
    /// Before a sub-agent starts under a conversation id of its own.
    Delegation,
    /// After such a sub-agent has ended.
    Return,
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 7] =
        [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor, Self::Copilot, Self::VsCode, Self::OpenCode];

    /// Its entry in the table of hosts.
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::ClaudeCode => &table::CLAUDE_CODE,
            Self::Codex => &table::CODEX,
            Self::Gemini => &table::GEMINI,
            Self::Cursor => &table::CURSOR,
            Self::Copilot => &table::COPILOT,
            Self::VsCode => &table::VS_CODE,
            Self::OpenCode => &table::OPENCODE,
        }
    }

    /// Its name in `sayso hook HOST`.
    pub fn name(self) -> &'static str {
        self.traits().name
    }

    /// The folder of the user's own settings.
    pub fn folder(self) -> PathBuf {
        let Traits { folder, moved_folder, .. } = self.traits();
        let moved = moved_folder.and_then(|(variable, inside)| {
            let start = std::path::absolute(std::env::var_os(variable)?).ok()?;
            Some(if inside.is_empty() { start } else { start.join(inside) })
        });
        moved.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(folder))
    }

    /// The events to install the hook for, each with no matcher.
    pub fn events(self) -> impl ExactSizeIterator<Item = &'static str> {
        self.traits().events.iter().map(|(name, _)| *name)
    }

    /// The longest that a hook process lives. The host's timeout must be longer, as its default for a tool call is.
    pub fn deadline(self) -> Duration {
        Duration::from_secs(50)
    }

    pub fn moment_of(self, event: &str) -> Option<Moment> {
        let Traits { events, other_events, .. } = self.traits();
        events.iter().chain(*other_events).find(|(name, _)| *name == event).map(|(_, moment)| *moment)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.traits().title)
    }
}

/// A name that is none of [`Host::ALL`].
#[derive(Debug, thiserror::Error)]
#[error("expected one of {}", Host::ALL.map(Host::name).join(", "))]
pub struct UnknownHost;

impl FromStr for Host {
    type Err = UnknownHost;

    fn from_str(name: &str) -> Result<Self, UnknownHost> {
        Self::ALL.into_iter().find(|host| host.name() == name).ok_or(UnknownHost)
    }
}
