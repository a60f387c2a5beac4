//! Lists the project, and keeps the folders that differ from the saved copy. It opens no file.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use std::{fs, io, thread};

use crate::entry::{self, Hash, Stamp};
use crate::{SavedWork, generated, git};

const MOST_THREADS: usize = 8;
const FOLDERS_FOR_A_THREAD: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Git's loose objects are not looked at while their folder is unchanged.
    Quick,
    Thorough,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Link,
    Folder,
}

pub(crate) struct Item {
    pub name: OsString,
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    pub stamp: Stamp,
    /// The stamp is old enough to show the next change.
    pub settled: bool,
}

pub(crate) struct Listing {
    /// Relative to the project, like every path that is stored.
    pub folder: PathBuf,
    pub items: Vec<Item>,
    /// Sums up the items, if all are settled.
    pub fingerprint: Option<Hash>,
}

/// What the saved copy says about folders.
pub(crate) struct Known {
    pub fingerprints: HashMap<OsString, Option<Hash>>,
    pub unsaved: HashMap<PathBuf, Option<Stamp>>,
}

struct Scan<'a> {
    work: &'a SavedWork,
    known: &'a Known,
    depth: Depth,
    now: SystemTime,
}

#[derive(Default)]
struct Found {
    changed: Vec<Listing>,
    subfolders: Vec<PathBuf>,
}

/// A folder comes before those in it.
pub(crate) fn changed_folders(work: &SavedWork, known: &Known, depth: Depth) -> io::Result<Vec<Listing>> {
    let scan = Scan { work, known, depth, now: SystemTime::now() };
    let mut top = Found::default();
    match scan.list(Path::new(""), &mut top) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            top.changed.push(Listing { folder: PathBuf::new(), items: Vec::new(), fingerprint: None });
        }
        other => other?,
    }
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let Found { mut changed, subfolders: mut level } = top;
    while !level.is_empty() {
        for found in scan.list_all(&std::mem::take(&mut level), cores)? {
            changed.extend(found.changed);
            level.extend(found.subfolders);
        }
    }
    Ok(changed)
}

impl Scan<'_> {
    fn list_all(&self, folders: &[PathBuf], cores: usize) -> io::Result<Vec<Found>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut found = Found::default();
            while let Some(folder) = folders.get(next.fetch_add(1, Ordering::Relaxed)) {
                // A folder that cannot be listed stays as it was saved. If it is gone, its parent will show that.
                let _ = self.list(folder, &mut found);
            }
            found
        };
        thread::scope(|scope| {
            let threads = cores.min(folders.len() / FOLDERS_FOR_A_THREAD);
            let helpers: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            let mut all = vec![work()];
            for helper in helpers {
                all.push(helper.join().map_err(|_| io::Error::other("listing the project failed"))?);
            }
            Ok(all)
        })
    }

    fn list(&self, folder: &Path, found: &mut Found) -> io::Result<()> {
        let absolute = self.work.root.join(folder);
        let saved = self.known.fingerprints.get(folder.as_os_str()).copied().flatten();
        let is_current = |fingerprint: Option<Hash>| fingerprint.is_some() && fingerprint == saved;
        if git::holds_loose_objects(folder) {
            let changed_at = entry::settled_at(&fs::symlink_metadata(&absolute)?, self.now);
            let fingerprint = changed_at.map(|time| blake3::hash(&time.to_le_bytes()).into());
            if self.depth == Depth::Thorough || !is_current(fingerprint) {
                let items = self.items(folder, &absolute, &mut found.subfolders)?;
                found.changed.push(Listing { folder: folder.to_owned(), items, fingerprint });
            }
            return Ok(());
        }
        let items = self.items(folder, &absolute, &mut found.subfolders)?;
        let fingerprint = fingerprint_of(&items);
        if !is_current(fingerprint) {
            found.changed.push(Listing { folder: folder.to_owned(), items, fingerprint });
        }
        Ok(())
    }

    fn items(&self, folder: &Path, absolute: &Path, subfolders: &mut Vec<PathBuf>) -> io::Result<Vec<Item>> {
        let (mut items, mut below) = (Vec::new(), Vec::new());
        for listed in fs::read_dir(absolute)? {
            let listed = listed?;
            let metadata = match listed.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                other => other?,
            };
            let (name, stamp) = (listed.file_name(), entry::stamp_of(&metadata));
            let kind = if metadata.is_dir() {
                let path = folder.join(&name);
                if self.is_left_out(&path) {
                    continue;
                }
                if self.known.unsaved.get(&path) != Some(&Some(stamp)) && self.is_wanted(&path) {
                    below.push(path);
                }
                Kind::Folder
            } else if metadata.is_symlink() {
                Kind::Link
            } else if metadata.is_file() && !git::is_lock(folder, &name) {
                Kind::File
            } else {
                continue;
            };
            let settled = kind == Kind::Folder || entry::settled_at(&metadata, self.now).is_some();
            items.push(Item { name, kind, mode: entry::mode_of(&metadata), size: metadata.len(), stamp, settled });
        }
        subfolders.append(&mut below);
        Ok(items)
    }

    fn is_wanted(&self, folder: &Path) -> bool {
        let only = &self.work.only;
        only.is_empty() || only.iter().any(|path| path.starts_with(folder) || folder.starts_with(path))
    }

    /// A folder that is saved stays so. Otherwise one command could mark it as a cache, and the next empty it.
    fn is_left_out(&self, folder: &Path) -> bool {
        let root = &self.work.root;
        !self.known.fingerprints.contains_key(folder.as_os_str())
            && (root.join(folder) == self.work.sayso_home || generated::is_generated(root, folder))
    }
}

fn fingerprint_of(items: &[Item]) -> Option<Hash> {
    let mut all = Vec::with_capacity(items.len() * 64);
    for item in items {
        if !item.settled {
            return None;
        }
        all.extend_from_slice(&item.stamp);
        all.extend_from_slice(item.name.as_encoded_bytes());
        all.push(0);
    }
    Some(blake3::hash(&all).into())
}
