//! What a server says about a tool of its own. It can raise the tool's risk, and classify a name that shows nothing.

use sayso_action::{name_words, singular};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hints {
    pub read_only: Option<bool>,
    pub destructive: bool,
    pub open_world: bool,
    /// The first word of the description, without the `s` of "Sends".
    pub verb: String,
    /// The arguments whose values the schema lists.
    pub choices: Vec<String>,
}

impl Hints {
    /// Reads an MCP tool definition.
    pub fn of(definition: &Value) -> Self {
        let annotation = |name: &str| definition.get("annotations")?.get(name)?.as_bool();
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let first_word = name_words(description.split_whitespace().next().unwrap_or_default());
        let choices = properties(definition).filter(|(_, schema)| schema.get("enum").is_some());
        Self {
            read_only: annotation("readOnlyHint"),
            destructive: annotation("destructiveHint") == Some(true) && annotation("readOnlyHint") != Some(true),
            open_world: annotation("openWorldHint") == Some(true),
            verb: first_word.first().filter(|word| word.len() < 20).map(|word| singular(word)).unwrap_or_default(),
            choices: choices.map(|(name, _)| name.clone()).take(64).collect(),
        }
    }
}

/// The arguments that a tool definition declares, with their schemas.
pub fn properties(definition: &Value) -> impl Iterator<Item = (&String, &Value)> {
    definition.pointer("/inputSchema/properties").and_then(Value::as_object).into_iter().flatten()
}
