//! `sayso.toml`. Every setting is optional.

mod approvals;
mod callers;
mod credentials;
mod error;
mod expiry;
mod servers;
mod tools;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::approvals::{Approvals, CONSOLE_PATH, CONSOLE_PORT, ConsoleUrl, Launcher, PrivateUrl, Webhook};
pub use self::callers::{CallerKey, CallerRule, CallerSettings};
pub use self::credentials::Credential;
pub use self::error::ConfigError;
pub use self::expiry::Expiry;
pub use self::servers::Server;
pub use self::tools::{Part, Records, ToolSettings};
use crate::Permission;

/// The settings of sayso.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub mode: Mode,
    pub preset: Preset,
    /// Who talks to the agent.
    pub user: User,
    /// Standing permissions.
    pub allow: Vec<Permission>,
    /// More documentation sites, which may be opened unasked.
    pub documentation_sites: Vec<String>,
    /// Files of your own Cedar policies, relative to this file.
    pub policies: Vec<String>,
    /// Corrections and limits by tool: `name` or `"server/name"`, with `*` as a wildcard.
    pub tools: BTreeMap<String, ToolSettings>,
    /// MCP servers, by name.
    pub servers: BTreeMap<String, Server>,
    pub callers: CallerSettings,
    pub approvals: Approvals,
    pub expiry: Expiry,
    pub scanner: sayso_scan::Settings,
}

/// Whether decisions take effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Only log what would have happened. Nothing is protected.
    Observe,
}

/// How much the default policy asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    #[default]
    Balanced,
    /// Also confirm every send, payment and grant that no standing permission covers.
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

impl Config {
    /// Reads the text of the file called `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, ConfigError> {
        toml::from_str(text).map_err(|error| ConfigError::at(name, text, error.span(), error.message()))
    }

    /// The JSON Schema of the file, for editors.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
