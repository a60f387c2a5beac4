//! Who may sign in to the console through an identity provider.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Credential, TenantName};

/// Sign-in to the console of `sayso serve` through OpenID Connect. It needs `[approvals] console_url`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaffSettings {
    /// Your identity provider, as its tokens name it in `iss`.
    pub issuer: String,
    /// The client that you registered there, with `console_url` and `/_sayso/signed-in` as its redirect URI.
    pub client_id: String,
    /// Left out for a public client.
    pub client_secret: Option<Credential>,
    /// What to ask for beside `openid`, so that the claims of the rules are given.
    #[serde(default = "usual_scopes")]
    pub scopes: Vec<String>,
    /// The claim by which the log and the console name a person. The log has their `sub` too.
    #[serde(default = "usual_name_claim")]
    pub name_claim: String,
    /// Who is staff, and of which tenants: all that the matching rules list.
    pub rules: Vec<StaffRule>,
}

/// Makes some of the provider's users staff of one tenant.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaffRule {
    /// Claims that the person must all have. A list need only contain the value.
    #[serde(deserialize_with = "at_least_one")]
    pub claims: BTreeMap<String, String>,
    /// Left out, the default tenant.
    #[serde(default)]
    pub tenant: TenantName,
}

fn usual_scopes() -> Vec<String> {
    vec!["email".to_owned(), "profile".to_owned()]
}

fn usual_name_claim() -> String {
    "email".to_owned()
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let claims = Some(BTreeMap::deserialize(from)?).filter(|claims| !claims.is_empty());
    claims.ok_or_else(|| serde::de::Error::custom("name a claim, or everyone with an account there would be staff"))
}
