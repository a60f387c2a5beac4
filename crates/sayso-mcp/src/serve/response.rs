//! Turns what the relay has for a client into an HTTP response.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

use super::{as_batch, is_response};
use crate::wire::revision::Era;
use crate::wire::{Fault, Message};

/// After this long the response becomes a stream, whose comments keep proxies and clients from giving up.
const QUIET: Duration = Duration::from_secs(10);

/// Plain JSON if the responses are all there is, and else an event stream that ends with the last of them.
pub async fn answer(
    mut replies: mpsc::Receiver<Message>,
    mut ready: Vec<Message>,
    mut awaited: usize,
    is_batch: bool,
    era: Era,
) -> Response {
    while awaited > 0 && ready.iter().all(is_response) {
        let Ok(Some(message)) = tokio::time::timeout(QUIET, replies.recv()).await else { break };
        awaited -= usize::from(is_response(&message));
        ready.push(message);
    }
    if awaited == 0 {
        return match ready.pop() {
            None => StatusCode::ACCEPTED.into_response(),
            Some(only) if !is_batch => json(status_of(&only, era), only.into_text()),
            Some(last) => json(StatusCode::OK, as_batch(&[ready, vec![last]].concat())),
        };
    }
    let rest = stream::unfold((replies, awaited), |(mut replies, awaited)| async move {
        let message = if awaited > 0 { replies.recv().await? } else { return None };
        let awaited = awaited - usize::from(is_response(&message));
        Some((message, (replies, awaited)))
    });
    events(stream::iter(ready).chain(rest))
}

pub fn events(messages: impl Stream<Item = Message> + Send + 'static) -> Response {
    let events = messages.map(|message| Ok::<_, Infallible>(Event::default().event("message").data(message.text())));
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(QUIET))).into_response()
}

pub fn refusal(status: StatusCode, id: &str, fault: &Fault) -> Response {
    json(status, Message::error(id, fault).into_text())
}

pub fn json(status: StatusCode, body: String) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

fn status_of(response: &Message, era: Era) -> StatusCode {
    match (era, response.error_code()) {
        (Era::Modern, Some(Fault::METHOD_NOT_FOUND)) => StatusCode::NOT_FOUND,
        (Era::Modern, Some(Fault::HEADER_MISMATCH | Fault::MISSING_CAPABILITY | Fault::UNSUPPORTED_VERSION)) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}
