//! Faults in the scanner's settings.

/// Why [`Settings`](crate::Settings) cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the user's rules is wrong.
    #[error("scanner rule `{rule}`: {reason}")]
    Rule {
        /// The rule's id.
        rule: String,
        /// What is wrong.
        reason: String,
    },
    /// An exemption is wrong.
    #[error("scanner exemption {number}: {reason}")]
    Exemption {
        /// Its place among the exemptions, from 1.
        number: usize,
        /// What is wrong.
        reason: String,
    },
}
