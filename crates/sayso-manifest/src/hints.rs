//! What a server says about a tool of its own. Only `readOnlyHint` can make a tool harmless; a description never does.

use sayso_action::{name_words, singular};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::VOCABULARY;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hints {
    pub access: Access,
    pub destructive: bool,
    pub open_world: bool,
    /// The verb that the description starts with, without the `s` of "Sends".
    pub verb: String,
}

/// The tool's `readOnlyHint`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Option<bool>", into = "Option<bool>")]
pub enum Access {
    #[default]
    Unstated,
    ReadOnly,
    Changes,
}

impl From<Option<bool>> for Access {
    fn from(read_only: Option<bool>) -> Self {
        read_only.map_or(Self::Unstated, |read_only| if read_only { Self::ReadOnly } else { Self::Changes })
    }
}

impl From<Access> for Option<bool> {
    fn from(access: Access) -> Self {
        (access != Access::Unstated).then_some(access == Access::ReadOnly)
    }
}

impl Hints {
    /// Reads an MCP tool definition.
    pub fn of(definition: &Value) -> Self {
        let annotation = |name: &str| definition.get("annotations")?.get(name)?.as_bool();
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let mut words = name_words(description).into_iter().map(|word| singular(&word));
        let access = annotation("readOnlyHint").into();
        Self {
            access,
            destructive: annotation("destructiveHint") == Some(true) && access != Access::ReadOnly,
            open_world: annotation("openWorldHint") == Some(true),
            verb: words.find(|word| !VOCABULARY.preambles.has(word)).filter(|word| word.len() < 20).unwrap_or_default(),
        }
    }
}

/// The arguments that a tool definition declares, with their schemas.
pub fn properties(definition: &Value) -> impl Iterator<Item = (&String, &Value)> {
    definition.pointer("/inputSchema/properties").and_then(Value::as_object).into_iter().flatten()
}
