//! Reading and replacing other programs' files without harming them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// Claude Code's `.claude.json` grows to some megabytes.
const LARGEST: u64 = 64 << 20;
const MOST_LINKS: usize = 40;

/// The text of a file, or None if there is none.
pub(crate) fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause),
        Ok(about) if !about.is_file() => Err(io::Error::other("it is not a file")),
        Ok(about) if about.len() > LARGEST => Err(io::Error::other("it is larger than 64 MiB")),
        Ok(_) => String::from_utf8(fs::read(path)?).map(Some).map_err(|_| io::Error::other("it is not saved as UTF-8")),
    }
}

/// Where `path` leads, whether or not anything is there yet. Writing to that place keeps symbolic links.
pub(crate) fn real(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| real(folder));
        match fs::read_link(folder.join(name)) {
            Ok(target) => path = folder.join(target),
            Err(_) => return folder.join(name),
        }
    }
    path
}

pub(crate) fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|about| about.permissions().readonly())
}

/// Replaces the file in one step. It keeps its mode and owner; a new one gets `mode`, or is private.
pub(crate) fn replace(path: &Path, mut content: impl Read, mode: Option<Permissions>) -> Result<(), Error> {
    let mut write = || {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        create_folder(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        io::copy(&mut content, draft.as_file_mut())?;
        let existing = fs::metadata(path).ok();
        #[cfg(unix)]
        if let Some(existing) = &existing {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root can give a file away, and only under root is it needed.
            let _ = fchown(&draft, Some(existing.uid()), Some(existing.gid()));
        }
        if let Some(mode) = existing.map(|about| about.permissions()).or(mode.clone()) {
            draft.as_file().set_permissions(mode)?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(Error::at(path))
}

pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Held while files are changed, so that two runs cannot interleave.
pub(crate) fn lock(folder: &Path) -> Result<File, Error> {
    let path = folder.join("lock");
    let take = || {
        create_folder(folder)?;
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    take().map_err(Error::at(&path))
}
