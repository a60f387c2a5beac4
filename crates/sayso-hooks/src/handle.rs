//! Puts one event to the Guard.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use sayso::config::ChatApprovals;
use sayso::{
    Conversation, Door, Guard, Observed, Origin, Outcome, Question, Sender, Shown, Timestamp, ToolCall, Verdict, json,
};
use sayso_confine::{Approval, Confinement};
use sayso_hosts::{Host, Moment, Prompt, SKILL_COMMAND};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::confine::{self, Asking, ConfinedCall};
use crate::event::{Event, Failure};
use crate::hearing::{Hearing, digest};
use crate::reply::Reply;
use crate::saving::Saving;
use crate::{codex, copilot, host_sandbox, lineage, tool, vscode};

/// Puts a question to the user through sayso's own channels, and returns once it is answered or the time is up.
pub type Asker<'a> = &'a dyn Fn(&Guard, &Question, std::time::Instant);

/// The ids that sayso gave to running calls, for hosts that give none.
const CALL_IDS: &str = "hook call ids";
/// The questions in the host's dialog to which a yes lasts, by their calls.
const LASTING: &str = "hook lasting questions";

const CODE_WAS_SHOWN: &str = "The user has also been shown a code. If they reply with a number, they have approved it.";

const DAY: Duration = Duration::from_secs(86_400);

pub(crate) struct Handler<'a> {
    host: Host,
    event: &'a Event<'a>,
    conversation: Conversation,
    /// The conversation's folder, which a command may start outside of.
    folder: PathBuf,
    /// The event comes from a sub-agent with an id of its own.
    delegated: bool,
}

impl<'a> Handler<'a> {
    pub fn new(guard: &Guard, host: Host, event: &'a Event<'a>, moment: Moment) -> Result<Self, Failure> {
        let parent = lineage::root_of(guard, host, event, moment)?;
        let id = parent.as_deref().unwrap_or(event.conversation()?);
        let folder = if host == Host::Codex { codex::folder(guard, event, moment)? } else { event.folder()? };
        let conversation = guard.conversation(Door::Hook, id).in_folder(&folder);
        Ok(Self { host, event, conversation, folder, delegated: parent.is_some() })
    }

    pub fn handle(&self, moment: Moment, ask: &dyn Fn(&Guard, &Question)) -> Result<Reply, Failure> {
        match moment {
            Moment::Start => self.start(),
            Moment::Prompt => self.prompt(),
            Moment::Call => self.call(ask).and_then(|reply| self.in_hosts_words(reply)),
            Moment::Result if self.host == Host::VsCode && vscode::was_skipped(self.event) => self.cancellation(),
            Moment::Failure if self.event.failure_type.as_deref() == Some("permission_denied") => self.cancellation(),
            Moment::Result => self.result(),
            Moment::Failure => self.failure(),
            Moment::FileRead => self.file_read(),
            Moment::Delegation => {
                lineage::begin(self.guard(), self.event, self.conversation.id()).map(|()| Reply::NoObjection)
            }
            Moment::Return => lineage::end(self.guard(), self.event).map(|()| Reply::NoObjection),
        }
    }

    fn guard(&self) -> &Guard {
        self.conversation.guard()
    }

