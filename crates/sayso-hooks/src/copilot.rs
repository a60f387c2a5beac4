//! Copilot CLI's names for tools. VS Code runs the same hooks.

use sayso::ToolCall;
use sayso_hosts::{Host, commands};
use serde_json::{Value, json};

const BUILT_IN_SERVER: &str = "github-mcp-server";

pub(crate) fn restore_names(call: &mut ToolCall) {
    // Three tools are reported as `Edit`.
    if call.tool == "Edit" && call.arguments.get("path").is_none() {
        call.tool = "apply_patch".into();
        if call.arguments.is_string() {
            call.arguments = json!({ "input": call.arguments });
        }
    } else if call.tool == "Edit" && call.arguments.get("file_text").is_some() {
        call.tool = "Write".into();
    } else if let Some((server, tool)) = split_mcp_name(&call.tool) {
        (call.server, call.tool) = (Some(server), tool);
    }
}

/// An MCP tool is `SERVER-TOOL`, and either name may have hyphens of its own. No tool of the host's has any.
fn split_mcp_name(name: &str) -> Option<(String, String)> {
    let by_last_hyphen = name.rsplit_once('-')?;
    let text = commands::read(&Host::Copilot.folder().join("mcp-config.json")).unwrap_or_default();
    let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let servers = settings.get("mcpServers").and_then(Value::as_object).into_iter().flat_map(|servers| servers.keys());
    let known = servers.map(String::as_str).chain([BUILT_IN_SERVER]);
    let splits = known.filter_map(|server| Some((server, name.strip_prefix(server)?.strip_prefix('-')?)));
    let (server, tool) = splits.max_by_key(|(server, _)| server.len()).unwrap_or(by_last_hyphen);
    Some((server.to_owned(), tool.to_owned()))
}
