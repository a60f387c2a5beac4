//! The clients' side of the gateway: the transports that carry a [`Session`](crate::relay::Session).

mod body;
mod host;
mod http;
mod registry;
mod response;
mod sessions;
mod stdio;

use tokio::sync::mpsc;

pub use self::http::router;
pub use self::sessions::Sessions;
pub use self::stdio::serve_stdio;
use crate::wire::{Kind, Malformed, Message};

/// Beyond this many unwritten messages the servers' output waits.
const BACKLOG: usize = 64;

/// The error that tells a client of its own malformed message.
fn complaint(malformed: &Malformed) -> Message {
    // The id of a response is the gateway's, and would be taken for that of a request of the client's.
    let id = malformed.id.as_deref().filter(|_| !malformed.is_response);
    Message::error(id.unwrap_or("null"), &malformed.fault)
}

/// Hands what a client sent at once to `session`. Errors for what is malformed are returned.
fn hand_over(
    session: &std::sync::Arc<crate::relay::Session>,
    messages: Vec<Result<Message, Box<Malformed>>>,
    sink: &mpsc::Sender<Message>,
) -> Vec<Message> {
    let mut complaints = Vec::new();
    for message in messages {
        match message {
            Ok(message) => session.receive(message, sink, None),
            Err(malformed) => {
                // Whoever waits for this response learns that none will come.
                if let Some(id) = malformed.id.as_deref().filter(|_| malformed.is_response) {
                    session.receive(Message::error(id, &malformed.fault), sink, None);
                }
                complaints.push(complaint(&malformed));
            }
        }
    }
    complaints
}

fn is_response(message: &Message) -> bool {
    matches!(message.kind(), Kind::Result | Kind::Error)
}

/// The responses to a batch, which only revision 2025-03-26 has.
fn as_batch(responses: &[Message]) -> String {
    format!("[{}]", responses.iter().map(Message::text).collect::<Vec<_>>().join(","))
}
