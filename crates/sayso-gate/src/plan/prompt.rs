//! What the planner is shown. The same turns and tools give the same text.

use std::fmt::Write;

use jiff::civil::Time;
use sayso_action::Effect;
use sayso_manifest::{Classification, Part, Records, properties};
use sayso_reader::Turn;
use serde_json::{Value, json};

const LONGEST_DESCRIPTION: usize = 700;
/// Past this, the remaining tools are listed by name alone.
const LONGEST_CATALOG: usize = 96 * 1024;

pub fn system(has_shell: bool) -> String {
    let shell = if has_shell { include_str!("../../data/planner_shell.md") } else { "" };
    [include_str!("../../data/planner.md"), shell].concat()
}

/// The model chooses which tool to call, so a name that could hold a sentence is not shown.
pub fn is_plain_name(tool: &str) -> bool {
    tool.len() <= 128 && tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}

/// The tools come first, so that a provider can cache them across requests.
pub fn user(tools: &[(Classification, Value)], earlier: &[Turn], current: &[Turn]) -> String {
    let mut text = "# Tools\n".to_owned();
    for (class, definition) in tools {
        let _ = writeln!(text, "{}", tool(class, definition, text.len() < LONGEST_CATALOG));
    }
    for (heading, turns) in
        [("Earlier turns, which ask for nothing any more", earlier), ("The current request", current)]
    {
        if !turns.is_empty() {
            let _ = writeln!(text, "\n# {heading}");
        }
        for turn in turns {
            let format = if turn.time.time() == Time::MIN { "%A %Y-%m-%d" } else { "%A %Y-%m-%d %H:%M" };
            let _ = writeln!(
                text,
                "{}",
                json!({ "time": turn.time.strftime(format).to_string(), "user": turn.text.trim() })
            );
        }
    }
    text
}

fn tool(class: &Classification, definition: &Value, in_full: bool) -> Value {
    let mut shown = json!({ "name": definition.get("name") });
    let mut show = |key: &str, value: Value| shown.as_object_mut().map(|shown| shown.insert(key.to_owned(), value));
    let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if in_full && !description.is_empty() {
        show("description", description.get(..description.floor_char_boundary(LONGEST_DESCRIPTION)).into());
    }
    if matches!(class.effect, Effect::Read | Effect::Fetch) {
        show(
            "returns",
            match class.records {
                Records::None => "text",
                Records::Directory => "directory",
                Records::Objects | Records::Public => "records",
            }
            .into(),
        );
    } else if in_full {
        let is_free = |name: &str| class.arguments.iter().any(|(own, part)| own == name && *part == Part::Content);
        let is_text = |schema: &Value| !matches!(schema.get("type").and_then(Value::as_str), Some("object" | "array"));
        let arguments = properties(definition).map(|(name, schema)| {
            (name.clone(), if is_free(name) && is_text(schema) { "free".into() } else { schema.clone() })
        });
        show("arguments", Value::Object(arguments.collect()));
    }
    shown
}
