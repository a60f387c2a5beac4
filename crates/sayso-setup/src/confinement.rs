//! What an agent's settings need so that sayso's confinement goes unnoticed.

use std::path::Path;

use sayso::Config;
use sayso_confine::Ticket;
use serde_json::Value;

use crate::Client;
use crate::document::{list_at, object_at};

const RULES: &str = "/permissions/allow";
const EXIT: &str = "Bash(exit)";

/// Why commands are not confined, unless they are.
pub(crate) fn check(config: &Config) -> Result<(), String> {
    config.sandbox.allowances().ok_or("sayso.toml says `sandbox = false`")?;
    let program = std::env::current_exe().map_err(|cause| cause.to_string())?;
    sayso_confine::self_test(&program, &std::env::temp_dir())
}

/// Whether its hooks can have a command run confined.
pub(crate) fn reaches(client: Client) -> bool {
    client.host().is_some_and(|host| host.traits().confines)
}

/// Claude Code checks each part of a command against its rules, also the line that the hook puts before it.
pub(crate) fn allow_first_line(settings: &mut Value, program: &str) -> Option<()> {
    let rules = list_at(object_at(settings, &["permissions"])?, "allow")?;
    for rule in [format!("Bash({}*)", Ticket::command_prefix(Path::new(program))), EXIT.to_owned()] {
        if !rules.iter().any(|known| *known == rule) {
            rules.push(rule.into());
        }
    }
    Some(())
}

pub(crate) fn allows_first_line(settings: &Value) -> Option<()> {
    settings.pointer(RULES)?.as_array()?.iter().any(is_for_first_line).then_some(())
}

pub(crate) fn remove_rule(settings: &mut Value) {
    if let Some(rules) = settings.pointer_mut(RULES).and_then(Value::as_array_mut) {
        rules.retain(|rule| !is_for_first_line(rule));
    }
}

fn is_for_first_line(rule: &Value) -> bool {
    rule.as_str().is_some_and(|rule| rule.contains("sayso") && rule.ends_with(" exec --ticket *)"))
}

/// Another hook of `client`'s that could replace the command that sayso's gives it.
pub(crate) fn rival_hook(client: Client, project: &Path, config: &Config) -> Option<String> {
    sayso_hooks::rival_hook(client.host()?, project, config.sandbox.allowances()?)
}
