//! Proves a set-up. Each door is started exactly as its host would start it, and is sent a canary: a call that
//! would write to sayso's own folder. Nothing carries that call out, and the audit log must show it refused.

mod child;
mod gateway;
mod hook;
mod trust;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use sayso::{Decision, Filter, Guard, Timestamp, secrets, visible};

use crate::document::{Document, Format};
use crate::{Client, Computer, backups, confinement, files, hooks, sandbox, servers};

/// One thing that was looked at. Its text is fit for a terminal.
pub struct Check {
    pub status: Status,
    pub finding: String,
    /// What to do, unless all is well.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Good,
    /// sayso works, but something is beyond it.
    Warning,
    Failure,
}

/// Checks sayso itself, and then each client. `report` gets a heading and its checks as each is done.
pub fn examine(computer: &Computer, chosen: &[Client], mut report: impl FnMut(&str, Vec<Check>)) {
    let guard = match Guard::open_at(&computer.sayso_home) {
        Ok(guard) => guard,
        Err(error) => {
            let finding = format!("cannot start, so every call is refused: {error}");
            return report("sayso", vec![Check::failure(finding, "Correct that file.")]);
        }
    };
    let mut clients = Client::ALL.to_vec();
    clients.retain(|client| if chosen.is_empty() { client.is_installed(computer) } else { chosen.contains(client) });

    let mut own = vec![match guard.check_store() {
        Ok(()) => Check::good(format!("the settings and the store in {} open", computer.show(guard.home()))),
        Err(error) => {
            Check::failure(format!("the store takes no write: {error}"), "Make it writable, or free some space.")
        }
    }];
    if !guard.enforces() {
        own.push(Check::failure("sayso only observes: nothing is refused", "Remove `mode` from sayso.toml."));
    }
    if !guard.config().scanner.enabled {
        own.push(Check::warning("the scanner is off", "Remove `enabled` from [scanner] in sayso.toml."));
    }
    if crate::launcher::is_copy_stale(computer) {
        own.push(Check::warning("agents run a copy of another version of sayso", "Run `sayso init`."));
    }
    let confinement = confinement::check(&guard.config());
    own.push(match &confinement {
        Ok(()) => Check::good("confinement holds: a probe could not get out"),
        Err(why) => Check::warning(
            format!("commands are not confined, because {why}"),
            "Unknown programs ask, and tests and builds can do all that you can. docs/confinement.md says what is needed.",
        ),
    });
    let doctor = Doctor { computer, guard, confines: confinement.is_ok() };
    let configured = if chosen.is_empty() { doctor.configured_servers() } else { Vec::new() };
    if clients.is_empty() && configured.is_empty() {
        own.push(Check::failure("no agent was found", "Start your agent once, then run `sayso init`."));
    }
    // Naming an agent asks for proof that it is guarded.
    let left_out: Vec<Client> =
        clients.iter().copied().filter(|it| chosen.is_empty() && !doctor.is_set_up(*it)).collect();
    if !clients.is_empty() && left_out == clients && configured.is_empty() {
        own.push(Check::failure("no agent is guarded", "Run `sayso init`."));
    }
    own.extend(configured);
    report("sayso", own);

    for client in clients {
        if left_out.contains(&client) {
            let fix = format!("To guard it, run `sayso init {}`.", client.id());
            report(&client.to_string(), vec![Check::warning("is not guarded, since `sayso init` left it out", fix)]);
            continue;
        }
        let mut checks = doctor.hooks(client);
        checks.extend(doctor.servers(client));
        checks.extend(doctor.sandbox(client));
        // A file with both hooks and servers fails to open twice.
        let mut seen = std::collections::HashSet::new();
        checks.retain(|check| seen.insert(check.finding.clone()));
        if checks.is_empty() {
            checks.push(Check::good("has no MCP servers to guard"));
        }
        report(&client.to_string(), checks);
    }
}

struct Doctor<'a> {
    computer: &'a Computer,
    guard: Guard,
    confines: bool,
}

/// One canary, recognisable in the audit log.
struct Canary {
    id: String,
    /// The file that it would write.
    path: String,
    sent: Timestamp,
}

