//! Takes secrets out of whatever is about to be stored.

use std::fmt::Write;

use sayso_gate::{Judgement, Kind, ToolCall};
use sayso_secrets as secrets;
use serde_json::{Map, Value};

use crate::Guard;

/// The log keeps this many bytes of each string.
const LONGEST_LOGGED: usize = 256 << 10;

/// What the log keeps of a deeper value is its text, so that every record can be parsed again.
const DEEPEST: usize = 100;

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
        let mut text = secrets::redact(&self.redact(text)).into_owned();
        if text.len() > limit {
            let cut = text.len() - limit;
            text.truncate(text.floor_char_boundary(limit));
            let _ = write!(text, "[{cut} more bytes not kept]");
        }
        text
    }

    pub(crate) fn value_for_log(&self, value: &Value) -> Value {
        self.clean_value(value, LONGEST_LOGGED, 0)
    }

    pub(crate) fn call_for_log(&self, call: &ToolCall, judgement: Option<&Judgement>) -> ToolCall {
        self.clean_call(call, judgement, LONGEST_LOGGED)
    }

    /// Nothing is cut from a question: a person must be able to see all that they approve.
    pub(crate) fn call_for_question(&self, call: &ToolCall, judgement: &Judgement) -> ToolCall {
        self.clean_call(call, Some(judgement), usize::MAX)
    }

    pub(crate) fn judgement_for_log(&self, judgement: &Judgement) -> Judgement {
        let mut judgement = judgement.clone();
        for found in judgement.actions.iter_mut().flat_map(|action| &mut action.arguments) {
            let secret = found.target == Some(Kind::Secret);
            found.value = if secret { SECRET.into() } else { self.redact(&found.value).into_owned() };
        }
        // A permission is stored and shown as it is, so none is offered whose target is a credential.
        if judgement.always.iter().flat_map(|permission| &permission.to).any(|target| self.redact(target) != *target) {
            judgement.always.clear();
        }
        judgement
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
                    let hidden = (value.is_string() || value.is_number()) && names_secret(name);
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

fn names_secret(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_NAMES.iter().any(|end| name.ends_with(end))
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
