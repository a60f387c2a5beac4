//! A tool call and its result, as the doors hand them over.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A call that the model wants to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Names the call within its conversation.
    pub id: String,
    /// The MCP server that offers the tool, where there is one.
    pub server: Option<String>,
    /// The tool's name, without any prefix that a host adds.
    pub tool: String,
    pub arguments: Value,
}

impl ToolCall {
    /// Stands for the server of a coding agent's tool that reaches nothing outside the agent, such as its to-do list.
    pub const HOST_ITSELF: &str = "(the agent itself)";

    /// A call of a tool that belongs to no server.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), server: None, tool: tool.into(), arguments }
    }

    /// The same call, as one of `server`'s.
    #[must_use]
    pub fn on(self, server: impl Into<String>) -> Self {
        Self { server: Some(server.into()), ..self }
    }
}

/// Untrusted text on its way to the model, after scanning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation<'a> {
    /// The call that this answers; none for a notification, a resource or a tool list.
    pub call_id: Option<&'a str>,
    /// Every string as the model will see it, withheld passages already removed.
    pub texts: &'a [&'a str],
    /// The result as raw JSON, where the door has a structured form beside the texts.
    pub structured: Option<&'a str>,
    /// The passages that the scanner withheld.
    pub withheld: &'a [&'a str],
    /// It is a failed call's error, which may repeat whatever the model gave the tool.
    pub is_error: bool,
}
