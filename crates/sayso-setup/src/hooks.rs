//! sayso's entries among a host's hooks.

use std::time::Duration;

use sayso_hooks::Host;
use serde_json::{Value, json};

use crate::document::{list_at, object_at};
use crate::launcher::{Launcher, is_sayso};
use crate::plugin;

/// sayso refuses at its own deadline; the host waits this much longer, so that it hears the refusal.
const GRACE: Duration = Duration::from_secs(10);

/// Gemini CLI and VS Code have no option to fail closed, but they block on status 2 with a message.
const OR_REFUSE: &str = " || { echo 'sayso could not check this. Run: sayso doctor' >&2; exit 2; }";

/// Adds a handler for each event that lacks one, and brings sayso's earlier ones up to date where they stand.
/// None if the file's hooks have a shape that the host does not document.
pub(crate) fn install(host: Host, settings: &mut Value, launcher: &Launcher) -> Option<()> {
    if host == Host::OpenCode {
        return plugin::install(settings, launcher);
    }
    let host = owner_of_file(host);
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
            Some(handler) => {
                let fields = handler.as_object_mut()?;
                fields.retain(|key, _| key != "args" || wanted.get(key).is_some());
                fields.extend(wanted.as_object()?.clone());
            }
            None if is_flat => entries.push(wanted),
            None => entries.push(json!({ "hooks": [wanted] })),
        }
    }
    Some(())
}

/// VS Code runs Copilot CLI's hook, which knows it by its events.
fn owner_of_file(host: Host) -> Host {
    if host == Host::VsCode { Host::Copilot } else { host }
}

/// Takes out sayso's handlers, and the groups and events that held nothing else.
pub(crate) fn remove(settings: &mut Value) {
    if plugin::is_own(settings) {
        *settings = json!({});
    }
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
    if host == Host::OpenCode {
        return handler(host, &plugin::launcher(settings)?);
    }
    let mut entries = settings.get("hooks")?.get(event)?.as_array()?.clone();
    let mut handlers = entries.iter_mut().filter(|entry| sees_everything(entry)).flat_map(handlers_mut);
    handlers.find(|handler| is_own(owner_of_file(host), handler)).cloned()
}

/// Whether the host waits for the handler's answer, and blocks if there is none.
pub(crate) fn fails_closed(host: Host, handler: &Value) -> bool {
    let has = |key, value: Value| handler.get(key) == Some(&value);
    let waits = handler.get("timeout").and_then(Value::as_u64).is_some_and(|given| given >= timeout(host));
    let blocks = match host {
        Host::ClaudeCode | Host::Codex => has("onFailure", json!("block")),
        Host::Copilot | Host::OpenCode => true,
        Host::Cursor => has("failClosed", json!(true)),
        Host::Gemini | Host::VsCode => cfg!(windows) || command(handler).is_some_and(|it| it.ends_with(OR_REFUSE)),
    };
    waits && blocks && !has("async", json!(true))
}

/// What the handler runs, as a line of shell.
pub(crate) fn command(handler: &Value) -> Option<String> {
    let command = handler.get("command")?.as_str()?;
    let Some(arguments) = handler.get("args").and_then(Value::as_array) else { return Some(command.to_owned()) };
    shlex::try_join(std::iter::once(command).chain(arguments.iter().filter_map(Value::as_str))).ok()
}

fn handler(host: Host, launcher: &Launcher) -> Option<Value> {
    let (command, timeout) = (command_line(host, launcher, cfg!(windows))?, timeout(host));
    let or_refuse = |command: String| command + if cfg!(unix) { OR_REFUSE } else { "" };
    Some(match host {
        Host::ClaudeCode if cfg!(windows) && needs_quotes(&launcher.program) => without_shell(launcher),
        Host::ClaudeCode | Host::Codex => {
            json!({"type": "command", "command": command, "timeout": timeout, "onFailure": "block"})
        }
        Host::Copilot | Host::VsCode => json!({"type": "command", "command": or_refuse(command), "timeout": timeout}),
        Host::Cursor => json!({"command": command, "timeout": timeout, "failClosed": true}),
        Host::Gemini => json!({"name": "sayso", "type": "command", "command": or_refuse(command), "timeout": timeout}),
        Host::OpenCode => json!({"command": command, "timeout": timeout}),
    })
}

/// On Windows, Claude Code runs hooks in Git Bash or in PowerShell, and no quoted program suits both.
fn without_shell(launcher: &Launcher) -> Value {
    let (host, program) = (Host::ClaudeCode, &launcher.program);
    json!({"type": "command", "command": program, "args": ["hook", host.name()], "timeout": timeout(host), "onFailure": "block"})
}

fn needs_quotes(program: &str) -> bool {
    !program.chars().all(|letter| letter.is_alphanumeric() || "\\/:._-~".contains(letter))
}

/// In the host's own unit.
fn timeout(host: Host) -> u64 {
    (host.deadline() + GRACE).as_secs() * if host == Host::Gemini { 1000 } else { 1 }
}

fn command_line(host: Host, launcher: &Launcher, is_windows: bool) -> Option<String> {
    // Forward slashes suit every shell that a host may use on Windows, where variables reach hooks anyway.
    if is_windows {
        let program = launcher.program.replace('\\', "/");
        let program = if needs_quotes(&program) { format!("& \"{program}\"") } else { program };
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
    let words = command(handler).and_then(|line| shlex::split(line.strip_suffix(OR_REFUSE).unwrap_or(&line)));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_a_space_starts_on_windows_and_is_known_again() {
        let launcher = Launcher { program: r"C:\Program Files\sayso.exe".into(), home: None, copy_of: None };
        let line = command_line(Host::Cursor, &launcher, true).unwrap();
        assert_eq!(line, r#"& "C:/Program Files/sayso.exe" hook cursor"#);
        assert!(is_own(Host::Cursor, &json!({ "command": line })));

        let direct = without_shell(&launcher);
        assert!(needs_quotes(&launcher.program) && !needs_quotes(r"C:\Users\Zoë\sayso.exe"));
        assert!(is_own(Host::ClaudeCode, &direct) && fails_closed(Host::ClaudeCode, &direct));
    }
}
