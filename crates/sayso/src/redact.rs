//! Takes secrets out of whatever is about to be stored.

use std::fmt::Write;

use sayso_gate::{Judgement, Kind, ToolCall};
use sayso_secrets as secrets;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::{Decision, Guard, Provenance, excerpt};

/// The log keeps this many bytes of each string.
const LONGEST_LOGGED: usize = 256 << 10;

/// Of a call that ran unasked, it keeps this much of a file's or a message's text, and this much of anything else.
const LONGEST_CONTENT: usize = 120;
const LONGEST_UNASKED: usize = 2 << 10;

const LONGEST_QUOTE: usize = 600;

/// To cut less than this would save nothing.
const NOTE_LENGTH: usize = 40;

/// How far past a cut a secret that begins before it is looked for.
const LONGEST_SECRET: usize = 4 << 10;

/// What the log keeps of a deeper value is its text, so that every record can be parsed again.
const DEEPEST: usize = 100;

const MOST_SECRET_FIELDS: usize = 256;

const SECRET: &str = "[redacted: secret]";

/// The ends of argument names, less case and punctuation, whose value is a secret whatever it looks like.
const SECRET_NAMES: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "apikey", "privatekey", "accesstoken", "authtoken", "authorization"];

impl Guard {
    pub(crate) fn for_log(&self, text: &str) -> String {
        self.clean(text, LONGEST_LOGGED)
    }

    /// `text` without secrets, cut after `limit` bytes.
    pub(crate) fn clean(&self, text: &str, limit: usize) -> String {
        let head = text.get(..text.floor_char_boundary(limit.saturating_add(LONGEST_SECRET))).unwrap_or_default();
        let mut kept = secrets::redact(&self.redact(head)).into_owned();
        if kept.len() > limit.saturating_add(NOTE_LENGTH) || head.len() < text.len() {
            kept.truncate(kept.floor_char_boundary(limit));
            let digest = hex::encode(Sha256::digest(text).split_at(8).0);
            let _ = write!(kept, "[cut: {} bytes, sha256 {digest}]", text.len());
        }
        kept
    }

    pub(crate) fn value_for_log(&self, value: &Value) -> Value {
        self.clean_value(value, LONGEST_LOGGED, 0)
    }

    pub(crate) fn call_for_log(&self, call: &ToolCall, judgement: Option<&Judgement>) -> ToolCall {
        let (own, mut call) = (self.own_secrets_in(call), call.clone());
        if let Some(Value::String(command)) = call.arguments.get_mut("command") {
            remove(&own, command);
        }
        let Some(judgement) = judgement.filter(|judgement| judgement.decision == Decision::Allow) else {
            return self.clean_call(&call, judgement, LONGEST_LOGGED);
        };
        each_leaf(&mut call.arguments, &mut String::new(), &mut |path, leaf| {
            let is_content = |found: &Provenance| found.argument == path && found.target.is_none();
            let is_content = !is_program(path) && (is_file_text(path) || judgement.arguments().any(is_content));
            if let Value::String(text) = leaf {
                *text = match is_content && !text.starts_with("*** Begin Patch") {
                    true => self.clean(text, LONGEST_CONTENT),
                    false => {
                        let shortened = excerpt::of_files_in(text, |file| self.clean(file, LONGEST_CONTENT));
                        self.clean(&shortened, LONGEST_UNASKED)
                    }
                };
            }
        });
        self.clean_call(&call, Some(judgement), LONGEST_LOGGED)
    }

    /// Nothing is cut from a question: a person must be able to see all that they approve.
    pub(crate) fn call_for_question(&self, call: &ToolCall, judgement: &Judgement) -> ToolCall {
        self.clean_call(call, Some(judgement), usize::MAX)
    }

    pub(crate) fn judgement_for_log(&self, call: &ToolCall, judgement: &Judgement) -> Judgement {
        let (mut judgement, mut hidden) = (judgement.clone(), Vec::new());
        secret_fields(&call.arguments, 0, &mut hidden);
        for found in judgement.actions.iter_mut().flat_map(|action| &mut action.arguments) {
            // Whatever a field is called, whoever approves the call must see where it goes.
            let is_hidden = hidden.contains(&found.value.as_str()) && !found.target.is_some_and(Kind::is_party);
            let secret = found.target == Some(Kind::Secret) || is_hidden;
            found.value = if secret { SECRET.into() } else { self.redact(&found.value).into_owned() };
        }
        let (own, mut names_secret) = (self.own_secrets_in(call), false);
        for action in &mut judgement.actions {
            if let Some(quote) = &mut action.quote {
                remove(&own, &mut quote.text);
            }
            // A script's task is named after its words, in lower case.
            names_secret |= remove(&own, &mut action.name);
            action.quote = action.quote.take().filter(|_| action.stopped).map(|quote| self.clean_quote(quote));
        }
        judgement.grants.iter_mut().for_each(|grant| *grant = self.for_log(grant));
        // A permission is stored and shown as it is, so none is offered whose target is a credential.
        if names_secret
            || judgement
                .always
                .iter()
                .flat_map(sayso_gate::Permission::targets)
                .any(|target| self.redact(target) != *target || hidden.iter().any(|secret| *secret == target))
        {
            judgement.always.clear();
        }
        judgement
    }

