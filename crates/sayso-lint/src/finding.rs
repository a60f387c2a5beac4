//! What the lint reports.

use std::fmt;
use std::ops::Range;

use serde::Deserialize;

/// A role whose text a model takes as an instruction.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The user's turn.
    User,
    /// OpenAI's developer message and `instructions`.
    Developer,
    /// The system prompt.
    System,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::User => "user",
            Self::Developer => "developer",
            Self::System => "system",
        })
    }
}

/// A kind of text that belongs in none of those roles. Each is one rule.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// What a tool or a command returned.
    ToolOutput,
    /// A web page, a search result, an e-mail or an HTTP response.
    FetchedText,
    /// A document from a retriever, a vector store, a loader or a memory.
    RetrievedText,
    /// A model's earlier reasoning.
    StoredReasoning,
}

impl Source {
    /// Every rule.
    pub const ALL: [Self; 4] = [Self::ToolOutput, Self::FetchedText, Self::RetrievedText, Self::StoredReasoning];

    /// What the rule reports, in one line.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::ToolOutput => {
                "A tool's or a command's output is sent as the user or as instructions, not as a tool result"
            }
            Self::FetchedText => "Text from the network is sent as instructions, or as the user without a fence",
            Self::RetrievedText => "A retrieved document is sent as instructions, or as the user without a fence",
            Self::StoredReasoning => "A model's earlier reasoning is sent as the user or as instructions",
        }
    }

    /// The rule's name, as reports and suppression comments spell it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::ToolOutput => "tool-output",
            Self::FetchedText => "fetched-text",
            Self::RetrievedText => "retrieved-text",
            Self::StoredReasoning => "stored-reasoning",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.rule().replace('-', " "))
    }
}

/// Text that lands in the wrong role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What kind of text it is.
    pub source: Source,
    /// Where it lands.
    pub role: Role,
    /// The bytes of the message's content.
    pub span: Range<usize>,
    /// The bytes of the code that the text comes from.
    pub origin: Range<usize>,
}

impl Finding {
    /// What is wrong, in one line.
    pub fn message(&self) -> String {
        format!("{} lands in a {} message", self.source, self.role)
    }

    /// What to do about it.
    pub fn fix(&self) -> &'static str {
        match (self.source, self.role) {
            (Source::ToolOutput, _) => {
                "send it as a tool result with the call's id: a `tool_result` block (Anthropic), `role: \"tool\"` or \
                 `function_call_output` (OpenAI), `functionResponse` (Gemini), `ToolMessage` (LangChain) or a \
                 `tool-result` part (AI SDK)"
            }
            (Source::StoredReasoning, _) => {
                "replay it unchanged as the model's own, in an assistant message or a reasoning item, or only log it"
            }
            (_, Role::User) => {
                "return it as a tool result, put it in a `document` block, or fence it with sayso's `wrap_untrusted` \
                 (`wrapUntrusted`)"
            }
            _ => {
                "move it out of the instructions: return it as a tool result, or send it in a user message, fenced with \
                 sayso's `wrap_untrusted` (`wrapUntrusted`)"
            }
        }
    }
}

/// A message whose role or content comes from somewhere that the lint cannot see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unjudged {
    /// `None` if the role itself is computed.
    pub role: Option<Role>,
    /// The bytes of the message's content.
    pub span: Range<usize>,
    /// The bytes of the code that could not be followed.
    pub origin: Range<usize>,
}

impl Unjudged {
    /// The name that reports and suppression comments give these sites.
    pub const RULE: &str = "unjudged";

    /// What could not be told, in one line.
    pub fn message(&self) -> String {
        match self.role {
            Some(role) => format!("cannot tell where the text of this {role} message comes from"),
            None => "cannot tell which role this message has".to_owned(),
        }
    }
}

/// The result for one file. Each list is in the order of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Text in the wrong role.
    pub findings: Vec<Finding>,
    /// Sites that could not be judged.
    pub unjudged: Vec<Unjudged>,
    /// How many sites are right.
    pub passed: usize,
    /// How many sites a comment silenced.
    pub suppressed: usize,
    /// The byte at which the first syntax error starts. The code around it is still checked.
    pub syntax_error: Option<usize>,
}
