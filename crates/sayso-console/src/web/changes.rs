//! Tells an open page when to fetch itself again.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::stream;
use sayso::{Filter, Guard};

use super::checks::Reader;
use super::{Console, Failure};
use crate::channels::presence;

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// One event at the start and one for each change. A page listens only while it is on screen.
pub async fn stream(
    State(console): State<Arc<Console>>,
    Reader(session): Reader,
) -> Result<impl IntoResponse, Failure> {
    let watching = console.run(|console| Ok(presence::watch(&console.guard))).await?;
    let events = stream::unfold((console, session, watching, None), async |(console, session, watching, last)| {
        while console.sessions.holds(&session) {
            let now = Some(console.run(|console| Ok(version(&console.guard)?)).await.ok()?);
            if now != last {
                let event = Ok::<_, Infallible>(Event::default().data("changed"));
                return Some((event, (console, session, watching, now)));
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        None
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())))
}

/// Every change leaves a record, but for a question that expires.
fn version(guard: &Guard) -> Result<u64, sayso::Error> {
    let mut hasher = DefaultHasher::new();
    let newest = guard.log(&Filter { limit: Some(1), ..Filter::default() })?;
    newest.last().map(|record| record.sequence).hash(&mut hasher);
    guard.waiting_count()?.hash(&mut hasher);
    Ok(hasher.finish())
}
