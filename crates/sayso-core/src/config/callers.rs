//! Who may call `sayso serve`, and what each caller may use.

use std::collections::BTreeMap;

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
}

/// Gives servers and tools to the holders of some tokens.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallerRule {
    /// Claims that the token must all have. A list, and `scope`, need only contain the value.
    pub claims: BTreeMap<String, String>,
    /// `"server"` or `"server/tool"`, with `*` as a wildcard.
    pub may_use: Vec<String>,
}
