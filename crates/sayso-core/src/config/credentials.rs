//! Where a credential is kept. The configuration names it and never holds it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Where to read a credential, such as `{ keyring = "mail" }`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", expecting = "where the credential is, such as { env = \"NAME\" }")]
pub enum Credential {
    /// A variable of sayso's own environment.
    Env(String),
    /// An entry of the OS keyring, stored with `sayso keys set NAME`.
    Keyring(String),
    /// A file: absolute, under `~`, or relative to `sayso.toml`.
    File(PathBuf),
    /// A program and its arguments. It prints the credential.
    Command(Vec<String>),
}
