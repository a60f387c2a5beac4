//! git as an errand. It obeys its repository, so that must be one whose settings no command could choose.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::errand_plan::{self, Plan};
use super::errands::{self, Request};
use super::launch::Launch;
use super::zones::{Zone, Zones};
use super::{errand_hosts, git_drivers, keeper};
use crate::errand::Errands;
use crate::project::real;
use crate::rights::{Change, Extent};
use crate::{Job, Project, Rights, errand, git};

const SETTINGS: &str = "GIT_CONFIG_PARAMETERS";
const PROTOCOLS: &str = "GIT_ALLOW_PROTOCOL";

/// What is set for the errand, and not for its hooks.
pub const VARIABLES: [&str; 3] = [SETTINGS, PROTOCOLS, "GIT_WORK_TREE"];

/// None if the call is to run without rights.
pub fn plan(mut launch: Launch, zones: &Zones, request: &Request) -> Option<Plan> {
    // Another command could otherwise swap the repository, or change a new one's settings, while git runs.
    let pause = File::options().create(true).append(true).open(keeper::files_lock_of_commands(&launch.job)).ok()?;
    pause.lock().ok()?;

    let settings = format!("'core.hooksPath={}' 'core.fsmonitor='", errands::callbacks_folder().display());
    launch.variables.extend([(SETTINGS.into(), settings.into()), (PROTOCOLS.into(), "https:ssh:http:git".into())]);
    launch.job.rights.read.push(real(&sayso::expand_tilde("~/.gitconfig".as_ref())));
    launch.job.rights.fetches = true;
    let (words, is_git) = (errand::from_subcommand(&request.arguments), request.program == "git");
    let (project, git) = (launch.job.project.clone(), zones.git());
    // Among gh's words are titles and texts.
    let for_git = if is_git { words } else { &[] };
    if !is_git {
        errand_hosts::allow_code_hosts(&mut launch, &git, words);
    }
    if words.get(usize::from(!is_git)).is_some_and(|word| word == "clone") {
        errand_hosts::allow_remotes(&mut launch, &git, "/".as_ref(), words);
        let is_remote = !is_git || words.iter().any(|word| !git::is_local(word));
        return is_remote.then(|| Plan::Confined { launch: launch.into(), pause: Some(pause) });
    }

    let options = request.arguments.get(..request.arguments.len() - words.len())?;
    let chosen = options.array_windows().filter(|[option, _]| option == "-C" && is_git);
    let folder = chosen.fold(request.folder.clone(), |folder, [_, next]| folder.join(next)).canonicalize().ok()?;
    let ask = |arguments: &[&str]| git.run(&folder, arguments, b"").map(|output| output.trim().to_owned());
    let Some(git_folder) = ask(&["rev-parse", "--absolute-git-dir"]).map(PathBuf::from) else {
        launch.variables.insert("GIT_DIR".into(), "/dev/null".into());
        errand_hosts::allow_remotes(&mut launch, &git, "/".as_ref(), for_git);
        return Some(Plan::Confined { launch: launch.into(), pause: None });
    };
    let is_projects_own = Some(&git_folder) == project.git_folder().as_ref() && folder.starts_with(&project.root);
    let is_out_of_reach = zones.zone(&git_folder).1 == Zone::ReadOnly;
    if !(is_out_of_reach || (!project.is_too_wide() && (is_projects_own || is_guarded(&git_folder, &project)))) {
        return None;
    }
    // A submodule's address comes from a file that git also takes from the index, which any command can write.
    let is_submodule = !is_projects_own && git_folder.iter().any(|name| name == "modules");
    errand_hosts::allow_remotes(&mut launch, &git, if is_submodule { &project.root } else { &folder }, for_git);
    let mut callbacks =
        ask(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).map(programs_in).unwrap_or_default();
    // A hook could not finish during a pause.
    let pause = Some(pause).filter(|_| !is_projects_own && callbacks.is_empty());
    for (key, command) in git_drivers::configured(&git, &folder) {
        let command = if pause.is_none() { git_drivers::sent_back(&key, &command) } else { "false".into() };
        let setting = git_drivers::quoted(&format!("{key}={command}"));
        launch.variables.get_mut(OsStr::new(SETTINGS))?.push(format!(" {setting}"));
        callbacks.push("/bin/sh".into());
    }
    launch.errand.as_mut()?.callbacks = callbacks;
    launch.variables.insert("GIT_DIR".into(), git_folder.into());
    launch.variables.extend(ask(&["rev-parse", "--show-toplevel"]).map(|top| ("GIT_WORK_TREE".into(), top.into())));
    if is_projects_own && words.starts_with(&["submodule".into(), "add".into()]) {
        launch.job.rights.changes.push(Change { path: project.root.join(".gitmodules"), extent: Extent::Everything });
    }

    let names_a_remote =
        is_git && words.first().is_some_and(|word| ["push", "fetch", "pull", "ls-remote"].contains(&word.as_str()));
    let remote =
        words.iter().skip(1).map(String::as_str).find(|word| !word.starts_with('-') && word.parse::<u32>().is_err());
    let address = names_a_remote.then(|| ask(&Vec::from_iter(["ls-remote", "--get-url"].into_iter().chain(remote))));
    match address.flatten().filter(|address| git::is_local(address)) {
        None => Some(Plan::Confined { launch: launch.into(), pause }),
        Some(address) if is_projects_own && remote != Some(&address) && address != "." => {
            with_local_remote(launch, &address)
        }
        Some(_) => None,
    }
}

