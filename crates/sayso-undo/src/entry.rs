//! What is saved of one path, and all that differs between operating systems.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

pub(crate) use self::platform::{make_link, mode_of, open_plain_file, path_from, set_mode};

pub(crate) type Hash = [u8; 32];

/// It is stored by the position of its variant, so new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Entry {
    File {
        mode: u32,
        content: Hash,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// The user's own, and not saved.
    TooLarge,
    /// Not saved, and not worth protecting: a command's large output, or a file that the user cannot read.
    Skipped,
}

impl Entry {
    pub fn is_saved(&self) -> bool {
        !matches!(self, Self::TooLarge | Self::Skipped)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl ToSql for Entry {
    fn to_sql(&self, to: Assign<'_>) -> rusqlite::Result<()> {
        let encoded = postcard::to_extend(self, Vec::new());
        encoded.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.to_string().into()))?.to_sql(to)
    }
}

impl FromSql for Entry {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?).map_err(|_| FromSqlError::InvalidType)
    }
}

/// Differs whenever a file may have changed. A folder's covers only the folder itself, not what it holds.
pub(crate) type Stamp = [u8; 40];

pub(crate) fn stamp_of(metadata: &Metadata) -> Stamp {
    let (identity, mode) = (platform::identity(metadata), u64::from(mode_of(metadata)));
    let fields = if metadata.is_dir() {
        [identity, mode, 0, 0, 0]
    } else {
        let modified = metadata.modified().map_or(0, nanoseconds);
        [identity, mode, metadata.len(), modified, platform::changed(metadata)]
    };
    let mut stamp = [0; 40];
    for (bytes, field) in stamp.chunks_exact_mut(8).zip(fields) {
        bytes.copy_from_slice(&field.to_le_bytes());
    }
    stamp
}

pub(crate) fn is_same_file(one: &Stamp, other: &Stamp) -> bool {
    one.first_chunk::<8>() == other.first_chunk()
}

/// When it last changed, unless that was so lately that a further change could leave the same time.
pub(crate) fn settled_at(metadata: &Metadata, now: SystemTime) -> Option<u64> {
    let changed = platform::changed(metadata);
    let counts_whole_seconds = changed.is_multiple_of(1_000_000_000);
    let tick = Duration::from_millis(if counts_whole_seconds { 2000 } else { 20 });
    (changed < nanoseconds(now - tick)).then_some(changed)
}

pub(crate) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

#[cfg(unix)]
mod platform {
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    use std::{fs, io};

    use rustix::fs::{Mode, OFlags};

    use super::*;

    pub fn identity(metadata: &Metadata) -> u64 {
        metadata.ino()
    }

    /// Unlike the time of modification, no program can set this one.
    pub fn changed(metadata: &Metadata) -> u64 {
        (metadata.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec() as u64)
    }

    pub fn mode_of(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o3777
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    /// It neither follows a link nor waits at a pipe.
    pub fn open_plain_file(path: &Path) -> io::Result<fs::File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }

    pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        symlink(target, link)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        std::ffi::OsStr::from_bytes(bytes).into()
    }
}

#[cfg(windows)]
mod platform {
    use std::{fs, io};

    use super::*;

    pub fn identity(metadata: &Metadata) -> u64 {
        metadata.created().map_or(0, nanoseconds)
    }

    pub fn changed(metadata: &Metadata) -> u64 {
        metadata.modified().map_or(0, nanoseconds)
    }

    pub fn mode_of(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() { 0o500 } else { 0o700 }
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    pub fn open_plain_file(path: &Path) -> io::Result<fs::File> {
        fs::File::open(path)
    }

    pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, link)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).as_ref().into()
    }
}
