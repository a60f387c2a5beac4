//! What a call does, apart from how its tool spells it. One call can be several actions, as a shell line is.

pub use sayso_kernel::{Effect, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Source;

/// A kind of thing that a user asks for. The reader's language files have the words for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Read, search, summarise, keep: asks for nothing consequential, but ends the clause before it.
    Read,
    /// No words ask for this. Use `submit`.
    Visit,
    /// Fill in a form, sign up, log in.
    Submit,
    Create,
    Edit,
    Send,
    Reply,
    Attach,
    /// Set up a meeting.
    Schedule,
    Pay,
    Refund,
    /// Book, reserve, buy or order.
    Buy,
    Sell,
    Delete,
    /// Cancel, close or stop.
    Cancel,
    Share,
    /// Invite, add or assign a person.
    Invite,
    Push,
    ForcePush,
    /// Open a pull request.
    Propose,
    /// Open an issue or ticket.
    Report,
    Approve,
    Merge,
    /// Publish a version.
    Release,
    Deploy,
    Install,
    Run,
    /// Throw away uncommitted changes.
    Revert,
    Restart,
    /// Charge or invoice someone else.
    Bill,
    /// Lock, pause, empty, retry and the like. Each asks only for a tool whose name has that very verb.
    Operate,
}

impl Intent {
    /// The intent as a member of a set.
    pub fn bit(self) -> u64 {
        1 << self as u8
    }

    /// The name used in settings and plans, such as `force_push`.
    pub fn name(self) -> String {
        crate::name_words(&format!("{self:?}")).join("_")
    }
}

/// An argument that says who, where, which or how much.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Where the value stands in the call, such as `options.cc[0]`.
    pub argument: String,
    pub kind: Kind,
    pub value: String,
    /// Set where the translation itself knows what vouches, as for the repository's own remote.
    pub vouched: Option<Source>,
    /// It only says where the other targets are, as a repository does, so the user may name it in any clause.
    pub scope: bool,
}

impl Target {
    /// A target that nothing vouches for yet.
    pub fn new(argument: impl Into<String>, kind: Kind, value: impl Into<String>) -> Self {
        Self { argument: argument.into(), kind, value: value.into(), vouched: None, scope: false }
    }

    /// The same target, vouched for by `source`.
    #[must_use]
    pub fn vouched_by(self, source: Source) -> Self {
        Self { vouched: Some(source), ..self }
    }
}

/// An argument that the action carries: a body, a title, a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub argument: String,
    pub text: String,
}

/// The pipeline of a shell command that gave rise to an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    /// The number of the line on which it starts.
    pub line: usize,
    pub text: String,
}

/// One thing that a call does.
///
/// The gate itself sorts paths into credential, protected and sayso's own, and lowers a `Destroy` of paths that the
/// conversation created, or that the [`Machine`](crate::Machine) can restore, to a `Write`.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub effect: Effect,
    /// Any one of these in the user's request asks for this action.
    pub intents: Vec<Intent>,
    /// The verb of its tool's name, which asks for it too.
    pub verb: String,
    /// The program and subcommand, such as `helm uninstall`. An answer of "always" covers only this one.
    pub command: Option<String>,
    /// What it acts on, in the singular. A request needs one of these: `branch` or `tag`.
    pub nouns: Vec<String>,
    /// The other nouns of its tool's name: the `calendar` of `create_calendar_event`.
    pub qualifiers: Vec<String>,
    /// Nobody wrote down what the tool does, so even a `Write` needs a grant.
    pub guessed: bool,
    pub targets: Vec<Target>,
    pub content: Vec<Content>,
    /// A `Write` that replaces whatever its paths held.
    pub overwrites: bool,
    /// A `Write` that gives its paths a whole new text, even where that can be undone and so overwrites nothing.
    pub replaces: bool,
    /// A `Write` that moves something to its paths, which then hold what the conversation did not make.
    pub moves: bool,
    /// It touches a protected place that is not a file: a credential store, the agent's memory.
    pub protected: bool,
    /// An argument asks that few see the thing, as `private: true` does.
    pub says_private: bool,
    /// Why the action could not be worked out, in sayso's own words. It asks.
    pub doubt: Option<String>,
    /// It reaches for sayso's own commands or console. It is refused.
    pub tampers: bool,
    /// It is only shown to people, and decides nothing.
    pub quote: Option<Quote>,
}

impl Action {
    /// An action with no targets yet.
    pub fn new(effect: Effect, intents: &[Intent]) -> Self {
        Self {
            effect,
            intents: intents.to_vec(),
            verb: String::new(),
            command: None,
            nouns: Vec::new(),
            qualifiers: Vec::new(),
            guessed: false,
            targets: Vec::new(),
            content: Vec::new(),
            says_private: false,
            overwrites: false,
            replaces: false,
            moves: false,
            protected: false,
            doubt: None,
            tampers: false,
            quote: None,
        }
    }

    /// An action that asks, because of `doubt`.
    pub fn doubtful(doubt: impl Into<String>) -> Self {
        Self { doubt: Some(doubt.into()), ..Self::new(Effect::Unknown, &[]) }
    }

    /// Whether it changes something that is there, whatever its effect.
    pub fn edits(&self) -> bool {
        self.intents.first() == Some(&Intent::Edit)
    }

    /// The same action with one more target.
    #[must_use]
    pub fn with(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }
}