/// Only git itself may remove another work tree of the project, since it does not if that holds uncommitted work.
pub fn removing_work_tree(parent: &Launch, program: PathBuf, zones: &Zones, request: &Request) -> Option<Plan> {
    let words = Vec::from_iter(request.arguments.iter().filter(|word| !["-f", "--force"].contains(&word.as_str())));
    let [_, _, path] = words.as_slice() else { return None };
    let tree = Project::at(&request.folder.join(path));
    let is_linked = tree.git_folder() != tree.shared_git_folder() && tree.shares_repository_with(&parent.job.project);
    if !is_linked || zones.zone(&tree.root).1 != Zone::ReadOnly {
        return None;
    }
    let mut rights = Rights { errands: Errands::default(), ..parent.job.rights.clone() };
    rights.changes.push(Change { path: tree.root.clone(), extent: Extent::Everything });
    let mut command = errand_plan::command(program.into(), request);
    *command.get_mut(1 + request.arguments.iter().rposition(|word| word == *path)?)? = tree.root.into();
    let job = Job { command, rights, ..parent.job.clone() };
    let launch = Launch::plain(job, parent.job.project.root.clone(), parent.variables.clone());
    Some(Plan::Confined { launch: launch.into(), pause: None })
}

/// A remote on this machine runs its own hooks. It needs no credential and no network, only to be written.
fn with_local_remote(mut launch: Launch, address: &str) -> Option<Plan> {
    let errand = launch.errand.take()?;
    let remote = real(&launch.job.project.root.join(address.trim_start_matches("file://")));
    launch.job.rights = Rights { fetches: true, ..errand.of_line };
    launch.job.rights.changes.push(Change { path: remote, extent: Extent::OrdinaryFiles });
    launch.variables.retain(|name, _| name != SETTINGS);
    launch.variables.insert(PROTOCOLS.into(), "file".into());
    launch.variables.extend(errand.search_path_of_line.map(|path| ("PATH".into(), path)));
    Some(Plan::Confined { launch: launch.into(), pause: None })
}

/// Whether the supervisor judges the settings in `git_folder`. It does not below `objects`, for one.
fn is_guarded(git_folder: &Path, project: &Project) -> bool {
    let of_own = project.shared_git_folder().and_then(|shared| git_folder.strip_prefix(shared).ok());
    let of_other = || {
        let mut names = git_folder.strip_prefix(&project.root).ok()?.iter();
        names.find(|name| *name == ".git").map(|_| names.as_path())
    };
    of_own.or_else(of_other).is_some_and(|inner| {
        inner.as_os_str().is_empty() || inner.starts_with("modules") || inner.parent() == Some("worktrees".as_ref())
    })
}

fn programs_in(folder: String) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .filter(|hook| hook.extension().is_none() && hook.is_file() && access(hook, Access::EXEC_OK).is_ok())
        .collect()
}
