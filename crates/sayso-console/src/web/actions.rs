//! The requests that change something. Each reply is a line for the page to show.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use sayso::{Answer, QuestionState};
use serde::Deserialize;

use super::checks::{Approver, Reader};
use super::{Console, Failure};
use crate::pages::text::counted;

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
        let mut late = 0;
        for id in &ids {
            let waits = guard.question(id)?.is_some_and(|question| question.state == QuestionState::Waiting);
            let given = if waits { guard.answer(id, answer, &approver)?.answered } else { None };
            late += usize::from(given.is_none_or(|given| given.answer != answer || given.approver != approver));
        }
        let calls = counted(ids.len() - late, "call");
        let done = match answer {
            Answer::Once => format!("Allowed {calls}."),
            Answer::Conversation => "Allowed for this conversation.".to_owned(),
            Answer::Always => "Allowed from now on.".to_owned(),
            Answer::OnlyReads => "Noted that the tool only reads.".to_owned(),
            Answer::No => format!("Refused {calls}."),
        };
        match late {
            0 => Ok(done),
            _ if late < ids.len() => Ok(format!("{done} {late} had been answered or had expired.")),
            _ => Err(Failure(StatusCode::CONFLICT, "Too late: it had been answered or had expired.".to_owned())),
        }
    };
    console.run(work).await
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
) -> Result<&'static str, Failure> {
    console.run(move |_| Ok(if guard.revoke(&id)? { "Revoked." } else { "It was gone already." })).await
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
            Ok("It stays withheld.")
        }
    };
    console.run(work).await
}
