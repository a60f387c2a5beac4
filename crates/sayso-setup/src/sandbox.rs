//! Each host's own sandbox. sayso judges a command by its text; only a sandbox contains the program that then runs.

use serde_json::{Value, json};

use crate::Client;
use crate::computer::programs;
use crate::document::object_at;

/// Whether the client has a sandbox that sayso knows how to switch on.
pub(crate) fn exists(client: Client) -> bool {
    matches!(client, Client::ClaudeCode | Client::Codex | Client::Cursor | Client::Gemini)
}

/// What these settings say of the sandbox, if anything.
pub(crate) fn is_on(client: Client, settings: &Value) -> Option<bool> {
    match client {
        Client::ClaudeCode => settings.pointer("/sandbox/enabled")?.as_bool(),
        Client::Codex => match settings.get("default_permissions") {
            Some(profile) if profile == ":danger-full-access" => Some(false),
            _ => Some(settings.get("sandbox_mode")? != "danger-full-access"),
        },
        Client::Cursor => Some(settings.get("type")? != "insecure_none"),
        Client::Gemini => settings.pointer("/security/toolSandboxing")?.as_bool(),
        Client::ClaudeDesktop | Client::Copilot | Client::OpenCode | Client::VsCode => None,
    }
}

pub(crate) fn is_on_by_default(client: Client) -> bool {
    matches!(client, Client::Codex | Client::Cursor)
}

pub(crate) fn switch_on(client: Client, settings: &mut Value) -> Option<()> {
    match client {
        Client::ClaudeCode => {
            let sandbox = object_at(settings, &["sandbox"])?;
            sandbox.insert("enabled".into(), json!(true));
            // Otherwise the sandbox would also end the host's own questions.
            sandbox.entry("autoAllowBashIfSandboxed").or_insert(json!(false));
            // Otherwise the model could take any command out of it.
            sandbox.entry("allowUnsandboxedCommands").or_insert(json!(false));
        }
        Client::Codex => {
            let unsafe_values = [
                ("default_permissions", ":danger-full-access", ":workspace"),
                ("sandbox_mode", "danger-full-access", "workspace-write"),
            ];
            for (key, off, on) in unsafe_values {
                settings.get_mut(key).filter(|value| *value == off).into_iter().for_each(|value| *value = json!(on));
            }
        }
        Client::Cursor => *settings.get_mut("type")? = json!("workspace_readwrite"),
        // `tools.sandbox` would put the whole CLI in a container, where sayso is not.
        Client::Gemini => drop(object_at(settings, &["security"])?.insert("toolSandboxing".into(), json!(true))),
        Client::ClaudeDesktop | Client::Copilot | Client::OpenCode | Client::VsCode => return None,
    }
    Some(())
}

/// What this computer needs before the sandbox works.
pub(crate) fn lacks(client: Client) -> Option<&'static str> {
    let is_missing = |program| cfg!(target_os = "linux") && programs(program).is_empty();
    match client {
        Client::ClaudeCode if cfg!(windows) => Some("WSL 2"),
        Client::ClaudeCode if is_missing("bwrap") || is_missing("socat") => Some("the packages bubblewrap and socat"),
        Client::Gemini if is_missing("bwrap") => Some("the package bubblewrap"),
        _ => None,
    }
}

/// Claude Code warns and goes on without what it lacks; in Gemini CLI every command would fail.
pub(crate) fn can_be_offered(client: Client) -> bool {
    client == Client::ClaudeCode || lacks(client).is_none()
}
