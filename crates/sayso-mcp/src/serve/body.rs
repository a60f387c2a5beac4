//! Reads a request's body, within the limit of one message and that of all in flight.

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::StreamExt;
use sayso::Guard;

use super::response::refusal;
use crate::wire::{Fault, Frame};

/// A body this short is read even when there is no room: it may be the answer or cancellation that makes some.
const ALWAYS_READ: usize = 64 << 10;

/// A body that is refused is still read to its end, or the client might never see why.
pub async fn read(guard: &Guard, body: Body, limit: usize) -> Result<Frame, Box<Response>> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let (mut frame, mut chunks) = (Frame::new(limit), body.into_data_stream());
    let (mut room, mut length) = (guard.room(0), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| refusal(StatusCode::BAD_REQUEST, "null", &Fault::invalid_request(error)))?;
        length += chunk.len();
        if let kept @ ALWAYS_READ.. = length.max(announced).min(limit) {
            room = room.and_then(|mut room| room.grow_to(kept).map(|()| room));
        }
        match room {
            Ok(_) => frame.push(&chunk),
            Err(_) => frame = Frame::new(limit),
        }
    }
    room.map(|_| frame).map_err(|error| refusal(StatusCode::SERVICE_UNAVAILABLE, "null", &error.into()).into())
}
