//! JSON, with comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNewlineKind, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value};

use super::{Step, steps};

/// No host reads the rest of JSON5.
fn options(allow_comments: bool, allow_trailing_commas: bool) -> ParseOptions {
    ParseOptions {
        allow_comments,
        allow_trailing_commas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let root = CstRootNode::parse(text, &options(true, true)).map_err(|error| error.to_string())?;
    match root.value() {
        None => Ok(Value::Object(Map::new())),
        Some(node) => node.to_serde_value().filter(Value::is_object).ok_or_else(|| "it is not a JSON object".into()),
    }
}

pub(super) fn parses_with(text: &str, comments: bool, trailing_commas: bool) -> bool {
    CstRootNode::parse(text, &options(comments, trailing_commas)).is_ok()
}

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let root = CstRootNode::parse(text, &options(true, true)).ok()?;
    edit_object(&root.object_value_or_create()?, old.as_object()?, new.as_object()?)?;
    Some(root.to_string())
}

fn edit_object(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) -> Option<()> {
    let mut orphans = comments(&object.clone().into());
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        object.get(key)?.remove();
    }
    for kept in comments(&object.clone().into()) {
        if let Some(at) = orphans.iter().position(|comment| *comment == kept) {
            orphans.remove(at);
        }
    }
    for (key, value) in new {
        match old.get(key) {
            Some(before) if before == value => {}
            Some(before) => {
                let property = object.get(key)?;
                edit_within(&property.value()?, before, value).unwrap_or_else(|| property.set_value(input(value)));
            }
            None => drop(object.append(key, input(value))),
        }
    }
    if !orphans.is_empty() {
        let heir = new.keys().find(|key| !old.contains_key(*key)).or(new.keys().next());
        heir.and_then(|key| put_before(&object.get(key)?, &orphans));
    }
    Some(())
}

fn comments(node: &CstNode) -> Vec<String> {
    node.as_comment().map_or_else(|| node.children().iter().flat_map(comments).collect(), |it| vec![it.raw_value()])
}

/// Keeps the comments of removed properties. The tree cannot take new comments, so they ride in the name's text.
fn put_before(property: &CstObjectProp, comments: &[String]) -> Option<()> {
    let (name, indent) = (property.name()?.as_string_lit()?, property.indent_text().unwrap_or_default());
    let end =
        if property.root_node()?.newline_kind() == CstNewlineKind::CarriageReturnLineFeed { "\r\n" } else { "\n" };
    name.set_raw_value([comments, &[name.raw_value()]].concat().join(&format!("{end}{indent}")));
    Some(())
}

/// None if the node has to be replaced whole.
fn edit_within(node: &CstNode, old: &Value, new: &Value) -> Option<()> {
    if let (Value::Object(old), Value::Object(new)) = (old, new) {
        return edit_object(&node.as_object()?, old, new);
    }
    let list = node.as_array()?;
    for step in steps(old.as_array()?, new.as_array()?) {
        match step {
            Step::Insert(index, value) => drop(list.insert(index, input(value))),
            Step::Remove(index) => list.elements().into_iter().nth(index)?.remove(),
            Step::Change(index, before, value) => {
                let element = list.elements().into_iter().nth(index)?;
                if let Some(text) = element.as_string_lit() {
                    text.replace_with(input(value));
                } else if edit_within(&element, before, value).is_none() {
                    list.insert(index, input(value));
                    element.remove();
                }
            }
        }
    }
    Some(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
