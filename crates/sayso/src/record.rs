//! What the audit log holds.

use jiff::Timestamp;
use sayso_gate::{Decision, Judgement, Origin, Permission, ToolCall};
use sayso_scan::Finding;
use sayso_store::Entry;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, Door};

/// How the log marks a result with findings, in place of a decision.
pub(crate) const FLAGGED: &str = "flagged";

/// One record of the audit log. Its texts are untrusted, and free of secrets.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Record {
    /// The sequence number as text: what people type.
    pub id: String,
    /// Rises with each record.
    #[serde(skip)]
    pub sequence: i64,
    pub time: Timestamp,
    /// Empty for what concerns no conversation.
    pub conversation: String,
    pub door: Door,
    /// The tool concerned, if any. It outlives erasure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// What was decided, for a call. It outlives erasure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    #[serde(flatten)]
    pub event: Event,
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// A turn of the user, the application or a model.
    Heard { origin: Origin, text: String },
    /// The application stated authenticated facts.
    Context { facts: Value },
    /// The application stated a grant.
    Granted { grant: Value },
    /// The planner was asked. `grants` are what it proposed, in plain words.
    Planned { grants: Vec<String>, failure: Option<String> },
    /// The gate judged a call.
    Call {
        call: ToolCall,
        judgement: Judgement,
        /// Where the call's relative paths start.
        folder: Option<String>,
        /// It is a shell command that was judged as one that runs confined.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        confined: bool,
        /// False in `observe` mode: the call ran whatever the judgement.
        enforced: bool,
        /// The capability's id, if the call was let run unasked.
        capability: Option<String>,
        /// The question's id, if it was asked about.
        question: Option<String>,
    },
    /// A call was refused unjudged: its capability did not hold, or sayso failed.
    Refused { call: ToolCall, reason: String },
    /// A person answered a question.
    Answer {
        question: String,
        call_id: String,
        answer: Answer,
        approver: String,
        granted: Vec<Permission>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refused: Option<RefusedCall>,
    },
    /// An approval was spent on a call, which got this capability.
    Approved { call_id: String, question: String, approver: String, capability: String },
    /// A capability was used up after the fact; `again` if the same call came by a second door or as a retry.
    Redeemed { call_id: String, capability: String, again: bool },
    /// A call came to an end, or text that answers no call had findings.
    Result {
        call_id: Option<String>,
        server: Option<String>,
        outcome: Outcome,
        /// The size of what was inspected.
        bytes: usize,
        /// The first findings.
        findings: Vec<Finding>,
        /// The first passages that the scanner withholds.
        passages: Vec<String>,
        /// They reached the model all the same, as in `observe` mode.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        delivered: bool,
    },
    /// A person reviewed a withheld passage.
    Reviewed { passage: String, false_alarm: bool, by: String },
    /// A person took back the verdict on a passage.
    Reopened { fingerprint: String, by: String },
    /// A permission was taken back.
    Revoked { permission: Permission },
    /// The conversation ended.
    Ended,
    /// The content of the conversation's earlier records was erased.
    Erasure { records: usize, by: String },
    /// This record's content was erased. `kind` is the event that it held.
    Erased { kind: String },
    /// This record's content is not something that this version can read.
    Unreadable { kind: String },
}

/// How a call that was let run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its result was inspected.
    Returned,
    Failed,
    Cancelled,
    /// Its result, or part of it, reached the model without being scanned.
    NotInspected,
}

/// What a person said no to, so that a search finds the refusal by it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedCall {
    pub arguments: Value,
    pub targets: Vec<String>,
    pub folder: Option<String>,
}

impl Event {
    /// The kinds that records are written as.
    pub const KINDS: [&str; 15] = [
        "heard", "context", "granted", "planned", "call", "refused", "answer", "approved", "redeemed", "result",
        "reviewed", "reopened", "revoked", "ended", "erasure",
    ];

    /// The event's name, as in JSON and in [`Filter::kind`](crate::Filter::kind).
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Heard { .. } => "heard",
            Self::Context { .. } => "context",
            Self::Granted { .. } => "granted",
            Self::Planned { .. } => "planned",
            Self::Call { .. } => "call",
            Self::Refused { .. } => "refused",
            Self::Answer { .. } => "answer",
            Self::Approved { .. } => "approved",
            Self::Redeemed { .. } => "redeemed",
            Self::Result { .. } => "result",
            Self::Reviewed { .. } => "reviewed",
            Self::Reopened { .. } => "reopened",
            Self::Revoked { .. } => "revoked",
            Self::Ended => "ended",
            Self::Erasure { .. } => "erasure",
            Self::Erased { .. } => "erased",
            Self::Unreadable { .. } => "unreadable",
        }
    }

    /// The id of the call that the event is about.
    pub fn call_id(&self) -> Option<&str> {
        match self {
            Self::Call { call, .. } | Self::Refused { call, .. } => Some(&call.id),
            Self::Answer { call_id, .. } | Self::Approved { call_id, .. } | Self::Redeemed { call_id, .. } => {
                Some(call_id)
            }
            Self::Result { call_id, .. } => call_id.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn decision(&self) -> &'static str {
        match self {
            Self::Call { judgement, .. } => decision_name(judgement.decision),
            Self::Refused { .. } => decision_name(Decision::Deny),
            Self::Result { findings, .. } if !findings.is_empty() => FLAGGED,
            _ => "",
        }
    }
}

pub(crate) fn decision_name(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "allow",
        Decision::Ask => "ask",
        Decision::Deny => "deny",
    }
}

impl From<Entry> for Record {
    fn from(Entry { sequence, time, heading, content }: Entry) -> Self {
        let decisions = [Decision::Allow, Decision::Ask, Decision::Deny];
        let kind = heading.kind;
        Self {
            id: sequence.to_string(),
            sequence,
            time: Timestamp::from_millisecond(time).unwrap_or_default(),
            conversation: heading.conversation,
            door: Door::ALL.into_iter().find(|door| door.name() == heading.door).unwrap_or(Door::Operator),
            tool: Some(heading.tool).filter(|tool| !tool.is_empty()),
            decision: decisions.into_iter().find(|decision| decision_name(*decision) == heading.decision),
            event: match content {
                Some(content) => serde_json::from_str(&content).unwrap_or(Event::Unreadable { kind }),
                None => Event::Erased { kind },
            },
        }
    }
}
