//! The HTTP headers that mirror a modern request's body.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::{Fault, Message, revision};

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const PARAMETER: &str = "mcp-param-";

/// `Mcp-Method` and `Mcp-Name` for `request`.
pub fn standard(request: &Message) -> HeaderMap {
    standard_values(request).filter_map(|(name, value)| Some((name, encode(&value)?))).collect()
}

/// Refuses a modern request whose headers and body disagree.
pub fn check_standard(headers: &HeaderMap, request: &Message) -> Result<(), Fault> {
    if !headers.contains_key(VERSION) {
        return Err(mismatch(&VERSION));
    }
    let version = (VERSION, revision::modern_version(request)?);
    std::iter::once(version).chain(standard_values(request)).try_for_each(|(name, value)| {
        (decode(headers, &name) == Some(value)).then_some(()).ok_or_else(|| mismatch(&name))
    })
}

/// The `Mcp-Param-*` headers among `headers`.
pub fn given_parameters(headers: &HeaderMap) -> HeaderMap {
    let given = headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAMETER));
    given.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The `Mcp-Param-*` headers that a tool's schema asks for.
pub fn parameters(schema: &Value, arguments: &Value) -> HeaderMap {
    let values = mirrored(schema, Some(arguments)).into_iter();
    values.filter_map(|(name, value)| Some((name, encode(&plain(value?)?)?))).collect()
}

/// Refuses a call whose `Mcp-Param-*` headers say something else than its arguments.
pub fn check_parameters(headers: &HeaderMap, schema: &Value, arguments: &Value) -> Result<(), Fault> {
    mirrored(schema, Some(arguments)).into_iter().try_for_each(|(name, value)| {
        let given = decode(headers, &name);
        let agrees = match value.and_then(plain) {
            None => !headers.contains_key(&name),
            Some(expected) if given.as_ref() == Some(&expected) => true,
            Some(_) => value.and_then(Value::as_f64).is_some_and(|n| given.is_some_and(|given| given.parse() == Ok(n))),
        };
        agrees.then_some(()).ok_or_else(|| mismatch(&name))
    })
}

fn standard_values(request: &Message) -> impl Iterator<Item = (HeaderName, String)> {
    let name = match request.method() {
        "tools/call" | "prompts/get" => request.string(&["name"]),
        "resources/read" => request.string(&["uri"]),
        method if method.starts_with("tasks/") => request.string(&["taskId"]),
        _ => None,
    };
    std::iter::once((METHOD, request.method().to_owned())).chain(name.map(|name| (NAME, name.into_owned())))
}

fn mirrored<'a>(schema: &Value, value: Option<&'a Value>) -> Vec<(HeaderName, Option<&'a Value>)> {
    let mut found = Vec::new();
    for (key, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let value = value.and_then(|value| value.get(key));
        let suffix = property.get("x-mcp-header").and_then(Value::as_str).filter(|suffix| !suffix.is_empty());
        let name = suffix.and_then(|suffix| HeaderName::try_from(format!("{PARAMETER}{suffix}")).ok());
        found.extend(name.map(|name| (name, value)));
        found.extend(mirrored(property, value));
    }
    found
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(value: &str) -> Option<HeaderValue> {
    let safe = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if safe && wrapped(value).is_none() {
        value.parse().ok()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(value)).parse().ok()
    }
}

/// None if the header is missing, repeated or badly encoded.
fn decode(headers: &HeaderMap, name: &HeaderName) -> Option<String> {
    let mut values = headers.get_all(name).iter();
    let value = values.next().filter(|_| values.next().is_none())?.to_str().ok()?.trim();
    match wrapped(value) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

fn mismatch(name: &HeaderName) -> Fault {
    Fault::new(Fault::HEADER_MISMATCH, format!("the header {name} is missing or does not match the body"))
}
