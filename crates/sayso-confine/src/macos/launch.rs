//! Starts a command inside its profile. A copy of sayso enters that, and then becomes the command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use nono::{AccessMode, CapabilitySet, IpcMode, Sandbox};

use super::probe;
use super::profile::{self, NETWORK, Surroundings};
use crate::project::real;
use crate::{Doing, Ending, Error, Job, Need, lists};

/// Tools that cannot work without a cache get one of the project's own.
const CACHES: [&str; 5] = ["XDG_CACHE_HOME", "GOCACHE", "npm_config_cache", "UV_CACHE_DIR", "PIP_CACHE_DIR"];

const ADVICE: &str = "sayso: this command was confined: it could change only the project's ordinary files, and reach no \
    network. Install packages with a command of their own. If it failed for want of the network, run exactly the same \
    command again now, and the user will be asked.";

/// Runs `job` confined, and waits for it. This process must be sayso.
pub fn run(job: Job) -> Result<Ending, Error> {
    let rules = serde_json::to_string(&profile::rules(&job, &surroundings()?)?).doing("write the profile")?;
    let mut command = Command::new(env::current_exe().doing("find sayso")?);
    command.args(["exec", "--internal", "--", "enter", &rules]).args(&job.command);
    for (name, value) in env::vars_os() {
        let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_passed = job.rights.variables.iter().any(|pattern| lists::fits(pattern, &text));
        if !is_passed && sayso::secrets::is_secret_setting(&text, &value) {
            command.env_remove(&name);
        }
    }
    let caches =
        env::temp_dir().join(format!("sayso-{}", crate::name_for(job.project.root.as_os_str().as_encoded_bytes())));
    let status = command.envs(CACHES.map(|name| (name, caches.join(name)))).status().doing("start the command")?;

    // Seatbelt does not say what it has refused.
    let is_online = job.rights.reach.iter().any(|place| place == NETWORK);
    if let Some(line) = job.line.as_deref().filter(|_| !status.success() && !is_online)
        && Need::Reach(NETWORK.into()).note(&job.home, &job.conversation, line).is_ok()
    {
        eprintln!("{ADVICE}");
    }
    let left_jobs_running = job.line.is_none_or(|line| line.replace("&&", "").replace(">&", "").contains('&'));
    Ok(Ending { status, left_jobs_running })
}

/// Does the work of a process that sayso has started for itself, as `sayso exec --internal -- ARGUMENTS`.
pub fn internal(arguments: &[OsString]) -> Result<ExitCode, Error> {
    match arguments {
        [role, rules, program, arguments @ ..] if role == "enter" => {
            enter(rules)?;
            let cause = Command::new(program).args(arguments).exec();
            eprintln!("sayso: cannot run {}: {cause}", sayso::visible(&program.to_string_lossy()));
            Ok(ExitCode::from(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }))
        }
        [role] if role == "self-test" => Ok(probe::self_test()),
        [role, targets @ ..] if role == "probe" => Ok(probe::probe(targets)),
        _ => Err(Error::Unavailable("only sayso itself uses --internal".into())),
    }
}

fn enter(rules: &OsStr) -> Result<(), Error> {
    let rules: Vec<String> = serde_json::from_slice(rules.as_encoded_bytes()).doing("read the profile")?;
    let apply = || {
        let reading = CapabilitySet::new().allow_path("/", AccessMode::Read)?;
        let base = reading.block_network().block_dns().set_ipc_mode(IpcMode::Full);
        Sandbox::apply_auto(&rules.into_iter().try_fold(base, CapabilitySet::platform_rule)?)
    };
    apply().map_err(|cause| Error::Unavailable(format!("Seatbelt refused the profile: {cause}")))
}

fn surroundings() -> Result<Surroundings, Error> {
    let home = env::home_dir().ok_or_else(|| Error::Unavailable("there is no home folder".into()))?;
    let netstat = Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output().doing("run netstat")?;
    if !netstat.status.success() {
        return Err(Error::Unavailable("netstat cannot list the services that are running".into()));
    }
    Ok(Surroundings {
        home: real(&home),
        temporary: vec![real(&env::temp_dir()), "/private/tmp".into()],
        programs: env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|folder| real(&folder)).collect(),
        ports: profile::listening(&String::from_utf8_lossy(&netstat.stdout)),
    })
}
