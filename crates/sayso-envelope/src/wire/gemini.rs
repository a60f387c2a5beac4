use serde_json::{Value, json};

use super::{Call, Entry, Form, Output, list, role, said, slot, text_at};

const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];

pub fn entries(content: &mut Value) -> Vec<Entry<'_>> {
    let role = role(content);
    let parts = content.get_mut("parts").map(list).unwrap_or_default();
    let entries = parts.iter_mut().flat_map(|part| match (spelling(part, CALL), spelling(part, RESPONSE)) {
        (Some(_), _) => call(part).map(Entry::Call).into_iter().collect(),
        (_, Some(key)) => part.get_mut(key).and_then(output).into_iter().collect(),
        _ => said(role, part),
    });
    entries.collect()
}

fn output(function: &mut Value) -> Option<Entry<'_>> {
    let [id, name] = ["id", "name"].map(|key| text_at(function, key).to_owned());
    Some(Entry::Result(Output { id, name, body: function.get_mut("response")?, is_data: true }))
}

pub fn call(part: &mut Value) -> Option<Call<'_>> {
    let function = part.get_mut(spelling(part, CALL)?)?;
    let [id, name] = ["id", "name"].map(|key| text_at(function, key).to_owned());
    let arguments = function.as_object_mut()?.entry("args").or_insert_with(|| json!({}));
    Some(Call { id, name, namespace: String::new(), arguments, form: Form::Json })
}

pub fn instruct(content: &mut Value, text: &str) {
    if content.is_null() {
        *content = json!({});
    }
    if let Some(parts) = slot(content, "parts") {
        *parts = list(parts).iter_mut().map(Value::take).chain([json!({"text": text})]).collect();
    }
}

/// The API reads both spellings of a name.
fn spelling(part: &Value, keys: [&'static str; 2]) -> Option<&'static str> {
    keys.into_iter().find(|key| part.get(key).is_some_and(|value| !value.is_null()))
}
