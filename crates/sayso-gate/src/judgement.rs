//! The gate's answer, with the evidence for it.

use std::fmt;

use sayso_action::{Effect, Kind, Quote, Source};
use serde::{Deserialize, Serialize};

use crate::{Permission, Protection};

/// What happens to a call, from the most to the least permissive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// A decision and why it was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub decision: Decision,
    /// The riskiest effect among the call's actions.
    pub effect: Effect,
    /// The id of the objection or the kind of grant that decided, or of what was lacking.
    pub rule: String,
    /// One sentence that quotes no untrusted text, so the model may be shown it.
    pub reason: String,
    /// A target came from a withheld passage, so a person should look.
    pub review: bool,
    pub actions: Vec<Assessment>,
    /// The standing permissions that "always" would grant. Empty where none would let such a call run.
    pub always: Vec<Permission>,
    /// What the answer "it only reads" would note, for a tool that nobody has classified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_reads: Option<Box<Permission>>,
    /// The planner's and the application's grants that cover it, in plain words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<String>,
    /// The kernel's word that the call may run. It is there only if nothing objected, and it is never stored.
    #[serde(skip)]
    pub clearance: Option<sayso_kernel::Clearance>,
    /// Changes with the tool's classification, so that a replay knows when `actions` no longer fit.
    pub profile: u32,
    /// What [`Gate::commit`](crate::Gate::commit) remembers if the call runs. It holds no readable text.
    pub notes: crate::gate::Notes,
}

impl Judgement {
    /// The reason for which most calls run.
    pub const HARMLESS: &str = "It sends, spends, destroys and grants nothing.";

    /// Whether the kernel cleared the call and nothing has objected since. A judgement that was stored never is.
    pub fn is_cleared(&self) -> bool {
        self.clearance.is_some() && self.decision == Decision::Allow
    }

    /// Whether it asks only for want of a grant that the user's words might give.
    pub fn lacks_grant(&self) -> bool {
        self.decision == Decision::Ask
            && ["not-requested", "unvouched-target", "unknown-tool"].contains(&self.rule.as_str())
    }

    /// The actions because of which the call asks or is denied.
    pub fn stopped(&self) -> impl Iterator<Item = &Assessment> {
        self.actions.iter().filter(|action| action.stopped)
    }

    /// The provenance of every argument, over all actions.
    pub fn arguments(&self) -> impl Iterator<Item = &Provenance> {
        self.actions.iter().flat_map(|action| &action.arguments)
    }
}

/// The evidence on one action of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub effect: Effect,
    /// What tells it from the other things that its tool can do, such as `delete branch`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The user asked for this kind of action.
    pub requested: bool,
    /// It is a reason why the call asks or is denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// It replaces whatever its paths held.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces: bool,
    pub arguments: Vec<Provenance>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Leak>,
    #[serde(default, skip_serializing_if = "Circumstances::are_ordinary")]
    pub circumstances: Circumstances,
    /// The part of a shell command that does it. The log keeps it only for an action that was stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
}

/// The other facts that the policy was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    pub place: Protection,
    /// The scanner had withheld something since the last request.
    pub alarmed: bool,
    /// The content holds the marker of a withheld passage.
    pub marked: bool,
    pub outsider: bool,
    /// Nothing ties an outsider's action to their own records.
    pub unbounded: bool,
    /// It is a write that is not known to be private and to replace nothing, so it needs a grant.
    pub unsure: bool,
    /// The user asked for it, and it has been done.
    pub used_up: bool,
    /// It could carry what was read in a private place to other readers. The last of its leaks says which.
    pub widens_audience: bool,
    /// What could not be worked out.
    pub doubt: Option<String>,
}

impl Circumstances {
    fn are_ordinary(&self) -> bool {
        *self == Self::default()
    }
}

/// Where one argument's value came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// Where the value stands in the call, such as `options.cc[0]`.
    pub argument: String,
    /// What kind of target it is; none for content.
    pub target: Option<Kind>,
    /// A target's value, with secrets redacted. Empty for content, which the call itself holds.
    pub value: String,
    pub source: Source,
}

/// Something in outgoing content that nothing vouches for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leak {
    pub argument: String,
    /// Such as "a card number" or "a link".
    pub what: String,
}
