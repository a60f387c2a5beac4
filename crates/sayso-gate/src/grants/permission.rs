//! Standing permissions, as people write and read them.

use std::collections::BTreeMap;
use std::fmt;

use sayso_action::values::{self, Link};
use sayso_action::{Effect, Kind, Machine, ToolCall};
use sayso_kernel::{Action, Claim, Evidence, Words, wildcard};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::standing::{from_permissions, is_plain_message};
use crate::Assessment;

/// Lets one effect run unasked on some targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Permission {
    pub effect: Effect,
    /// The targets: addresses, sites, paths or names, with `*` as a wildcard. Left out, any target of `tool`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to: Vec<String>,
    /// Only through this tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Only through this server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// Only this action of the tool, such as `delete branch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// In place of `to`: the exact values of each target, by argument. The call must have them all, and no other target.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Vec<String>>,
    /// It permits nothing, but notes that the tool with this definition has `effect`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub pin: Option<String>,
    /// Tells the server from others whose name was derived alike: a digest of the command or address that reaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub reached_by: Option<String>,
    /// The largest amount of one payment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<f64>,
    /// A person wrote it, so it means what it would in `sayso.toml`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub by_hand: bool,
}

/// The permission as an entry of `allow` in `sayso.toml`.
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::try_from(Self { by_hand: false, reached_by: None, ..self.clone() })
            .map_err(|_| fmt::Error)?
            .fmt(formatter)
    }
}

impl Permission {
    /// Lets `effect` run on these targets, through any tool.
    pub fn new(effect: Effect, to: Vec<String>) -> Self {
        Self {
            effect,
            to,
            tool: None,
            server: None,
            action: None,
            arguments: BTreeMap::new(),
            pin: None,
            reached_by: None,
            up_to: None,
            by_hand: false,
        }
    }

    /// Every target that it names.
    pub fn targets(&self) -> impl Iterator<Item = &String> {
        self.to.iter().chain(self.arguments.values().flatten())
    }

    pub(crate) fn settling(server: Option<&str>, tool: &str, effect: Effect, pin: String) -> Self {
        Self { pin: Some(pin), ..Self::new(effect, Vec::new()).through(server, tool) }
    }

    fn through(self, server: Option<&str>, tool: &str) -> Self {
        Self { tool: Some(escape(tool)), server: server.map(escape), ..self }
    }

    pub(crate) fn is_for_tool(&self, call: &ToolCall) -> bool {
        let fits = |pattern: &Option<String>, name: &str| pattern.as_ref().is_none_or(|it| wildcard(it, name));
        fits(&self.tool, &call.tool) && fits(&self.server, call.server.as_deref().unwrap_or_default())
    }

    /// The narrowest permission that covers the action, for an answer of "always".
    pub(crate) fn for_action(
        action: &Action,
        shown: &Assessment,
        call: &ToolCall,
        machine: &dyn Machine,
    ) -> Option<Self> {
        let mut permission = Self::new(action.effect, Vec::new());
        let is_address =
            |target: &sayso_kernel::Target| target.kind == Kind::Recipient && values::is_address(&target.value);
        let spelt = action.targets.iter().zip(shown.arguments.iter().map(|argument| &argument.value));
        if action.effect == Effect::Fetch {
            permission.to = spelt.map(|(_, url)| Some(Link::parse(url)?.site)).collect::<Option<_>>()?;
        } else if is_plain_message(action) && !action.targets.is_empty() && action.targets.iter().all(is_address) {
            permission.to = spelt.map(|(_, address)| escape(address)).collect();
        } else {
            permission =
                Self { action: Some(action.name.clone()), ..permission.through(call.server.as_deref(), &call.tool) };
            for (target, value) in spelt {
                match target.kind {
                    Kind::Amount => {
                        permission.up_to = Some(value.parse::<f64>().ok()?.max(permission.up_to.unwrap_or_default()))
                    }
                    _ => permission.arguments.entry(target.argument.clone()).or_default().push(value.clone()),
                }
            }
        }
        permission.to.dedup();
        let grants = from_permissions(&[], std::slice::from_ref(&permission), call, action, machine);
        let evidence = Evidence { words: &Words::default(), listings: &[], done: &[] };
        sayso_kernel::check(&[Claim { action: action.clone(), grants }], evidence).clearance.map(|_| permission)
    }
}

/// Reads the permissions of `sayso.toml`, and rejects those that cannot be what was meant.
pub fn deliberate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Permission>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "Permission")]
    struct Checked(Permission);

    impl TryFrom<Permission> for Checked {
        type Error = &'static str;

        fn try_from(permission: Permission) -> Result<Self, Self::Error> {
            if permission.to.is_empty() && permission.tool.is_none() && permission.server.is_none() {
                Err(
                    "this permission names no target or tool; add `to = [...]`, or `to = [\"*\"]` if you mean every target",
                )
            } else if !permission.to.is_empty() && (permission.action.is_some() || !permission.arguments.is_empty()) {
                Err("with `action` or `arguments`, list the targets in `arguments` and leave out `to`")
            } else if permission.pin.is_some() {
                Err("`pin` cannot be set here; say what the tool does under `tools`")
            } else if permission.reached_by.is_some() {
                Err("`reached_by` cannot be set here; give the server a name with `--name`")
            } else if permission.up_to.is_some() && permission.effect != Effect::Spend {
                Err("`up_to` only goes with `effect = \"spend\"`")
            } else {
                Ok(Self(permission))
            }
        }
    }

    Ok(Vec::<Checked>::deserialize(deserializer)?.into_iter().map(|checked| checked.0).collect())
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "*?[]{}!\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
