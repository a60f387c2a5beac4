use serde_json::Value;

use super::{Call, Entry, Form, Output, Role, attached, list, role, said, slot, text_at};

/// Items for calls that the provider has run itself.
const HOSTED_CALLS: [&str; 8] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "program",
    "multi_agent_call",
    "clock_call",
];

/// Items for calls that say in `execution` who runs them.
const CALLS_OF_EITHER: [&str; 3] = ["tool_search_call", "video_read_call", "video_metadata_call"];

pub fn chat_entries(message: &mut Value) -> Vec<Entry<'_>> {
    if matches!(text_at(message, "role"), "tool" | "function") {
        return output(message, "tool_call_id", "content");
    }
    let role = role(message);
    let fields = message.as_object_mut().into_iter().flatten();
    let entries = fields.flat_map(|(key, value)| match key.as_str() {
        "content" => said(role, value),
        "tool_calls" | "function_call" => list(value).iter_mut().filter_map(chat_call).map(Entry::Call).collect(),
        _ => Vec::new(),
    });
    entries.collect()
}

/// Takes the old `function_call` too.
pub fn chat_call(call: &mut Value) -> Option<Call<'_>> {
    let id = text_at(call, "id").to_owned();
    let has = |key| call.get(key).is_some_and(Value::is_object);
    let (inner, key, form) = match (has("function"), has("custom")) {
        (true, false) => (call.get_mut("function")?, "arguments", Form::JsonText),
        (false, true) => (call.get_mut("custom")?, "input", Form::FreeText),
        (false, false) => (call, "arguments", Form::JsonText),
        (true, true) => return None,
    };
    let name = text_at(inner, "name").to_owned();
    Some(Call { id, name, namespace: String::new(), arguments: slot(inner, key)?, form })
}

pub fn item_entries(item: &mut Value) -> Vec<Entry<'_>> {
    if item.is_string() {
        return said(Role::User, item);
    }
    if is_call(item) {
        return item_call(item).map(Entry::Call).into_iter().collect();
    }
    match text_at(item, "type") {
        "" | "message" => said(role(item), item),
        "additional_tools" | "tool_search_output" => item.get_mut("tools").map(Entry::Tools).into_iter().collect(),
        "reasoning" => Vec::new(),
        kind if kind.ends_with("_call_output") && !is_hosted(item) => output(item, "call_id", "output"),
        "mcp_call" => item.get_mut("output").map(attached).unwrap_or_default(),
        _ => attached(item),
    }
}

fn output<'a>(item: &'a mut Value, id_key: &str, body_key: &str) -> Vec<Entry<'a>> {
    let [id, name] = [id_key, "name"].map(|key| text_at(item, key).to_owned());
    let output = |body| Entry::Result(Output { id, name, body, is_data: false });
    item.get_mut(body_key).map(output).into_iter().collect()
}

/// An item of a kind unknown today counts as a call if it looks like one.
fn is_call(item: &Value) -> bool {
    let kind = text_at(item, "type");
    let looks_like = kind.ends_with("_call") || kind.ends_with("_request") || !text_at(item, "call_id").is_empty();
    looks_like && !is_hosted(item) && !kind.ends_with("_output")
}

/// Whether the item is a call that the provider has run itself, or the output of one.
fn is_hosted(item: &Value) -> bool {
    let kind = text_at(item, "type").trim_end_matches("_output");
    HOSTED_CALLS.contains(&kind) || (CALLS_OF_EITHER.contains(&kind) && text_at(item, "execution") == "server")
}

pub fn item_call(item: &mut Value) -> Option<Call<'_>> {
    if !is_call(item) {
        return None;
    }
    let [kind, id, name, namespace] = ["type", "call_id", "name", "namespace"].map(|key| text_at(item, key).to_owned());
    Some(match kind.as_str() {
        "function_call" => Call { id, name, namespace, arguments: slot(item, "arguments")?, form: Form::JsonText },
        "custom_tool_call" => Call { id, name, namespace, arguments: slot(item, "input")?, form: Form::FreeText },
        "mcp_approval_request" => {
            let [id, namespace] = ["id", "server_label"].map(|key| text_at(item, key).to_owned());
            Call { id, name, namespace, arguments: slot(item, "arguments")?, form: Form::JsonText }
        }
        _ => Call { id, name: kind, namespace, arguments: item, form: Form::BuiltIn },
    })
}
