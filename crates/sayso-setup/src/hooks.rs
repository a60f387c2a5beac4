//! sayso's entries among a host's hooks.

use std::time::Duration;

use sayso_hooks::Host;
use serde_json::{Value, json};

use crate::document::{list_at, object_at};
use crate::launcher::{Launcher, is_sayso};

/// sayso refuses at its own deadline; the host waits this much longer, so that it hears the refusal.
const GRACE: Duration = Duration::from_secs(10);

/// Gemini CLI has no option to fail closed, but it blocks on status 2 with a message.
const OR_REFUSE: &str = " || { echo 'sayso could not check this. Run: sayso doctor' >&2; exit 2; }";

/// Adds a handler for each event that lacks one, and brings sayso's earlier ones up to date where they stand.
/// None if the file's hooks have a shape that the host does not document.
pub(crate) fn install(host: Host, settings: &mut Value, launcher: &Launcher) -> Option<()> {
    let is_flat = matches!(host, Host::Cursor | Host::Copilot);
    if is_flat {
        settings.as_object_mut()?.entry("version").or_insert(json!(1));
    }
    let hooks = object_at(settings, &["hooks"])?;
    for event in host.events() {
        let wanted = handler(host, launcher)?;
        let entries = list_at(hooks, event)?;
        let mut own = entries.iter_mut().filter(|entry| sees_everything(entry)).flat_map(handlers_mut);
        match own.find(|handler| is_own(host, handler)) {
            Some(handler) => handler.as_object_mut()?.extend(wanted.as_object()?.clone()),
            None if is_flat => entries.push(wanted),
            None => entries.push(json!({ "hooks": [wanted] })),
        }
    }
    Some(())
}

/// Takes out sayso's handlers, and the groups and events that held nothing else.
pub(crate) fn remove(settings: &mut Value) {
    let is_sayso = |handler: &Value| Host::ALL.iter().any(|host| is_own(*host, handler));
    let Some(hooks) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return };
    hooks.retain(|_, entries| {
        !is_emptied(entries, |entry| match entry.get_mut("hooks") {
            Some(handlers) => is_emptied(handlers, |handler| is_sayso(handler)),
            None => is_sayso(entry),
        })
    });
}

/// Removes what `goes` from a list, and says whether that was all of it.
fn is_emptied(list: &mut Value, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    list.as_array_mut().filter(|list| !list.is_empty()).is_some_and(|list| {
        list.retain_mut(|item| !goes(item));
        list.is_empty()
    })
}

/// sayso's handler for every tool on `event`.
pub(crate) fn find(host: Host, settings: &Value, event: &str) -> Option<Value> {
    let mut entries = settings.get("hooks")?.get(event)?.as_array()?.clone();
    let mut handlers = entries.iter_mut().filter(|entry| sees_everything(entry)).flat_map(handlers_mut);
    handlers.find(|handler| is_own(host, handler)).cloned()
}

/// Whether the host waits for the handler's answer, and blocks if there is none.
pub(crate) fn fails_closed(host: Host, handler: &Value) -> bool {
    let has = |key, value: Value| handler.get(key) == Some(&value);
    let waits = handler.get("timeout").and_then(Value::as_u64).is_some_and(|given| given >= timeout(host));
    let blocks = match host {
        Host::ClaudeCode | Host::Codex => has("onFailure", json!("block")),
        Host::Copilot => true,
        Host::Cursor => has("failClosed", json!(true)),
        Host::Gemini => cfg!(windows) || command(handler).is_some_and(|command| command.ends_with(OR_REFUSE)),
    };
    waits && blocks && !has("async", json!(true))
}

pub(crate) fn command(handler: &Value) -> Option<&str> {
    handler.get("command")?.as_str()
}

fn handler(host: Host, launcher: &Launcher) -> Option<Value> {
    let (command, timeout) = (command_line(host, launcher)?, timeout(host));
    Some(match host {
        Host::ClaudeCode | Host::Codex => {
            json!({"type": "command", "command": command, "timeout": timeout, "onFailure": "block"})
        }
        Host::Copilot => json!({"type": "command", "command": command, "timeout": timeout}),
        Host::Cursor => json!({"command": command, "timeout": timeout, "failClosed": true}),
        Host::Gemini => {
            let command = command + if cfg!(unix) { OR_REFUSE } else { "" };
            json!({"name": "sayso", "type": "command", "command": command, "timeout": timeout})
        }
    })
}

/// In the host's own unit.
fn timeout(host: Host) -> u64 {
    (host.deadline() + GRACE).as_secs() * if host == Host::Gemini { 1000 } else { 1 }
}

fn command_line(host: Host, launcher: &Launcher) -> Option<String> {
    // Forward slashes suit every shell that a host may use on Windows, where variables reach hooks anyway.
    if cfg!(windows) {
        let program = launcher.program.replace('\\', "/");
        let call = if host == Host::ClaudeCode { "" } else { "& " };
        let program = if program.contains(' ') { format!("{call}\"{program}\"") } else { program };
        return Some(format!("{program} hook {}", host.name()));
    }
    let home = match &launcher.home {
        Some(home) => format!("SAYSO_HOME={} ", shlex::try_quote(home).ok()?),
        None => String::new(),
    };
    Some(format!("{home}{} hook {}", shlex::try_quote(&launcher.program).ok()?, host.name()))
}

/// Only a command that does nothing but run sayso's hook is sayso's to change.
pub(crate) fn is_own(host: Host, handler: &Value) -> bool {
    let words = command(handler).and_then(|command| shlex::split(command.strip_suffix(OR_REFUSE).unwrap_or(command)));
    let words = words.unwrap_or_default();
    let words: Vec<_> = words.iter().skip_while(|word| word.starts_with("SAYSO_HOME=") || *word == "&").collect();
    matches!(words.as_slice(), [program, hook, name] if is_sayso(program) && *hook == "hook" && *name == host.name())
}

fn sees_everything(entry: &Value) -> bool {
    entry.get("matcher").is_none_or(|matcher| matcher == "" || matcher == "*" || matcher == ".*")
}

/// Cursor and Copilot CLI list handlers directly; the others list groups of them.
fn handlers_mut(entry: &mut Value) -> &mut [Value] {
    if entry.get("hooks").is_none() {
        return std::slice::from_mut(entry);
    }
    entry.get_mut("hooks").and_then(Value::as_array_mut).map(Vec::as_mut_slice).unwrap_or_default()
}
