//! What is remembered of each call id, so that a repeat gets the same verdict and a result finds its call.

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond::required as milliseconds;
use sayso_gate::{Effect, Scope, ToolCall};
use sayso_store::EntryKey;
use serde::{Deserialize, Serialize};

use crate::step::{DAY, MINUTE, Step, prefix};
use crate::{Conversation, Door, Error, Refusal, json};

pub(crate) type ShortDigest = [u8; 16];

/// Written twice for every call, so it is stored compactly, by position: to reorder its parts is to change the format.
#[derive(Serialize, Deserialize)]
pub(crate) struct CallState {
    /// Of the tool's name and the canonical arguments.
    pub digest: ShortDigest,
    /// Of the server's name and the tool's definition.
    pub definition: ShortDigest,
    pub tool: String,
    pub server: Option<String>,
    pub door: Door,
    pub record: String,
    pub stage: Stage,
    pub turn: u64,
    #[serde(with = "milliseconds")]
    pub repeats_until: Timestamp,
    /// Whether the call has returned, failed or been cancelled.
    pub over: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Stage {
    Allowed(Minted),
    Asked { question: String },
    Denied(Refusal),
}

/// A capability, as the store knows it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Minted {
    pub id: String,
    #[serde(with = "milliseconds")]
    pub expires: Timestamp,
    pub used: bool,
    pub effect: Effect,
    #[serde(with = "usual_reason")]
    pub reason: String,
    pub approver: Option<String>,
}

/// Nearly every call has the same reason, which would be a third of what is kept of it. It is stored as an empty one.
mod usual_reason {
    use sayso_gate::Judgement;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(reason: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(if reason == Judgement::HARMLESS { "" } else { reason })
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        String::deserialize(deserializer)
            .map(|stored| if stored.is_empty() { Judgement::HARMLESS.into() } else { stored })
    }
}

/// A call with the digests that say whether it is the same as another.
pub(crate) struct Identified<'a> {
    pub call: &'a ToolCall,
    pub digest: ShortDigest,
    pub definition: ShortDigest,
}

impl Step<'_> {
    pub(crate) fn identify<'a>(&self, call: &'a ToolCall) -> Result<Identified<'a>, Error> {
        let arguments = json::canonical(&call.arguments);
        let definition = self.definition_digest(call.server.as_deref(), &call.tool)?;
        let server = call.server.as_deref().unwrap_or_default();
        Ok(Identified {
            call,
            digest: self.short_digest("call", &[call.tool.as_bytes(), arguments.as_bytes()]),
            definition: self.short_digest("tool", &[server.as_bytes(), &definition]),
        })
    }

    pub(crate) fn short_digest(&self, purpose: &str, parts: &[&[u8]]) -> ShortDigest {
        self.guard.digest(purpose, parts).first_chunk().copied().unwrap_or_default()
    }

    pub(crate) fn call_state(&self, call_id: &str) -> Result<Option<CallState>, Error> {
        let stored = self.call_entry(&self.conversation.call_key(call_id))?;
        stored.map(|bytes| postcard::from_bytes(&bytes).map_err(|_| Error::Unreadable)).transpose()
    }

    pub(crate) fn new_call_state(&self, call: &Identified<'_>, record: String, stage: Stage) -> CallState {
        CallState {
            digest: call.digest,
            definition: call.definition,
            tool: self.guard.for_log(&call.call.tool),
            server: call.call.server.clone(),
            door: self.conversation.door(),
            record,
            stage,
            turn: self.turn,
            repeats_until: self.after(self.guard.config().expiry.question_minutes, MINUTE),
            over: false,
        }
    }

    pub(crate) fn save_call_state(&self, call_id: &str, state: &CallState) -> Result<(), Error> {
        let expires = match state.stage {
            Stage::Asked { .. } => self.after(self.guard.config().expiry.ticket_days, DAY),
            _ => self.after(std::num::NonZeroU32::MIN, DAY),
        };
        let expires = expires.max(state.repeats_until).as_millisecond();
        let stored = postcard::to_extend(state, Vec::new()).map_err(|_| Error::Unreadable)?;
        Ok(self.put_call_entry(self.conversation.call_key(call_id), stored, expires)?)
    }

    /// Whether presenting the same id and arguments again is still the same call, and not a new one under a reused
    /// id. The engine's protocol promises that it always is.
    pub(crate) fn repeats(&self, state: &CallState) -> bool {
        self.conversation.door() == Door::Engine
            || (!state.over && state.turn == self.turn && self.now < state.repeats_until)
    }
}

impl Conversation {
    /// What is kept of a call, by the Guard and by the gate.
    pub(crate) fn call_places(&self, call_id: &str) -> [EntryKey; 2] {
        let (_, of_gate) = self.memory_place(Scope::Call, &self.guard().gate().call_key(call_id));
        [self.call_key(call_id), of_gate].map(|key| (self.scope().to_owned(), key))
    }

    /// Right after the gate's entry for the call, so that one page of the store holds both.
    fn call_key(&self, call_id: &str) -> Vec<u8> {
        let digest = self.guard().digest("call id", &[call_id.as_bytes()]);
        [prefix::MEMORY, &self.guard().gate().call_key(call_id), digest.split_at(8).0].concat()
    }
}
