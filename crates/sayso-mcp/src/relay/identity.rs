//! Which conversation and call a request is. With the host's own ids, hooks and the gateway ask about a call once.

use sayso::{Conversation, Door, ToolCall};
use serde_json::Value;

use super::Session;
use super::backend::Backend;
use super::exchange::Exchange;
use crate::wire::{Fault, Message};

/// Where Claude Code and Codex put the id that their hooks and the model know a call by.
const HOSTS_CALL_IDS: [&str; 2] = ["claudecode/toolUseId", "callId"];

/// A call in its conversation. Its id counts as in flight until this is dropped.
pub struct Identified<'a> {
    pub conversation: Conversation,
    pub call: ToolCall,
    session: &'a Session,
}

/// The conversation that `request` names, as Codex's calls do, or else the session's.
pub fn conversation_of(session: &Session, request: &Message) -> Conversation {
    match request.string(&["_meta", "sessionId"]).filter(|id| !id.is_empty()) {
        Some(id) => session.guard.conversation(Door::Mcp, &session.client.caller.conversation(&id)),
        None => session.conversation.clone(),
    }
}

/// The call of `backend`'s `tool`, which the host knows as `shown`.
pub fn identify<'a>(
    exchange: &'a Exchange,
    backend: &Backend,
    shown: &str,
    tool: &str,
    arguments: Value,
) -> Result<Identified<'a>, Fault> {
    let session = &*exchange.session;
    let mut id = HOSTS_CALL_IDS.iter().find_map(|key| exchange.request.string(&["_meta", key])).map(String::from);
    let (mut conversation, mut folder) = (exchange.conversation.clone(), backend.server().folder().map(Into::into));

    // Gemini CLI sends no ids, and the session that Claude Code names at the start is stale after `/clear`.
    let handover = match &id {
        _ if session.is_local() => session.guard.take_handover(shown, &arguments)?,
        Some(id) => session.guard.take_handover_for(session.client.caller.name(), id, shown, &arguments)?,
        None => None,
    };
    if let Some(handover) = handover.filter(|handover| id.as_ref().is_none_or(|id| *id == handover.call_id)) {
        conversation = session.guard.conversation(Door::Mcp, &handover.conversation);
        id = Some(handover.call_id);
        folder = folder.map(|own| handover.folder.unwrap_or(own));
    }
    if let Some(folder) = folder {
        conversation = conversation.in_folder(&folder);
    }

    if let Some(address) = &backend.server().unnamed {
        conversation = conversation.at_unnamed_server(address);
    }

    // Two calls in flight under one id would have each other's results on record.
    let id = id.filter(|id| !id.is_empty() && session.calls.lock().insert(id.clone()));
    if id.is_none() {
        conversation = conversation.for_own_call();
    }
    let call = ToolCall::new(id.map_or_else(crate::random_id, Ok)?, tool, arguments).on(backend.name());
    session.calls.lock().insert(call.id.clone());
    Ok(Identified { conversation, call, session })
}

impl Drop for Identified<'_> {
    fn drop(&mut self) {
        self.session.calls.lock().remove(&self.call.id);
    }
}
