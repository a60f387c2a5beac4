//! The coding agents that sayso guards, and what it needs each to tell it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// Claude Code's event for a command in a skill's text. A hook can refuse it, but not ask, rewrite it or see its output.
pub const SKILL_COMMAND: &str = "PreSkillShellCommand";

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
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
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 5] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor, Self::Copilot];

    /// Its name in `sayso hook HOST`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
        }
    }

    /// Its name for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Copilot => "Copilot CLI",
        }
    }

    /// The folder of the user's own settings.
    pub fn folder(self) -> PathBuf {
        let set = |variable| std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let home = std::env::home_dir().unwrap_or_default();
        match self {
            Self::ClaudeCode => set("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::Codex => set("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Gemini => set("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"),
            Self::Cursor => home.join(".cursor"),
            Self::Copilot => set("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot")),
        }
    }

    /// The events to install the hook for, each with no matcher.
    ///
    /// The end of a session is not among them, since a session can be resumed.
    pub fn events(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => {
                &["SessionStart", "UserPromptSubmit", "PreToolUse", SKILL_COMMAND, "PostToolUse", "PostToolUseFailure"]
            }
            Self::Codex => &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"],
            Self::Copilot => &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"],
            Self::Gemini => &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"],
            Self::Cursor => &[
                "sessionStart",
                "beforeSubmitPrompt",
                "preToolUse",
                "postToolUse",
                "postToolUseFailure",
                "beforeReadFile",
                "subagentStart",
            ],
        }
    }

    /// The longest that a hook process lives. The host's timeout must be longer, as its default for a tool call is.
    pub fn deadline(self) -> Duration {
        Duration::from_secs(50)
    }

    pub fn moment_of(self, event: &str) -> Option<Moment> {
        if self == Self::Cursor && matches!(event, "beforeShellExecution" | "beforeMCPExecution") {
            return Some(Moment::Call);
        }
        Some(match *self.events().iter().find(|name| **name == event)? {
            "SessionStart" | "sessionStart" => Moment::Start,
            "UserPromptSubmit" | "BeforeAgent" | "beforeSubmitPrompt" => Moment::Prompt,
            "PostToolUse" | "AfterTool" | "postToolUse" => Moment::Result,
            "PostToolUseFailure" | "postToolUseFailure" => Moment::Failure,
            "beforeReadFile" => Moment::FileRead,
            "subagentStart" => Moment::Delegation,
            _ => Moment::Call,
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.title())
    }
}

/// A name that is none of [`Host::ALL`].
#[derive(Debug, thiserror::Error)]
#[error("expected claude-code, codex, gemini, cursor or copilot")]
pub struct UnknownHost;

impl FromStr for Host {
    type Err = UnknownHost;

    fn from_str(name: &str) -> Result<Self, UnknownHost> {
        Self::ALL.into_iter().find(|host| host.name() == name).ok_or(UnknownHost)
    }
}
