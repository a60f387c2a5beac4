//! The model that reads the user's words and says what they ask for.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::{Credential, PrivateUrl};

/// The planner: a Chat Completions server, or a coding agent's own command.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(rename = "PlannerSettings")]
pub struct PlannerSettings {
    /// The base URL of a Chat Completions API, such as `http://localhost:11434/v1`.
    #[schemars(with = "Option<String>")]
    pub url: Option<PrivateUrl>,
    /// In place of `url`: the coding agent whose command is run, under its own sign-in.
    pub agent: Option<PlanningAgent>,
    /// An agent uses its default model if this is left out.
    pub model: Option<String>,
    /// Sent to `url` as a bearer token.
    pub key: Option<Credential>,
    /// How long a call may wait for the planner. The default is 30.
    pub timeout_seconds: Option<NonZeroU64>,
}

/// A coding agent whose command can be the planner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PlanningAgent {
    ClaudeCode,
    Codex,
    Gemini,
}

impl PlanningAgent {
    /// The name of its command.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }
}

impl<'de> Deserialize<'de> for PlannerSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Self::deserialize(deserializer)? {
            server @ Self { url: Some(_), model: Some(_), agent: None, .. } => Ok(server),
            agent @ Self { agent: Some(_), url: None, key: None, .. } => Ok(agent),
            _ => Err(de::Error::custom("give `url` and `model` for a server, or `agent` with no `url` or `key`")),
        }
    }
}