    fn hearing(&self) -> Hearing<'_> {
        Hearing { host: self.host, event: self.event, conversation: &self.conversation }
    }

    /// The gate notes the project as it is on a conversation's first event. A compacted or resumed one goes on as it was.
    fn start(&self) -> Result<Reply, Failure> {
        let how = self.event.source.as_deref().unwrap_or("startup");
        self.conversation.hear(Origin::AgentInternal, &format!("{} session: {how}", self.host))?;
        Confinement::begin(&self.conversation, &self.folder)?;
        self.hearing().begin()?;
        Ok(Reply::NoObjection)
    }

    fn prompt(&self) -> Result<Reply, Failure> {
        let text = self.event.prompt.as_deref().ok_or(Failure::Missing("prompt"))?;
        let turn = match self.delegated {
            true => Prompt { typed: String::new(), inserted: text },
            false => self.hearing().split(text)?,
        };
        if !turn.typed.is_empty() {
            self.conversation.hear(Origin::User, &turn.typed)?;
        }
        let inserted = [turn.inserted, self.event.inserted.as_deref().unwrap_or_default()].join("\n");
        if inserted.trim().is_empty() {
            return Ok(Reply::NoObjection);
        }
        let inserted = Value::from(inserted.trim()).to_string();
        let observed = self.conversation.observe_json(Sender::default(), &inserted)?;
        Ok(if withholds(&observed) && self.host != Host::Cursor { Reply::Warn } else { Reply::NoObjection })
    }

    /// The call as the model made it.
    fn tool_call(&self) -> Result<ToolCall, Failure> {
        let (mut call, start) = (tool::call(self.host, self.event)?, self.event.folder()?);
        if let Some(arguments) = call.arguments.as_object_mut().filter(|_| start != self.folder) {
            arguments.insert("workdir".into(), start.to_string_lossy().into());
        }
        match self.host {
            Host::Codex => codex::restore_names(self.guard(), &mut call),
            Host::Copilot if call.server.is_none() => copilot::restore_names(&mut call),
            Host::VsCode if call.server.is_none() => vscode::restore_names(self.guard(), &mut call),
            _ => {}
        }
        Ok(call)
    }

    /// Gives a rewritten input the names that the host knows its arguments by.
    fn in_hosts_words(&self, mut reply: Reply) -> Result<Reply, Failure> {
        let own_tool = self.event.tool_name.as_deref().filter(|_| self.event.mcp_server.is_none());
        if let Reply::Rewrite { input, .. } | Reply::Confine { input, .. } = &mut reply
            && let Some((alias, given)) = own_tool.and_then(|name| self.host.alias_of(name)).zip(self.event.tool_input)
        {
            let mut whole: serde_json::Map<String, Value> = serde_json::from_str(given.get())?;
            whole
                .extend(alias.arguments().filter_map(|(own, usual)| Some((own.to_owned(), input.get(usual)?.clone()))));
            *input = whole.into();
        }
        Ok(reply)
    }

    fn call(&self, ask: &dyn Fn(&Guard, &Question)) -> Result<Reply, Failure> {
        let mut call = self.tool_call()?;
        if call.id.is_empty() {
            call.id = format!("{}-{}", Timestamp::now().as_microsecond(), std::process::id());
            self.guard().swap_kept(CALL_IDS, &self.likeness(&call), Some(call.id.as_bytes()), Some(DAY))?;
        }
        self.hearing().note_call(&call)?;

        let is_of_skill = self.event.hook_event_name == SKILL_COMMAND;
        let confined =
            if is_of_skill { None } else { ConfinedCall::of(self.host, self.event, &self.conversation, &call)? };
        let is_loose = confined.is_none() && host_sandbox::is_left(self.host, self.event, &call);
        let mut judged = Cow::Borrowed(&call);
        if is_loose && let Value::Object(arguments) = &mut judged.to_mut().arguments {
            arguments.insert("leaves_sandbox".into(), true.into());
        }
        let conversation = confined.as_ref().and_then(ConfinedCall::conversation).unwrap_or(&self.conversation).clone();
        let ask = |question: &Question| ask(self.guard(), question);
        let let_through = |record: &str, approval, question| match confined {
            Some(confined) => confined.let_through(
                record,
                approval,
                question,
                if self.host_asks() { Asking::ByHost } else { Asking::By(&ask) },
            ),
            None if is_of_skill => Ok(Reply::NoObjection),
            None => self.let_through(&call, question),
        };
        let mut verdict = conversation.admit(&judged);
        if let Verdict::Ask(question) = &verdict
            && !question.ticket
        {
            if self.host_asks() {
                self.conversation.leave_to_host(question)?;
                if !question.remembered().is_empty() {
                    self.guard().swap_kept(LASTING, &self.own_key(&call), Some(question.id.as_bytes()), Some(DAY))?;
                }
                return let_through(&question.record, Approval::Person, Some(format!("sayso: {}", question.brief())));
            }
            ask(question);
            verdict = conversation.admit(&judged);
        }
        Ok(match verdict {
            Verdict::Allow(permit) => let_through(permit.record(), Approval::of(&permit), None)?,
            Verdict::Ask(question) => self.hold(&question)?,
            Verdict::Deny(refusal) => Reply::Deny(refusal.message),
        })
    }

    /// Refuses a call whose question has no answer yet, and lets the user give one in their next prompt.
    fn hold(&self, question: &Question) -> Result<Reply, Failure> {
        // A sub-agent's messages may never reach the user.
        let is_users_chat =
            !self.delegated && self.event.agent_id.is_none() && !question.ticket && self.host.traits().tells_user;
        if is_users_chat && self.guard().config().approvals.chat() != ChatApprovals::Off {
            self.conversation.hold_for_chat(question, None)?;
            if let Some(for_user) = self.conversation.confirmation(Shown::Unknown, &[])? {
                return Ok(Reply::Hold { for_model: format!("{} {CODE_WAS_SHOWN}", question.message()), for_user });
            }
        }
        Ok(Reply::Deny(question.message()))
    }

    fn host_asks(&self) -> bool {
        // Some versions of Claude Code answer their own dialog in this mode (anthropics/claude-code#77212).
        self.host.traits().asks_on.contains(&self.event.hook_event_name.as_str())
            && self.event.permission_mode.as_deref() != Some("bypassPermissions")
    }

    /// Leaves the call to the host, which first puts the `question` if there is one.
    fn let_through(&self, call: &ToolCall, mut question: Option<String>) -> Result<Reply, Failure> {
        if let Some(saving) = Saving::of(&self.conversation, &self.event.folder()?, call)
            && let Some(file) = saving.begin()?
        {
            let file = sayso::visible(&file.to_string_lossy()).into_owned();
            let why = format!("sayso: {file} is too large to save, so a change to it cannot be undone.");
            if !self.host_asks() {
                saving.finish();
                return Ok(Reply::Deny(format!("{why} Change it with a shell command, which the user can allow.")));
            }
            question = Some(question.map_or(why.clone(), |earlier| format!("{earlier}\n{why}")));
        }
        if tool::is_mcp(call) {
            self.conversation.hand_over(call)?;
        }
        Ok(match self.conversation.restored(call)? {
            Some(input) => Reply::Rewrite { input, question },
            None => question.map_or(Reply::NoObjection, Reply::Ask),
        })
    }

    fn result(&self) -> Result<Reply, Failure> {
        let call = self.finished_call()?;
        self.remember_yes(&call)?;
        if let Some(chosen) = self.hearing().choices(&call)? {
            self.conversation.hear_choice(&chosen)?;
        }
        let Some(response) = self.event.tool_response.filter(|_| !tool::echoes(&call)) else {
            self.conversation.observe(&call.id, "")?;
            return Ok(Reply::NoObjection);
        };
        let shown = self.shown_part(response)?;
        let from = Sender { server: call.server.as_deref(), call_id: Some(&call.id), structured: structured(&shown) };
        self.conversation.expect_result_of(&call);
        let observed = self.conversation.observe_json(from, &shown)?;
        let only_warns = match self.host {
            Host::Cursor => !tool::is_mcp(&call),
            Host::VsCode => true,
            _ => false,
        };
        let is_injected = withholds(&observed);
        Ok(match observed.text {
            Cow::Borrowed(_) => Reply::NoObjection,
            Cow::Owned(_) if only_warns && is_injected => Reply::Warn,
            // A secret is nothing to warn of.
            Cow::Owned(_) if only_warns => Reply::NoObjection,
            Cow::Owned(text) => {
                Reply::Replace { result: RawValue::from_string(text)?, of_mcp_tool: tool::is_mcp(&call) }
            }
        })
    }

    /// A call that has a result has had a yes.
    fn remember_yes(&self, call: &ToolCall) -> Result<(), Failure> {
        let key = self.own_key(call);
        if let Some(id) = self.guard().kept(LASTING, &key)?
            && let Some(question) = self.guard().question(&String::from_utf8_lossy(&id))?
        {
            self.guard().keep(LASTING, &key, None)?;
            self.conversation.remember_yes(&question)?;
        }
        Ok(())
    }

    fn own_key(&self, call: &ToolCall) -> String {
        digest(self.guard(), &format!("{}\0{}", self.conversation.id(), call.id))
    }

    /// The JSON of what the model gets to see of a result.
    fn shown_part(&self, response: &'a RawValue) -> Result<Cow<'a, str>, Failure> {
        #[derive(serde::Deserialize)]
        struct Gemini<'a> {
            #[serde(borrow, rename = "llmContent")]
            for_model: &'a RawValue,
        }
        let whole = response.get();
        Ok(match self.host {
            Host::Gemini => serde_json::from_str(whole).map_or(whole, |parts: Gemini<'_>| parts.for_model.get()).into(),
            // Cursor sends JSON inside a string.
            Host::Cursor if whole.starts_with('"') => match serde_json::from_str::<String>(whole)? {
                inner if serde_json::from_str::<&RawValue>(&inner).is_ok() => inner.into(),
                _ => whole.into(),
            },
            _ => whole.into(),
        })
    }

    /// The user said no in the host's own dialog.
    fn cancellation(&self) -> Result<Reply, Failure> {
        self.conversation.settle(&self.finished_call()?.id, Outcome::Cancelled)?;
        Ok(Reply::NoObjection)
    }

    /// No host lets a hook replace the text of an error.
    fn failure(&self) -> Result<Reply, Failure> {
        let call = self.finished_call()?;
        // Other hosts may report a no in their dialog as a failure.
        if self.host == Host::ClaudeCode {
            self.remember_yes(&call)?;
        }
        self.conversation.settle(&call.id, Outcome::Failed)?;
        let observed =
            self.conversation.observe_error(call.server.as_deref(), self.event.error.map_or("null", RawValue::get))?;
        Ok(if withholds(&observed) { Reply::Warn } else { Reply::NoObjection })
    }

    /// Cursor lets a hook keep a file from the model, but not edit it.
    fn file_read(&self) -> Result<Reply, Failure> {
        let content = self.event.content.map_or("null", RawValue::get);
        Ok(match withholds(&self.conversation.observe_json(Sender::default(), content)?) {
            true => Reply::Deny(
                "sayso kept this file from the agent: it holds a prompt injection. `sayso scan` on it shows where."
                    .to_owned(),
            ),
            false => Reply::NoObjection,
        })
    }

    fn finished_call(&self) -> Result<ToolCall, Failure> {
        let mut call = self.tool_call()?;
        confine::check_finished(self.host, &self.conversation, &call)?;
        confine::unwrap(self.host, &mut call);
        if call.id.is_empty() {
            let id = self.guard().swap_kept(CALL_IDS, &self.likeness(&call), None, None)?.unwrap_or_default();
            call.id = String::from_utf8_lossy(&id).into_owned();
        }
        if let Some(saving) = Saving::of(&self.conversation, &self.event.folder()?, &call) {
            saving.finish();
        }
        Ok(call)
    }

    /// What a call's two events have in common.
    fn likeness(&self, call: &ToolCall) -> String {
        digest(
            self.guard(),
            &format!("{}\0{}\0{}", self.conversation.id(), call.tool, json::canonical(&call.arguments)),
        )
    }
}

fn withholds(observed: &Observed<'_>) -> bool {
    observed.findings.iter().any(|finding| finding.withhold)
}

/// The `structuredContent` of an MCP result.
fn structured(result: &str) -> Option<&str> {
    #[derive(serde::Deserialize)]
    struct McpResult<'a> {
        #[serde(borrow, rename = "structuredContent")]
        structured: &'a RawValue,
    }
    let result = Some(result).filter(|result| result.starts_with('{') && result.contains("\"structuredContent\""))?;
    serde_json::from_str(result).ok().map(|result: McpResult<'_>| result.structured.get())
}
