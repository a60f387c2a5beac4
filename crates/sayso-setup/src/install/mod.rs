//! Planning `sayso init`.

mod drafts;
mod keyring;
mod permissions;
mod planner;

use std::path::PathBuf;

use sayso::{Effect, Permission, visible};
use serde_json::Value;

use self::drafts::Drafts;
use crate::clients::ServerFile;
use crate::computer::is_tracked;
use crate::document::{list_at, object_at};
use crate::launcher::Launcher;
use crate::servers::{self, ServerList};
use crate::{Client, Computer, Error, Plan, backups, confinement, files, hooks, sandbox};

/// What the command line settles.
#[derive(Default)]
pub struct Options {
    /// The clients to set up; if empty, all that are found.
    pub clients: Vec<Client>,
    /// Servers to leave alone, by name.
    pub skip: Vec<String>,
    /// Whether to change project files that git tracks.
    pub tracked: bool,
    /// The program that hosts are to run, in place of this one.
    pub program: Option<PathBuf>,
}

/// The user's choices. Each is asked for only where it matters.
pub trait Answers {
    /// Whether to switch on the sandbox of `client`.
    fn sandbox(&mut self, client: Client) -> Result<bool, Error>;
    /// Whether to move these tokens, each named as `server/KEY`, to the keyring.
    fn move_tokens(&mut self, names: &[String]) -> Result<bool, Error>;
    /// Which agent's command is to be the planner. `offered` is the first that is installed, unless there is a planner.
    fn planner(&mut self, offered: Option<Client>) -> Result<Option<Client>, Error>;
    /// The recipients that an agent may message unasked. `is_useful` is true if a server was just guarded for a
    /// client that never shows sayso the user's words.
    fn recipients(&mut self, is_useful: bool) -> Result<Vec<String>, Error>;
    /// Whether to add these permissions, which follow from the agents' own allow rules.
    fn permissions(&mut self, proposed: &[Permission]) -> Result<bool, Error>;
}

struct Installer<'a> {
    computer: &'a Computer,
    options: &'a Options,
    launcher: Launcher,
    drafts: Drafts,
    plan: Plan,
    needs_permissions: bool,
    /// The names given to `--skip` that no server has had so far.
    unmatched_skips: Vec<String>,
}

impl Plan {
    /// Plans to put sayso in front of the clients on this computer.
    pub fn install(computer: &Computer, options: &Options, answers: &mut dyn Answers) -> Result<Self, Error> {
        let earlier = backups::all(computer)?;
        let is_chosen = |client: &Client| options.clients.is_empty() || options.clients.contains(client);
        let clients: Vec<_> = match options.clients.is_empty() {
            true => Client::ALL.into_iter().filter(|client| client.is_installed(computer)).collect(),
            false => Client::ALL.into_iter().filter(is_chosen).collect(),
        };
        let mut installer = Installer {
            computer,
            options,
            launcher: Launcher::choose(computer, options.program.as_deref())?,
            drafts: Drafts::default(),
            plan: Plan { clients: clients.clone(), ..Plan::default() },
            needs_permissions: false,
            unmatched_skips: options.skip.clone(),
        };
        installer.own_settings()?;
        let confines = sayso::read_config(&computer.sayso_home).is_ok_and(|config| confinement::check(&config).is_ok());

        let mut server_files: Vec<_> = Client::ALL.iter().flat_map(|client| client.server_files(computer)).collect();
        server_files.extend(earlier.iter().filter_map(backups::Backup::project_file));
        server_files.sort_by_key(|file| file.project.is_some());
        let mut seen = std::collections::HashSet::new();
        server_files.retain(|file| file.path.exists() && seen.insert(files::real(&file.path)));

        for file in server_files.iter().filter(|file| is_chosen(&file.client)) {
            installer.guard_servers(file, earlier.iter().any(|backup| backup.path == files::real(&file.path)));
        }
        for name in std::mem::take(&mut installer.unmatched_skips) {
            installer.plan.advise(format!("Check `--skip {}`: no server has that name.", visible(&name)));
        }
        for client in clients {
            installer.add_hooks(client);
            let is_confined = confines && confinement::reaches(client);
            if is_confined {
                installer.prepare_confinement(client);
            }
            // Seatbelt holds only some commands for sayso, and all for an agent's own sandbox.
            if !is_confined || cfg!(target_os = "macos") {
                installer.offer_sandbox(client, answers)?;
            }
            installer.plan.unprotected.push(format!("{client}: {}", client.beyond_reach()));
        }
        installer.offer_planner(answers)?;
        installer.offer_keyring(&server_files, answers)?;
        installer.offer_permissions(answers)?;
        installer.allow_sending(answers.recipients(installer.needs_permissions)?)?;

        let Installer { launcher, drafts, mut plan, .. } = installer;
        drafts.finish(computer, &earlier, &mut plan)?;
        plan.launcher = Some(launcher).filter(|_| !plan.changes.is_empty() || !earlier.is_empty());
        Ok(plan)
    }
}

