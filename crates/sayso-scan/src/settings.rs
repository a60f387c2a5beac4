//! The `[scanner]` section of `sayso.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the scanner looks for, beyond its built-in rules, and what it lets pass.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ScannerSettings")]
pub struct Settings {
    /// Whether text is scanned at all. The gate decides calls either way.
    pub enabled: bool,
    /// Rules of your own.
    pub rules: Vec<OwnRule>,
    /// Findings to let pass.
    pub exemptions: Vec<Exemption>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, rules: Vec::new(), exemptions: Vec::new() }
    }
}

/// A rule of the user's own.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(deny_unknown_fields)]
pub struct OwnRule {
    /// The name that findings and exemptions use: letters, digits, `-`, `_` and `.`.
    pub id: String,
    /// What the rule finds, shown with each finding.
    #[serde(default)]
    pub explanation: String,
    /// Phrases, in the notation of the built-in rules, any of which is a finding.
    #[serde(default)]
    pub phrases: Vec<String>,
    /// Regular expressions, any of which is a finding. Each is tried on the raw text and on its normalised form,
    /// ignoring case.
    #[serde(default)]
    pub patterns: Vec<String>,
    /// Whether the passage is withheld from the model, or only logged.
    #[serde(default = "yes")]
    pub withhold: bool,
    /// Texts that the rule must find. sayso refuses to start if it does not.
    #[serde(default)]
    pub finds: Vec<String>,
    /// Texts that the rule must let pass.
    #[serde(default)]
    pub passes: Vec<String>,
}

fn yes() -> bool {
    true
}

/// Findings to let pass: those that meet every condition given.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
pub struct Exemption {
    /// The id of a rule.
    pub rule: Option<String>,
    /// The name of the server that sent the text.
    pub server: Option<String>,
    /// The fingerprint of one passage, as `sayso scan` prints it.
    pub content: Option<String>,
}
