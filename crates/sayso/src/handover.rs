//! Lets the MCP gateway recognise a call that another door has already seen, where the host names no conversation.

use std::time::Duration;

use jiff::Timestamp;
use sayso_gate::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Conversation, Error, Guard, json};

pub(crate) const SPACE: &str = "handover";

/// Long enough for the user to answer the host's own dialog in between.
const LIFETIME: Duration = Duration::from_secs(600);

/// Under which ids a hook saw a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub conversation: String,
    pub call_id: String,
    /// Where the conversation's relative paths start.
    pub folder: Option<std::path::PathBuf>,
    until: Timestamp,
}

impl Conversation {
    /// Notes that the host is about to send `call` to its MCP server.
    pub fn hand_over(&self, call: &ToolCall) -> Result<(), Error> {
        self.hand_over_to(&[], call)
    }

    /// Like [`hand_over`](Self::hand_over), for a caller of `sayso serve`. One caller may serve many people, so the
    /// call's id must match too.
    pub fn hand_over_for(&self, caller: &str, call: &ToolCall) -> Result<(), Error> {
        self.hand_over_to(&[caller, &call.id], call)
    }

    fn hand_over_to(&self, taker: &[&str], call: &ToolCall) -> Result<(), Error> {
        let guard = self.guard();
        let handover = Handover {
            conversation: self.id().to_owned(),
            call_id: call.id.clone(),
            folder: self.folder().map(Into::into),
            until: guard.now().checked_add(LIFETIME).unwrap_or(Timestamp::MIN),
        };
        let key = guard.handover_key(taker, &call.tool, &call.arguments);
        guard.swap_kept(SPACE, &key, Some(&serde_json::to_vec(&handover)?), Some(LIFETIME)).map(drop)
    }
}

impl Guard {
    /// Takes, once, the ids under which a hook on this machine just saw exactly this call.
    ///
    /// Use it only for a caller that is one of this user's own agents.
    pub fn take_handover(&self, tool: &str, arguments: &Value) -> Result<Option<Handover>, Error> {
        self.take_handover_at(&self.handover_key(&[], tool, arguments))
    }

    /// Takes, once, what [`Conversation::hand_over_for`] left of exactly this call.
    pub fn take_handover_for(
        &self,
        caller: &str,
        call_id: &str,
        tool: &str,
        arguments: &Value,
    ) -> Result<Option<Handover>, Error> {
        self.take_handover_at(&self.handover_key(&[caller, call_id], tool, arguments))
    }

    fn take_handover_at(&self, key: &str) -> Result<Option<Handover>, Error> {
        // Most calls have none, and looking takes no write lock.
        if self.kept(SPACE, key)?.is_none() {
            return Ok(None);
        }
        let taken = self.swap_kept(SPACE, key, None, None)?;
        let handover: Option<Handover> = taken.map(|bytes| serde_json::from_slice(&bytes)).transpose()?;
        Ok(handover.filter(|handover| self.now() < handover.until))
    }

    fn handover_key(&self, taker: &[&str], tool: &str, arguments: &Value) -> String {
        let arguments = json::canonical(arguments);
        let parts: Vec<_> = taker.iter().copied().chain([tool, &arguments]).map(str::as_bytes).collect();
        hex::encode(self.digest(SPACE, &parts).split_at(16).0)
    }
}
