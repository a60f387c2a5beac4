//! Who may call `sayso serve`, and what each caller may use.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

/// The clients of `sayso serve`. With none listed, it serves this machine only.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallerSettings {
    /// Your identity provider, exactly as its tokens name it in `iss`.
    pub issuer: Option<String>,
    /// What tokens meant for this gateway have in `aud`: usually its public URL. Needed with `issuer`.
    pub audience: Option<String>,
    /// Where the provider's public keys are, if it publishes no metadata.
    pub jwks_url: Option<String>,
    /// The scopes that clients should ask the provider for.
    pub scopes: Vec<String>,
    /// Callers that present a key, by name.
    pub keys: BTreeMap<String, CallerKey>,
    /// What the holder of a token may use: all that the matching rules list.
    pub rules: Vec<CallerRule>,
}

/// A caller that presents a key as its bearer token.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallerKey {
    /// The SHA-256 digest of the key, in hexadecimal.
    pub sha256: String,
    /// `"server"` or `"server/tool"`, with `*` as a wildcard.
    pub may_use: Vec<String>,
    /// Whose store the caller's conversations, questions and records go to. Left out, the default tenant's.
    #[serde(default)]
    pub tenant: TenantName,
}

/// Gives servers and tools to the holders of some tokens.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallerRule {
    /// Claims that the token must all have. A list, and `scope`, need only contain the value.
    pub claims: BTreeMap<String, String>,
    /// `"server"` or `"server/tool"`, with `*` as a wildcard.
    pub may_use: Vec<String>,
    /// Whose store the caller's conversations, questions and records go to. Left out, the default tenant's.
    #[serde(default)]
    pub tenant: TenantName,
}

/// Up to 64 small letters, digits, `-` and `_`. Empty for the default tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct TenantName(String);

impl TenantName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for TenantName {
    type Error = &'static str;

    /// Some file systems ignore letter case, and two tenants must not share a folder.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
        let is_valid = name.len() <= 64 && name.bytes().all(is_plain);
        is_valid.then_some(Self(name)).ok_or("a tenant's name has at most 64 small letters, digits, `-` and `_`")
    }
}

impl CallerSettings {
    /// The name of every tenant, the default one's first.
    pub fn tenants(&self) -> BTreeSet<&str> {
        let named = self.keys.values().map(|key| &key.tenant).chain(self.rules.iter().map(|rule| &rule.tenant));
        named.map(TenantName::as_str).chain([""]).collect()
    }
}
