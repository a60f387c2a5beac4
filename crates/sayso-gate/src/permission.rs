//! Standing permissions: both keys for one effect and target.

use std::fmt;

use sayso_action::values::{Link, paths};
use sayso_action::{Effect, Kind, Machine, ToolCall, values};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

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
    /// The largest amount of one payment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<f64>,
}

/// The permission as an entry of `allow` in `sayso.toml`.
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::try_from(self).map_err(|_| fmt::Error)?.fmt(formatter)
    }
}

impl Permission {
    /// Whether it is about this effect through this call's tool.
    pub(crate) fn applies(&self, effect: Effect, call: &ToolCall) -> bool {
        let fits =
            |pattern: &Option<String>, name: &str| pattern.as_ref().is_none_or(|pattern| wildcard(pattern, name));
        self.effect == effect
            && fits(&self.tool, &call.tool)
            && fits(&self.server, call.server.as_deref().unwrap_or_default())
    }

    /// Whether it covers one target. An amount always needs `up_to`.
    pub(crate) fn covers(&self, kind: Kind, value: &str, machine: &dyn Machine) -> bool {
        match kind {
            Kind::Amount => {
                value.parse::<f64>().is_ok_and(|amount| self.up_to.is_some_and(|most| (0.0..=most).contains(&amount)))
            }
            _ => self.to.is_empty() || self.to.iter().any(|pattern| matches(pattern, kind, value, machine)),
        }
    }

    /// The narrowest permission that covers `targets`, for an answer of "always".
    pub(crate) fn for_targets(effect: Effect, call: &ToolCall, targets: &[(Kind, &str)]) -> Self {
        let pattern = |(kind, value): &(Kind, &str)| match Link::parse(value).filter(|_| *kind == Kind::Url) {
            Some(link) if effect == Effect::Fetch => link.site,
            Some(link) => escape(link.whole.split('?').next().unwrap_or_default()),
            None => escape(value),
        };
        let mut to: Vec<String> = targets.iter().filter(|(kind, _)| *kind != Kind::Amount).map(pattern).collect();
        to.dedup();
        // An address means the same through every tool; an id or a name does not.
        let is_global = |(kind, value): &(Kind, &str)| *kind == Kind::Url || values::is_address(value);
        let any_tool = effect <= Effect::Send && !targets.is_empty() && targets.iter().all(is_global);
        Self {
            effect,
            to,
            tool: (!any_tool).then(|| escape(&call.tool)),
            server: call.server.as_deref().filter(|_| !any_tool).map(escape),
            up_to: targets
                .iter()
                .filter(|(kind, _)| *kind == Kind::Amount)
                .filter_map(|(_, amount)| amount.parse().ok())
                .reduce(f64::max),
        }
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
            } else if permission.up_to.is_some() && permission.effect != Effect::Spend {
                Err("`up_to` only goes with `effect = \"spend\"`")
            } else {
                Ok(Self(permission))
            }
        }
    }

    Ok(Vec::<Checked>::deserialize(deserializer)?.into_iter().map(|checked| checked.0).collect())
}

/// Whether a target fits a pattern, compared by its kind.
pub(crate) fn matches(pattern: &str, kind: Kind, value: &str, machine: &dyn Machine) -> bool {
    match kind {
        _ if pattern == "*" => true,
        Kind::Url => Link::parse(value).is_some_and(|link| {
            let pattern = pattern.split_once("://").map_or(pattern, |(_, rest)| rest).trim_end_matches('/');
            let (site, path) = pattern.split_at_checked(pattern.find('/').unwrap_or(pattern.len())).unwrap_or_default();
            wildcard(site.to_lowercase().trim_start_matches("www."), &link.site)
                && (path.is_empty() || covers_path(path, link.url.path()))
        }),
        // A pattern for addresses or names must not fit a file that is named like one.
        Kind::Path | Kind::Attachment if pattern.contains('@') && !pattern.contains('/') => false,
        Kind::Path | Kind::Attachment if pattern.contains('\\') => covers_path(pattern, value),
        Kind::Path | Kind::Attachment => covers_path(&paths::real(pattern, machine), value),
        Kind::Recipient if value.contains('@') && !value.starts_with('@') && !values::is_email(value) => false,
        _ => wildcard(&values::canonical(pattern), &values::canonical(value)),
    }
}

/// A folder covers all that is in it.
fn covers_path(pattern: &str, path: &str) -> bool {
    std::iter::once(path).chain(paths::ancestors(path)).any(|part| wildcard(pattern, part))
}

pub fn wildcard(pattern: &str, text: &str) -> bool {
    pattern == "*" || (!pattern.starts_with('!') && fast_glob::glob_match(pattern, text))
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "*?[]{}!\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
