//! A repository's own files are saved like any others, with these differences.
//!
//! A linked work tree's repository lies outside the project. It is saved too, under its absolute path.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// Git rewrites these in passing, even when it is only asked for its status.
const BOOKKEEPING: [&str; 6] = ["index", "FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "logs", "remotes"];

/// The `.git` folder that `path` is, or is in.
pub(crate) fn repository_of(path: &Path) -> Option<&Path> {
    let is_bare = |folder: &Path| {
        folder.is_absolute() && (folder.ends_with(".bare") || folder.extension().is_some_and(|ending| ending == "git"))
    };
    path.ancestors().find(|folder| folder.ends_with(".git") || is_bare(folder))
}

/// Where the work tree at `root` keeps its index and `HEAD`.
pub(crate) fn own_folder(root: &Path) -> Option<PathBuf> {
    match text_of(&root.join(".git")) {
        Some(text) => root.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok(),
        None => Some(root.join(".git")),
    }
}

/// The repository of the work tree or submodule at `root`, if it lies elsewhere.
pub(crate) fn folder_outside(root: &Path) -> Option<PathBuf> {
    let own = own_folder(root).filter(|own| !own.starts_with(root))?;
    let shared = text_of(&own.join("commondir")).map_or(own.clone(), |to| own.join(to.trim())).canonicalize().ok()?;
    (repository_of(&shared).is_some() && shared.join("objects").is_dir() && !root.starts_with(&shared))
        .then_some(shared)
}

/// If `log` is the record of another work tree's `HEAD`, the files that a commit there changes.
pub(crate) fn of_other_work_tree(root: &Path, log: &Path) -> Vec<PathBuf> {
    let Some(folder) = log.ancestors().nth(2).filter(|_| log.ends_with("logs/HEAD")) else { return Vec::new() };
    let above = folder.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent);
    let (shared, own) = (above.unwrap_or(folder), own_folder(root).unwrap_or_default());
    let head = text_of(&root.join(folder).join("HEAD"));
    let Some(head) = head.filter(|_| own != root.join(folder) && own.starts_with(root.join(shared))) else {
        return Vec::new();
    };
    let branch = head.trim().strip_prefix("ref: ").into_iter();
    let branch = branch.flat_map(|branch| [shared.join(branch), shared.join("logs").join(branch)]);
    ["HEAD", "index", "logs/HEAD"].into_iter().map(|name| folder.join(name)).chain(branch).collect()
}

/// Whether `path` says where a branch stands, or which is checked out.
pub(crate) fn is_branch(path: &Path) -> bool {
    let mut names = names_in_repository(path);
    !is_bookkeeping(path) && names.any(|name| name == "heads" || name == "HEAD" || name == "reftable")
}

/// Whether the `index` lists a file below `folder`. There, a path follows its length and ends with a zero.
pub(crate) fn tracks_files_in(index: &[u8], folder: &Path) -> bool {
    let start = format!("{}/", folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    memchr::memmem::find_iter(index, &start).any(|place| {
        let (before, path) = index.split_at(place);
        before.last_chunk().map(|flags| usize::from(u16::from_be_bytes(*flags) & 0xFFF)) == memchr::memchr(0, path)
    })
}

/// Opening a pipe would block.
fn text_of(path: &Path) -> Option<String> {
    path.is_file().then(|| fs::read_to_string(path).ok()).flatten()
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
    let outermost = path.ancestors().filter(|folder| repository_of(folder) == Some(folder)).last();
    outermost.and_then(|folder| path.strip_prefix(folder).ok()).into_iter().flat_map(Path::iter)
}
