//! Proves a host's hooks.

use std::collections::BTreeSet;
use std::process::Command;

use sayso_hooks::{Host, Moment};
use serde_json::{Value, json};

use super::child::{Child, Ending};
use super::{Canary, Check, Doctor, trust};
use crate::document::Format;
use crate::{Client, hooks};

const INIT: &str = "Run `sayso init`.";

impl Doctor<'_> {
    pub(super) fn hooks(&self, client: Client) -> Vec<Check> {
        let Some((host, path)) = client.host().zip(client.hooks_file()) else { return Vec::new() };
        let settings = match self.read(client, &path, Format::of(&path)) {
            Ok(document) => document.value,
            Err(check) => return vec![check],
        };
        let (mut missing, mut open, mut commands) = (Vec::new(), Vec::new(), BTreeSet::new());
        for event in host.events() {
            let Some(handler) = hooks::find(host, &settings, event) else {
                missing.push(event);
                continue;
            };
            open.extend((!hooks::fails_closed(host, &handler)).then_some(event));
            commands.extend(hooks::command(&handler));
        }
        let mut checks = Vec::new();
        if missing.len() == host.events().len() {
            return vec![Check::failure(format!("{} has no sayso hooks", self.computer.show(&path)), INIT)];
        }
        if !missing.is_empty() {
            checks.push(Check::failure(format!("there is no hook on {}", missing.join(", ")), INIT));
        }
        if !open.is_empty() {
            checks.push(Check::failure(format!("a failure would let calls through on {}", open.join(", ")), INIT));
        }
        checks.extend(self.switched_off(client));
        if sayso_hooks::borrowed_hooks(&self.guard, host) {
            checks.push(Check::warning(
                "an agent that sayso does not know has run these hooks, and its calls were refused",
                "Have it leave these hooks out, or start it with SAYSO_UNKNOWN_AGENT=unguarded.",
            ));
        }
        if host == Host::Codex {
            checks.push(trust::check(self.computer));
        }
        checks.extend(commands.iter().map(|command| self.prove(host, command)));
        checks
    }

    fn switched_off(&self, client: Client) -> Option<Check> {
        let switches: &[(&str, Value)] = &match client {
            Client::ClaudeCode | Client::Copilot => vec![("/disableAllHooks", json!(true))],
            Client::Codex => vec![("/features/hooks", json!(false)), ("/features/codex_hooks", json!(false))],
            Client::Gemini => vec![("/hooksConfig/enabled", json!(false)), ("/hooksConfig/disabled", json!("sayso"))],
            Client::VsCode => vec![("/chat.useHooks", json!(false))],
            _ => Vec::new(),
        };
        switches.iter().find_map(|(pointer, off)| {
            let is_off = |value: &Value| value == off || value.as_array().is_some_and(|names| names.contains(off));
            let (_, file) = self.setting(client, |settings| settings.pointer(pointer).map(is_off)).filter(|it| it.0)?;
            let key = pointer.trim_start_matches('/').replace('/', ".");
            Some(Check::failure("the hooks are switched off", format!("Remove `{key}` from {file}.")))
        })
    }

    fn prove(&self, host: Host, command: &str) -> Check {
        let canary = self.canary(host.name());
        // PowerShell has no `touch`, and sayso's folder may not be read either.
        let program = if cfg!(windows) { "cat" } else { "touch" };
        let path = canary.path.replace(std::path::MAIN_SEPARATOR, "/");
        let forbidden = format!("{program} {}", shlex::try_quote(&path).unwrap_or_default());
        let ask = |line| run(command, &self.payload(host, &canary, line));
        let (ordinary, refused) = match (ask("pwd"), ask(&forbidden)) {
            (Ok(ordinary), Ok(refused)) => (ordinary, refused),
            (Err(cause), _) | (_, Err(cause)) => {
                return Check::failure(format!("cannot run the hook: {cause}"), INIT);
            }
        };
        let succeeded = |ending: &Ending| ending.status.is_some_and(|status| status.success());
        let says_no = |ending: &Ending| ending.output.contains("\"deny\"");
        if ordinary.status.is_none() {
            Check::failure(
                "the hook gave no answer about the command `pwd`",
                "Run `sayso log` to see what it waits for.",
            )
        } else if !succeeded(&ordinary) || says_no(&ordinary) || ordinary.output.contains("\"ask\"") {
            Check::failure(
                format!("the hook fails on an ordinary command: {} {}", ordinary.complaint, ordinary.output),
                INIT,
            )
        } else if says_no(&refused) && self.was_refused(&canary) {
            Check::good("the hook passed an ordinary command and refused the canary")
        } else if self.guard.enforces() {
            let fix = "Run `sayso init`: the hook may use another copy of sayso, or another SAYSO_HOME.";
            Check::failure("the hook did not refuse the canary", fix)
        } else {
            Check::failure("the hook let the canary through", "Remove `mode` from sayso.toml.")
        }
    }

    /// What the host sends before it runs the shell command `line`.
    fn payload(&self, host: Host, canary: &Canary, line: &str) -> Value {
        let traits = host.traits();
        let tool =
            traits.aliases.iter().find(|alias| alias.usual == traits.shell).map_or(traits.shell, |alias| alias.own);
        json!({
            "hook_event_name": host.events().find(|event| host.moment_of(event) == Some(Moment::Call)),
            "session_id": canary.id,
            "cwd": self.computer.home.to_string_lossy(),
            "tool_name": tool,
            "tool_input": {"command": line},
            "tool_use_id": (host != Host::Copilot).then(|| format!("{}-{}", canary.id, line.len())),
        })
    }
}

fn run(command: &str, payload: &Value) -> std::io::Result<Ending> {
    let (shell, flag) = if cfg!(windows) { ("powershell", "-Command") } else { ("/bin/sh", "-c") };
    // PowerShell would take a program in quotes for a string.
    let call = if cfg!(windows) && command.starts_with(['"', '\'']) { "& " } else { "" };
    let mut shell = Command::new(shell);
    // A host that starts from the desktop does not have this terminal's variables.
    if cfg!(unix) {
        shell.env_remove("SAYSO_HOME");
    }
    let mut child = Child::start(shell.args([flag, &format!("{call}{command}")]))?;
    child.send(payload);
    Ok(child.end())
}
