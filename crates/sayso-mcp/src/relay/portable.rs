//! Lets a client's answer arrive at another replica than the one that asked.
//!
//! A legacy client's response is left in the store for the replica that waits. A modern client repeats its request, so
//! no replica waits: the repeat comes to the same question, and its state says which one the answer is for.

use std::time::Duration;

use sayso::{Guard, Question};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::{Session, Transport};
use crate::wire::revision::Era;
use crate::wire::{Fault, Message, id_key};

const STATE_PREFIX: &str = "sayso.question.";

const RESPONSES: &str = "mcp-responses";
const KEPT_FOR: Duration = Duration::from_hours(4);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The input that a modern client brought for a question.
pub struct Answer {
    state: String,
    responses: Value,
}

/// Whether the session's next request may go to another replica.
pub fn roams(session: &Session) -> bool {
    session.client.transport != Transport::Stdio && session.guard.has_shared_store()
}

/// Whether a question is put by ending the request.
pub fn asks_by_result(exchange: &Exchange) -> bool {
    exchange.era == Era::Modern && roams(&exchange.session)
}

/// The result that puts `form` to a modern client under `key`.
pub fn asking(guard: &Guard, question: &Question, key: &str, form: Value) -> Message {
    let requests = json!({key: {"method": "elicitation/create", "params": form}});
    let state = state_for(guard, question);
    Message::result("null", json!({"resultType": "input_required", "requestState": state, "inputRequests": requests}))
}

/// Parts a request from the answer that it brings, which no server is to see.
pub fn take_answer(request: Message) -> (Message, Option<Answer>) {
    match request.string(&["requestState"]).filter(|state| state.starts_with(STATE_PREFIX)).map(String::from) {
        Some(state) => {
            let answer = Answer { state, responses: request.value(&["inputResponses"]) };
            (request.without(&["requestState"]).without(&["inputResponses"]), Some(answer))
        }
        None => (request, None),
    }
}

impl Answer {
    /// The response under `key`, if this is an answer to `question`.
    pub fn to(&self, guard: &Guard, question: &Question, key: &str) -> Option<Value> {
        (self.state == state_for(guard, question)).then(|| self.responses.get(key).cloned().unwrap_or_default())
    }
}

fn state_for(guard: &Guard, question: &Question) -> String {
    format!("{STATE_PREFIX}{}", hex::encode(guard.mac("mcp question", question.id.as_bytes()).split_at(16).0))
}

/// Where the response to one request of a session's is awaited, until this is dropped.
pub struct Mailbox<'a> {
    guard: &'a Guard,
    key: String,
}

impl<'a> Mailbox<'a> {
    pub fn open(session: &'a Session, id: &str) -> Result<Self, Fault> {
        let key = mailbox_key(session, id);
        session.guard.swap_kept(RESPONSES, &key, Some(&[]), Some(KEPT_FOR))?;
        Ok(Self { guard: &session.guard, key })
    }

    pub async fn response(&self) -> Message {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let kept = self.guard.kept(RESPONSES, &self.key).ok().flatten().filter(|kept| !kept.is_empty());
            if let Some(Ok(response)) = kept.and_then(|kept| Message::parse_all(kept).0.pop()) {
                return response;
            }
        }
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        drop(self.guard.keep(RESPONSES, &self.key, None));
    }
}

/// Leaves a response for the replica that waits for it, if one does.
pub fn deliver(session: &Session, response: &Message) {
    let fill = |kept: &mut Option<Vec<u8>>| {
        kept.as_mut().filter(|kept| kept.is_empty()).map(|kept| kept.extend(response.text().bytes()))
    };
    if let Err(error) = session.guard.change_kept(RESPONSES, &mailbox_key(session, response.id()), Some(KEPT_FOR), fill)
    {
        session.log.note(format_args!("lost a client's response: {error}"));
    }
}

fn mailbox_key(session: &Session, id: &str) -> String {
    hex::encode(session.guard.mac(RESPONSES, format!("{}\n{}", session.client.conversation, id_key(id)).as_bytes()))
}
