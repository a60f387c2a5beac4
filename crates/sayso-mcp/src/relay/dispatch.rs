//! Runs each request of the client as a task of its own, and finds the server that it is for.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::http::HeaderMap;
use futures_util::FutureExt;
use sayso::Room;
use serde_json::json;

use super::catalog::{self, List};
use super::exchange::Exchange;
use super::forward::relay;
use super::{Session, Sink, Transport, call, handshake, lists, subscriptions, tasks};
use crate::wire::revision::{self, CAPABILITIES, CLIENT_INFO, Era};
use crate::wire::{Fault, Kind, Message, ambiguity, raw};

/// Far more than any agent runs at once.
const MOST_IN_FLIGHT: usize = 4096;

/// The most that a session keeps of how its client introduced itself, and of each thing that the client set.
const LONGEST_GREETING: usize = 1 << 20;
const LONGEST_SETTING: usize = 8 << 10;

/// The methods that the gate decides.
const GATED: [&str; 2] = ["tools/call", "resources/read"];

pub fn begin(session: &Arc<Session>, request: Message, sink: Sink, parameters: Option<HeaderMap>) {
    let id = request.id().to_owned();
    let begun = if Exchange::is_repeat(&request) {
        Exchange::resume(session, request, &sink)
    } else {
        acceptable(session, &request).map(|room| {
            if request.method() != "ping" {
                session.greet(&request);
            }
            let (exchange, busy) =
                (Exchange::new(session, request, sink.clone(), parameters), session.busy.subscribe());
            let work = async move {
                run(&exchange).await;
                drop((exchange, room, busy));
            };
            tokio::spawn(opentelemetry::context::FutureExt::with_current_context(work));
        })
    };
    if let Err(fault) = begun {
        let busy = session.busy.subscribe();
        session.spawn(async move { drop((sink.send(Message::error(&id, &fault)).await, busy)) });
    }
}

fn acceptable(session: &Session, request: &Message) -> Result<Room, Fault> {
    let (era, method) = (Era::of(request), request.method());
    if era == Era::Modern {
        revision::check_modern(request)?;
    }
    // A lenient server might take a near miss for the real method.
    let plain = ambiguity::fold(method.trim_matches(|letter: char| !letter.is_alphanumeric()));
    // Such a stream must be a request of its own, which the server can end.
    let is_smuggled = method == "subscriptions/listen" && session.client.transport == Transport::HttpSession;
    if era.lacks(method) || is_smuggled || plain != method && GATED.contains(&plain.as_str()) {
        return Err(Fault::method_not_found());
    }
    if session.busy.receiver_count() >= MOST_IN_FLIGHT {
        return Err(Fault::internal(format!("more than {MOST_IN_FLIGHT} requests are in flight")));
    }
    check_kept(request)?;
    // A request may outlive its connection, so its bytes are counted here.
    Ok(session.guard.room(request.text().len())?)
}

/// Refuses a request of which too much would stay for as long as the session lasts.
pub fn check_kept(request: &Message) -> Result<(), Fault> {
    let whole = request.text().len();
    let in_meta = |key| request.get(&["_meta", key]).map_or(0, str::len);
    let (kept, most) = match request.method() {
        _ if whole <= LONGEST_SETTING => return Ok(()),
        "initialize" => (whole, LONGEST_GREETING),
        "resources/subscribe" | "logging/setLevel" => (whole, LONGEST_SETTING),
        _ => (in_meta(CAPABILITIES) + in_meta(CLIENT_INFO), LONGEST_GREETING),
    };
    let too_long = || Fault::invalid_params(format!("a session keeps at most {most} bytes of such a request"));
    (kept <= most).then_some(()).ok_or_else(too_long)
}

async fn run(exchange: &Arc<Exchange>) {
    let outcome = tokio::select! {
        biased;
        () = exchange.abandoned() => return drop(exchange.end_leg()),
        outcome = AssertUnwindSafe(handle(exchange)).catch_unwind() => outcome,
    };
    let response = match outcome.unwrap_or_else(|_| Err(Fault::internal("the request failed inside the gateway"))) {
        Ok(result) if exchange.era == Era::Modern && result.kind() == Kind::Result => {
            revision::modernise(result, exchange.request.method())
        }
        Ok(response) => response,
        Err(fault) => Message::error("null", &fault),
    };
    exchange.answer(response).await;
}

/// Returns a response that is fit for the client.
async fn handle(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    // Boxed, so that the commonest request does not allocate room for all the others.
    match exchange.request.method() {
        "tools/call" => call::tool(exchange).await,
        _ => Box::pin(handle_other(exchange)).await,
    }
}

async fn handle_other(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let (session, request) = (&exchange.session, &exchange.request);
    if let Some(list) = List::of(request.method()) {
        return lists::answer(exchange, list).await;
    }
    match request.method() {
        "initialize" | "server/discover" => handshake::answer(exchange).await,
        "ping" => Ok(Message::result("null", "{}")),
        "resources/read" => call::resource(exchange).await,
        "prompts/get" => to_prompt(exchange, &["name"]).await,
        "completion/complete" => match request.string(&["ref", "uri"]) {
            Some(uri) => {
                let backend = catalog::holders(session, &uri).await.into_iter().next();
                relay(exchange, &backend.ok_or_else(|| unknown_resource(exchange, &uri))?, request.clone()).await
            }
            None => to_prompt(exchange, &["ref", "name"]).await,
        },
        "resources/subscribe" | "resources/unsubscribe" => subscriptions::to_resource(exchange).await,
        "logging/setLevel" => subscriptions::set_log_level(exchange).await,
        "subscriptions/listen" => subscriptions::listen(exchange).await,
        method if method.starts_with("tasks/") => tasks::about_task(exchange).await,
        _ => match session.whole_backends().next().filter(|_| session.only_backend().is_some()) {
            Some(backend) => relay(exchange, backend, request.clone()).await,
            None => Err(Fault::method_not_found()),
        },
    }
}

/// Relays a request that names a prompt at `path`.
async fn to_prompt(exchange: &Arc<Exchange>, path: &[&str]) -> Result<Message, Fault> {
    let request = &exchange.request;
    let shown = request.string(path).unwrap_or_default();
    let found = catalog::find(&exchange.session, List::Prompts, &shown).await;
    let (backend, prompt) = found.ok_or_else(|| Fault::invalid_params("Unknown prompt"))?;
    let request = if prompt.name == shown { request.clone() } else { request.with(path, raw::quote(&prompt.name)) };
    relay(exchange, &backend, request).await
}

pub fn unknown_resource(exchange: &Exchange, uri: &str) -> Fault {
    let code = if exchange.era == Era::Modern { Fault::INVALID_PARAMS } else { Fault::LEGACY_RESOURCE_NOT_FOUND };
    Fault { data: Some(json!({"uri": uri})), ..Fault::new(code, "Resource not found") }
}
