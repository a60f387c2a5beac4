//! Has a host run its shell commands through `sayso exec`.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use sayso::{Conversation, Question, ToolCall};
use sayso_confine::{Approval, Confinement, Need, Standing, Ticket};
use serde_json::Value;

use crate::event::{Event, Failure};
use crate::reply::Reply;
use crate::{Host, host_sandbox, rival_hook};

/// Gemini CLI's script would afterwards write, unconfined, to a temporary file that the command can make a link.
const WITHOUT_TRAP: &str = "trap - EXIT; ";

/// The hosts in which another hook has replaced sayso's command.
const CONTESTED: &str = "hook contested commands";
const CONTESTED_FOR: Duration = Duration::from_secs(31 * 86_400);
/// The id of each conversation's last confined command, for a host whose results have none.
const LAST_CALLS: &str = "hook last commands";

/// A shell command that will run confined, if it runs.
pub(crate) struct ConfinedCall<'a> {
    host: Host,
    line: &'a str,
    call: &'a ToolCall,
    confinement: Confinement,
    /// Another hook may replace the command.
    is_contested: bool,
}

/// How the user is asked for what an earlier run was kept from.
pub(crate) enum Asking<'a> {
    ByHost,
    By(&'a dyn Fn(&Question)),
}

impl<'a> ConfinedCall<'a> {
    pub fn of(
        host: Host,
        event: &Event<'_>,
        conversation: &Conversation,
        call: &'a ToolCall,
    ) -> Result<Option<Self>, Failure> {
        let Some(line) = shell_line(host, call) else {
            Need::take_noted(conversation.guard().home(), conversation.id(), None);
            return Ok(None);
        };
        let folder = event.folder()?.join(call.arguments.get("dir_path").and_then(Value::as_str).unwrap_or_default());
        let confinement = Confinement::of(conversation, &own_program()?, &folder)?;
        // Inside a host's own sandbox, sayso can set up none.
        let Some(confinement) = confinement.filter(|it| it.holds(line) && !host_sandbox::holds(host, event, call))
        else {
            return Ok(None);
        };
        let variable = if host == Host::Gemini { "GEMINI_PROJECT_DIR" } else { "CLAUDE_PROJECT_DIR" };
        let project = std::env::var_os(variable).map_or_else(|| event.folder(), |folder| Ok(folder.into()))?;
        let is_contested = rival_hook(host, &project, confinement.allowances()).is_some()
            || conversation.guard().kept(CONTESTED, host.name())?.is_some();
        Ok(Some(Self { host, line, call, confinement, is_contested }))
    }

    /// The conversation in which to judge it as confined, if that is sure.
    pub fn conversation(&self) -> Option<&Conversation> {
        (!self.is_contested).then(|| self.confinement.conversation())
    }

    /// Lets the call with the audit record `record` run, after the host has put `question`.
    pub fn let_through(
        self,
        record: &str,
        approval: Approval,
        mut question: Option<String>,
        asking: Asking<'_>,
    ) -> Result<Reply, Failure> {
        if self.host == Host::Gemini && !stands_alone(self.line)? {
            return Ok(Reply::Deny("sayso did not run this command, because bash cannot parse it.".into()));
        }
        let mut ticket = self.confinement.ticket(self.line, record, approval)?;
        for need in self.confinement.needs_of(self.line) {
            match (self.confinement.standing(&need)?, &asking) {
                (Standing::NotAllowed, _) => continue,
                (Standing::Allowed, _) => {}
                (Standing::ToAsk(asked), Asking::ByHost) => {
                    ticket.questions.push(asked.id);
                    let text = format!(
                        "sayso: This command was not able to {need}. A yes lets this conversation's commands do that. To allow it always, run `sayso allow {}`.",
                        asked.record
                    );
                    question = Some(question.map_or(text.clone(), |earlier| format!("{earlier}\n{text}")));
                }
                (Standing::ToAsk(asked), Asking::By(ask)) => {
                    ask(&asked);
                    if !self.confinement.is_allowed(&need)? {
                        continue;
                    }
                }
            }
            ticket.rights.add(&need);
        }
        if self.host == Host::Gemini {
            let (conversation, id) = (self.confinement.conversation(), self.call.id.as_bytes());
            conversation.guard().swap_kept(LAST_CALLS, conversation.id(), Some(id), Some(CONTESTED_FOR))?;
        }
        let start = if self.host == Host::Gemini { WITHOUT_TRAP } else { "" };
        let command = format!("{start}{}", self.confinement.command(&ticket, &self.call.id)?);
        let mut input = self.call.arguments.clone();
        input.as_object_mut().and_then(|input| input.insert("command".into(), command.into()));
        Ok(Reply::Confine { input, question })
    }
}

/// A hook that is in no file of settings shows only by what has run. Once that has been seen, nothing rests on sayso's.
pub(crate) fn check_finished(host: Host, conversation: &Conversation, call: &ToolCall) -> Result<(), Failure> {
    let Some(ran) = shell_line(host, call) else { return Ok(()) };
    let id = match host {
        Host::Gemini => conversation.guard().kept(LAST_CALLS, conversation.id())?.unwrap_or_default(),
        _ => call.id.clone().into_bytes(),
    };
    if Confinement::was_replaced(conversation, &String::from_utf8_lossy(&id), ran)
        && conversation.guard().swap_kept(CONTESTED, host.name(), Some(&[]), Some(CONTESTED_FOR))?.is_none()
    {
        return Err(Failure::Replaced);
    }
    Ok(())
}

/// A finished call as the model made it.
pub(crate) fn unwrap(host: Host, call: &mut ToolCall) {
    let original = shell_line(host, call).and_then(Ticket::original_of).map(Value::from);
    if let (Some(original), Some(command)) = (original, call.arguments.get_mut("command")) {
        *command = original;
    }
}

fn shell_line(host: Host, call: &ToolCall) -> Option<&str> {
    let is_shell = host.traits().confines && (call.tool == host.traits().shell || call.tool == "Monitor");
    call.arguments.get("command").filter(|_| is_shell && call.server.is_none())?.as_str()
}

/// As the host's settings name it, so that the host's rule for it fits.
fn own_program() -> std::io::Result<PathBuf> {
    std::env::args_os()
        .next()
        .map(PathBuf::from)
        .filter(|named| named.is_absolute())
        .map_or_else(std::env::current_exe, Ok)
}

/// Gemini CLI puts a command between brackets as it is, so one with a stray bracket would go on outside them.
fn stands_alone(line: &str) -> std::io::Result<bool> {
    let mut parser = Command::new("bash");
    parser.args(["-n", "-c", "--", line]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(parser.status()?.success())
}
