//! Turns what people and applications state into the kernel's grants.

mod comparable;
mod permission;
mod standing;
mod stated;

pub use self::comparable::{comparable, literal_rule, logged_action, matches};
pub use self::permission::{Permission, deliberate};
pub use self::standing::from_permissions;
pub use self::stated::{Lifetime, StatedGrant, end_request, stated};

/// Where a grant comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// The action is a read, a private write or a link that is vouched for.
    Harmless,
    Reader,
    /// It goes on with work on a branch or pull request that the user asked for.
    Continued,
    /// These two hold their grant in plain words.
    Planner(String),
    Application(String),
    Permission,
    /// In a replay, what the user's words granted when the call was made.
    Log,
}

impl Basis {
    pub fn is_from_words(&self) -> bool {
        matches!(self, Self::Reader | Self::Continued | Self::Planner(_))
    }

    pub fn in_words(&self) -> Option<String> {
        match self {
            Self::Planner(words) | Self::Application(words) => Some(sayso_secrets::redact(words).into_owned()),
            _ => None,
        }
    }
}