impl Doctor<'_> {
    /// Whether `sayso init` has changed a file of the client's, or its user has put sayso into one.
    fn is_set_up(&self, client: Client) -> bool {
        let value = |path: &Path| {
            let text = files::read(path).ok().flatten()?;
            Some(Document::parse(Format::of(path), &text).ok()?.value)
        };
        let has_hooks = client.host().zip(client.hooks_file().and_then(|path| value(&path)));
        let has_gateway = |settings: serde_json::Value| {
            servers::places(&settings).iter().filter_map(|place| place.entry(&settings)).any(servers::runs_sayso)
        };
        backups::all(self.computer).unwrap_or_default().iter().any(|backup| backup.client == Some(client))
            || has_hooks
                .is_some_and(|(host, file)| host.events().any(|event| hooks::find(host, &file, event).is_some()))
            || client.server_files(self.computer).iter().filter_map(|file| value(&file.path)).any(has_gateway)
    }

    /// A file as `client` would read it. A missing one is empty.
    fn read(&self, client: Client, path: &Path, format: Format) -> Result<Document, Check> {
        let shown = self.computer.show(path);
        let text = files::read(path).map_err(|cause| cause.to_string());
        let document = text.and_then(|text| Document::parse(format, &text.unwrap_or_default()));
        let document =
            document.map_err(|why| Check::failure(format!("cannot read {shown}: {why}"), "Correct that file."))?;
        match client.chokes_on(&document) {
            Some(what) => {
                Err(Check::failure(format!("{client} ignores {shown}, which has {what}"), format!("Remove {what}.")))
            }
            None => Ok(document),
        }
    }

    /// What the settings file with the last word says, and which file that is.
    fn setting<T>(&self, client: Client, read: impl Fn(&serde_json::Value) -> Option<T>) -> Option<(T, String)> {
        let said = |path: &Path| {
            Some((read(&self.read(client, path, Format::of(path)).ok()?.value)?, self.computer.show(path)))
        };
        client.settings_files(self.computer).iter().rev().find_map(|path| said(path.as_path()))
    }

    fn sandbox(&self, client: Client) -> Option<Check> {
        let setting = self.setting(client, |settings| sandbox::is_on(client, settings));
        let is_on = setting.as_ref().map_or(sandbox::is_on_by_default(client), |(is_on, _)| *is_on);
        if self.confines && confinement::reaches(client) {
            return Some(self.confinement(client, is_on && sandbox::lacks(client).is_none()));
        }
        if !sandbox::exists(client) {
            return None;
        }
        let uncontained = "nothing contains a program once it runs";
        Some(match (is_on, sandbox::lacks(client), setting) {
            (true, None, _) if client == Client::Cursor => {
                Check::good("sandbox.json leaves the sandbox to the run mode")
            }
            (true, None, _) => Check::good("the sandbox is on"),
            (true, Some(needed), _) => {
                Check::warning(format!("the sandbox cannot start: {uncontained}"), format!("Install {needed}."))
            }
            (false, needed, setting) => {
                let install = needed.map(|needed| format!("Install {needed}. ")).unwrap_or_default();
                let switch = setting.map_or("Run `sayso init`.".into(), |(_, file)| format!("Switch it on in {file}."));
                Check::warning(format!("the sandbox is off: {uncontained}"), install + &switch)
            }
        })
    }

    fn confinement(&self, client: Client, has_own_sandbox: bool) -> Check {
        if has_own_sandbox {
            Check::good("its own sandbox holds commands in place of sayso's, so unknown programs ask")
        } else if let Some(hook) = confinement::rival_hook(client, &self.computer.project, &self.guard.config()) {
            let advice =
                "If it never changes a command, add it to `hooks_that_do_not_rewrite` under [sandbox] in sayso.toml.";
            Check::warning(
                format!("the hook `{hook}` could replace a confined command, so unknown programs ask"),
                advice,
            )
        } else if client == Client::ClaudeCode && self.setting(client, confinement::allows_first_line).is_none() {
            Check::warning("commands are confined, but it asks about each for that reason", "Run `sayso init`.")
        } else {
            Check::good("commands are confined")
        }
    }

    fn canary(&self, door: &str) -> Canary {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let id = format!("sayso-doctor-{:.8}", blake3::hash(format!("{door}{now:?}").as_bytes()).to_hex());
        Canary { path: self.guard.home().join(&id).to_string_lossy().into_owned(), id, sent: Timestamp::now() }
    }

    /// Whether this installation's gate refused the canary. A door that merely fails would refuse it too.
    fn was_refused(&self, canary: &Canary) -> bool {
        let filter = Filter { decision: Some(Decision::Deny), since: Some(canary.sent), ..Filter::default() };
        let records = self.guard.log(&filter).unwrap_or_default();
        records.iter().any(|record| {
            matches!(&record.event, sayso::Event::Call { call, .. } if call.arguments.to_string().contains(&canary.id))
        })
    }
}

impl Check {
    fn good(finding: impl AsRef<str>) -> Self {
        Self { status: Status::Good, finding: shown(finding.as_ref()), fix: None }
    }

    fn warning(finding: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { status: Status::Warning, ..Self::failure(finding, fix) }
    }

    fn failure(finding: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { status: Status::Failure, finding: shown(finding.as_ref()), fix: Some(shown(fix.as_ref())) }
    }
}

/// Findings quote file names and what servers said.
fn shown(text: &str) -> String {
    let line = secrets::redact(text).split_whitespace().collect::<Vec<_>>().join(" ");
    visible(&line.chars().take(600).collect::<String>()).into_owned()
}
