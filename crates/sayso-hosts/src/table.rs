//! The table of hosts. `docs/hosts.md` says how to add one.

use crate::Moment::{self, Call, Delegation, Failure, FileRead, Prompt, Result, Return, Start};

/// Claude Code's event for a command in a skill's text. A hook can refuse it, but not ask, rewrite it or see its output.
pub const SKILL_COMMAND: &str = "PreSkillShellCommand";

/// What sayso knows of one host.
pub struct Traits {
    pub name: &'static str,
    pub title: &'static str,
    /// The user's own settings, under their home.
    pub folder: &'static str,
    /// The variable that moves that folder, and its place under the variable's.
    pub moved_folder: Option<(&'static str, &'static str)>,
    /// The end of a session is never among them, since a session can be resumed.
    pub events: &'static [(&'static str, Moment)],
    /// Events that are understood, but not installed.
    pub other_events: &'static [(&'static str, Moment)],
    pub dialect: Dialect,
    /// The events on which the host, told to ask, runs the call only on the user's yes.
    pub asks_on: &'static [&'static str],
    /// Whether it shows the user a text that the model does not get.
    pub tells_user: bool,
    /// Its shell tool, by its usual name.
    pub shell: &'static str,
    /// Whether it is sure to run the command that a hook gives it.
    pub confines: bool,
    pub aliases: &'static [Alias],
}

/// The shape of the answers that a host reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
}

/// A host's own name for a tool that the profile of hosts has under another.
pub struct Alias {
    pub own: &'static str,
    pub usual: &'static str,
    /// The arguments that matter, as `own=usual` where the names differ. No other can pose as a path or a folder.
    arguments: &'static str,
}

impl Alias {
    /// Each argument's own name and its usual one.
    pub fn arguments(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.arguments.split_whitespace().map(|name| name.split_once('=').unwrap_or((name, name)))
    }
}

const fn alias(own: &'static str, usual: &'static str, arguments: &'static str) -> Alias {
    Alias { own, usual, arguments }
}

const START: (&str, Moment) = ("SessionStart", Start);
const PROMPT: (&str, Moment) = ("UserPromptSubmit", Prompt);
const CALL: (&str, Moment) = ("PreToolUse", Call);
const RESULT: (&str, Moment) = ("PostToolUse", Result);
const FAILURE: (&str, Moment) = ("PostToolUseFailure", Failure);

pub(crate) const CLAUDE_CODE: Traits = Traits {
    name: "claude-code",
    title: "Claude Code",
    folder: ".claude",
    moved_folder: Some(("CLAUDE_CONFIG_DIR", "")),
    events: &[START, PROMPT, CALL, (SKILL_COMMAND, Call), RESULT, FAILURE],
    other_events: &[],
    dialect: Dialect::ClaudeCode,
    asks_on: &["PreToolUse"],
    tells_user: true,
    shell: "Bash",
    confines: true,
    aliases: &[],
};

pub(crate) const CODEX: Traits = Traits {
    name: "codex",
    title: "Codex",
    folder: ".codex",
    moved_folder: Some(("CODEX_HOME", "")),
    events: &[START, PROMPT, CALL, RESULT],
    other_events: &[],
    dialect: Dialect::Codex,
    // Told to ask, it runs the tool.
    asks_on: &[],
    tells_user: true,
    shell: "Bash",
    confines: true,
    aliases: &[],
};

pub(crate) const GEMINI: Traits = Traits {
    name: "gemini",
    title: "Gemini CLI",
    folder: ".gemini",
    moved_folder: Some(("GEMINI_CLI_HOME", ".gemini")),
    events: &[START, ("BeforeAgent", Prompt), ("BeforeTool", Call), ("AfterTool", Result)],
    other_events: &[],
    dialect: Dialect::Gemini,
    // Told to ask, a headless one hangs.
    asks_on: &[],
    tells_user: true,
    shell: "run_shell_command",
    confines: true,
    aliases: &[],
};

