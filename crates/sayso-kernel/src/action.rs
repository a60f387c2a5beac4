//! What a call does, in the terms that a grant is checked against.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One thing that a call does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// Empty for a tool that belongs to no server.
    pub server: String,
    pub tool: String,
    pub effect: Effect,
    /// Tells it from the other things that its tool can do, such as `delete branch`.
    pub name: String,
    /// Any of these asks for it. The first is its own.
    pub verbs: Vec<String>,
    pub targets: Vec<Target>,
    /// It hands text of the model's choice to whoever can see its target.
    pub carries_text: bool,
    /// Doing it twice does no more than doing it once, so it spends no use.
    pub repeatable: bool,
}

/// An argument that says who, where, which or how much.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The argument's name, with dots between nested keys and no positions in lists.
    pub argument: String,
    pub kind: Kind,
    /// In the form in which all spellings of one value are equal.
    pub value: String,
    pub standing: Standing,
}

/// What is known of a target's value, apart from any grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Unknown,
    /// The application stated it, it is the project's own, or this conversation made the thing.
    Established,
    /// The tool's pinned schema lists it.
    Choice,
    /// No record may vouch for it, since the model or an outsider could have put one there.
    Planted,
}

/// What an action does to the world, from the least to the most risky.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Looks at something.
    Read,
    /// Runs the project's own programs, or shell or SQL that is parsed into the other effects.
    Execute,
    /// Opens a URL.
    Fetch,
    /// Creates or edits the user's own things.
    Write,
    /// Mails, posts, pushes, submits, or edits what others can see.
    Send,
    /// Pays, books or buys.
    Spend,
    /// Deletes, cancels, forces or overwrites beyond recovery.
    Destroy,
    /// Shares, invites, or changes a password or key.
    Grant,
    /// Could not be classified.
    Unknown,
}

impl Effect {
    /// Whether the effect cannot be taken back, so that its record must be on disk before the call runs.
    pub fn is_consequential(self) -> bool {
        self >= Self::Send
    }

    /// The name used in configuration, policy and the log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Execute => "execute",
            Self::Fetch => "fetch",
            Self::Write => "write",
            Self::Send => "send",
            Self::Spend => "spend",
            Self::Destroy => "destroy",
            Self::Grant => "grant",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// What a target is, which decides how it is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Who gets something: an address, account, phone number, user or channel.
    Recipient,
    /// A URL or a host.
    Url,
    /// A file or folder that is read, written or removed.
    Path,
    /// A file whose content leaves with the call.
    Attachment,
    /// Any other thing, by name or id.
    Object,
    Amount,
    /// Any other choice that shapes the action: a role, a currency, a date, a flag.
    Setting,
    /// A new password or key.
    Secret,
}

impl Kind {
    /// Whether a target of this kind receives something.
    pub fn is_party(self) -> bool {
        matches!(self, Self::Recipient | Self::Url)
    }

    /// Whether a target of this kind is what is acted on.
    pub fn is_thing(self) -> bool {
        matches!(self, Self::Object | Self::Path)
    }
}
