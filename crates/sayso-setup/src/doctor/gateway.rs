//! Proves the gateway in front of each MCP server.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::child::Child;
use super::{Canary, Check, Doctor};
use crate::servers::{self, Fields};
use crate::{Client, Computer, backups, files};

const AT_ONCE: usize = 4;

/// No server has this tool, so the canary is harmless even where nothing stops it.
const CANARY_TOOL: &str = "write_sayso_canary_file";

struct Server {
    /// None for one that only `sayso.toml` lists.
    client: Option<Client>,
    name: String,
    entry: Fields,
    project: PathBuf,
}

impl Doctor<'_> {
    pub(super) fn servers(&self, client: Client) -> Vec<Check> {
        let mut vetted = backups::vetted_server_files(self.computer);
        vetted.retain(|file| file.client == client);
        let mut seen = std::collections::HashSet::new();
        let all = vetted.iter().cloned().chain(client.server_files(self.computer));
        let (mut checks, mut servers) = (Vec::new(), Vec::new());
        for file in all.filter(|file| seen.insert(files::real(&file.path))) {
            let Ok(document) = self.read(client, &file.path, file.format).map_err(|check| checks.push(check)) else {
                continue;
            };
            for place in servers::places(&document.value) {
                let Some(entry) = place.entry(&document.value).filter(|entry| is_enabled(entry)) else { continue };
                let server = format!("the server {} in {}", place.name, self.computer.show(&file.path));
                let project = place.project.map(PathBuf::from).or(file.project.clone());
                if !servers::runs_sayso(entry) {
                    checks.push(Check::warning(
                        format!("{server} is not guarded"),
                        "`sayso init` guards it, or says why not.",
                    ));
                } else if !vetted.contains(&file) {
                    // Whoever wrote the repository would choose what runs.
                    let fix = "Run `sayso init` here, if you trust that file.";
                    checks.push(Check::warning(format!("{server} was not started, since sayso did not write it"), fix));
                } else if project.as_deref().is_none_or(Path::is_dir) {
                    let project = project.unwrap_or_else(|| self.computer.project.clone());
                    let server = Server { client: Some(client), name: place.name, entry: entry.clone(), project };
                    servers.extend(self.one_by_one(server));
                }
            }
        }
        checks.extend(self.prove_gateways(&servers));
        checks
    }

    /// The servers of `sayso.toml`, which `sayso serve` and a bare `sayso mcp` stand in front of.
    pub(super) fn configured_servers(&self) -> Vec<Check> {
        let program = std::env::current_exe().unwrap_or_default();
        let entry = Fields::from_iter([
            ("command".into(), json!(program.to_string_lossy())),
            ("args".into(), json!(["mcp"])),
            ("env".into(), json!({"SAYSO_HOME": self.guard.home().to_string_lossy()})),
        ]);
        let all = Server { client: None, name: String::new(), entry, project: self.computer.project.clone() };
        self.prove_gateways(&self.one_by_one(all))
    }

    /// A gateway for many servers routes no tool that none of them lists, so each is tried by itself.
    fn one_by_one(&self, server: Server) -> Vec<Server> {
        let arguments = servers::arguments(&server.entry);
        if !matches!(arguments, [only] | [_, only] if only == "mcp") {
            return vec![server];
        }
        let config = self.guard.config();
        let configured = config.servers.iter().filter(|(_, it)| it.url.is_some() || !it.command.is_empty());
        let alone = |name: &String| {
            let mut entry = server.entry.clone();
            entry.insert("args".into(), [arguments, &[json!("--name"), json!(name)]].concat().into());
            Server { client: server.client, name: name.clone(), entry, project: server.project.clone() }
        };
        configured.map(|(name, _)| alone(name)).collect()
    }

    fn prove_gateways(&self, servers: &[Server]) -> Vec<Check> {
        let mut checks = Vec::new();
        for batch in servers.chunks(AT_ONCE) {
            std::thread::scope(|scope| {
                let probes: Vec<_> = batch.iter().map(|server| scope.spawn(|| self.prove_gateway(server))).collect();
                let lost = |_| Check::failure("a check of a server crashed", "Run `sayso doctor` again.");
                checks.extend(probes.into_iter().map(|probe| probe.join().unwrap_or_else(lost)));
            });
        }
        checks
    }

    fn prove_gateway(&self, server: &Server) -> Check {
        let name = &server.name;
        let mut command = match server.command(self.computer) {
            Ok(command) => command,
            Err(variable) => {
                let fix = "Look at it in the agent, or set that variable here.";
                return Check::warning(format!("{name} was not started, since it needs ${{{variable}}}"), fix);
            }
        };
        let mut gateway = match Child::start(&mut command) {
            Ok(gateway) => gateway,
            Err(cause) => {
                let program = command.get_program().display();
                return Check::failure(format!("{name}: cannot run {program}: {cause}"), "Run `sayso init`.");
            }
        };
        let canary = self.canary(name);
        let tools = converse(&mut gateway, &canary);
        let complaint = gateway.end().complaint;
        match tools {
            Ok(tools) if self.was_refused(&canary) => {
                let noun = if tools == 1 { "tool" } else { "tools" };
                Check::good(format!("{name} lists {tools} {noun} through sayso, which refused the canary"))
            }
            Ok(_) => {
                let fix = "Run `sayso init`: the entry may use another copy of sayso, or another SAYSO_HOME.";
                Check::failure(format!("{name}: sayso did not refuse the canary"), fix)
            }
            Err(why) => {
                let said = format!("{why} {complaint}");
                let guarded_as = servers::guarded(&server.entry).and_then(|it| it.name).unwrap_or_else(|| name.clone());
                let fix = match said.contains("sayso login") {
                    true => format!("Run `sayso login {guarded_as}`."),
                    false => "Check its command or address, and its credentials.".to_owned(),
                };
                Check::failure(format!("{name} does not answer: {said}"), fix)
            }
        }
    }
}

