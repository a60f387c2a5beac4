//! How long things last.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

/// How long capabilities, questions, conversations and the log last.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expiry {
    /// How long a capability can be redeemed.
    pub capability_seconds: NonZeroU32,
    /// How long a question waits for an answer, and an approval for its call.
    pub question_minutes: NonZeroU32,
    /// The same for a ticket: a question for staff, when the user is an outsider.
    pub ticket_days: NonZeroU32,
    /// How long an idle conversation is remembered.
    pub conversation_days: NonZeroU32,
    /// How long audit records are kept; 0 keeps them for ever.
    pub log_days: u32,
}

impl Default for Expiry {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            capability_seconds: positive(60),
            question_minutes: positive(60),
            ticket_days: positive(30),
            conversation_days: positive(30),
            log_days: 180,
        }
    }
}
