use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provider::Native;
use crate::{Content, Draft, Error, Input, Origin, Part, Provider, Trust, Trusted};

/// A text with its origin and trust. The constructor sets both; the content never does.
///
/// It serialises as a [`Draft`], and is checked again when read back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Draft", try_from = "Draft")]
pub struct Block {
    pub(crate) kind: Kind,
    pub(crate) trust: Trust,
    pub(crate) content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    System,
    User,
    Document { label: String },
    ToolResult { id: String, is_error: bool },
    Model { calls: Vec<ToolUse>, native: Option<Native> },
}

/// A call that the model asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    /// What its result must name.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object; or a string, for a free-text tool or for arguments that were not JSON.
    pub arguments: Value,
}

impl Kind {
    pub(crate) fn origin(&self) -> Origin {
        match self {
            Self::System => Origin::System,
            Self::User => Origin::User,
            Self::Document { .. } | Self::ToolResult { .. } => Origin::ToolData,
            Self::Model { .. } => Origin::AgentInternal,
        }
    }
}

impl Block {
    fn new(kind: Kind, input: impl Into<Input>) -> Self {
        Self { trust: kind.origin().trust(), kind, content: Content(input.into().0) }
    }

    /// The application's instructions. Trust: high.
    pub fn system(text: impl Into<Trusted>) -> Self {
        Self::new(Kind::System, text.into().0)
    }

    /// What the user said. Trust: medium.
    pub fn user(input: impl Into<Input>) -> Self {
        Self::new(Kind::User, input)
    }

    /// What the call `tool_use_id` returned. Untrusted.
    pub fn tool_result(tool_use_id: impl Into<String>, input: impl Into<Input>) -> Self {
        Self::new(Kind::ToolResult { id: tool_use_id.into(), is_error: false }, input)
    }

    /// Why the call `tool_use_id` failed or was refused. Untrusted.
    pub fn tool_error(tool_use_id: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Kind::ToolResult { id: tool_use_id.into(), is_error: true }, message.into())
    }

    /// Text that no call produced, such as a retrieved passage or an attachment. Untrusted.
    pub fn document(input: impl Into<Input>, label: impl Into<String>) -> Self {
        Self::new(Kind::Document { label: label.into() }, input)
    }

    /// Text that a model wrote, such as a plan or a summary. It is replayed as the model's own. Trust: low.
    pub fn agent_internal(text: impl Into<String>) -> Self {
        Self::new(Kind::Model { calls: Vec::new(), native: None }, text.into())
    }

    /// A model turn that makes `calls` side by side, for history that [`Block::reply`] did not read. Trust: low.
    pub fn calls(calls: impl IntoIterator<Item = ToolUse>) -> Self {
        Self::new(Kind::Model { calls: calls.into_iter().collect(), native: None }, Vec::new())
    }

    /// The model's turn, from a response body. It goes back to `provider` as it came, signed reasoning included.
    ///
    /// Trust: low, or untrusted if it holds the output of a tool that the provider ran.
    pub fn reply(response: Value, provider: Provider) -> Result<Self, Error> {
        let reply = provider.format().read_reply(response)?;
        let native = Some(Native { provider, items: reply.items });
        let text: Vec<Part> = (!reply.text.is_empty()).then_some(Part::Text(reply.text)).into_iter().collect();
        let mut block = Self::new(Kind::Model { calls: reply.calls, native }, text);
        if reply.used_hosted_tool {
            block.trust = Trust::Untrusted;
        }
        Ok(block)
    }

    /// Who produced it.
    pub fn origin(&self) -> Origin {
        self.kind.origin()
    }

    /// How far it is trusted.
    pub fn trust_level(&self) -> Trust {
        self.trust
    }

    /// Its text and images.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// The call that a tool result answers.
    pub fn tool_use_id(&self) -> Option<&str> {
        match &self.kind {
            Kind::ToolResult { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The calls that a model turn asks for.
    pub fn tool_calls(&self) -> &[ToolUse] {
        match &self.kind {
            Kind::Model { calls, .. } => calls,
            _ => &[],
        }
    }

    /// Whether a model that reads this block may be reading an outsider's words.
    ///
    /// A plan or a summary counts, since the text that it was made from is out of sight.
    pub fn may_carry_injection(&self) -> bool {
        match &self.kind {
            Kind::Model { native: None, .. } => !self.content.0.is_empty(),
            Kind::Model { .. } => self.trust == Trust::Untrusted,
            _ => self.trust < Trust::Medium,
        }
    }

    /// The same block with each text replaced, as when a scanner withholds a passage.
    pub fn try_map_text<E>(mut self, mut replace: impl FnMut(String) -> Result<String, E>) -> Result<Self, E> {
        for part in &mut self.content.0 {
            if let Part::Text(text) = part {
                *text = replace(std::mem::take(text))?;
            }
        }
        Ok(self)
    }
}
