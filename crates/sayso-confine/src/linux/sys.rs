//! The system calls that no safe library offers.

#![expect(unsafe_code, reason = "system calls")]

use std::ffi::CString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{c_int, c_long, c_ulong};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

pub type Result<T> = rustix::io::Result<T>;

const MOST_DESCRIPTORS: usize = 4;

fn checked(result: impl Into<c_long>) -> Result<c_long> {
    match result.into() {
        -1 => Err(errno(&io::Error::last_os_error())),
        value => Ok(value),
    }
}

fn descriptor(result: impl Into<c_long>) -> Result<OwnedFd> {
    // SAFETY: each caller passes the result of a call that returns a new descriptor.
    checked(result).map(|number| unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}

pub fn errno(error: &io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::IO)
}

fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).map_err(|_| Errno::INVAL)
}

/// Whose child a new process is.
#[derive(Clone, Copy)]
pub enum Parent {
    This,
    SameAsThis,
}

/// Runs `child` in a copy of this process, which must have one thread. Its result is that process's exit status.
pub fn fork(parent: Parent, child: impl FnOnce() -> i32) -> Result<Pid> {
    let result = match parent {
        // SAFETY: with one thread, no lock is held in the copy.
        Parent::This => c_long::from(unsafe { libc::fork() }),
        // SAFETY: as above. With no new stack, `clone` returns twice as `fork` does.
        Parent::SameAsThis => unsafe { libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0, 0, 0, 0) },
    };
    match Pid::from_raw(checked(result)? as i32) {
        Some(pid) => Ok(pid),
        None => exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(126)),
    }
}

/// Ends the process without the clean-up that belongs to the one it was copied from.
pub fn exit(status: i32) -> ! {
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(status) }
}

/// Closes a descriptor in a copy of the process, whose owner there is never dropped or used again.
pub fn close_in_copy(file: impl AsFd) {
    // SAFETY: `fork` exits without returning to the owner.
    unsafe { libc::close(file.as_fd().as_raw_fd()) };
}

/// Closes what this process inherited beyond its three streams, so that it keeps none of its host's pipes open.
pub fn close_inherited() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // SAFETY: whatever Rust opened closes on exec, so nothing owns a descriptor that does not.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 {
                libc::close(number);
            }
        }
    }
}

/// Makes `file` the standard stream `number`.
pub fn set_stream(number: RawFd, file: impl AsFd) -> Result<()> {
    // SAFETY: nothing owns the standard streams.
    checked(unsafe { libc::dup2(file.as_fd().as_raw_fd(), number) }).map(drop)
}

pub fn silence_streams(numbers: &[RawFd]) -> io::Result<()> {
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    Ok(numbers.iter().try_for_each(|number| set_stream(*number, &nothing))?)
}

pub fn unshare(flags: UnshareFlags) -> Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsafe, and no caller does.
    unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }
}

/// Joins the namespaces `kinds` of a process, or the one namespace that `file` is.
pub fn join(file: impl AsFd, kinds: c_int) -> Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::setns(file.as_fd().as_raw_fd(), kinds) }).map(drop)
}

pub fn mount(source: &Path, target: &Path, kind: &str, flags: c_ulong, options: &str) -> Result<()> {
    let (source, target) = (c_path(source)?, c_path(target)?);
    let (kind, options) = (c_path(kind.as_ref())?, c_path(options.as_ref())?);
    // SAFETY: all four strings outlive the call.
    checked(unsafe { libc::mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast()) })
        .map(drop)
}

pub fn bind(source: impl AsRef<Path>, target: impl AsRef<Path>) -> Result<()> {
    mount(source.as_ref(), target.as_ref(), "", libc::MS_BIND | libc::MS_REC, "")
}

/// Makes the mount at `path` writable or not, with those below it if `deep`.
pub fn set_writable(path: &Path, writable: bool, deep: bool) -> Result<()> {
    set_mount_attribute(path, libc::MOUNT_ATTR_RDONLY, !writable, deep)
}

pub fn set_links_followed(path: &Path, followed: bool) -> Result<()> {
    set_mount_attribute(path, libc::MOUNT_ATTR_NOSYMFOLLOW, !followed, true)
}

fn set_mount_attribute(path: &Path, attribute: u64, is_set: bool, deep: bool) -> Result<()> {
    let attributes: [u64; 4] = if is_set { [attribute, 0, 0, 0] } else { [0, attribute, 0, 0] };
    let (path, flags) = (c_path(path)?, if deep { libc::AT_RECURSIVE } else { 0 });
    // SAFETY: `attributes` has the layout of `struct mount_attr`, and both pointers outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    })
    .map(drop)
}

pub fn bring_loopback_up(socket: impl AsFd) -> Result<()> {
    let mut request = [0u8; size_of::<libc::ifreq>()];
    let start = [b"lo".as_slice(), &[0; 14], &(libc::IFF_UP as i16).to_ne_bytes()].concat();
    request.iter_mut().zip(start).for_each(|(to, from)| *to = from);
    // SAFETY: `request` is as large as the `struct ifreq` that is read.
    checked(unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCSIFFLAGS as _, request.as_ptr()) }).map(drop)
}

pub fn landlock_version() -> c_long {
    // SAFETY: this form reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1) }
}