impl Installer<'_> {
    /// A `sayso.toml` that cannot be read would make every hook refuse, so it stops the whole set-up.
    fn own_settings(&mut self) -> Result<&mut Value, Error> {
        let path = self.computer.sayso_home.join("sayso.toml");
        let refuse = |why: String| Error::Other(format!("cannot use {}: {why}", path.display()));
        let draft = self.drafts.open(&path, None, None).map_err(refuse)?;
        sayso::Config::parse("sayso.toml", &draft.found.text).map_err(|error| refuse(error.to_string()))?;
        Ok(&mut draft.value)
    }

    fn guard_servers(&mut self, file: &ServerFile, was_changed_before: bool) {
        let Ok(draft) = self.drafts.open_as(&file.path, file.format, Some(file.client), file.project.as_deref()) else {
            return;
        };
        let mut settings = draft.value.clone();
        let places = servers::places(&settings);
        if !places.is_empty() && !self.plan.clients.contains(&file.client) {
            self.plan.clients.push(file.client);
        }
        let is_shared =
            file.project.is_some() && !self.options.tracked && !was_changed_before && is_tracked(&file.path);
        for place in places {
            self.unmatched_skips.retain(|name| *name != place.name);
            if let Err(why) = self.guard_server(file.client, &place, &mut settings, is_shared) {
                let (name, path) = (visible(&place.name), self.computer.show(&file.path));
                let hooks = if file.client.host().is_some() { " Hooks still check its calls." } else { "" };
                self.plan
                    .unprotected
                    .push(format!("{}: the server {name} in {path}, since {why}.{hooks}", file.client));
            }
        }
        self.drafts.set(&file.path, settings);
    }

    fn guard_server(
        &mut self,
        client: Client,
        place: &ServerList,
        settings: &mut Value,
        is_shared: bool,
    ) -> Result<(), &'static str> {
        let entry = place.entry_mut(settings).ok_or("it is not a table")?;
        if servers::runs_sayso(entry) {
            if servers::guarded(entry).is_some() && !is_shared {
                servers::point_at(entry, &self.launcher);
            }
            return Ok(());
        }
        if self.options.skip.contains(&place.name) {
            return Err("you skipped it");
        }
        if is_shared {
            return Err("git tracks that file and sayso's path is yours alone (--tracked changes it anyway)");
        }
        let name = self.free_name(&place.name);
        let may_need_login = !["command", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"]
            .iter()
            .any(|key| entry.contains_key(*key));
        *entry = servers::guard(client, &name, entry, &self.launcher)?;
        self.needs_permissions |= client.host().is_none();
        if may_need_login {
            let name = shlex::try_quote(&name).unwrap_or_default();
            self.plan.advise(format!("If {0} needs a sign-in, run `sayso login {0}`.", visible(&name)));
        }
        Ok(())
    }

    fn add_hooks(&mut self, client: Client) {
        let Some((host, path)) = client.host().zip(client.hooks_file()) else { return };
        let Ok(draft) = self.drafts.open(&path, Some(client), None) else { return };
        let mut settings = draft.value.clone();
        if hooks::install(host, &mut settings, &self.launcher).is_none() {
            let path = self.computer.show(&path);
            return self
                .plan
                .problems
                .push(format!("{path} got no hooks: what it holds does not have the usual form."));
        }
        if client == Client::Codex && settings != draft.value {
            self.plan.advise("Codex skips new hooks until you trust them: start it, and type /hooks.".into());
        }
        draft.value = settings;
    }

    fn prepare_confinement(&mut self, client: Client) {
        if client == Client::ClaudeCode
            && let Some(path) = client.hooks_file()
            && let Ok(draft) = self.drafts.open(&path, Some(client), None)
        {
            confinement::allow_first_line(&mut draft.value, &self.launcher.program);
        }
    }

    fn offer_sandbox(&mut self, client: Client, answers: &mut dyn Answers) -> Result<(), Error> {
        let Some(path) = client.settings_files(self.computer).into_iter().next().filter(|_| sandbox::exists(client))
        else {
            return Ok(());
        };
        let Ok(draft) = self.drafts.open(&path, Some(client), None) else { return Ok(()) };
        let mut is_on = sandbox::is_on(client, &draft.value).unwrap_or(sandbox::is_on_by_default(client));
        if !is_on && sandbox::can_be_offered(client) && answers.sandbox(client)? {
            is_on = sandbox::switch_on(client, &mut draft.value).is_some();
        }
        let why = match sandbox::lacks(client) {
            Some(needed) if is_on => format!("needs {needed}"),
            Some(needed) => format!("is off and needs {needed}"),
            None if is_on => return Ok(()),
            None => "is off".to_owned(),
        };
        self.plan.unprotected.push(format!("{client}: what a program does once it runs, since the sandbox {why}"));
        Ok(())
    }

    fn allow_sending(&mut self, mut to: Vec<String>) -> Result<(), Error> {
        let settings = self.own_settings()?;
        let existing: Vec<Permission> =
            serde_json::from_value(settings.get("allow").cloned().unwrap_or_default()).unwrap_or_default();
        let permission = |to| Permission::new(Effect::Send, to);
        to.retain(|target| !existing.iter().any(|it| *it == permission(it.to.clone()) && it.to.contains(target)));
        // With no targets, the permission would cover them all.
        if !to.is_empty()
            && let Some(allowed) = object_at(settings, &[]).and_then(|settings| list_at(settings, "allow"))
        {
            allowed.extend(serde_json::to_value(permission(to)));
        }
        Ok(())
    }
}
