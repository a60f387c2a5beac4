//! Blocks whose origin is known only at run time: stored ones, and those made in other languages.
//! What the constructors of [`Block`] rule out by type is checked here by value.

use serde::{Deserialize, Serialize};

use crate::block::Kind;
use crate::fence::holds_fence;
use crate::provider::Native;
use crate::{Block, Content, Error, Image, Origin, Part, ToolUse, Trust};

const FORMAT: u32 = 1;

/// A block that has not been checked yet; also the form in which blocks are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    #[serde(default = "current_format")]
    format: u32,
    /// Who produced it.
    pub origin: Origin,
    /// At most the trust of its origin, which is also the default.
    #[serde(default)]
    pub trust_level: Option<Trust>,
    /// Its text and images.
    #[serde(default)]
    pub content: Vec<Piece>,
    /// For a tool result, the call that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// For a tool result, whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// For a document, what kind of text it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// For a model turn, the calls that it makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolUse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply: Option<Native>,
}

/// One piece of a draft's content.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// Text that has no label yet.
    Text(String),
    /// An image.
    Image(Image),
    /// The content of another block, whose label must allow the move.
    Block(Block),
}

fn current_format() -> u32 {
    FORMAT
}

impl Draft {
    /// A draft with only an origin and content.
    pub fn new(origin: Origin, content: Vec<Piece>) -> Self {
        Self {
            format: FORMAT,
            origin,
            trust_level: None,
            content,
            tool_use_id: None,
            is_error: false,
            label: None,
            tool_calls: Vec::new(),
            reply: None,
        }
    }

    /// Takes the fields that this origin has; any that are left do not belong.
    fn take_kind(&mut self) -> Result<Kind, Error> {
        let kind = match self.origin {
            Origin::System => Kind::System,
            Origin::User => Kind::User,
            Origin::AgentInternal => {
                Kind::Model { calls: std::mem::take(&mut self.tool_calls), native: self.reply.take() }
            }
            Origin::ToolData => match self.tool_use_id.take().filter(|id| !id.is_empty()) {
                Some(id) => Kind::ToolResult { id, is_error: std::mem::take(&mut self.is_error) },
                None => Kind::Document { label: self.label.take().ok_or(Error::MissingCallId)? },
            },
        };
        let has_image = self.content.iter().any(|piece| matches!(piece, Piece::Image(_)));
        let misplaced = [
            (self.tool_use_id.is_some(), "a call id"),
            (self.is_error, "an error flag"),
            (self.label.is_some(), "a label"),
            (!self.tool_calls.is_empty() || self.reply.is_some(), "tool calls"),
            (has_image && matches!(kind, Kind::System | Kind::Model { .. }), "an image"),
        ];
        misplaced.into_iter().find(|(found, _)| *found).map_or(Ok(kind), |(_, what)| Err(Error::Misplaced(what)))
    }
}

/// Whether text from `source` may become part of a block from `origin` that has `pieces` in all.
fn check_move(source: Origin, origin: Origin, pieces: usize) -> Result<(), Error> {
    match (source, origin) {
        (Origin::System, Origin::System) | (Origin::User, Origin::User) => Ok(()),
        (_, Origin::System) => Err(Error::UntrustedInstruction),
        (Origin::AgentInternal, Origin::User) => Err(Error::InternalAsUser),
        (_, Origin::User) => Err(Error::NotTheUsers),
        // Alone, it may be a sub-agent's answer to the call that started it.
        (Origin::AgentInternal, _) if pieces == 1 => Ok(()),
        (Origin::AgentInternal, _) | (_, Origin::AgentInternal) => Err(Error::InternalJoined),
        (_, Origin::ToolData) => Ok(()),
    }
}

impl TryFrom<Draft> for Block {
    type Error = Error;

    fn try_from(mut draft: Draft) -> Result<Self, Error> {
        if draft.format > FORMAT {
            return Err(Error::LaterFormat(draft.format));
        }
        let kind = draft.take_kind()?;
        let mut trust = draft.trust_level.unwrap_or(draft.origin.trust());
        if trust > draft.origin.trust() {
            return Err(Error::TrustRaised);
        }
        let pieces = draft.content.len();
        let mut parts = Vec::with_capacity(pieces);
        for piece in draft.content {
            match piece {
                Piece::Text(text) => parts.push(Part::Text(text)),
                Piece::Image(image) => parts.push(Part::Image(image)),
                Piece::Block(source) => {
                    check_move(source.origin(), draft.origin, pieces)?;
                    trust = trust.min(source.trust);
                    parts.extend(source.content.0);
                }
            }
        }
        let content = Content(parts);
        if kind == Kind::System && (trust < Trust::High || content.texts().any(holds_fence)) {
            return Err(Error::UntrustedInstruction);
        }
        Ok(Self { kind, trust, content })
    }
}

impl From<Block> for Draft {
    fn from(block: Block) -> Self {
        let pieces = block.content.0.into_iter().map(|part| match part {
            Part::Text(text) => Piece::Text(text),
            Part::Image(image) => Piece::Image(image),
        });
        let draft = Self { trust_level: Some(block.trust), ..Self::new(block.kind.origin(), pieces.collect()) };
        match block.kind {
            Kind::System | Kind::User => draft,
            Kind::Document { label } => Self { label: Some(label), ..draft },
            Kind::ToolResult { id, is_error } => Self { tool_use_id: Some(id), is_error, ..draft },
            Kind::Model { calls, native } => Self { tool_calls: calls, reply: native, ..draft },
        }
    }
}
