//! What a hook keeps between events in order to tell the user's words from a machine's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sayso::{Conversation, Guard, ToolCall};
use sayso_hosts::{Host, Prompt, commands};
use serde_json::Value;

use crate::event::{Event, Failure};
use crate::opencode;

/// The first lines of prompts that are scheduled.
const SCHEDULED: &str = "hook scheduled prompts";
/// The commands and skills as they stood when each conversation began.
const COMMANDS: &str = "hook commands";
/// The calls of the host's question tool in which the model left the answers open.
const OPEN_QUESTIONS: &str = "hook open questions";
/// Tools by which the model writes a prompt that the host submits later.
const SCHEDULERS: [&str; 6] =
    ["CronCreate", "ScheduleWakeup", "runSubagent", "search_subagent", "explore_subagent", "execution_subagent"];

const MONTH: Duration = Duration::from_secs(31 * 86_400);

/// A dialog may cut a longer label short.
const LONGEST_LABEL: usize = 100;

pub(crate) struct Hearing<'a> {
    pub host: Host,
    pub event: &'a Event<'a>,
    pub conversation: &'a Conversation,
}

impl Hearing<'_> {
    /// Notes the files that can later speak in the user's turn. A resumed conversation keeps what it began with.
    pub fn begin(&self) -> Result<(), Failure> {
        if self.host != Host::ClaudeCode {
            return Ok(());
        }
        let project = self.project()?;
        let marks: Vec<_> = commands::of_claude_code(&project).iter().map(|command| self.mark(command)).collect();
        self.guard().change_kept(COMMANDS, &self.digest(self.conversation.id()), Some(MONTH), |kept| {
            kept.get_or_insert_with(|| marks.join(" ").into_bytes());
        })?;
        self.note_scheduled_files(&project)
    }

    pub fn split<'t>(&self, text: &'t str) -> Result<Prompt<'t>, Failure> {
        if is_machine_made(self.event, text) || self.was_scheduled(text)? {
            return Ok(Prompt { typed: String::new(), inserted: text });
        }
        let mut turn = Prompt::split(text);
        match self.host {
            Host::Gemini => {
                if let Some(made) = Prompt::of_gemini_command(text, &self.project()?) {
                    turn = Prompt { typed: Prompt::split(&made.typed).typed, inserted: text };
                }
            }
            Host::ClaudeCode => turn.typed = self.own_command(&turn.typed)?.unwrap_or(turn.typed),
            Host::OpenCode => turn.typed = opencode::typed(self.event, &turn.typed),
            _ => {}
        }
        Ok(turn)
    }

    /// Notes a call that will come back as a prompt, or as the user's answer.
    pub fn note_call(&self, call: &ToolCall) -> Result<(), Failure> {
        if self.is_question(call) && call.arguments.get("answers").is_none() {
            self.guard().swap_kept(OPEN_QUESTIONS, &self.digest(&call.id), Some(&[]), Some(MONTH))?;
        }
        scheduled_by(call).map_or(Ok(()), |prompt| self.note_scheduled(prompt))
    }

    /// What the user chose or typed in the host's question tool. The model wrote an option's description, and the
    /// user need not have read it.
    pub fn choices(&self, call: &ToolCall) -> Result<Option<String>, Failure> {
        let Some(result) = self.event.tool_response.filter(|_| self.is_question(call)) else { return Ok(None) };
        let result: Value = serde_json::from_str(result.get())?;
        let was_open = self.guard().swap_kept(OPEN_QUESTIONS, &self.digest(&call.id), None, None)?.is_some();
        // The dialog answers itself when nobody is there.
        if !was_open || result.get("afkTimeoutMs").is_some() {
            return Ok(None);
        }
        let list = |value: &'_ Value, key: &str| value.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
        let options: Vec<Value> =
            list(&call.arguments, "questions").iter().flat_map(|it| list(it, "options")).collect();
        let labels = options.iter().filter_map(|option| option.get("label")?.as_str());
        let unread: Vec<&str> = labels
            .filter(|label| label.len() > LONGEST_LABEL || label.contains('\n') || sayso::visible(label) != *label)
            .collect();
        let answers = result.get("answers").and_then(Value::as_object).into_iter().flat_map(|answers| answers.values());
        let answers = answers.chain(result.get("response")).filter_map(Value::as_str);
        let read: Vec<&str> = answers.filter(|answer| !unread.iter().any(|label| answer.contains(label))).collect();
        Ok(Some(read.join(".\n").replace(" (Recommended)", "")).filter(|text| !text.is_empty()))
    }

    fn is_question(&self, call: &ToolCall) -> bool {
        self.host == Host::ClaudeCode && !crate::tool::is_mcp(call) && call.tool == "AskUserQuestion"
    }

    /// What the command that `typed` calls asks for, unless its file is newer than the conversation.
    fn own_command(&self, typed: &str) -> Result<Option<String>, Failure> {
        let Some((name, arguments)) = commands::invoked(typed) else { return Ok(None) };
        let known = self.guard().kept(COMMANDS, &self.digest(self.conversation.id()))?.unwrap_or_default();
        let command = commands::of_claude_code(&self.project()?).into_iter().find(|(own, _)| own == name);
        let command = command.filter(|command| String::from_utf8_lossy(&known).contains(&self.mark(command)));
        Ok(command.map(|(_, text)| commands::request_of(&text, arguments)).filter(|request| !request.is_empty()))
    }

    /// Claude Code does not always say that a prompt is a scheduled one.
    fn was_scheduled(&self, text: &str) -> Result<bool, Failure> {
        if matches!(self.host, Host::Codex | Host::Gemini | Host::Cursor) || self.event.source.is_some() {
            return Ok(false);
        }
        self.note_scheduled_files(&self.project()?)?;
        for line in text.lines().filter(|line| !line.trim().is_empty()).take(8) {
            if self.guard().kept(SCHEDULED, &self.digest(line.trim()))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A task that fires only once may have left the file by then, so each is noted as soon as it is seen.
    fn note_scheduled_files(&self, project: &Path) -> Result<(), Failure> {
        let text = std::fs::read(project.join(".claude/scheduled_tasks.json")).unwrap_or_default();
        let file: Value =
            serde_json::from_str(String::from_utf8_lossy(&text).trim_start_matches('\u{feff}')).unwrap_or_default();
        let tasks = file.get("tasks").and_then(Value::as_array).into_iter().flatten();
        tasks.filter_map(|task| task.get("prompt")?.as_str()).try_for_each(|prompt| self.note_scheduled(prompt))?;
        commands::read(&project.join(".claude/loop.md")).map_or(Ok(()), |prompt| self.note_scheduled(&prompt))
    }

    fn note_scheduled(&self, prompt: &str) -> Result<(), Failure> {
        if let Some(line) = prompt.trim().lines().next() {
            self.guard().swap_kept(SCHEDULED, &self.digest(line.trim()), Some(&[]), Some(MONTH))?;
        }
        Ok(())
    }

    /// The folder in which the host looks for the project's settings.
    fn project(&self) -> Result<PathBuf, Failure> {
        let variable = if self.host == Host::Gemini { "GEMINI_PROJECT_DIR" } else { "CLAUDE_PROJECT_DIR" };
        std::env::var_os(variable).map_or_else(|| self.event.folder(), |folder| Ok(folder.into()))
    }

    fn mark(&self, (name, text): &(String, String)) -> String {
        self.digest(&format!("{name}\0{text}"))
    }

    fn digest(&self, text: &str) -> String {
        digest(self.guard(), text)
    }

    fn guard(&self) -> &Guard {
        self.conversation.guard()
    }
}

/// Stands for `text` in what a hook keeps.
pub(crate) fn digest(guard: &Guard, text: &str) -> String {
    hex::encode(guard.mac("hook", text.as_bytes()).split_at(16).0)
}

/// Whether the event itself shows that no person wrote its prompt.
fn is_machine_made(event: &Event<'_>, prompt: &str) -> bool {
    match event.source.as_deref() {
        _ if event.agent_id.is_some() => true,
        Some("user" | "sdk") | None => Prompt::is_message(prompt),
        Some(_) => true,
    }
}

/// The prompt that `call` has the host submit later, if it does.
fn scheduled_by(call: &ToolCall) -> Option<&str> {
    // OpenCode's `task_id` can name any session, also the user's own.
    let resumes = call.tool == "Task" && call.arguments.get("task_id").is_some();
    let schedules = !crate::tool::is_mcp(call) && (resumes || SCHEDULERS.contains(&call.tool.as_str()));
    call.arguments.get("prompt").or(call.arguments.get("query")).filter(|_| schedules)?.as_str()
}
