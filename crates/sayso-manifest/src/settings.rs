//! What is said about one tool, by the user or by a built-in profile.

use std::collections::BTreeMap;

use sayso_action::{Effect, Intent};
use schemars::JsonSchema;
use serde::Deserialize;

/// Corrects or limits a tool. What is left out is inferred.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub effect: Option<Effect>,
    /// Effects that depend on an argument's value: `when.action.delete = "destroy"`.
    pub when: BTreeMap<String, BTreeMap<String, Effect>>,
    /// The kinds of request that ask for this tool.
    pub asked_by: Vec<Intent>,
    /// What the tool acts on, in the singular. An id is only resolved by records of the same noun.
    pub noun: Option<String>,
    /// Each argument's part, by name. `"*"` stands for all others.
    pub arguments: BTreeMap<String, Part>,
    /// The names of all the tool's arguments, between spaces. A call with another argument is not of this tool, and
    /// what the entry says of the tool does not hold for it.
    pub takes: Option<String>,
    /// What the tool's results may vouch for.
    pub records: Option<Records>,
    /// Whether a write replaces what the file held.
    pub overwrites: Option<bool>,
    /// Whether a read's query goes to someone else's service, and so may hold no secret.
    pub outside: Option<bool>,
    /// Whether the tool reads credentials or writes the agent's memory, which asks.
    pub protected: Option<bool>,
    /// The arguments that together name the repository, channel or the like that it reads from or sends to.
    pub place: Vec<String>,
    /// Who can see what it reads or sends.
    pub seen_by: Option<crate::SeenBy>,
    /// The tool acts on the page that a browser has open, which is then its target.
    pub on_page: bool,
    /// The text that precedes the open page's URL in the tool's results.
    pub page_after: Option<String>,
    /// Give the model handles in place of the text that the tool returns.
    pub quarantine: Option<bool>,
    /// Leave the tool out of tool lists, and refuse it.
    pub hide: bool,
    /// Refuse the tool.
    pub deny: bool,
    /// The values that an argument may have, with `*` as a wildcard. Other calls are refused.
    pub only: BTreeMap<String, Vec<String>>,
    /// The largest value of a numeric argument in one call.
    pub at_most: BTreeMap<String, f64>,
    /// The largest sum of a numeric argument in one day (UTC).
    pub per_day: BTreeMap<String, f64>,
}

impl ToolSettings {
    pub(crate) fn takes_all(&self, arguments: &[&str]) -> bool {
        let is_taken = |takes: &String, name: &str| takes.split_whitespace().any(|taken| taken == name);
        self.takes.as_ref().is_none_or(|takes| arguments.iter().all(|name| is_taken(takes, name)))
    }
}

/// The part that an argument plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Who gets something: an address, account, phone number, user or channel.
    Recipient,
    Url,
    Path,
    /// A file whose content leaves with the call.
    Attachment,
    /// A file that the call writes its result to.
    Output,
    /// Any other thing, by name or id.
    Object,
    /// Where the other targets are: a repository, project or calendar.
    Scope,
    Amount,
    /// An amount in hundredths.
    Cents,
    /// Any other choice that shapes the action: a role, a currency, a date, a flag.
    Setting,
    /// A new password or key.
    Secret,
    /// What the call carries. It is checked for secrets and links.
    Content,
    /// A shell command line.
    Shell,
    /// A line of PowerShell.
    Powershell,
    /// A patch in Codex's `*** Begin Patch` format.
    Patch,
    Sql,
    /// It makes no difference to what the call can do.
    Ignored,
}

/// What a tool's results are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Records {
    /// Text that outsiders can write. It vouches for nothing.
    None,
    /// The user's own things: a name resolves to an id.
    Objects,
    /// The user's own contacts, colleagues or channels.
    Directory,
    /// Things that anyone can add, such as mail, issues and invitations. They never pick who is paid or let in.
    Public,
}
