use serde_json::Value;

use super::{Call, Entry, Form, Output, Role, attached, list, role, said, slot, text_at};

pub fn entries(message: &mut Value) -> Vec<Entry<'_>> {
    let role = role(message);
    let blocks = message.get_mut("content").map(list).unwrap_or_default();
    blocks.iter_mut().flat_map(|block| block_entries(role, block)).collect()
}

fn block_entries(role: Role, block: &mut Value) -> Vec<Entry<'_>> {
    match text_at(block, "type") {
        "" | "text" => said(role, block),
        "tool_result" => {
            let id = text_at(block, "tool_use_id").to_owned();
            let output = |body| Entry::Result(Output { id, name: String::new(), body, is_data: false });
            slot(block, "content").map(output).into_iter().collect()
        }
        "tool_addition" => block.pointer_mut("/tool/definition").map(Entry::Tools).into_iter().collect(),
        kind if kind.ends_with("tool_use") => call(block).map(Entry::Call).into_iter().collect(),
        _ => attached(block),
    }
}

pub fn call(block: &mut Value) -> Option<Call<'_>> {
    let kind = text_at(block, "type");
    if !kind.ends_with("tool_use") || matches!(kind, "server_tool_use" | "mcp_tool_use") {
        return None;
    }
    let [id, name, namespace] = ["id", "name", "toolset_name"].map(|key| text_at(block, key).to_owned());
    Some(Call { id, name, namespace, arguments: slot(block, "input")?, form: Form::Json })
}