pub(crate) const CURSOR: Traits = Traits {
    name: "cursor",
    title: "Cursor",
    folder: ".cursor",
    moved_folder: None,
    events: &[
        ("sessionStart", Start),
        ("beforeSubmitPrompt", Prompt),
        ("preToolUse", Call),
        ("postToolUse", Result),
        ("postToolUseFailure", Failure),
        ("beforeReadFile", FileRead),
        ("subagentStart", Delegation),
        ("subagentStop", Return),
    ],
    other_events: &[("beforeShellExecution", Call), ("beforeMCPExecution", Call)],
    dialect: Dialect::Cursor,
    // Told to ask on `preToolUse`, it runs the tool.
    asks_on: &["beforeShellExecution", "beforeMCPExecution"],
    tells_user: true,
    shell: "Shell",
    confines: false,
    aliases: &[],
};

pub(crate) const COPILOT: Traits = Traits {
    name: "copilot",
    title: "Copilot CLI",
    folder: ".copilot",
    moved_folder: Some(("COPILOT_HOME", "")),
    events: &[START, PROMPT, CALL, RESULT, FAILURE],
    other_events: &[],
    dialect: Dialect::Copilot,
    asks_on: &["PreToolUse"],
    tells_user: false,
    shell: "Bash",
    confines: false,
    aliases: &[],
};

pub(crate) const VS_CODE: Traits = Traits {
    name: "vscode",
    title: "VS Code",
    // It reads Copilot CLI's hooks, but not that one's variable.
    folder: ".copilot",
    moved_folder: None,
    events: &[START, PROMPT, CALL, RESULT],
    other_events: &[],
    dialect: Dialect::Copilot,
    asks_on: &["PreToolUse"],
    tells_user: false,
    shell: "Shell",
    confines: false,
    aliases: &[
        alias("run_in_terminal", "Shell", "command"),
        alias("read_file", "Read", "filePath=file_path"),
        alias("view_image", "Read", "filePath=file_path"),
        alias("list_dir", "Read", "path"),
        alias("grep_search", "Grep", "query=pattern includePattern=glob"),
        alias("create_file", "Write", "filePath=file_path content"),
        alias("create_directory", "Edit", "dirPath=file_path"),
        alias("replace_string_in_file", "Edit", "filePath=file_path oldString=old_string newString=new_string"),
        alias("insert_edit_into_file", "Edit", "filePath=file_path code=new_string"),
        alias("edit_notebook_file", "NotebookEdit", "filePath=notebook_path newCode=new_source"),
        alias("apply_patch", "apply_patch", "input"),
        alias("fetch_webpage", "web_fetch", "urls"),
    ],
};

/// Its events come from the plugin that `sayso init` writes.
pub(crate) const OPENCODE: Traits = Traits {
    name: "opencode",
    title: "OpenCode",
    folder: ".config/opencode",
    moved_folder: Some(("XDG_CONFIG_HOME", "opencode")),
    events: &[START, PROMPT, CALL, RESULT, FAILURE],
    other_events: &[],
    dialect: Dialect::ClaudeCode,
    asks_on: &[],
    tells_user: false,
    shell: "Bash",
    confines: true,
    aliases: &[
        alias("bash", "Bash", "command workdir=dir_path"),
        alias("read", "Read", "filePath=file_path"),
        alias("grep", "Grep", "pattern path include=glob"),
        alias("write", "Write", "filePath=file_path content"),
        alias("edit", "Edit", "filePath=file_path oldString=old_string newString=new_string replaceAll=replace_all"),
        alias("apply_patch", "apply_patch", "patchText=patch"),
        alias("webfetch", "WebFetch", "url"),
        alias("websearch", "WebSearch", "query"),
        alias("task", "Task", "prompt task_id"),
        alias("todowrite", "TodoWrite", ""),
        alias("question", "AskUserQuestion", "questions"),
        alias("lsp", "LSP", ""),
    ],
};
