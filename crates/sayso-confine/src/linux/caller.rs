//! The thread whose system call the supervisor is making. Relative paths here start at the machine's own /proc.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, open, readlinkat, statat};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::sys::{self, Result};

/// A path such as `.` names nothing that the supervisor could change, and the kernel has the right answer to it.
pub const NO_ENTRY: Errno = Errno::NOANO;

const PAGE: u64 = 4096;
/// `ST_NOSYMFOLLOW`
const NO_LINKS_FOLLOWED: u64 = 0x2000;
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub struct Caller(pub i32);

/// A name in a folder that is held open, so that what is judged is what is changed.
pub struct Entry {
    pub folder: OwnedFd,
    pub name: OsString,
    /// Without links, but for the name itself.
    pub path: PathBuf,
    pub ends_in_slash: bool,
}

impl Caller {
    pub fn bytes(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if sys::read_memory(self.0, address, &mut bytes)? == length { Ok(bytes) } else { Err(Errno::FAULT) }
    }

    pub fn text(self, mut address: u64) -> Result<PathBuf> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let part = self.bytes(address, (PAGE - address % PAGE).min(512) as usize)?;
            let end = memchr::memchr(0, &part);
            text.extend(part.iter().take(end.unwrap_or(part.len())));
            if end.is_some() {
                return Ok(OsString::from_vec(text).into());
            }
            address += part.len() as u64;
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The number of the caller's own descriptor that `path` stands for.
    pub fn named_descriptor(path: &Path) -> Option<i32> {
        match path.to_str()? {
            "/dev/stdin" => Some(0),
            "/dev/stdout" => Some(1),
            "/dev/stderr" => Some(2),
            path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?.parse().ok(),
        }
    }

    /// `path`, which starts at the caller's descriptor `folder`, as the supervisor must spell it.
    pub fn spell(self, folder: i32, path: &Path) -> PathBuf {
        let (start, rest) = match (path.strip_prefix("/proc/self"), path.strip_prefix("/dev/fd")) {
            (Ok(rest), _) => (self.0.to_string(), rest),
            (_, Ok(rest)) => (format!("{}/fd", self.0), rest),
            _ if path.is_absolute() => return path.to_owned(),
            _ if folder == libc::AT_FDCWD => (format!("{}/cwd", self.0), path),
            _ => (format!("{}/fd/{folder}", self.0), path),
        };
        if rest.as_os_str().is_empty() { start.into() } else { Path::new(&start).join(rest) }
    }

    pub fn entry(self, folder: i32, path: &Path) -> Result<Entry> {
        let bytes = path.as_os_str().as_bytes();
        let Some(last) = bytes.iter().rposition(|byte| *byte != b'/') else { return Err(NO_ENTRY) };
        let trimmed = bytes.get(..=last).unwrap_or_default();
        let (above, name) = trimmed.split_at(memchr::memrchr(b'/', trimmed).map_or(0, |slash| slash + 1));
        if name == b"." || name == b".." || bytes.starts_with(b"/proc/thread-self/") {
            return Err(NO_ENTRY);
        }
        let entry = Entry::new(&self.spell(folder, OsStr::from_bytes(above).as_ref()), OsStr::from_bytes(name))?;
        Ok(Entry { ends_in_slash: bytes.ends_with(b"/"), ..entry })
    }

    /// The entry that a write to `entry` would change.
    pub fn follow(self, mut entry: Entry) -> Result<Entry> {
        for _ in 0..MOST_LINKS {
            let Ok(target) = readlinkat(&entry.folder, &entry.name, Vec::new()) else { return Ok(entry) };
            if rustix::fs::fstatvfs(&entry.folder)?.f_flag.bits() & NO_LINKS_FOLLOWED != 0 {
                break;
            }
            let above = entry.path.parent().unwrap_or(&entry.path);
            entry = self.entry(libc::AT_FDCWD, &above.join(OsStr::from_bytes(target.as_bytes())))?;
        }
        Err(Errno::LOOP)
    }

    /// A copy of one of the caller's descriptors.
    pub fn descriptor(self, number: i32) -> Result<OwnedFd> {
        let open = |id: Option<i32>| pidfd_open(id.and_then(Pid::from_raw).ok_or(Errno::SRCH)?, PidfdFlags::empty());
        let process = open(Some(self.0)).or_else(|_| open(self.status(["Tgid"]).and_then(|[id]| id.parse().ok())))?;
        pidfd_getfd(process, number, PidfdGetfdFlags::empty())
    }

    /// The mask, owner and group of the files that it makes.
    pub fn manner(self) -> Option<(Mode, u32, u32)> {
        let [mask, users, groups] = self.status(["Umask", "Uid", "Gid"])?;
        let last = |ids: &str| ids.split_whitespace().last()?.parse().ok();
        Some((Mode::from_raw_mode(u32::from_str_radix(&mask, 8).ok()?), last(&users)?, last(&groups)?))
    }

    /// Any program can claim to be git. It only decides whether a write is refused at once, or judged by its content.
    pub fn seems_to_be_git(self) -> bool {
        fs::read_link(format!("{}/exe", self.0)).is_ok_and(|program| program.ends_with("git"))
    }

    fn status<const COUNT: usize>(self, fields: [&str; COUNT]) -> Option<[String; COUNT]> {
        let status = fs::read(format!("{}/status", self.0)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let value = |field: &str| status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Some(fields.map(|field| value(field).unwrap_or_default().trim().to_owned()))
    }
}

impl Entry {
    pub fn new(folder: &Path, name: &OsStr) -> Result<Self> {
        let folder = open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { path: path_of(&folder)?.join(name), folder, name: name.to_owned(), ends_in_slash: false })
    }

    pub fn stat(&self) -> Result<Stat> {
        statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
    }

    pub fn kind(&self) -> Option<FileType> {
        self.stat().ok().map(|stat| FileType::from_raw_mode(stat.st_mode))
    }

    /// A path to it that cannot be led elsewhere.
    pub fn held_path(&self) -> PathBuf {
        held(&self.folder).join(&self.name)
    }
}

/// A path to what the supervisor's own descriptor is open on.
pub fn held(file: impl AsFd) -> PathBuf {
    format!("self/fd/{}", file.as_fd().as_raw_fd()).into()
}

pub fn path_of(file: impl AsFd) -> Result<PathBuf> {
    fs::read_link(held(file)).map_err(|error| sys::errno(&error))
}
