//! Finds the texts, calls and results in messages that others wrote, so that they can be read and edited in place.

mod anthropic;
mod contents;
mod gemini;
mod openai;

use serde_json::{Value, json};

use self::contents::Contents;
use crate::Provider;

/// The role that a text was sent in. It proves nothing of who wrote the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Instruction,
    User,
    Model,
    /// A role of some server's own, or a named participant.
    Other,
}

/// One thing in a message.
#[derive(Debug)]
pub enum Entry<'a> {
    Text(Role, &'a mut String),
    /// The text of a document, or of what a tool at the provider returned.
    Attached(&'a mut String),
    Call(Call<'a>),
    Result(Output<'a>),
    /// A list of tool definitions.
    Tools(&'a mut Value),
}

/// A call that the client is to run.
#[derive(Debug)]
pub struct Call<'a> {
    /// Empty if the provider gave none.
    pub id: String,
    /// The function's name; for a provider's built-in tool, the type of its item.
    pub name: String,
    pub namespace: String,
    pub arguments: &'a mut Value,
    pub form: Form,
}

/// How a call holds its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Json,
    /// JSON inside a string.
    JsonText,
    FreeText,
    /// As the other fields of a built-in tool's item.
    BuiltIn,
}

/// What a call returned.
#[derive(Debug)]
pub struct Output<'a> {
    /// Either may be empty.
    pub id: String,
    pub name: String,
    /// A string, or the provider's list of blocks.
    pub body: &'a mut Value,
    /// Whether anything but a string in `body` is the tool's own data, and no list of blocks.
    pub is_data: bool,
}

impl<'a> Output<'a> {
    /// The strings of the result's blocks that stand in no field known for text. Their form may matter to the provider.
    pub fn asides(&mut self) -> Vec<&mut String> {
        if self.is_data { Vec::new() } else { Contents::of(self.body).into_asides() }
    }

    /// The result's texts. Data is first turned into JSON text.
    pub fn into_texts(self) -> Vec<&'a mut String> {
        let mut body = self.body;
        if self.is_data {
            let keys = ["output", "result", "content", "error"];
            let wraps = |value: &Value| keys.iter().any(|key| value.get(key).is_some());
            if !(body.as_object().is_some_and(|fields| fields.len() == 1) && wraps(body)) {
                *body = json!({"output": body.take()});
            }
            let Some(inner) = body.as_object_mut().and_then(|fields| fields.values_mut().next()) else {
                return Vec::new();
            };
            if !inner.is_string() {
                *inner = inner.to_string().into();
            }
            body = inner;
        }
        texts(body)
    }
}

impl Provider {
    /// The member of a request that holds the history.
    pub fn history_key(self) -> &'static str {
        match self {
            Self::Anthropic | Self::OpenAiChat => "messages",
            Self::OpenAiResponses => "input",
            Self::Gemini => "contents",
        }
    }

    /// The names of the member of a request that holds the instructions. Chat Completions has them in the history.
    pub fn instruction_keys(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["system"],
            Self::OpenAiChat => &[],
            Self::OpenAiResponses => &["instructions"],
            Self::Gemini => &["systemInstruction", "system_instruction"],
        }
    }

    /// What one item of a history holds, in order.
    pub fn entries(self, item: &mut Value) -> Vec<Entry<'_>> {
        match self {
            Self::Anthropic => anthropic::entries(item),
            Self::OpenAiChat => openai::chat_entries(item),
            Self::OpenAiResponses => openai::item_entries(item),
            Self::Gemini => gemini::entries(item),
        }
    }

    /// The call in a content block, an entry of `tool_calls`, an output item or a part, if it is one for the client.
    pub fn call_in(self, piece: &mut Value) -> Option<Call<'_>> {
        match self {
            Self::Anthropic => anthropic::call(piece),
            Self::OpenAiChat => openai::chat_call(piece),
            Self::OpenAiResponses => openai::item_call(piece),
            Self::Gemini => gemini::call(piece),
        }
    }

    /// Adds `text` at the end of `instructions`: a request's, or a system message's content. They may be null.
    pub fn instruct(self, instructions: &mut Value, text: &str) {
        match (self, instructions) {
            (Self::Gemini, content) => gemini::instruct(content, text),
            (_, Value::Array(blocks)) => blocks.push(json!({"type": "text", "text": text})),
            (_, Value::String(own)) => own.extend(["\n\n", text]),
            (_, other) => *other = text.into(),
        }
    }
}

/// The texts of a string, or of blocks at any depth.
pub fn texts(content: &mut Value) -> Vec<&mut String> {
    Contents::of(content).texts
}

/// The string at `key`, or an empty one.
pub fn text_at<'a>(item: &'a Value, key: &str) -> &'a str {
    item.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The items of a list. APIs take a lone item in a list's place.
pub fn list(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &mut [],
        lone => std::slice::from_mut(lone),
    }
}

/// The field `key`, made null if it was missing. None unless `object` is one.
fn slot<'a>(object: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    Some(object.as_object_mut()?.entry(key).or_insert(Value::Null))
}

fn role(message: &Value) -> Role {
    // Frameworks send other agents' words as user messages under those agents' names.
    match (text_at(message, "role"), text_at(message, "name")) {
        ("system" | "developer", _) => Role::Instruction,
        ("assistant" | "model", _) => Role::Model,
        ("" | "user", "" | "user" | "User") => Role::User,
        _ => Role::Other,
    }
}

fn said(role: Role, content: &mut Value) -> Vec<Entry<'_>> {
    Contents::of(content).into_entries(|text| Entry::Text(role, text))
}

fn attached(content: &mut Value) -> Vec<Entry<'_>> {
    Contents::of(content).into_entries(Entry::Attached)
}
