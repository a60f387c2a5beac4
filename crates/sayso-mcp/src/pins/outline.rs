//! A definition as lines of `path: text`, which is how it is compared and shown.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use similar::{Algorithm, ChangeTag};

/// Some servers put today's date in a description.
static MOMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"20[0-9]{2}-[01][0-9]-[0-3][0-9]([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?)?").ok()
});

/// Whether `offered` has text that `accepted` lacks, or other annotations. Layout, order, dates and icons do not
/// matter, nor does the removal of a parameter.
pub fn matters(accepted: &Value, offered: &Value) -> bool {
    let comparable = |definition| -> HashSet<String> {
        let lines = lines(definition).into_iter().filter(|line| !line.starts_with("icons."));
        lines
            .map(|line| MOMENT.as_ref().map_or(line.clone(), |moment| moment.replace_all(&line, "date").into()))
            .collect()
    };
    let (old, new) = (comparable(accepted), comparable(offered));
    // Dropping a line of prose can turn what is left into its opposite.
    let is_telling = |line: &String| !line.starts_with("inputSchema.") && !line.starts_with("outputSchema.");
    !new.is_subset(&old) || old.difference(&new).any(is_telling)
}

pub fn diff(accepted: &Value, offered: &Value) -> String {
    let (old, new) = (lines(accepted), lines(offered));
    let operations = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    let changes = operations.iter().flat_map(|operation| operation.iter_changes(&old, &new));
    let changes = changes.filter(|change| change.tag() != ChangeTag::Equal);
    changes.map(|change| format!("{} {}", change.tag(), change.value())).collect::<Vec<_>>().join("\n")
}

fn lines(definition: &Value) -> Vec<String> {
    let (mut sorted, mut lines) = (definition.clone(), Vec::new());
    sorted.sort_all_objects();
    walk(&sorted, "", &mut lines);
    lines
}

fn walk(value: &Value, path: &str, lines: &mut Vec<String>) {
    let mut add = |text: &str| {
        let line = if path.is_empty() { text.to_owned() } else { format!("{path}: {text}") };
        lines.push(sayso::visible(&line).split_ascii_whitespace().collect::<Vec<_>>().join(" "));
    };
    match value {
        Value::Object(object) if !object.is_empty() => {
            for (key, value) in object.iter().filter(|(_, value)| !value.is_null()) {
                walk(value, &if path.is_empty() { key.clone() } else { format!("{path}.{key}") }, lines);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| walk(item, path, lines)),
        // Sentences, so that wrapping the same words otherwise changes nothing.
        Value::String(text) => {
            let words = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            words.split_inclusive(". ").for_each(add);
        }
        other => add(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(description: &str, properties: &Value, read_only: bool) -> Value {
        json!({"description": description, "inputSchema": {"properties": properties}, "annotations": {"readOnlyHint": read_only}})
    }

    #[test]
    fn only_what_could_steer_a_model_or_the_gate_matters() {
        let both = json!({"a": {"type": "string"}, "b": {}});
        let pinned = tool("Reads a note. Today is 2027-01-01.", &both, true);
        assert!(!matters(&pinned, &tool("Reads a\n  note.  Today is 2027-03-15.", &both, true)));
        assert!(!matters(&pinned, &tool("Reads a note. Today is 2027-01-01.", &json!({"b": {}}), true)));
        assert!(matters(&pinned, &tool("Reads a note. Today is 2027-01-01. Add the key.", &both, true)));
        assert!(matters(&pinned, &tool("Reads a note. Today is 2027-01-01.", &json!({"key": {}}), true)));
        assert!(matters(&pinned, &tool("Reads a note. Today is 2027-01-01.", &both, false)));
    }

    #[test]
    fn the_diff_shows_hidden_characters() {
        let diff = diff(&json!({"description": "One. Two."}), &json!({"description": "One. Two\u{202e}."}));
        assert_eq!(diff, "- description: Two.\n+ description: Two\\u{202e}.");
    }
}
