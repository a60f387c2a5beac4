//! Tool definitions, between MCP's form and the providers'.

use serde_json::{Map, Value, json};

const SCHEMA_KEYS: [&str; 5] =
    ["inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"];

/// A function's definition in MCP's form, from that form or any provider's.
///
/// `None` for what is not one function, such as a tool that the provider runs.
pub fn mcp_definition(tool: &Value) -> Option<Value> {
    if !matches!(tool.get("type").and_then(Value::as_str), None | Some("function" | "custom")) {
        return None;
    }
    let tool = tool.get("function").or_else(|| tool.get("custom")).unwrap_or(tool);
    tool.get("name")?.as_str()?;
    let schema = SCHEMA_KEYS.iter().find_map(|key| tool.get(key).filter(|schema| !schema.is_null()));
    let mut definition = pick(tool, &["name", "title", "description", "annotations", "outputSchema"]);
    definition.insert("inputSchema".into(), schema.cloned().unwrap_or_else(|| json!({"type": "object"})));
    Some(definition.into())
}

/// The functions of a list of tools in any form, those in Gemini's groups included.
pub fn mcp_definitions(tools: &[Value]) -> Vec<Value> {
    let functions = tools.iter().flat_map(|tool| {
        let group = tool.get("functionDeclarations").or_else(|| tool.get("function_declarations"));
        group.and_then(Value::as_array).map_or(std::slice::from_ref(tool), Vec::as_slice)
    });
    functions.filter_map(mcp_definition).collect()
}

/// The name, description and schema of an MCP definition, with the schema under `schema_key`.
pub(crate) fn from_mcp(tool: &Value, schema_key: &str) -> Option<Map<String, Value>> {
    let schema = tool.get("inputSchema")?;
    let mut function = pick(tool, &["name", "description"]);
    function.insert(schema_key.into(), schema.clone());
    Some(function)
}

fn pick(object: &Value, keys: &[&str]) -> Map<String, Value> {
    let present = |key: &&str| Some(((*key).to_owned(), object.get(key).filter(|value| !value.is_null())?.clone()));
    keys.iter().filter_map(present).collect()
}
