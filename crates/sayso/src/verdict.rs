//! What the Guard says of a call.

use jiff::Timestamp;
use sayso_gate::{Decision, Effect, ToolCall};
use serde::{Deserialize, Serialize};

use crate::Question;

/// The Guard's decision on a call.
#[derive(Debug)]
#[must_use]
#[expect(clippy::large_enum_variant, reason = "a verdict is matched at once, never stored in bulk")]
pub enum Verdict<T> {
    /// The call may run.
    Allow(T),
    /// A person must answer first. Present the same call again afterwards.
    Ask(Question),
    /// The call must not run.
    Deny(Refusal),
}

impl<T> Verdict<T> {
    /// Which of the three it is.
    pub fn decision(&self) -> Decision {
        match self {
            Self::Allow(_) => Decision::Allow,
            Self::Ask(_) => Decision::Ask,
            Self::Deny(_) => Decision::Deny,
        }
    }
}

/// Why a call must not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The id of the audit record; empty if the store itself failed.
    pub record: String,
    /// For the model: what happened and what it may do next. It quotes no untrusted text.
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(record: String, reason: &str) -> Self {
        let mut message = format!(
            "sayso refused this call, and it did not run. {reason} Do not retry it or try another way to the same end. \
             Tell the user what you were about to do, and go on with the rest of their request."
        );
        if !record.is_empty() {
            message += &format!(" The user can see the details with `sayso why {record}`.");
        }
        Self { record, message }
    }
}

/// The right to run one exact call in one conversation, once and briefly. Redeem it for a [`Permit`].
///
/// It is a bearer token: as text it can pass to the process that runs the call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Capability(pub(crate) String);

impl Capability {
    /// The capability as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Capability {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Proof that a call is logged and its capability used up. Only the Guard makes one, and forwarding should consume it.
#[derive(Debug)]
pub struct Permit {
    pub(crate) conversation: String,
    pub(crate) call: ToolCall,
    pub(crate) effect: Effect,
    pub(crate) reason: String,
    pub(crate) record: String,
    pub(crate) capability: String,
    pub(crate) expires: Timestamp,
    pub(crate) is_approved: bool,
}

impl Permit {
    /// The id of the call's conversation.
    pub fn conversation(&self) -> &str {
        &self.conversation
    }

    /// The call that may run.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// The riskiest thing that the call does.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Why it may run, in one sentence.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The id of the call's audit record.
    pub fn record(&self) -> &str {
        &self.record
    }

    /// The id of the capability that was used up, as the log gives it.
    pub fn capability(&self) -> &str {
        &self.capability
    }

    /// Whether a person approved this very call.
    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    /// When the permit stops releasing credentials.
    pub fn expires(&self) -> Timestamp {
        self.expires
    }
}
