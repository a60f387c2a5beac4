//! The agents that sayso knows, and where each keeps its settings.

use std::fmt;
use std::path::PathBuf;

use sayso_hooks::Host;
use serde::{Deserialize, Serialize};

use crate::Computer;
use crate::computer::{programs, variable};
use crate::document::{Document, Format};

const OPENCODE_FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// A program that runs an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    #[serde(rename = "opencode")]
    OpenCode,
    #[serde(rename = "vscode")]
    VsCode,
}

/// A file in which a client may list MCP servers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServerFile {
    pub client: Client,
    pub path: PathBuf,
    pub format: Format,
    /// The project that it belongs to; None for the user's own settings.
    pub project: Option<PathBuf>,
}

impl Client {
    pub const ALL: [Self; 8] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Copilot,
        Self::Cursor,
        Self::Gemini,
        Self::OpenCode,
        Self::VsCode,
    ];

    /// Its name on the command line.
    pub fn id(self) -> &'static str {
        self.host().map_or("claude-desktop", Host::name)
    }

    pub(crate) fn host(self) -> Option<Host> {
        match self {
            Self::ClaudeCode => Some(Host::ClaudeCode),
            Self::Codex => Some(Host::Codex),
            Self::Copilot => Some(Host::Copilot),
            Self::Cursor => Some(Host::Cursor),
            Self::Gemini => Some(Host::Gemini),
            Self::OpenCode => Some(Host::OpenCode),
            Self::VsCode => Some(Host::VsCode),
            Self::ClaudeDesktop => None,
        }
    }

    pub(crate) fn is_installed(self, computer: &Computer) -> bool {
        let commands: &[&str] = match self {
            Self::ClaudeCode => &["claude"],
            Self::Codex => &["codex"],
            // VS Code makes this folder too.
            Self::Copilot => {
                return self.folder(computer).join("config.json").exists() || !programs("copilot").is_empty();
            }
            Self::Cursor => &["cursor", "cursor-agent"],
            Self::Gemini => &["gemini"],
            Self::OpenCode => &["opencode"],
            Self::VsCode => &["code"],
            Self::ClaudeDesktop => &[],
        };
        self.folder(computer).is_dir()
            || self.server_files(computer).iter().any(|file| file.project.is_none() && file.path.exists())
            || commands.iter().any(|command| !programs(command).is_empty())
    }

    /// The folder of the user's own settings.
    pub(crate) fn folder(self, computer: &Computer) -> PathBuf {
        match self.host() {
            None => packaged_claude().unwrap_or_else(|| computer.applications.join("Claude")),
            Some(Host::VsCode) => computer.applications.join("Code/User"),
            Some(host) => host.folder(),
        }
    }

    /// Copilot CLI and VS Code share theirs.
    pub(crate) fn hooks_file(self) -> Option<PathBuf> {
        Some(self.host()?.folder().join(match self {
            Self::Codex | Self::Cursor => "hooks.json",
            Self::Copilot | Self::VsCode => "hooks/sayso.json",
            Self::OpenCode => "plugins/sayso.js",
            _ => "settings.json",
        }))
    }

    /// The files that can switch hooks or the sandbox on and off: the user's first, then the project's, which override.
    pub(crate) fn settings_files(self, computer: &Computer) -> Vec<PathBuf> {
        let (own, in_project): (_, &[_]) = match self {
            Self::ClaudeCode => ("settings.json", &[".claude/settings.json", ".claude/settings.local.json"]),
            Self::Codex => ("config.toml", &[".codex/config.toml"]),
            Self::Copilot => {
                ("settings.json", &[".github/copilot/settings.json", ".github/copilot/settings.local.json"])
            }
            Self::Cursor => ("sandbox.json", &[".cursor/sandbox.json"]),
            Self::Gemini => ("settings.json", &[".gemini/settings.json"]),
            Self::VsCode => ("settings.json", &[".vscode/settings.json"]),
            Self::ClaudeDesktop | Self::OpenCode => return Vec::new(),
        };
        let in_project = in_project.iter().map(|file| computer.project.join(file));
        std::iter::once(self.folder(computer).join(own)).chain(in_project).collect()
    }

    pub(crate) fn server_files(self, computer: &Computer) -> Vec<ServerFile> {
        let folder = self.folder(computer);
        let (own, in_project): (_, &[&str]) = match self {
            Self::ClaudeCode => {
                let folder = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| computer.home.clone());
                (vec![folder.join(".claude.json")], &[".mcp.json"])
            }
            Self::ClaudeDesktop => (vec![folder.join("claude_desktop_config.json")], &[]),
            Self::Codex => (vec![folder.join("config.toml")], &[".codex/config.toml"]),
            // It shares its servers with VS Code.
            Self::Copilot => (Vec::new(), &[]),
            Self::Cursor => (vec![folder.join("mcp.json")], &[".cursor/mcp.json"]),
            Self::Gemini => (vec![folder.join("settings.json")], &[".gemini/settings.json"]),
            Self::OpenCode => (OPENCODE_FILES.map(|name| folder.join(name)).into(), &OPENCODE_FILES),
            Self::VsCode => (vs_code_files(computer), &[".vscode/mcp.json"]),
        };
        let own = own.into_iter().map(|path| (path, None));
        let in_project = in_project.iter().map(|file| (computer.project.join(file), Some(computer.project.clone())));
        own.chain(in_project)
            .map(|(path, project)| ServerFile { client: self, format: Format::of(&path), path, project })
            .collect()
    }

    /// What the file has that makes this client skip it whole.
    pub(crate) fn chokes_on(self, document: &Document) -> Option<&'static str> {
        let (mark, comments, commas) = match self {
            Self::ClaudeCode => (true, false, false),
            Self::Codex => (document.is_toml(), false, false),
            Self::Gemini => (false, true, false),
            Self::ClaudeDesktop | Self::Copilot | Self::Cursor | Self::OpenCode | Self::VsCode => return None,
        };
        [
            (!mark && document.text.starts_with('\u{feff}'), "a byte order mark"),
            (!comments && document.has_comments(), "comments"),
            (!commas && document.has_trailing_commas(), "a trailing comma"),
        ]
        .into_iter()
        .find_map(|(found, what)| found.then_some(what))
    }

    /// What no setting can put sayso in front of.
    pub(crate) fn beyond_reach(self) -> &'static str {
        match self {
            Self::ClaudeCode => "files pulled in with @, and sessions that run in Anthropic's cloud",
            Self::ClaudeDesktop => "connectors, which run in Anthropic's cloud, desktop extensions and built-in tools",
            Self::Codex => {
                "web search and tasks that run in OpenAI's cloud, and input to a command that is already running"
            }
            Self::Copilot => "its cloud agent, files pulled in with @, and what a program does once it runs",
            Self::Cursor => "cloud agents, Tab completions and what its search tool finds",
            Self::Gemini => "files pulled in with @",
            Self::OpenCode => "files pulled in with @, and runs with --pure, which skip all plugins",
            Self::VsCode => "cloud agents, attached files, and what a program does once it runs",
        }
    }
}

/// Installed from the Windows store, Claude Desktop keeps its settings inside its package.
fn packaged_claude() -> Option<PathBuf> {
    let packages = std::fs::read_dir(variable("LOCALAPPDATA")?.join("Packages")).ok()?;
    let own = packages.flatten().filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"));
    own.map(|package| package.path().join("LocalCache/Roaming/Claude")).find(|folder| folder.is_dir())
}

fn vs_code_files(computer: &Computer) -> Vec<PathBuf> {
    let editions = ["Code", "Code - Insiders", "VSCodium"].map(|edition| computer.applications.join(edition));
    let mut files = vec![computer.home.join(".copilot/mcp-config.json")];
    for edition in editions.into_iter().chain([computer.home.join(".vscode-server/data")]) {
        let user = edition.join("User");
        files.extend([user.join("mcp.json"), user.join("settings.json")]);
        let profiles = std::fs::read_dir(user.join("profiles")).into_iter().flatten().flatten();
        files.extend(profiles.filter(|it| it.path().is_dir()).map(|profile| profile.path().join("mcp.json")));
    }
    files
}

impl fmt::Display for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.host().map_or("Claude Desktop", |host| host.traits().title))
    }
}
