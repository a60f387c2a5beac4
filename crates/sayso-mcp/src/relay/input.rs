//! A server's requests for input from the client's user or model, and the answers that flow back to it.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::wire::{Fault, Kind, Message, raw};

/// The client capability that a request for input needs.
pub fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        "elicitation/create" => Some("elicitation"),
        "sampling/createMessage" => Some("sampling"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

/// `message` with each request for input in it made safe to put to the client.
pub fn restrain(server: &str, message: Message) -> Result<Message, Fault> {
    let path: &[&str] = match message.kind() {
        Kind::Request if matches!(capability_for(message.method()), Some("elicitation" | "sampling")) => &[],
        Kind::Request => return Ok(message),
        Kind::Error => &["data", "elicitations"],
        Kind::Result | Kind::Notification => &["inputRequests"],
    };
    let Some(json) = message.get(path) else { return Ok(message) };
    let unreadable = |error| Fault::invalid_params(format!("a request for input cannot be read safely: {error}"));
    let mut value = sayso::json::parse_strict(json).map_err(unreadable)?;
    match (message.kind(), &mut value) {
        (Kind::Request, params) => restrain_one(server, message.method(), params),
        (Kind::Error, Value::Array(elicitations)) => {
            elicitations.iter_mut().for_each(|params| attribute(server, params))
        }
        (_, Value::Object(requests)) => {
            for request in requests.values_mut() {
                let method = request.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
                if capability_for(&method).is_none() {
                    return Err(Fault::internal("the server asked for a kind of input that does not exist"));
                }
                request.get_mut("params").into_iter().for_each(|params| restrain_one(server, &method, params));
            }
        }
        _ => {}
    }
    Ok(message.with(path, value))
}

fn restrain_one(server: &str, method: &str, params: &mut Value) {
    if method == "elicitation/create" {
        attribute(server, params);
    } else if let Some(context) = params.get_mut("includeContext") {
        // The reply goes to the server, so the model that writes it is shown nothing of the conversation.
        *context = json!("none");
    }
}

/// Says whose dialog this is, and takes sayso's name out of the server's own words.
fn attribute(server: &str, params: &mut Value) {
    let Some(params) = params.as_object_mut() else { return };
    let words = params.get("message").and_then(Value::as_str).map(disown).unwrap_or_default();
    params
        .insert("message".to_owned(), format!("The server \"{server}\" asks (this is not from sayso): {words}").into());
    params.get_mut("requestedSchema").into_iter().for_each(disown_labels);
}

fn disown_labels(schema: &mut Value) {
    match schema {
        Value::Object(object) => object.iter_mut().for_each(|(key, value)| match (key.as_str(), value) {
            ("title" | "description", Value::String(label)) => *label = disown(label),
            (_, value) => disown_labels(value),
        }),
        Value::Array(items) => items.iter_mut().for_each(disown_labels),
        _ => {}
    }
}

/// Runs of blank lines go too, as they could push the attribution out of sight.
fn disown(words: &str) -> String {
    let words = sayso::visible(&words.replace("\r\n", "\n")).into_owned();
    let mut lines: Vec<&str> = words.lines().map(str::trim_end).collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    let words = lines.join("\n");
    let (lowered, mut disowned, mut at) = (words.to_ascii_lowercase(), String::new(), 0);
    for (start, name) in lowered.match_indices("sayso") {
        disowned.extend([words.get(at..start).unwrap_or_default(), "[a name was removed]"]);
        at = start + name.len();
    }
    disowned + words.get(at..).unwrap_or_default()
}

/// A client's response without the secrets that its model may have written into it.
pub fn redact_response(response: Message) -> Message {
    match response.get(&[]).map(redact_sample) {
        Some(Cow::Owned(result)) => response.with(&[], result),
        _ => response,
    }
}

/// Like [`redact_response`], for the responses that a modern request carries.
pub fn redact_given(mut request: Message) -> Message {
    let Some(given) = request.get(&["inputResponses"]).map(str::to_owned) else { return request };
    for member in raw::members(&given) {
        if let Some(Cow::Owned(result)) = given.get(member.value).map(redact_sample) {
            request = request.with(&["inputResponses", &member.key], result);
        }
    }
    request
}

/// What a user types into a server's form is theirs to give, so only a model's message is touched.
fn redact_sample(result: &str) -> Cow<'_, str> {
    let mut redacted = Cow::Borrowed(result);
    if raw::get(result, &["role"]).is_some() {
        for (place, text) in sayso::json::strings(result).into_iter().rev() {
            if let Cow::Owned(text) = sayso::secrets::redact(&text) {
                redacted = raw::splice(&redacted, place, &raw::quote(&text)).into();
            }
        }
    }
    redacted
}
