//! Keeps an edited result acceptable to clients, which validate it against the tool's output schema.

use serde_json::{Value, json};

use crate::wire::{Message, raw};

/// `edited`, whose structured content at `within` was `original`, in a form that passes `schema`.
///
/// The marker may break a length, a pattern or a required key. Then the changed strings are shortened to the bare
/// marker or emptied; failing that the result becomes an error, which has no schema, with the same data as text.
pub fn keep_valid(edited: Message, within: &[&str], schema: &Value, original: Option<&str>) -> Message {
    let path = [within, &["structuredContent"]].concat();
    let structured = edited.value(&path);
    let original: Value = original.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    if let Some(is_valid) = sayso::json::validator(schema) {
        if is_valid(&structured) || !is_valid(&original) {
            return edited;
        }
        for stand_in in [&format!("{}]", sayso::MARKER), ""] {
            let mut shortened = structured.clone();
            replace_changed(&mut shortened, &original, stand_in);
            if is_valid(&shortened) {
                return edited.with(&path, shortened);
            }
        }
    }
    let result = as_text_only(Message::result("null", edited.get(within).unwrap_or("{}"))).with(&["isError"], true);
    edited.with(within, result.get(&[]).unwrap_or("{}"))
}

/// `result` without its structured content, which is added as text if there is no other.
pub fn as_text_only(result: Message) -> Message {
    let has_content = result.get(&["content"]).is_some_and(|content| raw::items(content).next().is_some());
    let text = json!([{"type": "text", "text": result.get(&["structuredContent"])}]);
    let result = result.without(&["structuredContent"]);
    if has_content { result } else { result.with(&["content"], text) }
}

fn replace_changed(value: &mut Value, original: &Value, stand_in: &str) {
    match (value, original) {
        (Value::String(text), Value::String(old)) if text != old => stand_in.clone_into(text),
        (Value::Array(items), Value::Array(old)) => {
            items.iter_mut().zip(old).for_each(|(item, old)| replace_changed(item, old, stand_in));
        }
        (Value::Object(object), Value::Object(old)) => {
            object.values_mut().zip(old.values()).for_each(|(value, old)| replace_changed(value, old, stand_in));
        }
        _ => {}
    }
}
