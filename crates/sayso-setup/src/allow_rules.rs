//! The permissions that follow from the allow rules which the user has given their agents.
//!
//! Only sites, programs and packages carry over. A rule such as `Bash(git push:*)` names no target, so as a permission it
//! would serve an attacker too.

use std::path::Path;

use sayso::{Effect, Gate, GateSettings, InMemory, NoMachine, Permission, Scene, ToolCall};
use serde_json::{Value, json};

use crate::computer::is_tracked;
use crate::{Client, Computer, files};

/// What the rules allow, and the gate would ask about although it has the permissions in `given`.
pub fn proposed_permissions(computer: &Computer, given: &[Permission]) -> Vec<Permission> {
    let settings = GateSettings { allow: given.to_vec(), ..GateSettings::default() };
    let Ok(gate) = Gate::new(&settings, &[], [0; 32]) else { return Vec::new() };
    let mut proposed = Vec::new();
    for call in allowed_calls(computer) {
        let scene = &mut Scene { memory: &mut InMemory::default(), machine: &NoMachine, now: 0 };
        let Ok(judgement) = gate.judge(scene, &call, &[]) else { continue };
        for permission in judgement.always.into_iter().filter_map(|permission| narrow(permission, &call)) {
            if !proposed.contains(&permission) {
                proposed.push(permission);
            }
        }
    }
    proposed
}

/// A rule for `curl` with one address says nothing of that site's other pages.
fn narrow(permission: Permission, call: &ToolCall) -> Option<Permission> {
    // A rule for one subcommand says nothing of the program's others.
    let is_whole_program =
        call.arguments.get("command").and_then(Value::as_str).is_some_and(|line| !line.trim().contains(' '));
    let is_code = |argument: &String| (argument == "program" && is_whole_program) || argument == "package";
    match permission.effect {
        Effect::Fetch => (call.tool == "WebFetch").then_some(permission),
        Effect::Unknown => permission.arguments.keys().any(is_code).then_some(permission),
        _ => None,
    }
}

/// One call for each rule. A file that git tracks is left out, since whoever can commit can write it.
fn allowed_calls(computer: &Computer) -> Vec<ToolCall> {
    let text_of = |path: &Path| files::read(path).ok().flatten().filter(|_| !is_shared(path, computer));
    let mut paths = Client::ClaudeCode.settings_files(computer);
    paths.extend(Client::Gemini.settings_files(computer));
    paths.push(Client::Cursor.folder(computer).join("cli-config.json"));
    let mut calls = Vec::new();
    for text in paths.iter().filter_map(|path| text_of(path)) {
        let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let lists = ["/permissions/allow", "/tools/allowed"].map(|list| settings.pointer(list)?.as_array());
        calls.extend(lists.into_iter().flatten().flatten().filter_map(|rule| call_of(rule.as_str()?)));
    }
    let of_codex = text_of(&Client::Codex.folder(computer).join("rules/default.rules")).unwrap_or_default();
    calls.extend(of_codex.lines().filter_map(call_of_codex_rule));
    calls
}

fn is_shared(path: &Path, computer: &Computer) -> bool {
    computer.project != computer.home && path.starts_with(&computer.project) && is_tracked(path)
}

/// `WebFetch(domain:docs.example)`, `Bash(acme build:*)`, or the like in Gemini CLI and Cursor.
fn call_of(rule: &str) -> Option<ToolCall> {
    let (tool, inside) = rule.trim().strip_suffix(')')?.split_once('(')?;
    match tool {
        "WebFetch" => {
            let site = inside.trim_start_matches("domain:");
            let is_plain = site.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            is_plain.then(|| ToolCall::new("", tool, json!({ "url": format!("https://{site}/page") })))
        }
        "Bash" | "Shell" | "run_shell_command" | "ShellTool" => {
            command(inside.trim_end_matches('*').trim_end_matches(':'))
        }
        _ => None,
    }
}

/// `prefix_rule(pattern=["acme", "build"], decision="allow")`, as Codex writes it.
fn call_of_codex_rule(line: &str) -> Option<ToolCall> {
    let words = line.trim().strip_prefix("prefix_rule(pattern=")?.strip_suffix(r#", decision="allow")"#)?;
    let words: Vec<String> = serde_json::from_str(words).ok()?;
    command(&shlex::try_join(words.iter().map(String::as_str)).ok()?)
}

fn command(line: &str) -> Option<ToolCall> {
    (!line.contains('*')).then(|| ToolCall::new("", "Bash", json!({ "command": line })))
}
