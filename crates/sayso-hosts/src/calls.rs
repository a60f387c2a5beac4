//! What a host's own tools are to the Guard.

use sayso::ToolCall;
use serde_json::{Value, json};

use crate::{Alias, Host};

const INTERNAL: &str = include_str!("../data/internal_tools.txt");

impl Host {
    /// A call of this host's as the Guard knows it, at whichever door it is seen.
    pub fn known_call(self, mut call: ToolCall) -> ToolCall {
        if let Some(alias) = self.alias_of(&call.tool).filter(|_| call.server.is_none()) {
            let given = |(own, usual): (&str, &str)| Some((usual.to_owned(), call.arguments.get(own)?.clone()));
            call.arguments = Value::Object(alias.arguments().filter_map(given).collect());
            call.tool = alias.usual.into();
        }
        // Only Claude Code has a tool for each shell.
        if cfg!(windows) && self != Self::ClaudeCode && call.server.is_none() && call.tool == self.traits().shell {
            call.tool = "PowerShell".into();
        }
        if let (Self::Gemini, Value::Object(fields)) = (self, &mut call.arguments) {
            // Gemini CLI adds this to every tool for its own scheduler, and no server receives it.
            fields.shift_remove("wait_for_previous");
            if let (None, "web_fetch", Some(Value::String(prompt))) = (&call.server, &*call.tool, fields.get("prompt"))
            {
                let urls: Vec<&str> = prompt.split_whitespace().filter(|word| word.contains("://")).collect();
                let urls = json!(urls);
                fields.insert("urls".to_owned(), urls);
            }
        }
        if let (None, "ReadMcpResourceTool" | "read_mcp_resource", Value::Object(fields)) =
            (&call.server, &*call.tool, &mut call.arguments)
            && fields.get("uri").and_then(Value::as_str).is_some_and(is_servers_own)
            && let Some(uri) = fields.shift_remove("uri")
        {
            fields.insert("resource".to_owned(), uri);
        }
        // No hook sees what an agent in the vendor's cloud does.
        let is_remote = call.arguments.get("isolation").is_some_and(|place| place == "remote");
        let mut internal = INTERNAL.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        if call.server.is_none() && !is_remote && internal.any(|name| name == call.tool) {
            call.on(ToolCall::HOST_ITSELF)
        } else {
            call
        }
    }

    /// The alias of the tool that this host calls `own`.
    pub fn alias_of(self, own: &str) -> Option<&'static Alias> {
        self.traits().aliases.iter().find(|alias| alias.own == own)
    }
}

/// Whether a resource's address, such as `docs://intro`, names neither a site nor a file.
fn is_servers_own(uri: &str) -> bool {
    let scheme = uri.split_once(':').map_or("", |(scheme, _)| scheme).to_ascii_lowercase();
    scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && !["http", "https", "ftp", "ws", "wss", "file"].contains(&scheme.as_str())
}
