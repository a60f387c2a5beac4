//! The lines that the engine reads.

use std::path::PathBuf;

use sayso::json;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// Why a line got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the line is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("the line is not an event: {0}")]
    Event(#[from] serde_json::Error),
    #[error("the call has `{0}` but no `arguments`")]
    NoArguments(String),
    #[error("no call with that id is known in this conversation; send the `call` event again first")]
    UnknownCall,
    #[error(transparent)]
    Guard(#[from] sayso::Error),
}

#[derive(Deserialize)]
pub struct Line {
    #[serde(deserialize_with = "identifier")]
    pub conversation: String,
    /// Given, tools are taken to act on this machine, with relative paths starting here.
    pub cwd: Option<PathBuf>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Tools {
        tools: Vec<Value>,
        server: Option<String>,
    },
    System {
        text: String,
    },
    User {
        text: String,
        /// When it was said, in RFC 3339.
        time: Option<String>,
    },
    /// A model's own text: a summary, or a prompt for a sub-agent.
    Agent {
        text: String,
    },
    /// Every other field of the line is a fact.
    Context(Map<String, Value>),
    /// Every other field of the line is part of the grant.
    Grant(Map<String, Value>),
    Call {
        #[serde(deserialize_with = "identifier")]
        id: String,
        tool: String,
        server: Option<String>,
        #[serde(default)]
        arguments: Value,
    },
    Answer {
        #[serde(deserialize_with = "identifier")]
        id: String,
        approve: bool,
        /// Who answered. A ticket needs one, since an outsider cannot approve.
        approver: Option<String>,
    },
    /// Asks for the text that puts this turn's questions to the user in the chat.
    Confirm {
        #[serde(default)]
        shown_last: bool,
        #[serde(default)]
        results: Vec<String>,
    },
    Result {
        #[serde(deserialize_with = "identifier")]
        id: String,
        text: String,
    },
    End,
}

impl Line {
    pub fn parse(line: &[u8]) -> Result<Self, Error> {
        let text = std::str::from_utf8(line)?.trim_start_matches('\u{feff}');
        let line = json::parse_strict(text).or_else(|_| json::parse_strict(&json::mended(text)))?;
        let misnamed = misnamed_arguments(&line);
        let line = serde_json::from_value(line)?;
        misnamed.map_or(Ok(line), |field| Err(Error::NoArguments(field)))
    }
}

/// A call whose arguments stand under another name would be judged as one that has none.
fn misnamed_arguments(line: &Value) -> Option<String> {
    const KNOWN: [&str; 6] = ["event", "conversation", "cwd", "id", "tool", "server"];
    let fields = line.as_object().filter(|fields| !fields.contains_key("arguments"))?;
    let is_call = fields.get("event")? == "call";
    fields.keys().find(|name| is_call && !KNOWN.contains(&name.as_str())).cloned()
}

fn identifier<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(serde::de::Error::custom("`conversation` and `id` must be strings or numbers")),
    }
}
