//! Starts one command confined, and stays with it until it ends.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, pidfd_open, waitpid};

use super::errands::Desk;
use super::keeper::Room;
use super::publishing::Upload;
use super::reads::Reads;
use super::sys::{self, Parent};
use super::zones::Zones;
use super::{limits, masks, supervisor, trust, view};
use crate::{Doing, Ending, Error, INSIDE, Job, Rights, lists};

const PASSED_ON: [i32; 6] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2];

pub type Variables = BTreeMap<OsString, OsString>;

pub struct Launch {
    pub job: Job,
    pub folder: PathBuf,
    /// Before secrets are left out.
    pub variables: Variables,
    pub errand: Option<ErrandRights>,
    pub uploads: Vec<Upload>,
    /// Whether what is blocked becomes a question.
    pub asks: bool,
}

/// What an errand has that other commands do not.
#[derive(Default)]
pub struct ErrandRights {
    /// Otherwise it reaches the hosts in its rights, and daemons' sockets.
    pub has_machines_network: bool,
    /// Shown and writable, since tools keep their sessions there.
    pub credentials: Vec<PathBuf>,
    /// The project's programs that it may start, which run without its rights.
    pub callbacks: Vec<PathBuf>,
    /// What the line that it belongs to has, and so its callbacks.
    pub of_line: Rights,
    pub search_path_of_line: Option<OsString>,
}

impl Launch {
    pub fn plain(job: Job, folder: PathBuf, variables: Variables) -> Self {
        Self { job, folder, variables, errand: None, uploads: Vec::new(), asks: true }
    }

    /// Whether its connections go through the supervisor.
    pub fn has_own_network(&self) -> bool {
        self.errand.as_ref().is_none_or(|errand| !errand.has_machines_network)
    }

    /// If `lifeline` closes first, the command is ended.
    pub fn run(self, lifeline: Option<&UnixStream>) -> Result<Ending, Error> {
        let room = Room::enter(&self)?;
        let mut zones = Zones::of(&self, &room.layers);
        let masks = masks::for_launch(&self, &mut zones)?;
        let desk = Desk::for_launch(&self)?;
        let reads = Reads::for_zones(&zones, &self.job.project.root);
        let signals = take_signals()?;

        let pair = || UnixStream::pair().doing("make a socket pair");
        let ((mut news, reporter), (to_supervisor, from_launcher)) = (pair()?, pair()?);
        let report = |outcome: Result<(), Error>| {
            outcome.map_or_else(|error| writeln!(&reporter, "!{error}").map_or(126, |()| 126), |()| 0)
        };
        let start = || {
            sys::close_in_copy(&to_supervisor);
            sys::join(&room.keeper, libc::CLONE_NEWUSER).doing("join the user namespace")?;
            let (to_command, from_command) = pair()?;
            sys::fork(Parent::This, || {
                sys::close_in_copy(&reporter);
                sys::close_in_copy(&to_command);
                supervisor::supervise(&self, &room, zones.clone(), reads.as_ref(), &from_command, &from_launcher)
            })
            .doing("start the supervisor")?;
            sys::join(&room.keeper, room.spaces() | libc::CLONE_NEWPID).doing("join the namespaces")?;
            let command = sys::fork(Parent::SameAsThis, || {
                let entered = view::build(&self, &zones, &masks, desk.as_ref());
                reads.iter().for_each(Reads::watch);
                report(entered.and_then(|()| self.execute(&zones, &to_command)))
            });
            writeln!(&reporter, "{}", command.doing("start the command")?.as_raw_nonzero()).doing("report")
        };
        let starter = sys::fork(Parent::This, || report(start())).doing("start a process")?;
        // Closing the last copy of a watch takes milliseconds, so that is left to the supervisor.
        drop((reporter, from_launcher, reads));
        let mut told = String::new();
        news.read_to_string(&mut told).doing("hear from the command")?;
        room.unlock();
        let _ = waitpid(Some(starter), WaitOptions::empty());
        if let Some(failure) = told.lines().find_map(|line| line.strip_prefix('!')) {
            return Err(Error::Unavailable(failure.into()));
        }
        let command = told.trim().parse().ok().and_then(Pid::from_raw);
        let command = command.ok_or_else(|| Error::Unavailable("the command did not start".into()))?;

        let status = wait(command, &signals, lifeline, desk.as_ref().map(|desk| (desk, &self, &zones)))?;
        Ok(Ending { status, left_jobs_running: supervisor::settle(to_supervisor, status) })
    }