    fn clean_quote(&self, quote: sayso_gate::Quote) -> sayso_gate::Quote {
        let mut text = self.for_log(&quote.text);
        if quote.text.len() > LONGEST_QUOTE {
            // The shell reader may have cut it in the middle of a secret, so its end is never shown.
            let dropped = quote.text.len() - LONGEST_QUOTE;
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(dropped)));
            text.push('…');
        }
        sayso_gate::Quote { text, ..quote }
    }

    fn clean_call(&self, call: &ToolCall, judgement: Option<&Judgement>, limit: usize) -> ToolCall {
        let mut arguments = self.clean_value(&call.arguments, limit, 0);
        let provenances = judgement.into_iter().flat_map(Judgement::arguments);
        let secrets: Vec<_> = provenances.filter(|found| found.target == Some(Kind::Secret)).collect();
        if !secrets.is_empty() {
            each_leaf(&mut arguments, &mut String::new(), &mut |path, leaf| {
                for secret in secrets.iter().filter(|secret| secret.argument == path) {
                    // A secret may be one part of an argument, as of a command line, whose rest must stay in view.
                    *leaf = match leaf.as_str() {
                        Some(text) if !secret.value.is_empty() && text.contains(&secret.value) => {
                            text.replace(&secret.value, SECRET).into()
                        }
                        Some(text) if text.contains(char::is_whitespace) => continue,
                        _ => SECRET.into(),
                    };
                }
            });
        }
        ToolCall { id: call.id.clone(), server: call.server.clone(), tool: self.for_log(&call.tool), arguments }
    }

    fn clean_value(&self, value: &Value, limit: usize, depth: usize) -> Value {
        match value {
            Value::String(text) => self.clean(text, limit).into(),
            Value::Array(_) | Value::Object(_) if depth >= DEEPEST => self.clean(&value.to_string(), limit).into(),
            Value::Array(items) => items.iter().map(|item| self.clean_value(item, limit, depth + 1)).collect(),
            Value::Object(fields) => {
                let mut cleaned = Map::with_capacity(fields.len());
                for (number, (name, value)) in fields.iter().enumerate() {
                    let hidden = (value.is_string() || value.is_number())
                        && (names_secret(name)
                            || value.as_str().is_some_and(|text| is_secret_field(name, text, fields)));
                    let value = if hidden { SECRET.into() } else { self.clean_value(value, limit, depth + 1) };
                    // Names that redaction makes equal must not hide one another's values.
                    let mut name = self.clean(name, limit);
                    while cleaned.contains_key(&name) {
                        let _ = write!(name, " {number}");
                    }
                    cleaned.insert(name, value);
                }
                cleaned.into()
            }
            other => other.clone(),
        }
    }
}

/// Takes the `secrets` out of `text`, also in lower case. Says whether it held one.
fn remove(secrets: &[&str], text: &mut String) -> bool {
    let mut held = false;
    for secret in secrets.iter().flat_map(|secret| [(*secret).to_owned(), secret.to_lowercase()]) {
        held |= text.contains(&secret);
        *text = text.replace(&secret, SECRET);
    }
    held
}

/// Whether the argument at `path` says what a call does, and not what it carries.
fn is_program(path: &str) -> bool {
    ["command", "cmd", "sql", "query"].contains(&path)
}

/// Whether the argument at `path` is one in which file tools take a file's text.
pub(crate) fn is_file_text(path: &str) -> bool {
    const NAMES: [&str; 10] = [
        "content",
        "contents",
        "text",
        "file_text",
        "old_string",
        "new_string",
        "old_str",
        "new_str",
        "oldText",
        "newText",
    ];
    path.rsplit('.').next().is_some_and(|name| NAMES.contains(&name))
}

fn names_secret(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_NAMES.iter().any(|end| name.ends_with(end))
}

/// Collects the values that [`is_secret_field`] hides, since a judgement repeats them.
fn secret_fields<'a>(value: &'a Value, depth: usize, found: &mut Vec<&'a str>) {
    match value {
        _ if depth >= DEEPEST || found.len() >= MOST_SECRET_FIELDS => {}
        Value::Array(items) => items.iter().for_each(|item| secret_fields(item, depth + 1, found)),
        Value::Object(fields) => {
            for (name, value) in fields {
                found.extend(value.as_str().filter(|text| is_secret_field(name, text, fields)));
                secret_fields(value, depth + 1, found);
            }
        }
        _ => {}
    }
}

/// Whether the field `name` holds a secret, by a header's or variable's name, or by the label in another of the `fields`.
fn is_secret_field(name: &str, text: &str, fields: &Map<String, Value>) -> bool {
    const LABELS: [&str; 8] = ["name", "key", "element", "selector", "label", "field", "id", "placeholder"];
    // Whoever approves a form must still see a message that is typed into it.
    if !(4..=128).contains(&text.len()) || text.contains(char::is_whitespace) {
        return false;
    }
    if matches!(name, "value" | "text") {
        let mut labels = LABELS.iter().filter_map(|label| fields.get(*label)?.as_str());
        return labels.any(|label| label.to_lowercase().contains("password") || secrets::is_named_secret(label, text));
    }
    (name.contains('-') || !name.contains(char::is_lowercase)) && secrets::is_named_secret(name, text)
}

/// Visits each value that holds no other, with its place, such as `options.cc[0]`.
pub(crate) fn each_leaf(value: &mut Value, path: &mut String, visit: &mut impl FnMut(&str, &mut Value)) {
    let length = path.len();
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter_mut().enumerate() {
                let _ = write!(path, "[{index}]");
                each_leaf(item, path, visit);
                path.truncate(length);
            }
        }
        Value::Object(fields) if !fields.is_empty() || length == 0 => {
            for (name, field) in fields {
                path.extend([if length == 0 { "" } else { "." }, name]);
                each_leaf(field, path, visit);
                path.truncate(length);
            }
        }
        leaf => visit(path, leaf),
    }
}

/// Every string in `value`, however deep.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let mut waiting = vec![value];
    std::iter::from_fn(move || {
        loop {
            match waiting.pop()? {
                Value::String(text) => return Some(text.as_str()),
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.values()),
                _ => {}
            }
        }
    })
}
