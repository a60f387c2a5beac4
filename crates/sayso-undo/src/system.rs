//! The file system, and all in it that differs between operating systems.

use std::time::{Duration, SystemTime};

pub(crate) use self::platform::{Folder, make_link, open_plain_file, path_from, set_mode, status_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Link,
    Folder,
    /// A pipe, a socket or a device.
    Other,
}

/// Times are nanoseconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// The same for as long as it is the same file.
    pub identity: u64,
    modified: u64,
    /// Unlike the time of modification, no program can set this one.
    changed: u64,
}

/// Differs whenever a file may have changed. A folder's covers only the folder itself, not what it holds.
pub(crate) type Stamp = [u8; 40];

const SECOND: u64 = 1_000_000_000;

impl Status {
    pub fn stamp(&self) -> Stamp {
        let fields = match self.kind {
            Kind::Folder => [self.identity, self.mode.into(), 0, 0, 0],
            _ => [self.identity, self.mode.into(), self.size, self.modified, self.changed],
        };
        let mut stamp = [0; 40];
        for (bytes, field) in stamp.chunks_exact_mut(8).zip(fields) {
            bytes.copy_from_slice(&field.to_le_bytes());
        }
        stamp
    }

    /// Whether its times are old enough that a further change would show.
    pub fn is_settled(&self, now: u64) -> bool {
        let tick = Duration::from_millis(if self.changed.is_multiple_of(SECOND) { 2000 } else { 20 });
        self.changed < now.saturating_sub(tick.as_nanos() as u64)
    }

    /// Of a folder: differs whenever a name in it has. File systems that count whole seconds may not keep to that.
    pub fn version(&self, now: u64) -> Option<i64> {
        (self.is_settled(now) && !self.changed.is_multiple_of(SECOND))
            .then_some((self.changed ^ self.identity.rotate_left(40)) as i64)
    }
}

pub(crate) fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

#[cfg(unix)]
mod platform {
    use std::ffi::OsStr;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

    use super::{Kind, SECOND, Status};

    /// Neither follows a link nor waits at a pipe.
    const READING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

    pub struct Folder(OwnedFd);

    impl Folder {
        pub fn open(path: &Path) -> io::Result<Self> {
            Ok(Self(rustix::fs::open(path, READING | OFlags::DIRECTORY, Mode::empty())?))
        }

        /// Each is followed by a zero.
        pub fn names(&self) -> io::Result<Vec<u8>> {
            let mut names = Vec::new();
            for listed in Dir::read_from(&self.0)? {
                let listed = listed?;
                if !matches!(listed.file_name().to_bytes(), b"." | b"..") {
                    names.extend_from_slice(listed.file_name().to_bytes_with_nul());
                }
            }
            Ok(names)
        }

        pub fn status_of(&self, name: &[u8]) -> io::Result<Status> {
            Ok(status(&rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
        }
    }

    pub fn status_of(path: &Path) -> io::Result<Status> {
        Ok(status(&rustix::fs::lstat(path)?))
    }

    pub fn open_plain_file(path: &Path) -> io::Result<(fs::File, Status)> {
        let file = rustix::fs::open(path, READING, Mode::empty())?;
        let status = status(&rustix::fs::fstat(&file)?);
        Ok((file.into(), status))
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn status(stat: &Stat) -> Status {
        let time = |seconds: u64, nanoseconds: u64| seconds.wrapping_mul(SECOND).wrapping_add(nanoseconds);
        Status {
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => Kind::File,
                FileType::Symlink => Kind::Link,
                FileType::Directory => Kind::Folder,
                _ => Kind::Other,
            },
            mode: stat.st_mode as u32 & 0o3777,
            size: stat.st_size as u64,
            identity: stat.st_ino as u64,
            modified: time(stat.st_mtime as u64, stat.st_mtime_nsec as u64),
            changed: time(stat.st_ctime as u64, stat.st_ctime_nsec as u64),
        }
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        symlink(target, link)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }
}

#[cfg(windows)]
mod platform {
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use super::{Kind, Status, nanoseconds};

    pub struct Folder(PathBuf);

    impl Folder {
        pub fn open(path: &Path) -> io::Result<Self> {
            fs::symlink_metadata(path).map(|_| Self(path.to_owned()))
        }

        pub fn names(&self) -> io::Result<Vec<u8>> {
            let mut names = Vec::new();
            for listed in fs::read_dir(&self.0)? {
                names.extend_from_slice(listed?.file_name().as_encoded_bytes());
                names.push(0);
            }
            Ok(names)
        }

        pub fn status_of(&self, name: &[u8]) -> io::Result<Status> {
            status_of(&self.0.join(path_from(name)))
        }
    }

    pub fn status_of(path: &Path) -> io::Result<Status> {
        let metadata = fs::symlink_metadata(path)?;
        let modified = metadata.modified().map_or(0, nanoseconds);
        Ok(Status {
            kind: match metadata.file_type() {
                kind if kind.is_symlink() => Kind::Link,
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_file() => Kind::File,
                _ => Kind::Other,
            },
            mode: if metadata.permissions().readonly() { 0o500 } else { 0o700 },
            size: metadata.len(),
            identity: metadata.created().map_or(0, nanoseconds),
            modified,
            changed: modified,
        })
    }

    pub fn open_plain_file(path: &Path) -> io::Result<(fs::File, Status)> {
        Ok((fs::File::open(path)?, status_of(path)?))
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, link)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).as_ref().into()
    }
}
