//! A repository's own files are saved like any others, with these differences.

use std::ffi::OsStr;
use std::path::Path;

/// Git rewrites these in passing, even when it is only asked for its status.
const BOOKKEEPING: [&str; 6] = ["index", "FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "logs", "remotes"];

/// The `.git` folder that `path` is, or is in.
pub(crate) fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.ends_with(".git"))
}

/// Objects are named after their content, so one is only ever added or removed.
pub(crate) fn is_object(path: &Path) -> bool {
    names_in_repository(path).any(|name| name == "objects")
}

/// A folder such as `.git/objects/3f`.
pub(crate) fn holds_loose_objects(folder: &Path) -> bool {
    folder.parent().is_some_and(|parent| parent.ends_with(".git/objects"))
        && folder.file_name().is_some_and(|name| name.len() == 2)
}

pub(crate) fn is_bookkeeping(path: &Path) -> bool {
    names_in_repository(path).any(|name| BOOKKEEPING.iter().any(|listed| name == *listed))
}

/// Restoring a lock would stop git.
pub(crate) fn is_lock(folder: &Path, name: &[u8]) -> bool {
    name.ends_with(b".lock") && repository_of(folder).is_some()
}

fn names_in_repository(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.iter().skip_while(|name| *name != ".git").skip(1)
}
