//! Sends a client's request to a server of either era, and sees it through to its final reply.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;

use super::backend::Backend;
use super::exchange::Exchange;
use super::screen::screen;
use super::{Transport, inbound, input};
use crate::upstream::{Connection, Event, Terms};
use crate::wire::revision::{self, CAPABILITIES, CLIENT_INFO, Era, LOG_LEVEL, VERSION};
use crate::wire::{Fault, Kind, Message};

const MOST_ROUNDS: usize = 1000;

/// The pause before repeating a request to a server that asked for nothing but the repeat.
const PAUSE: Duration = Duration::from_millis(200);

/// Forwards a request that needs no permit, and scans the reply.
pub async fn relay(exchange: &Arc<Exchange>, backend: &Arc<Backend>, request: Message) -> Result<Message, Fault> {
    let reply = forward(exchange, backend, None, request, Terms::default()).await?;
    screen(&exchange.session, &exchange.conversation, backend, reply, None)
}

/// Returns the reply, which is not yet scanned. With no `connection`, the server's standing one is used.
pub async fn forward(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    connection: Option<&Connection>,
    request: Message,
    terms: Terms,
) -> Result<Message, Fault> {
    if let Some(connection) = connection {
        return converse(exchange, backend, connection, &request, terms).await;
    }
    let connection = backend.upstream.connection().await?;
    match converse(exchange, backend, &connection, &request, terms.clone()).await {
        Err(fault) if fault.code == Fault::SESSION_LOST => {
            connection.link.closed.cancelled().await;
            let connection = backend.upstream.connection().await?;
            Box::pin(converse(exchange, backend, &connection, &request, terms)).await
        }
        outcome => outcome,
    }
}

async fn converse(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    connection: &Connection,
    request: &Message,
    mut terms: Terms,
) -> Result<Message, Fault> {
    terms.keeps_id = exchange.session.client.transport != Transport::HttpShared;
    terms.attends = revision::takes_input(exchange.request.method()) || request.method() == "tasks/result";
    let translated = || to_servers_era(exchange, connection, input::redact_given(request.clone()));
    let mut next = translated();
    for _ in 0..MOST_ROUNDS {
        let reply = round(exchange, backend, connection, next, &terms).await?;
        if reply.string(&["resultType"]).as_deref() != Some("input_required") {
            return Ok(to_clients_era(exchange, connection, reply));
        }
        next = Box::pin(with_input(exchange, backend, translated(), reply)).await?;
        terms.keeps_id = false;
    }
    Err(Fault::internal(format!("the server asked for input more than {MOST_ROUNDS} times")))
}

/// `request` with what a modern server asked for in `reply`. The client never sees the server's own state.
async fn with_input(
    exchange: &Arc<Exchange>,
    backend: &Backend,
    request: Message,
    reply: Message,
) -> Result<Message, Fault> {
    let mut request = request.without(&["inputResponses"]).without(&["requestState"]);
    if let Some(state) = reply.get(&["requestState"]) {
        request = request.with(&["requestState"], state);
    }
    let reply = screen(&exchange.session, &exchange.conversation, backend, reply.without(&["requestState"]), None)?;
    let Value::Object(wanted) = reply.value(&["inputRequests"]) else {
        tokio::time::sleep(PAUSE).await;
        return Ok(request);
    };
    Ok(match exchange.gather(wanted).await? {
        Value::Null => request,
        given => input::redact_given(request.with(&["inputResponses"], given)),
    })
}

async fn round(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    connection: &Connection,
    request: Message,
    terms: &Terms,
) -> Result<Message, Fault> {
    let session = &exchange.session;
    let patience = Duration::from_secs(backend.upstream.context.limits.timeout_seconds.get());
    let mut call = connection.link.open(request, terms);
    let mut asking = FuturesUnordered::new();
    let reply = loop {
        let event = tokio::select! {
            biased;
            Some(()) = asking.next() => continue,
            event = call.next() => event,
            () = tokio::time::sleep(patience), if asking.is_empty() => break Err(connection.link.silent_for(patience)),
        };
        match event {
            Event::Reply(reply) => break reply,
            Event::Notice(notice) => Box::pin(inbound::during(exchange, backend, connection.era, notice)).await,
            Event::Request(asked) if exchange.era == Era::Modern && exchange.can_ask() => {
                asking.push(Box::pin(inbound::ask_modern(exchange, backend, asked)));
            }
            Event::Request(asked) => inbound::ask_aside(session, backend, asked, exchange.sink()),
        }
    };
    drop(call);
    // A client that is away fetching input can be answered only when it is back.
    while asking.next().await.is_some() {}
    reply
}

fn to_servers_era(exchange: &Exchange, connection: &Connection, request: Message) -> Message {
    match (exchange.era, connection.era) {
        (Era::Modern, Era::Legacy) => {
            let request = request.without(&["inputResponses"]).without(&["requestState"]);
            [VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL]
                .iter()
                .fold(request, |rest, key| rest.without(&["_meta", key]))
        }
        (Era::Legacy, Era::Modern) => {
            let request = connection.hello.describe(&request.without(&["task"]));
            match exchange.session.log_level.lock().as_deref() {
                Some(level) => request.with(&["_meta", LOG_LEVEL], level),
                None => request,
            }
        }
        _ => request,
    }
}

fn to_clients_era(exchange: &Exchange, connection: &Connection, reply: Message) -> Message {
    let lacks_resource = |code| exchange.request.method() == "resources/read" && reply.error_code() == Some(code);
    match (exchange.era, connection.era) {
        (Era::Modern, Era::Legacy) if lacks_resource(Fault::LEGACY_RESOURCE_NOT_FOUND) => {
            reply.with(&["code"], Fault::INVALID_PARAMS)
        }
        // Only the modern revision lets structured content be other than an object.
        (Era::Legacy, Era::Modern)
            if reply.kind() == Kind::Result
                && reply.get(&["structuredContent"]).is_some_and(|json| !json.starts_with('{')) =>
        {
            super::schema::as_text_only(reply)
        }
        _ => reply,
    }
}
