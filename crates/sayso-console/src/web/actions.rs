//! The requests that change something. Each reply is a line for the page to show.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use sayso::{Answer, Effect, Error, Event, Gate, QuestionState, visible};
use serde::Deserialize;

use super::checks::{Approver, Reader};
use super::{Console, Failure};
use crate::pages::text::counted;
use crate::pages::{fates, file_changes};

#[derive(Deserialize)]
pub struct Answers {
    ids: Vec<String>,
    answer: Answer,
}

pub async fn answer(
    State(console): State<Arc<Console>>,
    Approver { name: approver, guard }: Approver,
    Json(Answers { ids, answer }): Json<Answers>,
) -> Result<String, Failure> {
    console.answering.store(true, Ordering::SeqCst);
    let work = move |_: &Console| {
        let (mut late, mut others) = (Vec::new(), 0);
        for id in &ids {
            let waits = guard.question(id)?.is_some_and(|question| question.state == QuestionState::Waiting);
            let outcome = waits.then(|| guard.answer_and_count(id, answer, &approver)).transpose()?;
            let (given, covered) = outcome.map(|(question, covered)| (question.answered, covered)).unwrap_or_default();
            others += covered;
            if given.is_none_or(|given| given.answer != answer || given.approver != approver) {
                late.push(id);
            }
        }
        let calls = counted(ids.len() - late.len(), "call");
        let done = match answer {
            Answer::Once => format!("Allowed {calls}."),
            Answer::Conversation => "Allowed for this conversation.".to_owned(),
            Answer::Always => "Allowed from now on.".to_owned(),
            Answer::OnlyReads => "Noted that the tool only reads.".to_owned(),
            Answer::No => format!("Refused {calls}."),
        } + &also_allowed(others);
        match late.first() {
            None => Ok(done),
            Some(_) if late.len() < ids.len() => Ok(format!("{done} {} had been answered or had expired.", late.len())),
            Some(id) => Err(Failure(
                StatusCode::CONFLICT,
                format!("Too late. {}", fates::of_question(&guard, id)?.unwrap_or_default()),
            )),
        }
    };
    console.run(work).await
}

fn also_allowed(others: usize) -> String {
    if others == 0 { String::new() } else { format!(" That also allowed {}.", counted(others, "waiting call")) }
}

/// The browser has the reply to its answer.
pub async fn received(State(console): State<Arc<Console>>, _: Reader) {
    console.answering.store(false, Ordering::SeqCst);
}

#[derive(Deserialize)]
pub struct Revocation {
    id: String,
}

pub async fn revoke(
    State(console): State<Arc<Console>>,
    Approver { guard, .. }: Approver,
    Json(Revocation { id }): Json<Revocation>,
) -> Result<String, Failure> {
    Ok(match console.run(move |_| Ok(guard.take_back(&id)?)).await? {
        None => "It was gone already.".to_owned(),
        Some(0) => "Revoked.".to_owned(),
        Some(calls) => format!("Revoked. {} had not run, and must be answered again.", counted(calls, "call")),
    })
}

#[derive(Deserialize)]
pub struct Review {
    id: String,
    false_alarm: bool,
}

pub async fn review(
    State(console): State<Arc<Console>>,
    Approver { name, guard }: Approver,
    Json(Review { id, false_alarm }): Json<Review>,
) -> Result<&'static str, Failure> {
    let work = move |_: &Console| {
        if false_alarm {
            guard.false_alarm(&id, &name)?;
            Ok("This exact text passes from now on.")
        } else {
            guard.confirm_alarm(&id, &name)?;
            Ok("Noted as an attack.")
        }
    };
    console.run(work).await
}

#[derive(Deserialize)]
pub struct Reopening {
    fingerprint: String,
}

pub async fn reopen(
    State(console): State<Arc<Console>>,
    Approver { name, guard }: Approver,
    Json(Reopening { fingerprint }): Json<Reopening>,
) -> Result<&'static str, Failure> {
    console.run(move |_| Ok(guard.reopen(&fingerprint, &name)?)).await?;
    Ok("The verdict is undone, and the scanner flags this text again.")
}

#[derive(Deserialize)]
pub struct Settling {
    record: String,
    answer: Answer,
}

/// Gives for good the permissions that a logged call offered.
pub async fn settle(
    State(console): State<Arc<Console>>,
    Approver { name, guard }: Approver,
    Json(Settling { record, answer }): Json<Settling>,
) -> Result<String, Failure> {
    let work = move |_: &Console| {
        let Some(Event::Call { call, judgement, .. }) = guard.record(&record)?.map(|record| record.event) else {
            return Err(Error::NotFound("call").into());
        };
        Ok(guard.permit_always(&call.tool, &answer.permissions(&judgement), &name)?)
    };
    Ok("Settled, until you revoke it under Permissions.".to_owned() + &also_allowed(console.run(work).await?))
}

#[derive(Deserialize)]
pub struct Correction {
    server: Option<String>,
    tool: String,
    effect: Effect,
}

pub async fn correct(
    State(console): State<Arc<Console>>,
    Approver { name, guard }: Approver,
    Json(Correction { server, tool, effect }): Json<Correction>,
) -> Result<String, Failure> {
    let work = move |_: &Console| {
        let note = match guard.tools()?.iter().find(|known| known.server == server && known.name() == tool) {
            Some(known) => Gate::settlement(server.as_deref(), &known.definition, effect),
            None => Gate::undeclared_settlement(server.as_deref(), &tool, effect),
        };
        Ok(guard.permit_always(&tool, &[note], &name)?)
    };
    Ok("Corrected, until the tool changes.".to_owned() + &also_allowed(console.run(work).await?))
}

#[derive(Deserialize)]
pub struct Undoing {
    project: String,
    step: i64,
}

pub async fn undo(
    State(console): State<Arc<Console>>,
    Approver { guard, .. }: Approver,
    Json(Undoing { project, step }): Json<Undoing>,
) -> Result<String, Failure> {
    let work = move |console: &Console| {
        let work = file_changes::saved_work(&guard, &project);
        let steps = if console.shows_files(&guard) { work.steps()? } else { Vec::new() };
        let step = steps.into_iter().find(|saved| saved.id == step).ok_or(Error::NotFound("step"))?;
        let problems: Vec<_> = work.undo(&[step])?.iter().map(ToString::to_string).collect();
        Ok(if problems.is_empty() { "Undone.".to_owned() } else { visible(&problems.join(". ")).into_owned() })
    };
    console.run(work).await
}
