//! The settings that bear on a decision.

use std::collections::BTreeMap;

use sayso_manifest::ToolSettings;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Permission, wildcard};

/// The gate's part of `sayso.toml`, whose schema explains each field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    pub preset: Preset,
    pub user: User,
    pub allow: Vec<Permission>,
    pub documentation_sites: Vec<String>,
    pub public_places: Vec<String>,
    pub tools: BTreeMap<String, ToolSettings>,
}

/// How much the default policy asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    #[default]
    Balanced,
    /// Also confirm every send, payment, deletion and grant that no standing permission covers.
    Strict,
}

/// Whose words the agent hears.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum User {
    /// The person whose credentials the agent holds.
    #[default]
    Owner,
    /// A member of the public, whose words vouch for nothing and who cannot approve.
    Outsider,
}

impl GateSettings {
    pub(crate) fn for_tool<'a>(
        &'a self,
        server: Option<&str>,
        tool: &str,
    ) -> impl Iterator<Item = (&'a str, &'a ToolSettings)> + use<'a> {
        entries_for(&self.tools, server, tool)
    }
}

/// The entries of `tools` that apply to a tool, the least specific first.
pub fn entries_for<'a>(
    tools: &'a BTreeMap<String, ToolSettings>,
    server: Option<&str>,
    tool: &str,
) -> impl Iterator<Item = (&'a str, &'a ToolSettings)> + use<'a> {
    let applies = |name: &str| match name.split_once('/') {
        Some((own_server, own_tool)) => {
            server.is_some_and(|server| wildcard(own_server, server)) && wildcard(own_tool, tool)
        }
        None => wildcard(name, tool),
    };
    let mut found: Vec<_> =
        tools.iter().map(|(name, settings)| (name.as_str(), settings)).filter(|(name, _)| applies(name)).collect();
    found.sort_by_key(|(name, _)| (!name.contains('*'), name.contains('/')));
    found.into_iter()
}
