//! The file system as a command sees it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::thread::UnshareFlags;

use super::errands::Desk;
use super::launch::Launch;
use super::masks::Mask;
use super::zones::{Zone, Zones};
use super::{layers, names, sys, trust};
use crate::{Doing, Error, INSIDE, lists};

const MOST_SHOWN_EMPTY: usize = 16;

fn inside(name: &str) -> PathBuf {
    Path::new(INSIDE).join(name)
}

fn mount_new(kind: &str, target: impl AsRef<Path>, options: &str) -> io::Result<()> {
    fs::create_dir_all(&target)?;
    Ok(sys::mount(kind.as_ref(), target.as_ref(), kind, libc::MS_NOSUID, options)?)
}

/// Shows `source` at the new path `target`.
pub fn show(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?
    } else {
        drop(File::create(target)?)
    }
    Ok(sys::bind(source, target)?)
}

/// What all of a project's commands share.
pub fn furnish(launch: &Launch, state: &Path) -> Result<(), Error> {
    sys::mount("".as_ref(), "/".as_ref(), "", libc::MS_SLAVE | libc::MS_REC, "").doing("keep mounts from spreading")?;
    // In a user namespace of its own, a command could make mounts that give its files other paths.
    let _ = fs::write("/proc/sys/user/max_user_namespaces", "0");
    layers::mount(launch, state)?;
    make_devices(launch).doing("make /dev")?;
    if launch.has_own_network() {
        names::furnish(state).doing("set up the network")?;
    }
    if launch.errand.is_none() {
        trust::furnish(state).doing("make a certificate for registries")?;
    }
    Ok(())
}

/// Without disks, and without the user's other terminals.
fn make_devices(launch: &Launch) -> io::Result<()> {
    let held = File::open("/dev")?;
    let old = PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd()));
    mount_new("tmpfs", "/dev", "mode=755")?;
    for entry in fs::read_dir(&old)?.flatten() {
        if lists::has("devices", &entry.file_name().to_string_lossy()) {
            show(&entry.path(), &Path::new("/dev").join(entry.file_name()))?;
        }
    }
    mount_new("tmpfs", "/dev/shm", "mode=1777")?;
    // Commands have shared memory of their own, but the project may lie in the machine's.
    let around = [Some(launch.job.project.root.clone()), launch.job.project.shared_git_folder(), std::env::home_dir()];
    let tops = around.iter().flatten().filter_map(|path| path.strip_prefix("/dev/shm").ok()?.iter().next());
    for top in BTreeSet::from_iter(tops).into_iter().filter(|top| old.join("shm").join(top).is_dir()) {
        show(&old.join("shm").join(top), &Path::new("/dev/shm").join(top))?;
    }
    mount_new("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=620")?;
    for (name, to) in
        [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2"), ("ptmx", "pts/ptmx")]
    {
        symlink(to, Path::new("/dev").join(name))?;
    }
    show(&old.join("pts"), &inside("command/terminals"))?;
    File::create("/dev/console").map(drop)
}

