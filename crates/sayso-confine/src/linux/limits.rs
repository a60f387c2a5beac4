//! What the kernel itself refuses a command: capabilities, Landlock and the filter of system calls.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::thread::{
    CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities, set_no_new_privs,
};

use super::launch::Launch;
use super::zones::{Zone, Zones};
use super::{filter, sys};
use crate::{Doing, Error};

// Landlock's accesses, with the version that brought each.
const WRITE_FILE: u64 = 1 << 1;
const MAKE_SOCKET: u64 = 1 << 9;
/// Removing, making and moving entries of every kind.
const CHANGE_FOLDER: u64 = 0b11_1111_1111 << 4;
const TRUNCATE: (u64, i64) = (1 << 14, 3);
const REACH_SOCKET: (u64, i64) = (1 << 16, 9);
const OLDEST_LANDLOCK: i64 = 2;

/// root keeps what it needs to work on other users' files in the project, and to run a server as one of them.
pub fn capabilities() -> CapabilitySet {
    let of_root = CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::KILL
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::CHOWN
        | CapabilitySet::NET_BIND_SERVICE;
    if rustix::process::geteuid().is_root() { of_root } else { CapabilitySet::empty() }
}

pub fn keep_only(capabilities: CapabilitySet) -> sys::Result<()> {
    set_capabilities(
        None,
        CapabilitySets { effective: capabilities, permitted: capabilities, inheritable: CapabilitySet::empty() },
    )
}

/// Returns the end at which the supervisor hears this process's calls.
pub fn impose(launch: &Launch, zones: &Zones) -> Result<OwnedFd, Error> {
    let version = sys::landlock_version() as i64;
    if version < OLDEST_LANDLOCK {
        return Err(Error::Unavailable("it needs Linux 5.19 or later, with Landlock switched on".into()));
    }
    let kept = capabilities();
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)).filter(|one| !kept.contains(*one)) {
        if remove_capability_from_bounding_set(capability).is_err() {
            break;
        }
    }
    keep_only(kept).and_then(|()| set_no_new_privs(true)).doing("give up capabilities")?;

    let if_known = |(access, since): (u64, i64)| if version >= since { access } else { 0 };
    let writing = WRITE_FILE | CHANGE_FOLDER | if_known(TRUNCATE);
    let reaching = if launch.has_own_network() { if_known(REACH_SOCKET) } else { 0 };
    let mut allowed = vec![(Path::new("/dev"), WRITE_FILE | TRUNCATE.0), (Path::new("/dev/shm"), writing)];
    allowed.push((Path::new("/proc"), WRITE_FILE | TRUNCATE.0));
    allowed.extend(zones.iter().filter_map(|(path, zone)| match zone {
        Zone::Layer => Some((path, writing)),
        Zone::Shared | Zone::Project => Some((path, MAKE_SOCKET)),
        _ => None,
    }));
    let open = |(path, accesses)| {
        Some((rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?, accesses))
    };
    sys::landlock(writing | reaching, &Vec::from_iter(allowed.into_iter().filter_map(open))).doing("apply Landlock")?;

    let network = match (launch.has_own_network(), reaching) {
        (false, _) => filter::Network::Open,
        (true, 0) => filter::Network::WithoutUnixDatagrams,
        (true, _) => filter::Network::Supervised,
    };
    sys::install_filter(&filter::program(network)).doing("filter system calls")
}
