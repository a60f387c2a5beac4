//! Decides whether a request is an errand, and what that gets.
//!
//! The agent's code can make any request. So an errand takes only its words and its folder from the request, and its
//! program and variables from `sayso exec`.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use super::errands::Request;
use super::launch::{ErrandRights, Launch, Variables};
use super::publishing::{self, NPM_SHELL};
use super::zones::{Zone, Zones};
use super::{errand_hosts, git_errand};
use crate::errand::{self, Errands, Handling, Kind};
use crate::project::real;
use crate::rights::{Change, Extent};
use crate::{Doing, Error, Job, Rights};

pub enum Plan {
    /// While `pause` is locked, the project's other commands wait with their changes.
    Confined {
        launch: Box<Launch>,
        pause: Option<File>,
    },
    Unconfined(Box<Command>),
}

pub fn plan(parent: &Launch, zones: &Zones, request: &Request) -> Result<Option<Plan>, Error> {
    if let Some(errand) = &parent.errand {
        return Ok(Some(Plan::Confined { launch: callback(parent, errand, request).into(), pause: None }));
    }
    let settings = Vec::from_iter(parent.variables.values().map(|value| value.to_string_lossy().into_owned()));
    let set = parent.job.rights.errands.find(&request.program, &request.arguments, &request.folder, &settings);
    // An errand does not see the agent's layers.
    let search_path = zones.search_path(&[Zone::ReadOnly, Zone::Layer]);
    let program = search_path.iter().map(|folder| folder.join(&request.program)).find(|path| path.is_file());
    let program = program.filter(|program| matches!(zones.zone(&real(program)).1, Zone::ReadOnly | Zone::Layer));
    let (Some(set), Some(kind), Some(program)) = (set, errand::kind_of(&request.program), program) else {
        return Ok(None);
    };

    if request.program == "git" && errand::from_subcommand(&request.arguments).starts_with(&["worktree".into()]) {
        return Ok(git_errand::removing_work_tree(parent, program, zones, request));
    }
    let mut variables = parent.variables.clone();
    variables.extend(set.iter().map(|(name, value)| (name.into(), value.into())));
    let search_path = std::env::join_paths(search_path).map_err(std::io::Error::other).doing("set PATH")?;
    variables.extend([("PATH".into(), search_path), ("PWD".into(), request.folder.clone().into())]);
    if let Some(socket) = variables.get_mut(&OsString::from("SSH_AUTH_SOCK")) {
        *socket = real(socket.as_ref()).into();
    }
    if kind.unconfined {
        let call = shlex::try_join([&request.program].into_iter().chain(&request.arguments).map(String::as_str));
        let errands = &parent.job.rights.errands;
        if !call.is_ok_and(|call| errands.has_seen_files_of(&call, &request.folder, &parent.job.home)) {
            return Err(Error::Unavailable(
                "its Compose file has changed since it was judged; give the command again".into(),
            ));
        }
        let mut command = Command::new(program);
        command.args(&request.arguments).current_dir(&request.folder).env_clear().envs(variables);
        return Ok(Some(Plan::Unconfined(command.into())));
    }

    if kind.handling == Some(Handling::Cargo) {
        return Ok(publishing::with_cargo(parent, program, variables, request));
    }

    let mut launch = with_credentials(parent, kind, program, variables, request);
    launch.job.rights.variables.extend(set.iter().map(|(name, _)| name.clone()));
    if let Some(hosts) = &kind.hosts {
        hosts.iter().for_each(|host| errand_hosts::allow_server(&mut launch, host, None));
        errand_hosts::allow_configured(&mut launch, &zones.git());
    }
    Ok(match kind.handling {
        Some(Handling::Git) => git_errand::plan(launch, zones, request),
        Some(Handling::Npm) => publishing::with_npm(launch, zones, request),
        _ => Some(Plan::Confined { launch: launch.into(), pause: None }),
    })
}

/// A callback gets only what the line has, so whatever it asks for may run.
fn callback(parent: &Launch, errand: &ErrandRights, request: &Request) -> Launch {
    let command = command(request.program.clone().into(), request);
    let mut job = Job { command, rights: errand.of_line.clone(), ..parent.job.clone() };
    // Git LFS sends a push's large files from this hook, to the remote that git names.
    if request.program.ends_with("/pre-push")
        && let Ok(remote) = shlex::try_join(request.arguments.iter().map(String::as_str))
    {
        job.rights.errands = Errands::of(&format!("git lfs pre-push {remote}"), &request.folder, &job.home);
    }
    let mut variables = Variables::from_iter(request.variables.iter().map(|(name, value)| (name.into(), value.into())));
    variables.retain(|name, _| name != NPM_SHELL && !git_errand::VARIABLES.iter().any(|own| name == own));
    variables.extend(
        errand.search_path_of_line.clone().map(|path| ("PATH".into(), path)).filter(|_| request.program != "/bin/sh"),
    );
    Launch::plain(job, request.folder.clone(), variables)
}

fn with_credentials(parent: &Launch, kind: &Kind, program: PathBuf, variables: Variables, request: &Request) -> Launch {
    let credentials = Vec::from_iter(kind.credentials.iter().map(|path| real(&sayso::expand_tilde(path.as_ref()))));
    let of_line = Rights { errands: Errands::default(), ..parent.job.rights.clone() };
    let mut rights = of_line.clone();
    rights.changes.extend(credentials.iter().map(|path| Change { path: path.clone(), extent: Extent::Everything }));
    rights.variables.extend_from_slice(&kind.variables);
    let job = Job { command: command(program.into(), request), rights, ..parent.job.clone() };
    let search_path_of_line = parent.variables.get(&OsString::from("PATH")).cloned();
    let errand = Some(ErrandRights {
        has_machines_network: kind.hosts.is_none(),
        credentials,
        callbacks: Vec::new(),
        of_line,
        search_path_of_line,
    });
    Launch { errand, ..Launch::plain(job, request.folder.clone(), variables) }
}

pub fn command(program: OsString, request: &Request) -> Vec<OsString> {
    [program].into_iter().chain(request.arguments.iter().map(Into::into)).collect()
}
