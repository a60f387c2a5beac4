//! The process that holds namespaces from one command to the next.
//!
//! Each conversation has one, as process 1 of its commands. The keepers of a project share the other namespaces, and
//! with them a network and the layers over caches. A keeper leaves once it has been alone for a while.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::UdpSocket;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{FlockType, Pid, PidfdFlags, WaitOptions, fcntl_getlk, getegid, geteuid, pidfd_open, waitpid};
use rustix::thread::UnshareFlags;

use super::launch::Launch;
use super::sys::{self, Parent};
use super::{layers, names, view};
use crate::{Doing, Error, Job};

/// Whoever holds this lock alone keeps the others from changing files.
pub const FILES_LOCK: &str = "files.lock";
const COMMANDS: &str = "commands";

const LINGERS: Duration = Duration::from_secs(120);
const LOOKS_EVERY: Duration = Duration::from_secs(2);

/// The namespaces in which a command is to run. Until it is unlocked, its keeper stays.
pub struct Room {
    pub state: PathBuf,
    pub keeper: OwnedFd,
    /// The folders that have a layer over them.
    pub layers: Vec<PathBuf>,
    has_own_network: bool,
    lock: File,
}

impl Room {
    pub fn enter(launch: &Launch) -> Result<Self, Error> {
        let has_own_network = launch.has_own_network();
        // Errands hold credentials, so they share no namespace with the agent's code, and do not see its layers.
        let name = match &launch.errand {
            None => COMMANDS,
            Some(_) if has_own_network => "errands-to-hosts",
            Some(_) => "errands",
        };
        let state = launch.job.project.state(&launch.job.home).join(name);
        crate::make_private_folder(&state.join("keepers"))?;
        let lock = File::create(state.join("lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .doing("lock the project's state")?;
        let sign = state.join("keepers").join(crate::name_for(&launch.job.conversation));
        let keeper = match holder(&sign) {
            Some(keeper) => keeper,
            None => Start { launch, state: &state, sign: &sign, has_own_network }.start()?,
        };
        Ok(Self { layers: layers::mounted(&state), state, keeper, has_own_network, lock })
    }

    /// The namespaces that a project's keepers share, beside that of users.
    pub fn spaces(&self) -> i32 {
        spaces(self.has_own_network)
    }

    pub fn unlock(&self) {
        let _ = self.lock.unlock();
    }
}

pub fn files_lock_of_commands(job: &Job) -> PathBuf {
    job.project.state(&job.home).join(COMMANDS).join(FILES_LOCK)
}

fn spaces(has_own_network: bool) -> i32 {
    libc::CLONE_NEWNS | libc::CLONE_NEWIPC | if has_own_network { libc::CLONE_NEWNET } else { 0 }
}

/// The keeper that holds a lock on `sign`.
fn holder(sign: &Path) -> Option<OwnedFd> {
    let lock = fcntl_getlk(File::open(sign).ok()?, &FlockType::WriteLock.into()).ok()??;
    pidfd_open(lock.pid?, PidfdFlags::empty()).ok()
}

struct Start<'a> {
    launch: &'a Launch,
    state: &'a Path,
    sign: &'a Path,
    has_own_network: bool,
}

impl Start<'_> {
    fn start(&self) -> Result<OwnedFd, Error> {
        let mut sibling = None;
        for entry in fs::read_dir(self.state.join("keepers")).doing("list the keepers")?.flatten() {
            match holder(&entry.path()) {
                Some(keeper) => sibling = Some(keeper),
                None => drop(fs::remove_file(entry.path())),
            }
        }
        let (mut near, far) = UnixStream::pair().doing("make a socket pair")?;
        let report = |outcome: Result<(), Error>| {
            outcome.map_or_else(|error| write!(&far, "!{error}").map_or(1, |()| 1), |()| 0)
        };
        let maker = sys::fork(Parent::This, || {
            sys::close_in_copy(&near);
            report(self.make_namespaces(sibling.as_ref(), &far).and_then(|files| {
                sys::fork(Parent::This, || report(become_keeper(files))).map(drop).doing("start the keeper")
            }))
        });
        let maker = maker.doing("start a process")?;
        drop(far);

        let mut first = [0];
        if near.read(&mut first).is_ok() && first == *b"?" {
            map_users(maker).and_then(|()| near.write_all(b".")).doing("map the user into a namespace")?;
        }
        let mut failure = String::new();
        let _ = near.read_to_string(&mut failure);
        let _ = waitpid(Some(maker), WaitOptions::empty());
        let keeper = holder(self.sign).filter(|_| failure.is_empty());
        keeper.ok_or_else(|| Error::Unavailable(failure.trim_start_matches('!').into()))
    }