/// Forbids the accesses `handled`, but for those that `rules` allow below their folders.
pub fn landlock(handled: u64, rules: &[(OwnedFd, u64)]) -> Result<()> {
    #[repr(C, packed)]
    struct Beneath(u64, RawFd);
    // SAFETY: the first field of `struct landlock_ruleset_attr` may stand alone.
    let set = descriptor(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handled, 8usize, 0) })?;
    for (folder, allowed) in rules {
        let rule = Beneath(allowed & handled, folder.as_raw_fd());
        // SAFETY: `rule` has the layout of `struct landlock_path_beneath_attr`.
        checked(unsafe { libc::syscall(libc::SYS_landlock_add_rule, set.as_raw_fd(), 1, &raw const rule, 0) })?;
    }
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, set.as_raw_fd(), 0) }).map(drop)
}

/// Installs a seccomp filter, and returns the end at which its notifications arrive.
pub fn install_filter(program: &[libc::sock_filter]) -> Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // Without the last flag, some kernels slow the command's own code down against side channels.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads the program, which outlives the call.
    descriptor(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
}

/// Has the kernel switch straight between a caller and its supervisor. Older kernels do without.
pub fn prefer_direct_wake_up(listener: &OwnedFd) {
    // SAFETY: the argument is a number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1usize) };
}

pub fn next_call(listener: &OwnedFd) -> Result<libc::seccomp_notif> {
    // SAFETY: the structure is all numbers, and the kernel wants it zeroed.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: it writes one such structure.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }).map(|_| call)
}

pub fn respond(listener: &OwnedFd, mut response: libc::seccomp_notif_resp) {
    // SAFETY: it reads one such structure. It fails only if the caller has died.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}

/// Gives the caller of `id` a copy of `file`, and returns its number there.
pub fn hand_over(listener: &OwnedFd, id: u64, file: &OwnedFd, closes_on_exec: bool) -> Result<RawFd> {
    let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
    let request = libc::seccomp_notif_addfd { id, flags: 0, srcfd: file.as_raw_fd() as u32, newfd: 0, newfd_flags };
    // SAFETY: it reads one such structure.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
        .map(|number| number as RawFd)
}

/// Reads another process's memory, as far as it is mapped.
pub fn read_memory(process: i32, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: only `buffer` is written.
    checked(unsafe { libc::process_vm_readv(process, &raw const local, 1, &raw const remote, 1, 0) } as c_long)
        .map(|read| read as usize)
}

/// Connects to an address as a caller gave it.
pub fn connect(socket: impl AsFd, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel reads `address` and checks it.
    checked(unsafe { libc::connect(socket.as_fd().as_raw_fd(), address.as_ptr().cast(), address.len() as u32) })
        .map(drop)
}

/// The file that a Unix socket is bound to.
pub fn file_of_socket(socket: impl AsFd) -> Result<OwnedFd> {
    const SIOCUNIXFILE: u32 = 0x89E0;
    // SAFETY: it takes no argument.
    descriptor(unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), SIOCUNIXFILE as _) })
}

/// Whether any process can still write to the file through a descriptor or a mapping. Then it grants no read lease.
pub fn has_writers(read_only: impl AsFd) -> bool {
    // SAFETY: the argument is a number.
    let lease = |kind: c_int| checked(unsafe { libc::fcntl(read_only.as_fd().as_raw_fd(), libc::F_SETLEASE, kind) });
    lease(libc::F_RDLCK).and_then(|_| lease(libc::F_UNLCK)) == Err(Errno::AGAIN)
}

/// The process group of `process`, or of this one for 0. It is 0 where its leader is out of sight.
pub fn group_of(process: i32) -> i32 {
    // SAFETY: it takes no pointer.
    unsafe { libc::getpgid(process) }
}

/// Has the files that this thread makes belong to `user` and `group`. That switches its capabilities off.
pub fn make_files_as(user: u32, group: u32) {
    // SAFETY: they take no pointer.
    unsafe {
        libc::syscall(libc::SYS_setfsgid, group);
        libc::syscall(libc::SYS_setfsuid, user);
    }
}

pub fn kill(process: i32, signal: c_int) -> Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::kill(process, signal) }).map(drop)
}

/// Ends this process by `signal`, and leaves no core file.
pub fn die_of(signal: c_int) -> ! {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let _ = block_signals(&[]).and_then(|_| kill(std::process::id() as i32, signal));
    exit(128 + signal)
}

pub fn ignore_signal(signal: c_int) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// Makes `signals` the only blocked ones, and returns a descriptor from which to read them.
pub fn block_signals(signals: &[c_int]) -> Result<OwnedFd> {
    let mut set = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: `sigemptyset` initialises the set before the others use it.
    descriptor(unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), *signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, set.as_ptr(), std::ptr::null_mut());
        libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC)
    })
}

/// Sends one byte, and with it copies of `files`.
pub fn send_files(socket: impl AsFd, files: &[BorrowedFd<'_>]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(files));
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL).map(drop)
}

pub fn receive_files<const COUNT: usize>(socket: impl AsFd) -> Result<[OwnedFd; COUNT]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(files)) => Vec::from_iter(files).try_into().map_err(|_| Errno::BADMSG),
        _ => Err(Errno::BADMSG),
    }
}
