//! Decides whether a request is an errand, and what that gets.
//!
//! The agent's code can make any request. So an errand takes only its words and its folder from the request, and its
//! program and variables from `sayso exec`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::errands::{self, Request};
use super::launch::{ErrandRights, Launch};
use super::zones::{Zone, Zones};
use crate::errand::{self, Callbacks, Errands, Folder};
use crate::git::{self, Git};
use crate::project::real;
use crate::rights::{Change, Extent};
use crate::{Doing, Error, Job, Rights};

const HOOKS_FOLDER: &str = "GIT_CONFIG_PARAMETERS";

pub enum Plan {
    Confined(Box<Launch>),
    Unconfined(Box<Command>),
}

pub fn plan(parent: &Launch, zones: &Zones, request: Request) -> Result<Option<Plan>, Error> {
    let command = |program: OsString| [program].into_iter().chain(request.arguments.iter().map(Into::into)).collect();
    if parent.errand.is_some() {
        // A callback gets no right, so whatever it asks for may run.
        let rights = Rights { frozen: parent.job.rights.frozen.clone(), ..Rights::default() };
        let job = Job { command: command(request.program.clone().into()), rights, ..parent.job.clone() };
        let variables = request
            .variables
            .iter()
            .filter(|(name, _)| ![HOOKS_FOLDER, "npm_config_script_shell"].contains(&name.as_str()));
        let variables = variables.map(|(name, value)| (name.into(), value.into())).collect();
        return Ok(Some(Plan::Confined(Launch::plain(job, request.folder, variables).into())));
    }
    let settings = Vec::from_iter(parent.variables.values().map(|value| value.to_string_lossy().into_owned()));
    let is_where_line_started = request.folder == parent.folder && parent.folder.starts_with(&parent.job.project.root);
    let folder = Folder { path: &request.folder.to_string_lossy(), is_where_line_started };
    let set = parent.job.rights.errands.find(&request.program, &request.arguments, folder, &settings);
    let search_path = zones.safe_search_path();
    let program = search_path.iter().map(|folder| folder.join(&request.program)).find(|path| path.is_file());
    let program = program.filter(|program| matches!(zones.zone(&real(program)).1, Zone::ReadOnly | Zone::Layer));
    let (Some(set), Some(kind), Some(program)) = (set, errand::kind_of(&request.program), program) else {
        return Ok(None);
    };

    let mut variables = parent.variables.clone();
    variables.extend(set.iter().map(|(name, value)| (name.into(), value.into())));
    variables
        .insert("PATH".into(), std::env::join_paths(&search_path).map_err(std::io::Error::other).doing("set PATH")?);
    variables.insert("PWD".into(), request.folder.clone().into());
    if kind.unconfined {
        let mut command = Command::new(program);
        command.args(&request.arguments).current_dir(&request.folder).env_clear().envs(variables);
        return Ok(Some(Plan::Unconfined(command.into())));
    }

    let credentials = Vec::from_iter(kind.credentials.iter().map(|path| real(&sayso::expand_tilde(path.as_ref()))));
    if let Some(word) = request.arguments.iter().find(|word| leads_into(word, &request.folder, &credentials)) {
        return Err(Error::Unavailable(format!("{} is a link to a credential", sayso::visible(word))));
    }
    let mut rights = Rights { errands: Errands::default(), ..parent.job.rights.clone() };
    rights.changes.extend(credentials.iter().map(|path| Change { path: path.clone(), extent: Extent::Everything }));
    rights.variables.extend(kind.variables.iter().chain(set.iter().map(|(name, _)| name)).cloned());
    let job = Job { command: command(program.into()), rights, ..parent.job.clone() };
    let errand = Some(ErrandRights { credentials, ..ErrandRights::default() });
    let mut launch = Launch { job, folder: request.folder.clone(), variables, errand, asks: true };
    match kind.callbacks {
        Some(Callbacks::Git) if prepare_git(&mut launch, &Git { search_path }, &request).is_none() => return Ok(None),
        Some(Callbacks::Npm) => {
            launch.variables.insert("npm_config_script_shell".into(), errands::callbacks_folder().join("sh").into());
            launch.errand.get_or_insert_default().callbacks.push("/bin/sh".into());
        }
        _ => {}
    }
    Ok(Some(Plan::Confined(launch.into())))
}

