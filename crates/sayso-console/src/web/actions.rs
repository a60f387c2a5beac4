//! The requests that change something. Each reply is a line for the page to show.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use sayso::config::CONSOLE_PATH;
use sayso::{Answer, QuestionState};
use serde::Deserialize;

use super::checks::{self, Approver, Reader};
use super::sessions::{LIFETIME, SignIn};
use super::{Console, Failure};
use crate::pages::text::counted;

#[derive(Deserialize)]
pub struct Link {
    code: String,
}

/// Replies with the token, which is never sent again, and sets the cookie.
pub async fn sign_in(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    Json(Link { code }): Json<Link>,
) -> Result<impl IntoResponse, Failure> {
    let current = checks::session(&console, &headers);
    let attempt =
        move |console: &Console| Ok(console.sessions.sign_in(&console.guard, &console.address, &code, current)?);
    let session = match console.run(attempt).await? {
        SignIn::Welcome(session) => session,
        SignIn::Stale => return Err(Failure(StatusCode::UNAUTHORIZED, "stale".to_owned())),
        SignIn::Stolen => return Err(Failure(StatusCode::UNAUTHORIZED, "stolen".to_owned())),
    };
    let secure = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie = format!(
        "{}={}; Path={CONSOLE_PATH}api/; Max-Age={}; HttpOnly; SameSite=Strict{}",
        console.cookie_name(),
        session.cookie,
        LIFETIME.as_secs(),
        if secure { "; Secure" } else { "" },
    );
    Ok(([(header::SET_COOKIE, cookie)], session.token.clone()))
}

pub async fn sign_out(State(console): State<Arc<Console>>, Reader(session): Reader) -> &'static str {
    console.sessions.sign_out(&session);
    "Signed out."
}

#[derive(Deserialize)]
pub struct Answers {
    ids: Vec<String>,
    answer: Answer,
}

pub async fn answer(
    State(console): State<Arc<Console>>,
    approver: Approver,
    Json(Answers { ids, answer }): Json<Answers>,
) -> Result<String, Failure> {
    console.answering.store(true, Ordering::SeqCst);
    let work = move |console: &Console| {
        let (approver, mut late) = (approver.name(), 0);
        for id in &ids {
            let waits = console.guard.question(id)?.is_some_and(|question| question.state == QuestionState::Waiting);
            let given = if waits { console.guard.answer(id, answer, &approver)?.answered } else { None };
            late += usize::from(given.is_none_or(|given| given.answer != answer || given.approver != approver));
        }
        let calls = counted(ids.len() - late, "call");
        let done = match answer {
            Answer::Once => format!("Allowed {calls}."),
            Answer::Conversation => "Allowed for this conversation.".to_owned(),
            Answer::Always => "Allowed from now on.".to_owned(),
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
    _: Approver,
    Json(Revocation { id }): Json<Revocation>,
) -> Result<&'static str, Failure> {
    console.run(move |console| Ok(if console.guard.revoke(&id)? { "Revoked." } else { "It was gone already." })).await
}

#[derive(Deserialize)]
pub struct Review {
    id: String,
    false_alarm: bool,
}

pub async fn review(
    State(console): State<Arc<Console>>,
    approver: Approver,
    Json(Review { id, false_alarm }): Json<Review>,
) -> Result<&'static str, Failure> {
    let work = move |console: &Console| {
        if false_alarm {
            console.guard.false_alarm(&id, &approver.name())?;
            Ok("This exact text passes from now on.")
        } else {
            console.guard.confirm_alarm(&id, &approver.name())?;
            Ok("It stays withheld.")
        }
    };
    console.run(work).await
}
