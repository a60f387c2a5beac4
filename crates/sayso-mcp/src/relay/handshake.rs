//! Answers `initialize` and `server/discover` from what the servers said of themselves.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::backend::Backend;
use super::exchange::Exchange;
use super::screen::screen;
use super::subscriptions;
use crate::pins;
use crate::upstream::{Connection, without_tasks};
use crate::wire::revision::{Era, LATEST_LEGACY, LEGACY, MODERN, SERVER_INFO};
use crate::wire::{Fault, Message};

pub async fn answer(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let session = &exchange.session;
    let connections = join_all(session.backends.iter().map(|backend| backend.connection_among(session))).await;
    if exchange.era == Era::Legacy {
        subscriptions::follow_lists(session);
    }
    if let (Some(backend), Some(connection)) = (session.only_backend(), connections.first()) {
        let connection = connection.as_ref().map_err(Fault::clone)?;
        let greeting = greeting(exchange, backend, connection)?;
        return Ok(match (exchange.era, connection.era) {
            (Era::Legacy, Era::Legacy) if connection.hello.era == Era::Legacy => greeting,
            (Era::Modern, Era::Modern) => without_unknown_versions(greeting),
            _ => {
                let info = [greeting.value(&["serverInfo"]), greeting.value(&["_meta", SERVER_INFO])];
                let info = info.into_iter().find(Value::is_object).unwrap_or_else(own_info);
                let instructions = greeting.string(&["instructions"]).unwrap_or_default();
                describe(exchange, capabilities(exchange, connection, &greeting), &info, &instructions)
            }
        });
    }

    // A server that is late or down may yet bring any of these.
    let mut all = json!({
        "tools": {"listChanged": true},
        "prompts": {"listChanged": true},
        "resources": {"listChanged": true},
    });
    let mut instructions = Vec::new();
    for (backend, connection) in session.backends.iter().zip(connections) {
        let Ok(connection) = connection else { continue };
        let greeting = greeting(exchange, backend, &connection)?;
        let mut offered = capabilities(exchange, &connection, &greeting);
        // Their methods would name no server to go to.
        offered.as_object_mut().map(|offered| offered.remove("experimental"));
        unite(&mut all, offered);
        if let Some(text) = greeting.string(&["instructions"]).filter(|text| !text.is_empty()) {
            instructions.push(format!("From the server \"{}\":\n{text}", backend.name()));
        }
    }
    Ok(describe(exchange, all, &own_info(), &instructions.join("\n\n")))
}

/// The server's own greeting, scanned, with the instructions that the user has accepted.
fn greeting(exchange: &Exchange, backend: &Backend, connection: &Connection) -> Result<Message, Fault> {
    let (session, mut greeting) = (&exchange.session, connection.greeting.clone());
    let offered = greeting.get(&["instructions"]).and_then(|json| sayso::json::strings(json).pop());
    let offered = offered.map(|(_, text)| text).unwrap_or_default();
    if let Some(change) = pins::check_instructions(&session.guard, backend.name(), &offered)? {
        session.log.note(format_args!("{change}; review it with `sayso pins`"));
        if session.guard.enforces() {
            greeting = greeting.with(&["instructions"], change.accepted());
        }
    }
    screen(session, &exchange.conversation, backend, greeting, None)
}

fn capabilities(exchange: &Exchange, connection: &Connection, greeting: &Message) -> Value {
    let mut capabilities =
        Some(greeting.value(&["capabilities"])).filter(Value::is_object).unwrap_or_else(|| json!({}));
    if exchange.era != connection.era {
        without_tasks(&mut capabilities);
    }
    capabilities
}

/// A greeting in the client's era.
fn describe(exchange: &Exchange, capabilities: Value, info: &Value, instructions: &str) -> Message {
    let result = match exchange.era {
        Era::Modern => {
            json!({"supportedVersions": [MODERN], "capabilities": capabilities, "_meta": {SERVER_INFO: info}})
        }
        Era::Legacy => {
            let wanted = exchange.request.string(&["protocolVersion"]);
            let version = LEGACY.into_iter().find(|known| Some(*known) == wanted.as_deref()).unwrap_or(LATEST_LEGACY);
            json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info})
        }
    };
    let result = Message::result("null", result);
    if instructions.is_empty() { result } else { result.with(&["instructions"], json!(instructions)) }
}

/// A revision that the gateway does not know could carry calls that it does not see.
fn without_unknown_versions(greeting: Message) -> Message {
    let Value::Array(offered) = greeting.value(&["supportedVersions"]) else { return greeting };
    let known: Vec<_> =
        offered.iter().filter(|version| *version == MODERN || LEGACY.iter().any(|known| *version == known)).collect();
    if known.len() == offered.len() { greeting } else { greeting.with(&["supportedVersions"], json!(known)) }
}

fn own_info() -> Value {
    json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")})
}

/// Adds to `all` whatever `more` offers.
pub fn unite(all: &mut Value, more: Value) {
    match (all, more) {
        (Value::Object(all), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| unite(all.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(all), Value::Array(more)) => {
            let new: Vec<_> = more.into_iter().filter(|item| !all.contains(item)).collect();
            all.extend(new);
        }
        (all @ (Value::Null | Value::Bool(false)), more) => *all = more,
        _ => {}
    }
}