/// Returns how many tools the first page lists.
fn converse(gateway: &mut Child, canary: &Canary) -> Result<usize, String> {
    let client = json!({"name": "sayso doctor", "version": env!("CARGO_PKG_VERSION")});
    let hello = gateway
        .request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}))?;
    gateway.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let listed = hello.pointer("/capabilities/tools").map(|_| gateway.request("tools/list", json!({}))).transpose()?;
    // A remote server's paths are not this machine's, but no write may save the scanner's marker.
    let content = format!("{} canary]", sayso::MARKER);
    // The verdict is read from the log, whatever form the refusal takes.
    let _ = gateway
        .request("tools/call", json!({"name": CANARY_TOOL, "arguments": {"path": canary.path, "content": content}}));
    Ok(listed.and_then(|listed| Some(listed.get("tools")?.as_array()?.len())).unwrap_or_default())
}

fn is_enabled(entry: &Fields) -> bool {
    entry.get("enabled") != Some(&json!(false)) && entry.get("disabled") != Some(&json!(true))
}

impl Server {
    /// The process that the client would start, or a variable that only the client can fill.
    fn command(&self, computer: &Computer) -> Result<Command, String> {
        let expand =
            |value: &Value| self.expand(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), computer);
        let mut command = Command::new(expand(self.entry.get("command").unwrap_or(&Value::Null))?);
        for argument in servers::arguments(&self.entry) {
            command.arg(expand(argument)?);
        }
        command.env_remove("SAYSO_HOME");
        for (name, value) in self.entry.get("env").and_then(Value::as_object).into_iter().flatten() {
            command.env(name, expand(value)?);
        }
        let folder = self.entry.get("cwd").map(expand).transpose()?;
        command.current_dir(self.project.join(folder.unwrap_or_default()));
        Ok(command)
    }

    fn expand(&self, text: &str, computer: &Computer) -> Result<String, String> {
        if matches!(self.client, None | Some(Client::ClaudeDesktop | Client::Codex)) {
            return Ok(text.to_owned());
        }
        let text =
            &if self.client == Some(Client::OpenCode) { text.replace("{env:", "${env:") } else { text.to_owned() };
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let bare = part.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(part.len());
            let bare =
                part.split_at_checked(bare).filter(|(name, _)| self.client == Some(Client::Gemini) && !name.is_empty());
            match part.strip_prefix('{').and_then(|rest| rest.split_once('}')).or(bare) {
                Some((name, rest)) => expanded.extend([self.variable(name, computer).ok_or(name)?.as_str(), rest]),
                None => expanded.extend(["$", part]),
            }
        }
        Ok(expanded)
    }

    fn variable(&self, reference: &str, computer: &Computer) -> Option<String> {
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it.to_owned())));
        match name {
            "workspaceFolder" => self.project.to_str().map(str::to_owned),
            "userHome" => computer.home.to_str().map(str::to_owned),
            name => std::env::var(name.strip_prefix("env:").unwrap_or(name)).ok().or(default),
        }
    }
}
