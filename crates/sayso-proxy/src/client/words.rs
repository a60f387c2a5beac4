//! Tells the user's own words from the rest of a user turn.

use std::path::PathBuf;

use sayso::envelope::wire::Role;
use sayso_hosts::{Host, Prompt};
use serde::de::IgnoredAny;

use super::Client;

/// A text that begins so, in any letter case, was put there by a host.
const HOSTS_OPENINGS: [&str; 21] = [
    "# agents.md instructions",
    "<session_context>",
    "<user_instructions>",
    "<skill>",
    "<turn_aborted>",
    "base directory for this skill:",
    "this session is being continued from a previous conversation",
    "another language model started to solve this problem",
    "<state_snapshot>",
    "here is the user's editor context",
    "here is a summary of changes in the user's editor context",
    "[request interrupted by user",
    "stop hook feedback:",
    "critical: respond with text only.",
    "[suggestion mode",
    "the user stepped away and is coming back",
    "<local-command-caveat>",
    "you are performing a context checkpoint compaction",
    "generate a new <state_snapshot>",
    "a previous <state_snapshot> exists",
    "system: please continue.",
];

/// A text that begins so is probably a tool's output.
const OUTPUT_OPENINGS: [&str; 9] = [
    "observation:",
    "tool result",
    "tool output",
    "tool response",
    "function result",
    "function output",
    "<tool_res",
    "<function_res",
    "<observation",
];

const COMMAND_OPENINGS: [&str; 2] = ["<command-message>", "<command-name>"];

const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

/// How a host's marks begin where it wraps what the user pasted, or said while the agent was at work.
const RELAYS: [&str; 3] =
    ["<pasted_content", "The user sent a new message while you", "The user sent a message while you"];

/// A user message, by who wrote it.
pub struct Split {
    pub typed: String,
    /// What stood between a host's marks, among the user's words.
    pub marked: Vec<String>,
    /// Whole texts that are not the user's.
    pub foreign: Vec<String>,
    /// Those of the marked and foreign texts that the user may have written after all.
    pub unsure: Vec<String>,
}

impl Client {
    /// Splits the texts of one user message.
    pub fn split_turn(&self, texts: &[&str]) -> Split {
        // Claude Code follows a slash command with its text, in which nothing marks the output that it pulled in.
        let command = texts.iter().position(|text| {
            self.host == Some(Host::ClaudeCode)
                && opens_with(text, &COMMAND_OPENINGS)
                && !text.contains("<local-command-")
        });
        let is_expanded = |at: &usize| texts.get(at + 1).is_some_and(|next| !self.is_hosts(next));
        let (texts, expanded) = texts.split_at(command.filter(is_expanded).map_or(texts.len(), |at| at + 1));
        let (mut hosts, rest): (Vec<&str>, Vec<&str>) = texts.iter().partition(|text| self.is_hosts(text));
        hosts.extend(expanded);
        let (outputs, own): (Vec<&str>, Vec<&str>) = rest.iter().partition(|text| looks_like_output(text));
        // Gemini CLI gives each referenced file texts of its own, between two marks.
        let own = if self.host == Some(Host::Gemini) {
            vec![own.join("\n")]
        } else {
            own.into_iter().map(Into::into).collect()
        };
        let prompts: Vec<Prompt<'_>> = own.iter().map(|text| self.split_text(text)).collect();
        let typed: Vec<&str> =
            prompts.iter().map(|prompt| prompt.typed.trim()).filter(|typed| !typed.is_empty()).collect();
        let marked = prompts.iter().map(|prompt| prompt.inserted.to_owned()).collect();
        let foreign = hosts.iter().chain(&outputs).map(|text| (*text).to_owned()).collect();
        let relayed = prompts.iter().map(|prompt| prompt.inserted).filter(|text| self.relays_user(text));
        let unsure = outputs.into_iter().chain(relayed).map(Into::into).collect();
        Split { typed: typed.join("\n"), marked, foreign, unsure }
    }

    fn split_text<'t>(&self, text: &'t str) -> Prompt<'t> {
        let project = self.folder.as_deref().filter(|_| self.host == Some(Host::Gemini));
        match project.and_then(|project| Prompt::of_gemini_command(text, project)) {
            Some(made) => Prompt { typed: Prompt::split(&made.typed).typed, ..made },
            None => Prompt::split(text),
        }
    }

    /// Whether a host says in `text` that it passes on words of the user's.
    pub fn relays_user(&self, text: &str) -> bool {
        self.host.is_some() && !self.delegated && RELAYS.iter().any(|mark| text.contains(mark))
    }

    fn is_hosts(&self, text: &str) -> bool {
        self.delegated || opens_with(text, &HOSTS_OPENINGS) || (self.host.is_some() && Prompt::is_message(text))
    }

    /// Takes the host's own tags out of text that it inserted, or the scanner would take them for forgeries.
    pub fn unwrap_insert(&self, text: &mut String) {
        if self.host == Some(Host::ClaudeCode) && text.contains(REMINDER[0]) {
            *text = REMINDER.iter().fold(std::mem::take(text), |text, tag| text.replace(tag, ""));
        }
    }

    /// Likewise for the reminders that end a result. Nothing tells them from forged ones, so all become plain data.
    pub fn unwrap_result(&self, text: &mut String) {
        let [open, close] = REMINDER;
        let (mut own, mut reminders) = (text.as_str(), Vec::new());
        while let Some((before, reminder)) = own.trim_end().strip_suffix(close).and_then(|rest| rest.rsplit_once(open))
            && self.host == Some(Host::ClaudeCode)
            && (before.is_empty() || before.ends_with("\n\n"))
        {
            reminders.push(reminder.trim());
            own = before;
        }
        if !reminders.is_empty() {
            reminders.reverse();
            *text = [own, &reminders.join("\n\n")].concat();
        }
    }

    /// The working folder, if this is the text in which the host states it.
    pub fn folder_in(&self, role: Role, text: &str) -> Option<PathBuf> {
        let (opening, ending) = match (self.host?, role) {
            (Host::ClaudeCode, Role::Instruction) => return claudes_folder(text),
            (Host::ClaudeCode, Role::User) => {
                return claudes_folder(
                    text.strip_prefix(REMINDER[0]).filter(|rest| rest.starts_with("\n# Environment"))?,
                );
            }
            (Host::Codex, Role::User) if text.starts_with("<environment_context>") => ("<cwd>", "</cwd>"),
            (Host::Gemini, Role::User) if text.starts_with("<session_context>") => {
                ("Workspace Directories:**\n  - ", "\n")
            }
            _ => return None,
        };
        Some(text.split_once(opening)?.1.split_once(ending)?.0.into())
    }
}

/// It is stated at the start and after each change, in texts that may go on with what servers say.
fn claudes_folder(text: &str) -> Option<PathBuf> {
    let own = text.lines().take_while(|line| !line.starts_with("# MCP Server Instructions"));
    let mut section = own.skip_while(|line| !line.starts_with("# Environment")).take_while(|line| !line.is_empty());
    let stated = section.find_map(|line| line.strip_prefix(" - Primary working directory: "))?;
    Some(stated.split_once(" (was /").map_or(stated, |(now, _)| now).into())
}

fn looks_like_output(text: &str) -> bool {
    opens_with(text, &OUTPUT_OPENINGS)
        || Prompt::is_message(text)
        || sayso::envelope::holds_untrusted(text)
        || (text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok())
}

fn opens_with(text: &str, openings: &[&str]) -> bool {
    let text = text.trim_start();
    openings.iter().any(|opening| text.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening)))
}
