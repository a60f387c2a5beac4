//! A coding agent's own command as the planner: under its sign-in, with no tools, hooks or project files.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use sayso_settings::PlanningAgent;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{LONGEST_ANSWER, Planner};

/// All else goes in the instructions. In a prompt, `@path` would have the agent read that file.
const PROMPT: &str = "Give your answer now, as the instructions say.";

const CODEX_SETTINGS: [&str; 7] = [
    "project_doc_max_bytes=0",
    "web_search=\"disabled\"",
    "agents.enabled=false",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
];

const CODEX_FEATURES: [&str; 13] = [
    "apps",
    "code_mode_host",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "unified_exec",
    "view_image",
];

pub(super) struct AgentCommand {
    pub agent: PlanningAgent,
    pub model: Option<String>,
    /// Where it runs: in sayso's own folder, where no agent can leave files for it.
    pub folder: PathBuf,
}

impl Planner for AgentCommand {
    fn answer(&self, system: &str, user: &str, timeout: Duration) -> Result<String, String> {
        self.ask(system, user, Instant::now() + timeout).map_err(|error| format!("{}: {error}", self.agent.program()))
    }
}

impl AgentCommand {
    fn ask(&self, system: &str, user: &str, deadline: Instant) -> io::Result<String> {
        std::fs::create_dir_all(&self.folder)?;
        let mut instructions = NamedTempFile::new_in(&self.folder)?;
        write!(instructions, "{system}\n\n{user}")?;
        let mut command = self.command();
        match self.agent {
            PlanningAgent::ClaudeCode => for_claude(&mut command, instructions.path()),
            PlanningAgent::Codex => self.for_codex(&mut command, instructions.path(), deadline)?,
            PlanningAgent::Gemini => self.for_gemini(&mut command, instructions.path())?,
        }
        if let Some(model) = &self.model {
            command.arg(format!("--model={model}"));
        }
        output_of(command, deadline)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.agent.program());
        command.current_dir(&self.folder);
        command
    }

    /// Codex has no switch for all of its MCP servers, so each is turned off by name.
    fn for_codex(&self, command: &mut Command, instructions: &Path, deadline: Instant) -> io::Result<()> {
        let features = CODEX_FEATURES.map(|feature| format!("--config=features.{feature}=false"));
        let mut listing = self.command();
        listing.args(["mcp", "list", "--json"]).args(&features);
        let servers: Vec<Value> = serde_json::from_str(&output_of(listing, deadline)?)?;
        let names = servers.iter().filter_map(|server| server.get("name"));
        let servers: Vec<String> = names.map(|name| format!("{name}={{enabled=false}}")).collect();
        command.args(["exec", "--skip-git-repo-check", "--ephemeral", "--sandbox=read-only", PROMPT]).args(features);
        command.args(CODEX_SETTINGS.map(|setting| format!("--config={setting}")));
        command.arg(format!("--config=mcp_servers={{{}}}", servers.join(",")));
        command.arg(format!("--config=model_instructions_file={}", json!(instructions.to_string_lossy())));
        Ok(())
    }

    /// Gemini CLI takes these only from a project's settings.
    fn for_gemini(&self, command: &mut Command, instructions: &Path) -> io::Result<()> {
        let settings = json!({
            "hooksConfig": {"enabled": false},
            "tools": {"core": []},
            "skills": {"enabled": false},
            "context": {"fileName": "none", "includeDirectoryTree": false},
        });
        std::fs::create_dir_all(self.folder.join(".gemini"))?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        write!(file, "{settings}")?;
        file.persist(self.folder.join(".gemini/settings.json"))?;
        command.args(["--skip-trust", "--extensions=none", "--allowed-mcp-server-names=none", "--prompt", PROMPT]);
        command.env("GEMINI_SYSTEM_MD", instructions).env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        Ok(())
    }
}

fn for_claude(command: &mut Command, instructions: &Path) {
    command.args(["--print", PROMPT, "--safe-mode", "--tools=", "--strict-mcp-config", "--disable-slash-commands"]);
    command.args(["--no-session-persistence", "--system-prompt-file"]).arg(instructions);
    // Claude Code sets this for its hooks, and may refuse to start inside itself.
    command.env_remove("CLAUDECODE");
}

/// Its complaints are dropped, since they may quote a key.
fn output_of(mut command: Command, deadline: Instant) -> io::Result<String> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut output = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null()).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if Instant::now() >= deadline {
            stop(&mut child)?;
            return Err(io::Error::other("it did not answer in time"));
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    if !status.success() {
        return Err(io::Error::other(format!("it failed ({status}); check that it is signed in and up to date")));
    }
    io::Seek::rewind(&mut output)?;
    io::read_to_string(output.take(LONGEST_ANSWER as u64 + 1))
}

/// The command may be a script that has started the real program.
fn stop(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL)?;
    child.kill()?;
    child.wait().map(drop)
}
