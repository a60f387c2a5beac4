//! Which secrets the model is not shown.

use schemars::JsonSchema;
use serde::Deserialize;

/// The masking of secrets in results.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    /// Puts placeholders in place of tokens, private keys and the values of your own secrets.
    pub mask: bool,
    /// The placeholders of secrets that the model may see, such as `sayso_secret_3f9a1c2e04b7`.
    pub reveal: Vec<String>,
}

impl Default for Secrets {
    fn default() -> Self {
        Self { mask: true, reveal: Vec::new() }
    }
}
