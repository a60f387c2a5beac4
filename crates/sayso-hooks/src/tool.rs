//! A host's description of a tool call, as a [`ToolCall`].

use sayso::{ToolCall, json};
use serde_json::{Value, json};

use crate::Host;
use crate::event::{Event, Failure};

/// Stands for the server where a host does not name it, so that an MCP tool never passes for one of the host's own.
const UNNAMED_SERVER: &str = "mcp";

/// Tools whose result, as hooks see it, only repeats what the model wrote or holds text that it is not shown.
const ECHOING: [&str; 9] = [
    "Write",
    "Edit",
    "MultiEdit",
    "NotebookEdit",
    "TodoWrite",
    "TaskCreate",
    "TaskUpdate",
    "ExitPlanMode",
    "write_todos",
];

/// The call of `event`. Its id is empty if the host gives none.
pub(crate) fn call(host: Host, event: &Event<'_>) -> Result<ToolCall, Failure> {
    let id = event.tool_use_id.clone().unwrap_or_default();
    if event.hook_event_name == "beforeShellExecution" {
        let command = event.command.as_deref().ok_or(Failure::Missing("command"))?;
        return Ok(ToolCall::new(id, "Shell", json!({ "command": command })));
    }
    let (server, tool) = split_name(host, event)?;
    let mut arguments = json::parse_strict(event.tool_input.ok_or(Failure::Missing("tool_input"))?.get())?;
    if let (Host::Cursor, Some(_), Value::String(text)) = (host, server, &arguments) {
        arguments = json::parse_strict(text)?;
    }
    Ok(host.known_call(ToolCall { id, server: server.map(Into::into), tool: tool.to_owned(), arguments }))
}

pub(crate) fn is_mcp(call: &ToolCall) -> bool {
    call.server.as_deref().is_some_and(|server| server != ToolCall::HOST_ITSELF)
}

/// Whether the call's result brings the model nothing new.
pub(crate) fn echoes(call: &ToolCall) -> bool {
    !is_mcp(call) && ECHOING.contains(&call.tool.as_str())
}

fn split_name<'a>(host: Host, event: &'a Event<'_>) -> Result<(Option<&'a str>, &'a str), Failure> {
    let name = event.tool_name.as_deref().ok_or(Failure::Missing("tool_name"))?;
    let prefixed = name.strip_prefix("mcp__");
    Ok(match (&event.mcp_server, prefixed.and_then(|rest| rest.split_once("__"))) {
        (Some(server), split) => {
            let after_server = prefixed.and_then(|rest| rest.strip_prefix(&server.name)?.strip_prefix("__"));
            let tool = server.tool_name.as_deref().or(after_server).or(split.map(|(_, tool)| tool));
            (Some(&server.name), tool.unwrap_or(name))
        }
        (None, Some((server, tool))) => (Some(server), tool),
        (None, None) => match name.strip_prefix("MCP:") {
            Some(tool) if host == Host::Cursor => (Some(UNNAMED_SERVER), tool),
            _ if event.hook_event_name == "beforeMCPExecution" => (Some(UNNAMED_SERVER), name),
            _ => (None, name),
        },
    })
}
