//! What VS Code does in its own way.

use sayso::{Guard, ToolCall};

use crate::event::Event;

/// The result of a call that the user has turned down.
const SKIPPED: &str = "\"The user chose to skip the tool call";

/// An MCP tool is `mcp_SERVER_TOOL`, and either name may have underscores of its own.
pub(crate) fn restore_names(guard: &Guard, call: &mut ToolCall) {
    let Some(name) = call.tool.strip_prefix("mcp_") else { return };
    let config = guard.config();
    let known = config
        .servers
        .keys()
        .filter_map(|server| Some((server.as_str(), name.strip_prefix(&server.to_lowercase())?.strip_prefix('_')?)));
    let (server, tool) = known.max_by_key(|(server, _)| server.len()).or(name.split_once('_')).unwrap_or(("mcp", name));
    (call.server, call.tool) = (Some(server.to_owned()), tool.to_owned());
}

pub(crate) fn was_skipped(event: &Event<'_>) -> bool {
    event.tool_response.is_some_and(|response| response.get().starts_with(SKIPPED))
}
