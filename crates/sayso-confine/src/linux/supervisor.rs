//! The process that makes a command's changes and connections for it, for as long as any of its processes lives.
//!
//! It reads a call's arguments once, judges them, and acts on its own copy. The command cannot see or signal it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, UnshareFlags};
use sayso_undo::SavedWork;

use super::alarm::{self, Alarm};
use super::caller::{Caller, held};
use super::drafts::Drafts;
use super::files::Files;
use super::filter::{self, Call};
use super::keeper::{FILES_LOCK, Room};
use super::launch::Launch;
use super::reads::Reads;
use super::rules::Rules;
use super::sockets::Sockets;
use super::zones::Zones;
use super::{limits, sys};

/// A call can block, as on a named pipe, so each has a thread.
const MOST_THREADS: usize = 256;

/// What the supervisor answers to a call.
pub enum Reply {
    Done,
    /// The kernel makes the call as it is then, under the command's own limits.
    LeftToKernel,
    File {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

/// Does work in the machine's own file system and network, which the threads that take calls have left.
#[derive(Clone)]
pub struct Outside(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Outside {
    fn start() -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::Builder::new()
            .spawn(move || jobs.into_iter().for_each(|job| drop(thread::Builder::new().spawn(job))))?;
        Ok(Self(sender))
    }

    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let (sender, outcome) = mpsc::channel();
        let _ = self.0.send(Box::new(move || drop(sender.send(work()))));
        outcome.recv().map_err(io::Error::other)
    }
}

struct Supervisor {
    listener: OwnedFd,
    files: Files,
    sockets: Sockets,
    /// The process group of `sayso exec`, which may hold the agent itself.
    outer_group: i32,
    /// Until a process changes its mask or user, all make files as the supervisor does.
    manner_has_changed: AtomicBool,
    idle: AtomicUsize,
    threads: AtomicUsize,
    lock: PathBuf,
}

/// The whole life of the supervisor's process.
pub fn supervise(
    launch: &Launch,
    room: &Room,
    zones: Zones,
    reads: Option<&Reads>,
    command: &UnixStream,
    launcher: &UnixStream,
) -> i32 {
    match try_to_supervise(launch, room, zones, reads, command, launcher) {
        Ok(()) => 0,
        Err(cause) => {
            alarm::say(&format!("sayso: the command can change nothing, since its supervisor failed: {cause}"));
            1
        }
    }
}

/// Tells the supervisor that the command has ended, and hears whether any of its processes is left.
pub fn settle(mut supervisor: UnixStream, status: ExitStatus) -> bool {
    let mut is_left = [0];
    let heard = supervisor.write_all(&[status.success().into()]).and_then(|()| supervisor.read_exact(&mut is_left));
    // It closes when this process ends, by which time the command's step has been saved.
    std::mem::forget(supervisor);
    heard.is_ok() && is_left == [1]
}

fn try_to_supervise(
    launch: &Launch,
    room: &Room,
    zones: Zones,
    reads: Option<&Reads>,
    command: &UnixStream,
    mut launcher: &UnixStream,
) -> io::Result<()> {
    let (outer_group, started) = (sys::group_of(0), SystemTime::now());
    rustix::process::setsid()?;
    sys::close_inherited();
    sys::silence_streams(&[0, 1])?;
    sys::block_signals(&[])?;
    sys::ignore_signal(libc::SIGIO);
    let (job, outside) = (&launch.job, Outside::start()?);
    let (project_state, room_state) = (File::open(job.project.state(&job.home))?, File::open(&room.state)?);
    let alarm = Arc::new(Alarm::new(launch, outside.clone()));
    let rules = Rules::new(zones, job.project.clone(), job.rights.changes.clone());
    let drafts = Drafts::new(rules.git.clone(), held(&project_state), job.rights.fetches);
    std::env::set_current_dir("/proc")?;
    let (processes, root) = (File::open("/proc")?, File::open("/")?);

    // If nothing comes, the command has failed to start, and has said why.
    let Ok([listener, view]) = sys::receive_files(command) else { return Ok(()) };
    sys::prefer_direct_wake_up(&listener);
    let supervisor = Arc::new(Supervisor {
        listener,
        files: Files { rules, drafts, alarm: alarm.clone(), outside_root: root.into() },
        sockets: Sockets::new(launch, held(&room_state), alarm, outside),
        outer_group,
        manner_has_changed: AtomicBool::new(false),
        idle: AtomicUsize::new(1),
        threads: AtomicUsize::new(1),
        lock: held(&room_state).join(FILES_LOCK),
    });
    let (first, keeper, network) = (supervisor.clone(), room.keeper.try_clone()?, room.spaces() & libc::CLONE_NEWNET);
    thread::Builder::new().spawn(move || {
        let enter = || {
            sys::unshare(UnshareFlags::FS)?;
            if network != 0 {
                sys::join(&keeper, network)?;
            }
            sys::join(&view, libc::CLONE_NEWNS)?;
            rustix::process::fchdir(&processes)?;
            limits::keep_only(capabilities())
        };
        if let Err(cause) = enter().map_err(io::Error::from).and_then(|()| first.take_calls()) {
            alarm::say(&format!("sayso: the command can change nothing, since its supervisor failed: {cause}"));
            sys::exit(1);
        }
    })?;

    let mut has_succeeded = [0];
    let _ = launcher.read_exact(&mut has_succeeded);
    supervisor.files.settle();
    if let Some(reads) = reads {
        reads.report(&supervisor.files.alarm, has_succeeded == [0]);
    }
    let is_left = !supervisor.wait_for_last_process(Some(&Timespec::default()));
    sys::silence_streams(&[2])?;
    let _ = launcher.write_all(&[is_left.into()]);
    if is_left {
        supervisor.wait_for_last_process(None);
        supervisor.files.settle();
        let _ = launcher.read(&mut [0]);
        if launch.errand.is_none() {
            let _ = SavedWork::new(&job.home, &job.project.root).finish_jobs(started);
        }
    }
    sys::exit(0)
}

/// It changes files with the command's own powers.
fn capabilities() -> CapabilitySet {
    limits::capabilities() | CapabilitySet::SYS_PTRACE | CapabilitySet::NET_ADMIN
}

impl Supervisor {
    /// Whether the last has ended within `time`.
    fn wait_for_last_process(&self, time: Option<&Timespec>) -> bool {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.listener, PollFlags::empty())], time)) != Ok(0)
    }

    fn take_calls(self: Arc<Self>) -> io::Result<()> {
        sys::unshare(UnshareFlags::FS)?;
        let lock = File::options().create(true).append(true).open(&self.lock)?;
        loop {
            let call = match sys::next_call(&self.listener) {
                Ok(call) => call,
                Err(_) if self.wait_for_last_process(Some(&Timespec::default())) => return Ok(()),
                Err(_) => continue,
            };
            if self.idle.fetch_sub(1, Ordering::Relaxed) == 1
                && self.threads.fetch_add(1, Ordering::Relaxed) < MOST_THREADS
            {
                let another = self.clone();
                if thread::Builder::new().spawn(move || another.take_calls()).is_ok() {
                    self.idle.fetch_add(1, Ordering::Relaxed);
                }
            }
            let decoded = filter::decode(call.data.nr.into(), call.data.args).ok_or(Errno::NOSYS);
            let handle = || self.handle(Caller(call.pid as i32), decoded?, &lock);
            let reply = panic::catch_unwind(AssertUnwindSafe(handle)).unwrap_or(Err(Errno::IO));
            let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
            match reply {
                Ok(Reply::Done) => {}
                Ok(Reply::LeftToKernel) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                // This copy closes before the caller goes on, which could otherwise not run the file that it has written.
                Ok(Reply::File { file, closes_on_exec }) => {
                    match sys::hand_over(&self.listener, call.id, &file, closes_on_exec) {
                        Ok(number) => response.val = number.into(),
                        Err(errno) => response.error = -errno.raw_os_error(),
                    }
                }
                Err(errno) => response.error = -errno.raw_os_error(),
            }
            self.idle.fetch_add(1, Ordering::Relaxed);
            sys::respond(&self.listener, response);
        }
    }

    fn handle(&self, caller: Caller, call: Call, lock: &File) -> sys::Result<Reply> {
        match call {
            Call::ChangeManner => {
                self.manner_has_changed.store(true, Ordering::Relaxed);
                Ok(Reply::LeftToKernel)
            }
            Call::SignalGroup { signal } => self.signal_group(caller, signal),
            Call::Connect { socket, address, length } => self.sockets.connect(caller, socket, address, length),
            Call::Listen { socket, backlog } => self.sockets.listen(&caller.descriptor(socket)?, backlog),
            _ => {
                let makes = matches!(call, Call::Open { .. } | Call::MakeFolder { .. } | Call::MakeNode { .. });
                if makes
                    && self.manner_has_changed.load(Ordering::Relaxed)
                    && let Some((mask, user, group)) = caller.manner()
                {
                    rustix::process::umask(mask);
                    if rustix::process::geteuid().is_root() {
                        sys::make_files_as(user, group);
                        limits::keep_only(capabilities())?;
                    }
                }
                self.files.handle(caller, call, lock)
            }
        }
    }

    /// `kill 0` reaches only the confined members of the group.
    fn signal_group(&self, caller: Caller, signal: i32) -> sys::Result<Reply> {
        let is_in_group = |process: i32| sys::group_of(process) == self.outer_group;
        if !is_in_group(caller.0) {
            return Ok(Reply::LeftToKernel);
        }
        let space = |process: i32| fs::read_link(format!("{process}/ns/pid")).ok();
        let own_space = space(caller.0).ok_or(Errno::SRCH)?;
        let processes = fs::read_dir(".")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        for process in Vec::from_iter(
            processes.filter(|process| is_in_group(*process) && space(*process).as_ref() == Some(&own_space)),
        ) {
            sys::kill(process, signal).or_else(|errno| if errno == Errno::INVAL { Err(errno) } else { Ok(()) })?;
        }
        Ok(Reply::Done)
    }
}