    /// Gives up every right, and becomes the command.
    fn execute(&self, zones: &Zones, to_supervisor: &UnixStream) -> Result<(), Error> {
        let view = std::fs::File::open("/proc/self/ns/mnt").doing("open the mount namespace")?;
        let listener = limits::impose(self, zones)?;
        sys::send_files(to_supervisor, &[listener.as_fd(), view.as_fd()]).doing("reach the supervisor")?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).doing("follow sayso's end")?;
        sys::block_signals(&[]).doing("pass on signals")?;
        let (program, arguments) =
            self.job.command.split_first().ok_or_else(|| Error::Unavailable("no command".into()))?;
        let cause = Command::new(program).args(arguments).env_clear().envs(self.passed_variables()).exec();
        eprintln!("sayso: cannot run {}: {cause}", sayso::visible(&program.to_string_lossy()));
        sys::exit(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
    }

    fn passed_variables(&self) -> Variables {
        let mut variables = self.variables.clone();
        variables.retain(|name, value| {
            let name = name.to_string_lossy();
            self.job.rights.variables.iter().any(|pattern| lists::fits(pattern, &name))
                || !masks::is_secret_variable(&name, &value.to_string_lossy())
        });
        if self.errand.is_none() {
            // The supervisor makes the connections, and uses the proxy where it can.
            variables.retain(|name, _| {
                !["http_proxy", "https_proxy", "all_proxy"].iter().any(|own| name.eq_ignore_ascii_case(own))
            });
            variables.extend(trust::variables());
            // A cache's layer and the project are different file systems, which uv would warn of.
            variables.entry("UV_LINK_MODE".into()).or_insert("copy".into());
        }
        if !self.job.rights.errands.is_empty() {
            let path = variables.entry("PATH".into()).or_default();
            *path = [Path::new(INSIDE).join("command/bin").as_os_str(), path].join(":".as_ref());
        }
        variables
    }
}

/// Waits for `command`. Meanwhile it passes signals on and starts errands.
pub fn wait(
    command: Pid,
    signals: &OwnedFd,
    mut lifeline: Option<&UnixStream>,
    desk: Option<(&Desk, &Launch, &Zones)>,
) -> Result<ExitStatus, Error> {
    let ended = pidfd_open(command, PidfdFlags::empty()).doing("watch the command")?;
    let pass_on = |signal| sys::kill(command.as_raw_nonzero().get(), signal);
    loop {
        let sources = [
            Some(ended.as_fd()),
            Some(signals.as_fd()),
            lifeline.map(AsFd::as_fd),
            desk.map(|(desk, ..)| desk.as_fd()),
        ];
        let mut ready = sources.map(|source| PollFd::from_borrowed_fd(source.unwrap_or(ended.as_fd()), PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut ready, None)).doing("wait for the command")?;
        let [has_ended, has_signal, is_abandoned, has_errand] = ready.map(|source| !source.revents().is_empty());
        if has_ended {
            let status = waitpid(Some(command), WaitOptions::empty()).doing("wait for the command")?;
            return Ok(ExitStatus::from_raw(status.map_or(0, |(_, status)| status.as_raw())));
        }
        if has_signal && let Some(signal) = signal_to_pass_on(signals) {
            let _ = pass_on(signal);
        }
        if is_abandoned {
            let _ = pass_on(libc::SIGTERM);
            lifeline = None;
        }
        if let Some((desk, launch, zones)) = desk.filter(|_| has_errand) {
            desk.serve_one(launch, zones);
        }
    }
}

/// What a terminal sends reaches the command by itself.
fn signal_to_pass_on(signals: &OwnedFd) -> Option<i32> {
    let mut record = [0; size_of::<libc::signalfd_siginfo>()];
    rustix::io::read(signals, &mut record).ok()?;
    let ([number, _, code, ..], _) = record.as_chunks() else { return None };
    (i32::from_ne_bytes(*code) != libc::SI_KERNEL).then(|| i32::from_ne_bytes(*number))
}

/// Makes this process take the signals that [`wait`] passes on.
pub fn take_signals() -> Result<OwnedFd, Error> {
    sys::block_signals(&PASSED_ON).doing("take signals")
}