/// Whether `word` names a file that is a credential only by way of a link, which the gate may not have seen.
fn leads_into(word: &str, folder: &Path, credentials: &[PathBuf]) -> bool {
    let is_credential = |path: &Path| credentials.iter().any(|credential| path.starts_with(credential));
    let named = folder.join(word.rsplit(['=', '@']).next().unwrap_or(word));
    let is_named_openly =
        named.iter().any(|name| credentials.iter().any(|credential| credential.file_name() == Some(name)));
    !is_named_openly && is_credential(&real(&named))
}

/// git obeys its repository, so that must be one whose settings no command could change.
fn prepare_git(launch: &mut Launch, git: &Git, request: &Request) -> Option<()> {
    let (words, project) = (errand::from_subcommand(&request.arguments), launch.job.project.clone());
    let options = request.arguments.get(..request.arguments.len() - words.len())?;
    let chosen = options.array_windows().filter(|[option, _]| option == "-C" && request.program == "git");
    let folder = chosen.fold(request.folder.clone(), |folder, [_, next]| folder.join(next)).canonicalize().ok()?;
    let mut set = |name: &str, value: OsString| launch.variables.insert(name.into(), value);
    set(HOOKS_FOLDER, format!("'core.hooksPath={}'", errands::callbacks_folder().display()).into());
    set("GIT_ALLOW_PROTOCOL", "https:ssh:http:git".into());
    launch.job.rights.read.push(real(&sayso::expand_tilde("~/.gitconfig".as_ref())));
    let rights = launch.errand.as_mut()?;
    launch.job.rights.fetches = true;
    if words.iter().take(2).any(|word| word == "clone") {
        return (request.program != "git" || words.iter().any(|word| !git::is_local(word))).then_some(());
    }
    if !folder.starts_with(&project.root) || project.is_too_wide() {
        return None;
    }
    let ask = |arguments: &[&str]| git.run(&folder, arguments, b"").map(|output| output.trim().to_owned());
    let hooks = ask(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).unwrap_or_default();
    let hooks = fs::read_dir(hooks).into_iter().flatten().flatten().map(|entry| entry.path());
    rights
        .callbacks
        .extend(hooks.filter(|hook| {
            hook.extension().is_none() && rustix::fs::access(hook, rustix::fs::Access::EXEC_OK).is_ok()
        }));
    let is_projects_own = ask(&["rev-parse", "--show-toplevel"]).is_some_and(|top| project.root == top);
    if is_projects_own {
        // Otherwise another process could move the folder into a repository of its own making.
        launch.variables.extend([
            ("GIT_DIR".into(), project.git_folder()?.into()),
            ("GIT_WORK_TREE".into(), project.root.clone().into()),
        ]);
        if words.starts_with(&["submodule".into(), "add".into()]) {
            launch
                .job
                .rights
                .changes
                .push(Change { path: project.root.join(".gitmodules"), extent: Extent::Everything });
        }
    }
    if request.program != "git"
        || !words.first().is_some_and(|word| ["push", "fetch", "pull", "ls-remote"].contains(&word.as_str()))
    {
        return Some(());
    }
    let remote =
        words.iter().skip(1).map(String::as_str).find(|word| !word.starts_with('-') && word.parse::<u32>().is_err());
    let address = ask(&Vec::from_iter(["ls-remote", "--get-url"].into_iter().chain(remote)));
    let Some(address) = address.filter(|address| git::is_local(address)) else { return Some(()) };
    // A remote on this machine runs its own hooks. It needs no credential and no network, only to be written.
    let is_configured = is_projects_own && remote != Some(&address) && address != ".";
    let remote = real(&project.root.join(address.trim_start_matches("file://")));
    let mut changes = std::mem::take(&mut launch.job.rights.changes);
    changes.retain(|change| !rights.credentials.contains(&change.path));
    changes.push(Change { path: remote, extent: Extent::OrdinaryFiles });
    launch.job.rights =
        Rights { changes, frozen: launch.job.rights.frozen.clone(), fetches: true, ..Rights::default() };
    launch.errand = None;
    launch.variables.remove(OsStr::new(HOOKS_FOLDER));
    launch.variables.insert("GIT_ALLOW_PROTOCOL".into(), "file".into());
    is_configured.then_some(())
}
