//! Reads the messages in a server's HTTP response.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use futures_util::StreamExt;
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::sync::oneshot;

use super::Context;
use super::link::Link;
use crate::wire::{Fault, Frame};

/// Room for an event's other fields, and for the start of the next in the same chunk.
const EVENT_OVERHEAD: usize = 1 << 20;
const SOONEST_RETRY: Duration = Duration::from_millis(100);

/// What is needed to take up an event stream again.
#[derive(Default)]
pub(super) struct Position {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
    pub resumable: bool,
    /// Takes the old transport's `endpoint` event.
    pub endpoint: Option<oneshot::Sender<String>>,
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response.status().is_success() && has_type(response, "text/event-stream")
}

pub(super) fn is_json(response: &Response) -> bool {
    has_type(response, "application/json")
}

pub(super) async fn read_events(
    link: &Arc<Link>,
    response: Response,
    stream_of: Option<&str>,
    position: &mut Position,
) -> Result<(), Fault> {
    let (context, limit) = (&link.context, link.context.limits.max_message_bytes);
    let unparsed = AtomicUsize::new(0);
    let is_oversized = || unparsed.load(Ordering::Relaxed) > limit.saturating_add(EVENT_OVERHEAD);
    let chunks = response.bytes_stream().take_while(|chunk| {
        unparsed.fetch_add(chunk.as_ref().map_or(0, bytes::Bytes::len), Ordering::Relaxed);
        std::future::ready(!is_oversized())
    });
    let mut events = std::pin::pin!(SseByteStream::new(chunks));
    while let Some(event) = events.next().await {
        let event = event.map_err(|error| match error {
            sse_stream::Error::Utf8Parse(_) => {
                position.resumable = false;
                context.fault("sent an event that is not valid UTF-8")
            }
            _ => context.fault("broke off its response"),
        })?;
        unparsed.store(0, Ordering::Relaxed);
        position.retry = event.retry.map(|retry| Duration::from_millis(retry).max(SOONEST_RETRY)).or(position.retry);
        position.resumable |= event.id.is_some();
        position.last_id = event.id.or(position.last_id.take());
        let data = event.data.unwrap_or_default();
        if event.event.as_deref() == Some("endpoint") {
            position.endpoint.take().map(|endpoint| endpoint.send(data));
        } else if !data.is_empty() && matches!(event.event.as_deref(), None | Some("message")) {
            let mut frame = Frame::new(limit);
            frame.push(data.as_bytes());
            link.receive(frame, stream_of).await;
        }
    }
    if is_oversized() {
        position.resumable = false;
        return Err(context.fault(format_args!("sent an answer that was refused: {}", Fault::too_large(limit))));
    }
    Ok(())
}

/// Reads one message, or one to a line, as some servers stream them under this type.
pub(super) async fn read_json(link: &Arc<Link>, mut response: Response, stream_of: &str) -> Result<(), Fault> {
    let limit = link.context.limits.max_message_bytes;
    let (mut frame, mut spans_lines) = (Frame::new(limit), false);
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&link.context, error))? {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            frame.push(piece);
            if !spans_lines && piece.ends_with(b"\n") && !frame.is_blank() {
                spans_lines = !frame.is_whole();
                if !spans_lines {
                    link.receive(std::mem::replace(&mut frame, Frame::new(limit)), Some(stream_of)).await;
                }
            }
        }
        if frame.is_oversized() {
            break;
        }
    }
    if !frame.is_blank() {
        link.receive(frame, Some(stream_of)).await;
    }
    Ok(())
}

/// The URL is left out, since it may hold a key.
pub(super) fn unreachable(context: &Context, error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    context.quoting("could not be reached", &causes.last().map(ToString::to_string).unwrap_or_default())
}

fn has_type(response: &Response, expected: &str) -> bool {
    let given = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    given.and_then(|given| given.split(';').next()).is_some_and(|given| given.trim().eq_ignore_ascii_case(expected))
}
