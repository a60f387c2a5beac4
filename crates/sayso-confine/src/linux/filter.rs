//! The seccomp filter, and the meaning of the calls that it sends to the supervisor.

use libc::{AT_FDCWD, c_long, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
/// No call fits, so the self-test fails.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

const X32_CALLS: u32 = 0x4000_0000;
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const SYS_FCHMODAT2: c_long = 452;
const SYS_OPEN_TREE_ATTR: c_long = 467;
const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const SUPERVISE: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// Programs do without these, as on an older kernel. They would get round the supervisor, or read the user's keys.
const MISSING: [c_long; 9] = [
    libc::SYS_open_tree,
    SYS_OPEN_TREE_ATTR,
    libc::SYS_fsopen,
    libc::SYS_chroot,
    libc::SYS_io_uring_setup,
    libc::SYS_openat2,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Open,
    Supervised,
    /// A datagram can go to a daemon's socket without `connect`, and older Landlock does not stop it.
    WithoutUnixDatagrams,
}

/// A path in the caller's memory, and the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub struct At(pub i32, pub u64);

pub enum Call {
    Open {
        at: At,
        flags: i32,
        mode: u32,
    },
    Truncate {
        at: At,
        length: u64,
    },
    MakeFolder {
        at: At,
        mode: u32,
    },
    MakeNode {
        at: At,
        mode: u32,
    },
    Symlink {
        target: u64,
        at: At,
    },
    Link {
        from: At,
        to: At,
        flags: i32,
    },
    Rename {
        from: At,
        to: At,
        flags: u32,
    },
    Remove {
        at: At,
        flags: i32,
    },
    /// A null path stands for the descriptor itself.
    SetMode {
        at: At,
        mode: u32,
        flags: i32,
    },
    /// It changes the mask or the owner of the files that the caller makes.
    ChangeManner,
    SignalGroup {
        signal: i32,
    },
    Connect {
        socket: i32,
        address: u64,
        length: usize,
    },
    Listen {
        socket: i32,
        backlog: i32,
    },
}

pub fn decode(number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> Option<Call> {
    let (at, here) = (|folder: u64, path| At(folder as i32, path), |path| At(AT_FDCWD, path));
    #[cfg(target_arch = "x86_64")]
    match number {
        libc::SYS_open => return Some(Call::Open { at: here(a), flags: b as i32, mode: c as u32 }),
        libc::SYS_creat => {
            return Some(Call::Open {
                at: here(a),
                flags: libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
                mode: b as u32,
            });
        }
        libc::SYS_mkdir => return Some(Call::MakeFolder { at: here(a), mode: b as u32 }),
        libc::SYS_mknod => return Some(Call::MakeNode { at: here(a), mode: b as u32 }),
        libc::SYS_symlink => return Some(Call::Symlink { target: a, at: here(b) }),
        libc::SYS_link => return Some(Call::Link { from: here(a), to: here(b), flags: 0 }),
        libc::SYS_rename => return Some(Call::Rename { from: here(a), to: here(b), flags: 0 }),
        libc::SYS_unlink => return Some(Call::Remove { at: here(a), flags: 0 }),
        libc::SYS_rmdir => return Some(Call::Remove { at: here(a), flags: libc::AT_REMOVEDIR }),
        libc::SYS_chmod => return Some(Call::SetMode { at: here(a), mode: b as u32, flags: 0 }),
        _ => {}
    }
    Some(match number {
        libc::SYS_openat => Call::Open { at: at(a, b), flags: c as i32, mode: d as u32 },
        libc::SYS_truncate => Call::Truncate { at: here(a), length: b },
        libc::SYS_mkdirat => Call::MakeFolder { at: at(a, b), mode: c as u32 },
        libc::SYS_mknodat => Call::MakeNode { at: at(a, b), mode: c as u32 },
        libc::SYS_symlinkat => Call::Symlink { target: a, at: at(b, c) },
        libc::SYS_linkat => Call::Link { from: at(a, b), to: at(c, d), flags: e as i32 },
        SYS_RENAMEAT => Call::Rename { from: at(a, b), to: at(c, d), flags: 0 },
        libc::SYS_renameat2 => Call::Rename { from: at(a, b), to: at(c, d), flags: e as u32 },
        libc::SYS_unlinkat => Call::Remove { at: at(a, b), flags: c as i32 },
        libc::SYS_fchmod => Call::SetMode { at: at(a, 0), mode: b as u32, flags: 0 },
        libc::SYS_fchmodat => Call::SetMode { at: at(a, b), mode: c as u32, flags: 0 },
        SYS_FCHMODAT2 => Call::SetMode { at: at(a, b), mode: c as u32, flags: d as i32 },
        libc::SYS_umask | libc::SYS_setuid | libc::SYS_setreuid | libc::SYS_setresuid | libc::SYS_setfsuid => {
            Call::ChangeManner
        }
        libc::SYS_kill => Call::SignalGroup { signal: b as i32 },
        libc::SYS_connect => Call::Connect { socket: a as i32, address: b, length: c as u32 as usize },
        libc::SYS_listen => Call::Listen { socket: a as i32, backlog: b as i32 },
        _ => return None,
    })
}

pub fn program(network: Network) -> Vec<sock_filter> {
    let fail = |errno: i32| libc::SECCOMP_RET_ERRNO | errno as u32;
    let mut program = vec![load(4), jump(libc::BPF_JEQ, ARCHITECTURE, 1, 0), end(libc::SECCOMP_RET_KILL_PROCESS)];
    program.extend([load(0), jump(libc::BPF_JGE, X32_CALLS, 0, 1), end(fail(libc::ENOSYS))]);
    // The first rule for a call decides.
    let mut rule = |number: c_long, parts: &[&[sock_filter]], otherwise: u32| {
        let body = parts.concat();
        program.push(jump(libc::BPF_JEQ, number as u32, 0, body.len() as u8 + 1));
        program.extend(body.into_iter().chain([end(otherwise)]));
    };
    rule(libc::SYS_openat, &[&if_any_bit(2, WRITING, SUPERVISE)], ALLOW);
    #[cfg(target_arch = "x86_64")]
    rule(libc::SYS_open, &[&if_any_bit(1, WRITING, SUPERVISE)], ALLOW);
    rule(libc::SYS_kill, &[&if_equal(0, 0, SUPERVISE)], ALLOW);
    // These two type into the user's terminal.
    rule(
        libc::SYS_ioctl,
        &[
            &if_equal(1, libc::TIOCSTI as u32, fail(libc::EPERM)),
            &if_equal(1, libc::TIOCLINUX as u32, fail(libc::EPERM)),
        ],
        ALLOW,
    );
    rule(libc::SYS_seccomp, &[&if_any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32, fail(libc::EBUSY))], ALLOW);

    // Other families, such as that of a virtual machine's host, know no namespaces.
    let families =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| if_equal(0, family as u32, ALLOW)).concat();
    let mut unix = Vec::new();
    if network == Network::WithoutUnixDatagrams {
        unix.extend([argument(1), statement(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, 0xF)]);
        unix.extend([
            jump(libc::BPF_JEQ, libc::SOCK_STREAM as u32, 2, 0),
            jump(libc::BPF_JEQ, libc::SOCK_SEQPACKET as u32, 1, 0),
            end(fail(libc::EACCES)),
        ]);
    }
    unix.extend(if_equal(0, libc::AF_UNIX as u32, ALLOW));
    for number in [libc::SYS_socket, libc::SYS_socketpair] {
        rule(number, &[&families, &unix], fail(libc::EAFNOSUPPORT));
    }
    if network == Network::Open {
        [libc::SYS_connect, libc::SYS_listen].into_iter().for_each(|number| rule(number, &[], ALLOW));
    }
    MISSING.into_iter().for_each(|number| rule(number, &[], fail(libc::ENOSYS)));
    (0..=SYS_FCHMODAT2)
        .filter(|number| decode(*number, [0; 6]).is_some())
        .for_each(|number| rule(number, &[], SUPERVISE));
    program.push(end(ALLOW));
    program
}

fn if_equal(place: u32, value: u32, outcome: u32) -> [sock_filter; 3] {
    [argument(place), jump(libc::BPF_JEQ, value, 0, 1), end(outcome)]
}

fn if_any_bit(place: u32, bits: u32, outcome: u32) -> [sock_filter; 3] {
    [argument(place), jump(libc::BPF_JSET, bits, 0, 1), end(outcome)]
}

/// Loads the lower half of an argument, which is all that the kernel reads of those that matter here.
fn argument(place: u32) -> sock_filter {
    load(16 + 8 * place)
}

fn load(offset: u32) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

fn end(outcome: u32) -> sock_filter {
    statement(libc::BPF_RET | libc::BPF_K, outcome)
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(libc::BPF_JMP | test | libc::BPF_K, k) }
}
