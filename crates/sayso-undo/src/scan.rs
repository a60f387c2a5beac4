//! Lists the project, and keeps the folders that differ from the saved copy. It opens no file.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use std::{fs, io, thread};

use crate::entry::Hash;
use crate::system::{self, Folder, Kind, Stamp, Status};
use crate::{SavedWork, generated, git};

const MOST_THREADS: usize = 8;
const FOLDERS_FOR_A_THREAD: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// While a folder is unchanged, its names are not read again, and git's loose objects in it are not looked at.
    Quick,
    Thorough,
}

pub(crate) struct Item {
    pub name: OsString,
    pub status: Status,
    /// The stamp is old enough to show the next change.
    pub settled: bool,
}

pub(crate) struct Listing {
    /// Relative to the project, like every path that is stored.
    pub folder: PathBuf,
    pub items: Vec<Item>,
    pub summary: Summary,
}

/// What shows at the next scan that a folder has not changed.
#[derive(Default)]
pub(crate) struct Summary {
    /// Sums up the items, if all are settled.
    pub fingerprint: Option<Hash>,
    /// The folder has these `names` for as long as it has this version.
    pub version: Option<i64>,
    pub names: Vec<u8>,
}

/// What the saved copy says about folders.
pub(crate) struct Known {
    pub folders: HashMap<OsString, Summary>,
    pub unsaved: HashMap<PathBuf, Option<Stamp>>,
}

struct Scan<'a> {
    work: &'a SavedWork,
    known: &'a Known,
    depth: Depth,
    now: u64,
    /// git's, read when a folder looks generated.
    index: OnceLock<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Found {
    /// A folder comes before those in it.
    pub changed: Vec<Listing>,
    /// The files named like `.npmrc` or `prod.env`, changed or not.
    pub settings_files: Vec<PathBuf>,
    subfolders: Vec<Subfolder>,
}

struct Subfolder {
    path: PathBuf,
    version: Option<i64>,
}

pub(crate) fn scan(work: &SavedWork, known: &Known, depth: Depth) -> io::Result<Found> {
    let scan = Scan { work, known, depth, now: system::nanoseconds(SystemTime::now()), index: OnceLock::new() };
    let mut top = Found::default();
    match scan.list(&Subfolder { path: PathBuf::new(), version: None }, &mut top) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            top.changed.push(Listing { folder: PathBuf::new(), items: Vec::new(), summary: Summary::default() });
        }
        other => other?,
    }
    if work.only.is_empty() {
        // A command may have damaged the repository past recognition.
        let saved = known.folders.keys().map(Path::new).filter(|folder| folder.is_absolute()).min();
        let outside = git::folder_outside(&work.root).or(saved.map(Into::into));
        top.subfolders.extend(outside.map(|path| Subfolder { path, version: None }));
    }
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut all = top;
    while !all.subfolders.is_empty() {
        for found in scan.list_all(&std::mem::take(&mut all.subfolders), cores)? {
            all.changed.extend(found.changed);
            all.settings_files.extend(found.settings_files);
            all.subfolders.extend(found.subfolders);
        }
    }
    Ok(all)
}

impl Scan<'_> {
    fn list_all(&self, folders: &[Subfolder], cores: usize) -> io::Result<Vec<Found>> {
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

    fn list(&self, Subfolder { path, version }: &Subfolder, found: &mut Found) -> io::Result<()> {
        let folder = Folder::open(&self.work.root.join(path))?;
        let names = match self.unchanged(path, *version) {
            Some(saved) => saved.names.clone(),
            None => folder.names()?,
        };
        let (mut items, mut below) = (Vec::new(), Vec::new());
        for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty() && !git::is_lock(path, name)) {
            let status = match folder.status_of(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                other => other?,
            };
            if status.kind == Kind::Folder {
                let inner = Subfolder { path: path.join(system::path_from(name)), version: status.version(self.now) };
                if self.is_left_out(&inner.path) {
                    continue;
                }
                below.extend(self.needs_listing(&inner, &status).then_some(inner));
            } else if name.starts_with(b".") || name.ends_with(b".env") {
                found.settings_files.push(self.work.root.join(path).join(system::path_from(name)));
            }
            items.extend((status.kind != Kind::Other).then_some((name, status)));
        }
        found.subfolders.append(&mut below);

        let fingerprint = self.fingerprint_of(&items);
        let saved = self.known.folders.get(path.as_os_str());
        if fingerprint.is_none() || saved.is_none_or(|it| it.fingerprint != fingerprint || it.version != *version) {
            let item = |(name, status): (&[u8], Status)| Item {
                name: system::path_from(name).into(),
                settled: self.is_settled(&status),
                status,
            };
            let items = items.into_iter().map(item).collect();
            found.changed.push(Listing {
                folder: path.clone(),
                items,
                summary: Summary { fingerprint, version: *version, names },
            });
        }
        Ok(())
    }

    /// What is saved of the folder, if no name in it has changed since.
    fn unchanged(&self, folder: &Path, version: Option<i64>) -> Option<&Summary> {
        let saved = self.known.folders.get(folder.as_os_str());
        saved.filter(|saved| self.depth == Depth::Quick && version.is_some() && saved.version == version)
    }

    fn needs_listing(&self, folder: &Subfolder, status: &Status) -> bool {
        let is_complete = || self.unchanged(&folder.path, folder.version).is_some_and(|it| it.fingerprint.is_some());
        self.is_wanted(&folder.path)
            && self.known.unsaved.get(&folder.path) != Some(&Some(status.stamp()))
            && !(git::holds_loose_objects(&folder.path) && is_complete())
    }

    fn is_settled(&self, status: &Status) -> bool {
        status.kind == Kind::Folder || status.is_settled(self.now)
    }

    fn fingerprint_of(&self, items: &[(&[u8], Status)]) -> Option<Hash> {
        let mut all = Vec::with_capacity(items.len() * 64);
        for (name, status) in items {
            if !self.is_settled(status) {
                return None;
            }
            all.extend_from_slice(&status.stamp());
            all.extend_from_slice(name);
            all.push(0);
        }
        Some(blake3::hash(&all).into())
    }

    fn is_wanted(&self, folder: &Path) -> bool {
        let only = &self.work.only;
        only.is_empty() || only.iter().any(|path| path.starts_with(folder) || folder.starts_with(path))
    }

    /// A folder that is saved stays so. Otherwise one command could mark it as a cache, and the next empty it.
    fn is_left_out(&self, folder: &Path) -> bool {
        let root = &self.work.root;
        !self.known.folders.contains_key(folder.as_os_str())
            && (root.join(folder) == self.work.sayso_home
                || (generated::is_generated(root, folder) && !self.is_tracked(folder)))
    }

    fn is_tracked(&self, folder: &Path) -> bool {
        let read = || {
            let index = git::own_folder(&self.work.root).map(|folder| folder.join("index"));
            index.filter(|index| index.is_file()).and_then(|index| fs::read(index).ok()).unwrap_or_default()
        };
        // A project has many of these, and each search takes time.
        !folder.ends_with("__pycache__") && git::tracks_files_in(self.index.get_or_init(read), folder)
    }
}
