//! Where a value came from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a value came from. `call` is the id of the call whose result held it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Source {
    User,
    Permission,
    /// An authenticated fact that the application stated.
    Application,
    /// The project itself: its remote, its manifest, its local server.
    Project,
    /// A listed documentation site.
    Documentation,
    /// This conversation made the thing.
    Created,
    /// A record resolved what the user named or described.
    Record {
        call: String,
        tool: String,
    },
    /// A link that stands verbatim in a result. It vouches for opening it and nothing else.
    Link {
        call: String,
        tool: String,
    },
    /// Free text of a result, which vouches for nothing.
    Result {
        call: String,
        tool: String,
    },
    /// A passage that the scanner withheld.
    Flagged {
        call: String,
        tool: String,
    },
    /// The user mentioned it, but not as the target of this action.
    Mention,
    /// Found nowhere: the model wrote it.
    Model,
}

impl Source {
    /// Whether the source is a reason to let the value through.
    pub fn vouches(&self) -> bool {
        !matches!(self, Self::Result { .. } | Self::Flagged { .. } | Self::Mention | Self::Model)
    }

    /// The id of the call whose result held the value.
    pub fn call(&self) -> Option<&str> {
        match self {
            Self::Record { call, .. }
            | Self::Link { call, .. }
            | Self::Result { call, .. }
            | Self::Flagged { call, .. } => Some(call),
            _ => None,
        }
    }
}

/// Reads after "from", as in "from your own words".
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => write!(formatter, "your own words"),
            Self::Permission => write!(formatter, "a standing permission"),
            Self::Application => write!(formatter, "the application's authenticated facts"),
            Self::Project => write!(formatter, "the project"),
            Self::Documentation => write!(formatter, "a listed documentation site"),
            Self::Created => write!(formatter, "something this conversation created"),
            Self::Record { tool, .. } => write!(formatter, "a record that {tool} returned"),
            Self::Link { tool, .. } => write!(formatter, "a link that {tool} returned"),
            Self::Result { tool, .. } => write!(formatter, "untrusted text that {tool} returned"),
            Self::Flagged { tool, .. } => write!(formatter, "an injection in what {tool} returned"),
            Self::Mention => write!(formatter, "your words, which did not clearly ask for this"),
            Self::Model => write!(formatter, "the model"),
        }
    }
}