/// Gives this process the view of one command.
pub fn build(launch: &Launch, zones: &Zones, masks: &[Mask], desk: Option<&Desk>) -> Result<(), Error> {
    sys::unshare(UnshareFlags::NEWNS).doing("make a mount namespace")?;
    sys::mount("proc".as_ref(), "/proc".as_ref(), "proc", libc::MS_NOSUID | libc::MS_NODEV | libc::MS_NOEXEC, "")
        .doing("mount /proc")?;
    show_terminal();
    mount_new("tmpfs", inside("command"), "mode=755").doing("make the command's own folder")?;
    for (number, mask) in masks.iter().enumerate() {
        let file = File::options().write(true).create_new(true).mode(0o600).open(inside(&format!("command/{number}")));
        file.and_then(|mut file| file.write_all(mask.text.as_bytes())).doing("write placeholders")?;
    }
    for (path, _) in zones.iter().filter(|(path, zone)| *zone == Zone::Hidden && !path.is_dir()) {
        File::create(empty_for(path)).doing("make an empty file")?;
    }
    if let Some(desk) = desk {
        desk.furnish(launch).doing("set up errands")?;
    }
    sys::set_writable("/".as_ref(), false, true).doing("make the file system read-only")?;
    for path in ["/dev/shm", "/dev/pts"] {
        sys::set_writable(path.as_ref(), true, false).doing("open up /dev")?;
    }

    // Debuggers write there. root owns the kernel's settings in it too.
    if !rustix::process::geteuid().is_root() {
        sys::set_writable("/proc".as_ref(), true, false).doing("open up /proc")?;
    }

    let mut covered: Option<&Path> = None;
    for (path, zone) in zones.iter().skip(1) {
        if covered.is_some_and(|folder| path.starts_with(folder)) {
            continue;
        }
        let result = match zone {
            Zone::Shared | Zone::Project | Zone::Git | Zone::Layer => open_up(path),
            // The supervisor guards it. A mount would keep even a command that has the right from replacing it.
            Zone::Frozen => Ok(()),
            Zone::ReadOnly => {
                sys::bind(path, path).and_then(|()| sys::set_writable(path, false, true)).map_err(Into::into)
            }
            Zone::Masked => {
                let number = masks.iter().position(|mask| mask.path == path).unwrap_or(masks.len());
                sys::bind(inside(&format!("command/{number}")), path).map_err(Into::into)
            }
            Zone::Hidden | Zone::Own => {
                covered = Some(path);
                let shown =
                    launch.job.rights.read.iter().filter(|shown| zone == Zone::Hidden && shown.starts_with(path));
                hide(path, zone, shown)
            }
        };
        result.doing(format_args!("set up {}", path.display()))?;
        // A link of the agent's could lead an errand to read or replace its own credential, or a cache.
        if let Some(errand) = launch.errand.as_ref().filter(|_| zone <= Zone::Git) {
            let is_agents = matches!(zone, Zone::Shared | Zone::Project | Zone::Git)
                && !errand.credentials.iter().any(|own| own == path);
            sys::set_links_followed(path, !is_agents).doing("keep links from being followed")?;
        }
    }

    std::env::set_current_dir(&launch.folder).doing(format_args!("enter {}", launch.folder.display()))?;
    match std::env::current_dir().is_ok_and(|folder| folder == launch.folder) {
        true => Ok(()),
        false => Err(Error::Unavailable("the current folder has moved".into())),
    }
}

/// Programs ask for the name of their terminal, and the new /dev/pts does not have it.
fn show_terminal() {
    let streams = (0..3).filter_map(|number| fs::read_link(format!("/proc/self/fd/{number}")).ok());
    if let Some(name) = streams.into_iter().find_map(|path| Some(path.strip_prefix("/dev/pts").ok()?.to_owned())) {
        let _ = sys::bind(inside("command/terminals").join(name), "/dev/console");
    }
}

/// What the machine itself mounts read-only stays so.
fn open_up(path: &Path) -> io::Result<()> {
    sys::bind(path, path)?;
    let _ = sys::set_writable(path, true, true).or_else(|_| sys::set_writable(path, true, false));
    Ok(())
}

/// Each hidden file has its own, so that it shows which was opened.
fn empty_for(path: &Path) -> PathBuf {
    inside("command").join(crate::name_for(path.as_os_str().as_encoded_bytes()))
}

/// Covers `path` with nothing, but for the things in it that are `shown`.
fn hide<'a>(path: &Path, zone: Zone, shown: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        return Ok(sys::bind(empty_for(path), path)?);
    }
    let open = |shown: &'a PathBuf| {
        Some((shown, rustix::fs::open(shown, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?))
    };
    let shown = Vec::from_iter(shown.filter_map(open));
    let files = fs::read_dir(path).into_iter().flatten().flatten().filter(|entry| {
        zone == Zone::Hidden
            && lists::has("shown_empty", &entry.file_name().to_string_lossy())
            && entry.file_type().is_ok_and(|kind| !kind.is_dir())
    });
    let files = Vec::from_iter(files.take(MOST_SHOWN_EMPTY).map(|entry| entry.path()));
    mount_new("tmpfs", path, "mode=700")?;
    for file in files {
        File::options().write(true).create_new(true).mode(0o600).open(file)?;
    }
    for (target, source) in shown {
        target.parent().map(fs::create_dir_all).transpose()?;
        show(format!("/proc/self/fd/{}", source.as_raw_fd()).as_ref(), target)?;
    }
    Ok(sys::set_writable(path, false, true)?)
}
