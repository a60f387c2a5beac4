//! The message format of each model API, one to a file.

mod anthropic;
mod gemini;
mod openai_chat;
mod openai_responses;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::turns::Turn;
use crate::wire::text_at;
use crate::{Error, ToolUse};

/// How the id begins that stands in where a provider gave a call none.
pub(crate) const MADE_UP_ID: &str = "sayso_";

pub(crate) type Body = Map<String, Value>;

/// A model API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Provider {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions, and the servers that copy it.
    OpenAiChat,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Gemini `generateContent`.
    Gemini,
}

impl Provider {
    /// Every provider.
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAiChat, Self::OpenAiResponses, Self::Gemini];

    fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Gemini => "gemini",
        }
    }

    /// MCP tool definitions in this provider's form, as a request's `tools`.
    pub fn tools(self, tools: &[Value]) -> Value {
        self.format().write_tools(tools)
    }

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::OpenAiChat => &openai_chat::ChatCompletions,
            Self::OpenAiResponses => &openai_responses::Responses,
            Self::Gemini => &gemini::GenerateContent,
        }
    }

    fn not_a_reply(self, why: impl Into<String>) -> Error {
        Error::NotAReply { provider: self, why: why.into() }
    }

    fn unsupported(self, what: &'static str) -> Error {
        Error::Unsupported { provider: self, what }
    }

    /// Takes the list at `pointer` out of a response.
    fn take_list(self, response: &mut Value, pointer: &str) -> Result<Vec<Value>, Error> {
        match response.pointer_mut(pointer).map(Value::take) {
            Some(Value::Array(items)) => Ok(items),
            _ => Err(self.not_a_reply(format!("it has no list at {pointer}"))),
        }
    }

    /// A string that a call must have.
    fn call_field(self, call: &Value, key: &str) -> Result<String, Error> {
        let field = call.get(key).and_then(Value::as_str);
        field.map(str::to_owned).ok_or_else(|| self.not_a_reply(format!("a call has no {key}")))
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Provider {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| Error::UnknownProvider(name.to_owned()))
    }
}

impl TryFrom<String> for Provider {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Provider> for String {
    fn from(provider: Provider) -> Self {
        provider.to_string()
    }
}

pub(crate) trait Format {
    fn write(&self, turns: Vec<Turn<'_>>) -> Result<Body, Error>;

    fn write_tools(&self, tools: &[Value]) -> Value;

    fn read_reply(&self, response: Value) -> Result<Reply, Error>;

    fn sdk_arguments(&self, body: Body) -> Body {
        body
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub items: Vec<Value>,
    pub text: String,
    pub calls: Vec<ToolUse>,
    pub used_hosted_tool: bool,
}

/// A model turn as its provider wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Native {
    pub provider: Provider,
    pub items: Vec<Value>,
}

/// Removes a field that an SDK added to a reply and that the API does not take back.
fn remove_field(item: &mut Value, key: &str) {
    if let Some(object) = item.as_object_mut() {
        object.shift_remove(key);
    }
}

/// An object that takes its values without the copy that `json!` makes.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Object(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// A model can write arguments that are not JSON; the history must still go back, so they are kept as a string.
fn parse_arguments(arguments: &str) -> Value {
    if arguments.trim().is_empty() {
        return json!({});
    }
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| arguments.into())
}

/// Arguments for a format that takes only an object.
fn arguments_object(call: &ToolUse) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({"input": call.arguments}) }
}

/// Some providers and servers give calls no id, yet results and the Guard's verdicts hang on one.
fn id_or_made_up(given: &str) -> Result<String, Error> {
    if given.is_empty() {
        return Ok(format!("{MADE_UP_ID}{:016x}", getrandom::u64().map_err(Error::Random)?));
    }
    Ok(given.to_owned())
}
