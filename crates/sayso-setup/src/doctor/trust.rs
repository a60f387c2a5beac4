//! Codex runs a hook only once the user has trusted it there. That is the user's to grant, so sayso only asks.

use std::process::Command;

use serde_json::{Value, json};

use super::Check;
use super::child::Child;
use crate::computer::programs;
use crate::{Computer, hooks};

const TRUST: &str = "Start Codex, type /hooks, and trust and enable sayso's hooks.";

pub(super) fn check(computer: &Computer) -> Check {
    let runs = |hook: &Value| {
        hook.get("enabled") == Some(&json!(true))
            && hook.get("trustStatus").is_some_and(|it| it == "trusted" || it == "managed")
    };
    match listed_hooks(computer) {
        Ok(own) if !own.is_empty() && own.iter().all(runs) => Check::good("Codex trusts the hooks"),
        Ok(_) => Check::failure("Codex skips the hooks, since they are not trusted or not enabled", TRUST),
        Err(why) => Check::warning(format!("cannot ask Codex whether it trusts the hooks: {why}"), TRUST),
    }
}

fn listed_hooks(computer: &Computer) -> Result<Vec<Value>, String> {
    let program = programs("codex").into_iter().next().ok_or("codex is not on the path")?;
    // These would have Codex go online.
    let offline = ["features.plugins=false", "features.apps=false", "analytics.enabled=false"];
    let mut command = Command::new(program);
    command.args(offline.iter().flat_map(|setting| ["-c", setting])).arg("app-server").current_dir(&computer.project);
    let mut codex = Child::start(&mut command).map_err(|cause| cause.to_string())?;
    let client = json!({"clientInfo": {"name": "sayso", "version": env!("CARGO_PKG_VERSION")}});
    let listed = codex.request("initialize", client).and_then(|_| {
        codex.send(&json!({"method": "initialized"}));
        codex.request("hooks/list", json!({}))
    });
    codex.end();
    let mut listed = listed?.pointer("/data/0/hooks").and_then(Value::as_array).cloned().ok_or("it listed no hooks")?;
    listed.retain(|hook| hooks::is_own(sayso_hooks::Host::Codex, hook));
    Ok(listed)
}
