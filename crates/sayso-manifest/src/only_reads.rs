//! Whether a tool reads, whatever its arguments.

use sayso_action::Effect;
use serde_json::{Value, json};

use super::{Manifest, hints, shape};
use crate::Part;

impl Manifest {
    /// Tries the worst value of each argument of the MCP tool `definition`: every choice, a flag that is set, and
    /// for open text a destructive verb and a command line.
    pub fn only_reads(&self, definition: &Value) -> bool {
        let reads_with = |name: &str, value: &Value| {
            let arguments = json!({ name: value });
            let shape = shape::shape(self, &arguments);
            shape.effect == Effect::Read
                && !shape.leaves.iter().any(|(_, part)| matches!(part, Part::Shell | Part::Sql))
        };
        let open = [json!(true), json!("delete"), json!("two words")];
        self.classify(definition).effect == Effect::Read
            && self.when.values().flat_map(|effects| effects.values()).all(|effect| *effect == Effect::Read)
            && hints::properties(definition).all(|(name, schema)| {
                let values = schema.get("enum").and_then(Value::as_array).map_or(open.as_slice(), Vec::as_slice);
                values.iter().all(|value| reads_with(name, value))
            })
    }
}
