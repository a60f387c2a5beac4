//! Faults in the scanner's settings.

/// Why [`Settings`](crate::Settings) cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pattern is not a regular expression.
    #[error("scanner rule `{rule}` has a bad pattern: {reason}")]
    Pattern {
        /// The rule's id.
        rule: String,
        /// What is wrong.
        reason: String,
    },
}
