//! Reads a result that is JSON, YAML or a plain list into one form.

use saphyr_parser::{Event, Parser};
use sayso_action::values;
use serde_json::{Map, Value, json};

use super::tables;

/// Longer results hold no records, so their values ask.
const LONGEST: usize = 1024 * 1024;
const DEEPEST: usize = 32;

pub fn parse(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.len() > LONGEST {
        return None;
    }
    serde_json::from_str(text)
        .ok()
        .or_else(|| address_list(text))
        .or_else(|| tables::parse(text))
        .or_else(|| yaml(text))
}

/// The document inside `{"result": "…"}`, in which SDKs wrap a tool's plain text.
pub fn unwrapped(document: Value) -> Value {
    let text = document
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.get("result").or(fields.get("content")));
    text.and_then(Value::as_str).and_then(parse).unwrap_or(document)
}

/// Lines of `Name <address>` or `Name: address`, after at most one heading. One line of anything else spoils the list.
fn address_list(text: &str) -> Option<Value> {
    let entry = |line: &str| {
        let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || " -*.".contains(c));
        let (name, address) = line.trim_end().trim_end_matches(['>', ')']).rsplit_once(['<', '(', ':'])?;
        let is_name = name.trim().contains(' ') || !line.contains(':');
        (is_name && values::is_address(address.trim())).then(|| json!({"name": name.trim(), "email": address.trim()}))
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty()).peekable();
    lines.next_if(|line| line.trim_end().ends_with(':'));
    lines.map(entry).collect()
}

/// Scalars stay strings. Aliases are not followed, so the value is no larger than the text.
fn yaml(text: &str) -> Option<Value> {
    let mut open: Vec<Vec<Value>> = vec![Vec::new()];
    for event in Parser::new_from_str(text) {
        let value = match event.ok()?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() <= DEEPEST => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => return None,
            Event::SequenceEnd => Value::Array(open.pop()?),
            Event::MappingEnd => Value::Object(mapping(open.pop()?)?),
            Event::Scalar(text, ..) => Value::from(text.into_owned()),
            Event::Alias(_) => Value::Null,
            _ => continue,
        };
        open.last_mut()?.push(value);
    }
    open.pop()?.into_iter().next()
}

/// A repeated key means that free text broke out of its field.
fn mapping(items: Vec<Value>) -> Option<Map<String, Value>> {
    let mut map = Map::new();
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        if map.insert(key.as_str()?.to_owned(), value).is_some() {
            return None;
        }
    }
    Some(map)
}
