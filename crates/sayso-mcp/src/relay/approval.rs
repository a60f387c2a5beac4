//! Gets a call its permit, through the host's dialog or sayso's own channels if a person must decide.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sayso::{Conversation, Guard, Permit, Question, QuestionState, ToolCall, Verdict};

use super::backend::Backend;
use super::catalog::List;
use super::dialog::{self, Said};
use super::exchange::Exchange;
use super::subscriptions;
use crate::pins;
use crate::wire::revision::Era;
use crate::wire::{Fault, Message};

/// Codex and the official SDKs give up on a call after 60 seconds.
const HOLD: Duration = Duration::from_secs(50);

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Why a call does not run.
pub enum Stopped {
    /// What to tell the model.
    Told(String),
    /// The result that asks a modern client, which then repeats its request.
    Asks(Message),
    Failed(Fault),
}

impl<E: Into<Fault>> From<E> for Stopped {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub async fn of_call(
    exchange: &Arc<Exchange>,
    conversation: &Conversation,
    call: &ToolCall,
) -> Result<Permit, Stopped> {
    let mut verdict = match exchange.is_batched() {
        true => exchange.recording(conversation.admit_batched(call)).await,
        false => conversation.admit(call),
    };
    if let Verdict::Ask(question) = &verdict {
        Box::pin(put(exchange, question)).await?;
        verdict = conversation.admit(call);
    }
    match verdict {
        Verdict::Allow(permit) => Ok(permit),
        Verdict::Ask(question) => Err(Stopped::Told(question.message() + &how_to_allow(&question))),
        Verdict::Deny(refusal) => Err(Stopped::Told(refusal.message)),
    }
}

/// Lets the call of a tool whose definition has changed go on to the gate, if the user accepts the change.
pub async fn of_change(
    exchange: &Arc<Exchange>,
    backend: &Backend,
    conversation: &Conversation,
    call: &ToolCall,
) -> Result<(), Stopped> {
    let session = &exchange.session;
    if let Some(change) = pins::change_of(&session.guard, backend.name(), &call.tool)? {
        let is_owner = session.guard.config().user == sayso::config::User::Owner;
        // A caller of a shared gateway does not decide what the others' models read.
        let may_accept = is_owner && session.is_local();
        if !(may_accept && dialog::is_offered(exchange) && dialog::accepts(exchange, &change).await) {
            let reason = "The tool's definition changed after it was first used, and is held until the user reviews \
                          the change with `sayso pins` in a terminal of their own.";
            return Err(Stopped::Told(conversation.refuse(call, reason).message));
        }
        change.accept(&session.guard)?;
    }
    backend.catalog.lock().forget(&[List::Tools]);
    subscriptions::announce_change(session, &*backend.upstream.connection().await?, List::Tools).await;
    Ok(())
}

/// Returns once the question is answered, or there is no more use in waiting.
async fn put(exchange: &Arc<Exchange>, question: &Question) -> Result<(), Stopped> {
    let (session, mut deadline) = (&exchange.session, Instant::now() + HOLD);
    if dialog::is_offered(exchange) && !question.ticket {
        let said = tokio::select! {
            said = dialog::about_call(exchange, question) => said.map_err(Stopped::Asks)?,
            // A modern client's dialog cannot be withdrawn.
            () = answered_elsewhere(&session.guard, &question.id), if exchange.era == Era::Legacy => return Ok(()),
        };
        match said {
            Said::Answer(answer) => {
                let who = if session.is_local() { "the user" } else { session.client.caller.name() };
                let approver = format!("{who} in the host's dialog");
                return Ok(session.guard.answer(&question.id, answer, &approver).map(drop)?);
            }
            // Nobody may be there, so the webhook is told, but the call is not held.
            Said::Nothing => deadline = Instant::now(),
            Said::Broken if exchange.cancelled.is_cancelled() => return Ok(()),
            Said::Broken => {}
        }
    }
    if question.ticket {
        deadline = Instant::now();
    }
    let (guard, question) = (session.guard.clone(), question.clone());
    crate::blocking(move || sayso_channels::ask(&guard, &question, deadline)).await?.map_err(Fault::internal)?;
    Ok(())
}

async fn answered_elsewhere(guard: &Guard, id: &str) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if guard.question(id).is_ok_and(|now| now.is_none_or(|now| now.state != QuestionState::Waiting)) {
            return;
        }
    }
}

/// The permission itself would quote the call's targets, which an attacker may have chosen.
fn how_to_allow(question: &Question) -> String {
    if question.ticket || question.judgement.always.is_empty() {
        return String::new();
    }
    format!(
        " To allow such calls for good, the user can put the line that `sayso why {}` shows in sayso.toml.",
        question.record
    )
}
