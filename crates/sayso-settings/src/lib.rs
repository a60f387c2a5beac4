//! `sayso.toml`. Every setting is optional.

mod approvals;
mod callers;
mod credentials;
mod customers;
mod expiry;
mod mcp;
mod planner;
mod proxy;
mod sandbox;
mod secrets;
mod serve;
mod servers;
mod staff;
mod store;

use std::collections::{BTreeMap, BTreeSet};

pub use sayso_action::values::{CONSOLE_PATH, CONSOLE_PORT};
pub use sayso_gate::{ConfigError, Preset, User};
use sayso_gate::{GateSettings, Permission};
pub use sayso_manifest::{Part, Records, ToolSettings};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::approvals::{Approvals, ChatApprovals, ConsoleUrl, Launcher, PrivateUrl, Webhook};
pub use self::callers::{CallerKey, CallerRule, CallerSettings, TenantName};
pub use self::credentials::Credential;
pub use self::customers::CustomerAction;
pub use self::expiry::Expiry;
pub use self::mcp::McpSettings;
pub use self::planner::{PlannerSettings, PlanningAgent};
pub use self::proxy::{ProxySettings, Reader};
pub use self::sandbox::{Allowances, Sandbox};
pub use self::secrets::Secrets;
pub use self::serve::{ServeSettings, TlsFiles};
pub use self::servers::Server;
pub use self::staff::{StaffRule, StaffSettings};
pub use self::store::StoreSettings;

/// The settings of sayso.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub mode: Mode,
    pub preset: Preset,
    /// Who talks to the agent.
    pub user: User,
    /// Standing permissions.
    #[serde(deserialize_with = "sayso_gate::deliberate")]
    pub allow: Vec<Permission>,
    /// More documentation sites, which may be opened unasked.
    pub documentation_sites: Vec<String>,
    /// Repositories, channels, tables and folders whose text may go anywhere, with `*` as a wildcard.
    pub public_places: Vec<String>,
    /// Files of your own Cedar policies, relative to this file.
    pub policies: Vec<String>,
    /// Corrections and limits by tool: `name` or `"server/name"`, with `*` as a wildcard.
    pub tools: BTreeMap<String, ToolSettings>,
    /// What outsiders may confirm on their own records, by tool: `name` or `"server/name"`.
    pub customers: BTreeMap<String, CustomerAction>,
    /// The confinement of shell commands. `false` also saves no work for `sayso undo`.
    pub sandbox: Sandbox,
    /// MCP servers, by name.
    pub servers: BTreeMap<String, Server>,
    pub mcp: McpSettings,
    pub proxy: ProxySettings,
    /// The model that reads the user's words and says what they ask for.
    pub planner: Option<PlannerSettings>,
    /// The model that reads the results of tools in quarantine.
    pub reader: Option<Reader>,
    pub callers: CallerSettings,
    pub approvals: Approvals,
    pub staff: Option<StaffSettings>,
    pub serve: ServeSettings,
    pub store: StoreSettings,
    pub expiry: Expiry,
    pub scanner: sayso_scan::Settings,
    pub secrets: Secrets,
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

impl Config {
    /// Reads the text of the file called `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, ConfigError> {
        toml::from_str(text).map_err(|error| ConfigError::at(name, text, error.span(), error.message()))
    }

    /// The entries of `tools` that apply to a tool, the least specific first.
    pub fn settings_for<'a>(
        &'a self,
        server: Option<&str>,
        tool: &str,
    ) -> impl Iterator<Item = (&'a str, &'a ToolSettings)> + use<'a> {
        sayso_gate::entries_for(&self.tools, server, tool)
    }

    /// What the gate is told of the settings.
    pub fn for_gate(&self) -> GateSettings {
        GateSettings {
            preset: self.preset,
            user: self.user,
            allow: self.allow.clone(),
            documentation_sites: self.documentation_sites.clone(),
            public_places: self.public_places.clone(),
            tools: self.tools.clone(),
        }
    }

    /// The name of every tenant that has callers, staff or a webhook, the default one's first.
    pub fn tenants(&self) -> BTreeSet<&str> {
        let of_staff = self.staff.iter().flat_map(|staff| &staff.rules).map(|rule| rule.tenant.as_str());
        let of_webhooks = self.approvals.tenant_webhooks.keys().map(TenantName::as_str);
        self.callers.tenants().into_iter().chain(of_staff).chain(of_webhooks).collect()
    }

    /// The JSON Schema of the file, for editors.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
