//! Refusals that a door makes for a reason of its own.

use sayso_gate::ToolCall;

use crate::{Conversation, Refusal};

impl Conversation {
    /// Logs that `call` was stopped before the gate saw it. The model is told `reason`, which must quote no untrusted
    /// text.
    pub fn refuse(&self, call: &ToolCall, reason: &str) -> Refusal {
        self.step(|step| step.refuse(call, reason)).unwrap_or_else(|_| Refusal::new(String::new(), reason))
    }
}
