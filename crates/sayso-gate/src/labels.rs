//! The labels that every text carries. The code that receives a text sets them; its content never does.

use serde::{Deserialize, Serialize};

/// Who produced a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The application that runs the agent.
    System,
    /// The person the agent works for.
    User,
    /// Whatever a tool returned.
    ToolData,
    /// A model's own text: reasoning, a summary, a prompt for a sub-agent.
    AgentInternal,
}

/// How far a text may be believed. Text derived from several takes the lowest, which is their `min`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Untrusted,
    Low,
    Medium,
    High,
}

impl Origin {
    /// The trust that text of this origin starts with.
    pub fn trust(self) -> Trust {
        match self {
            Self::System => Trust::High,
            Self::User => Trust::Medium,
            Self::AgentInternal => Trust::Low,
            Self::ToolData => Trust::Untrusted,
        }
    }
}
