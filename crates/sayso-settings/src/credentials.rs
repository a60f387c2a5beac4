//! Where a credential is kept. The configuration names it and never holds it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// Where to read a credential, such as `{ keyring = "mail" }`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", remote = "Self")]
#[schemars(rename = "Credential")]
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

impl Credential {
    /// The one error for anything else in a credential's place, which may be the credential itself.
    pub const EXPECTED: &str = "say where the credential is, and keep it out of this file: { keyring = \"NAME\" }, \
                                { env = \"NAME\" }, { file = \"PATH\" } or { command = [\"PROGRAM\", \"ARGUMENT\"] }";
}

impl<'de> Deserialize<'de> for Credential {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer).map_err(|_| de::Error::custom(Self::EXPECTED))
    }
}