    /// Returns what becomes the keeper's three streams.
    fn make_namespaces(&self, sibling: Option<&OwnedFd>, mut launcher: &UnixStream) -> Result<[OwnedFd; 3], Error> {
        sys::close_inherited();
        let (sign, state) =
            (File::create(self.sign).doing("make the keeper's file")?, File::open(self.state).doing("open the state")?);
        let shared = spaces(self.has_own_network);
        if let Some(sibling) = sibling {
            sys::join(sibling, libc::CLONE_NEWUSER | shared).doing("join the project's namespaces")?;
        } else {
            sys::unshare(UnshareFlags::NEWUSER).doing("make a user namespace")?;
            launcher
                .write_all(b"?")
                .and_then(|()| launcher.read_exact(&mut [0]))
                .doing("wait for the user's mapping")?;
            sys::unshare(UnshareFlags::from_bits_retain(shared as u32)).doing("make namespaces")?;
            view::furnish(self.launch, self.state)?;
        }
        sys::unshare(UnshareFlags::NEWPID).doing("make a process namespace")?;
        let socket = match self.has_own_network {
            true => names::listen().doing("start a name server")?,
            // Nothing ever arrives at it.
            false => socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::DGRAM, None).doing("make a socket")?,
        };
        Ok([socket.into(), sign.into(), state.into()])
    }
}

/// root keeps its power over every user's files. Others can only map themselves.
fn map_users(process: Pid) -> std::io::Result<()> {
    let path = |name: &str| format!("/proc/{}/{name}", process.as_raw_nonzero());
    for (name, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let identity = |line: &str| match Vec::from_iter(line.split_whitespace()).as_slice() {
            [first, _, count] => format!("{first} {first} {count}\n"),
            _ => String::new(),
        };
        let everyone = String::from_iter(fs::read_to_string(format!("/proc/self/{name}"))?.lines().map(identity));
        if fs::write(path(name), everyone).is_err() {
            fs::write(path("setgroups"), "deny")?;
            fs::write(path(name), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// It starts afresh, so that commands find no secret and no command line in it.
fn become_keeper(files: [OwnedFd; 3]) -> Result<(), Error> {
    rustix::process::setsid().doing("leave the terminal")?;
    for (number, file) in (0..).zip(files) {
        sys::set_stream(number, file).doing("pass on the keeper's files")?;
    }
    fcntl_lock(std::io::stdout(), FlockOperation::NonBlockingLockExclusive).doing("lock the keeper's file")?;
    sys::ignore_signal(libc::SIGCHLD);
    let mut keeper = Command::new("/proc/self/exe");
    Err(keeper.arg0("sayso").args(["exec", "--internal", "--", "keeper"]).env_clear().current_dir("/").exec())
        .doing("start the keeper")
}

/// Answers the commands' questions for names, until it is time to leave.
pub fn keep() -> Result<ExitCode, Error> {
    let socket = UdpSocket::from(std::io::stdin().as_fd().try_clone_to_owned().doing("take the socket")?);
    socket.set_read_timeout(Some(LOOKS_EVERY)).doing("set up the socket")?;
    let state = Path::new("/proc/self/fd/2");
    let mut last_company = Instant::now();
    let is_alone = || sys::kill(-1, 0).is_err();
    loop {
        names::answer_one(&socket, state);
        // Each command makes the lock's file anew.
        let last_command = fs::metadata(state.join("lock")).and_then(|lock| lock.modified());
        let is_forgotten = fs::metadata("/proc/self/fd/1").is_ok_and(|sign| sign.nlink() == 0);
        let is_idle = last_company.elapsed() > LINGERS
            && !last_command.is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed < LINGERS));
        if !is_alone() {
            last_company = Instant::now();
        } else if is_forgotten {
            return Ok(ExitCode::SUCCESS);
        } else if is_idle
            && let Ok(lock) = File::open(state.join("lock"))
            && lock.try_lock().is_ok()
            && is_alone()
        {
            let _ = fcntl_lock(std::io::stdout(), FlockOperation::Unlock);
            return Ok(ExitCode::SUCCESS);
        }
    }
}
