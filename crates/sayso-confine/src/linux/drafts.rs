//! Guarded files that git may write all the same. It writes to a draft without a name, which is judged once it is closed.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};

use super::alarm::Alarm;
use super::caller::{Caller, Entry, held};
use super::rules::{Guarded, Rules, Ruling};
use super::sys;
use crate::Need;
use crate::git::Git;
use crate::git::config::{self, Remotes};
use crate::git::history::History;
use crate::project::real;

const LARGEST_FILE: u64 = 16 << 20;

struct Draft {
    writer: Caller,
    entry: Entry,
    guarded: Guarded,
    file: File,
}

/// A protected file that git has removed, as it does before it checks out another version.
struct Removed {
    path: PathBuf,
    content: Vec<u8>,
    mode: u32,
}

pub struct Drafts {
    waiting: Mutex<Vec<Draft>>,
    are_waiting: AtomicBool,
    removed: Mutex<Vec<Removed>>,
    history: Mutex<History>,
    fetches: bool,
}

impl Drafts {
    pub fn new(git: Git, state: PathBuf, fetches: bool) -> Self {
        let history = Mutex::new(History::new(git, state, fetches));
        Self {
            waiting: Mutex::default(),
            are_waiting: AtomicBool::new(false),
            removed: Mutex::default(),
            history,
            fetches,
        }
    }

    pub fn are_waiting(&self) -> bool {
        self.are_waiting.load(Ordering::Acquire)
    }

    pub fn before_reference_changes(&self, repository: &Path) {
        self.history.lock().touch(repository);
    }

    pub fn is_version(&self, file: &Path, content: &[u8]) -> bool {
        self.history.lock().is_version(file, content)
    }

    /// What the caller is to write to in place of `entry`, if it may try.
    pub fn begin(&self, caller: Caller, entry: &Entry, guarded: Guarded, mode: Mode) -> sys::Result<Option<OwnedFd>> {
        // Libraries and `cp` also make repositories.
        let is_new_config = guarded == Guarded::GitConfig && entry.kind().is_none();
        if guarded == Guarded::Closed || !(is_new_config || caller.seems_to_be_git()) {
            return Ok(None);
        }
        let writable =
            rustix::fs::openat(&entry.folder, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode)?;
        if guarded == Guarded::GitCommonDir {
            // git reads it back at once.
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            rustix::io::write(rustix::fs::openat(&entry.folder, &entry.name, flags, mode)?, b"../..\n")?;
            return Ok(Some(writable));
        }
        let file = rustix::fs::open(held(&writable), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into();
        let entry = Entry::new(&held(&entry.folder), &entry.name)?;
        let mut waiting = self.waiting.lock();
        waiting.push(Draft { writer: caller, entry, guarded, file });
        self.are_waiting.store(true, Ordering::Release);
        Ok(Some(writable))
    }

    /// Gives each closed draft its name, or drops it. Returns false if one of `caller`'s was dropped.
    pub fn publish(&self, rules: &Rules, alarm: &Alarm, caller: Option<Caller>) -> bool {
        let (mut waiting, mut is_well) = (self.waiting.lock(), true);
        for Draft { writer, entry, guarded, file } in waiting.extract_if(.., |draft| !sys::has_writers(&draft.file)) {
            // Its folder may have moved since.
            let is_in_place = Entry::new(&held(&entry.folder), &entry.name).is_ok_and(|now| now.path == entry.path);
            let is_fit = is_in_place
                && content(&file, 0).is_some_and(|content| self.is_fit(&entry.path, &content, guarded, rules));
            if is_fit || alarm.is_allowed(Need::Change(entry.path.clone())) {
                let _ = rustix::fs::unlinkat(&entry.folder, &entry.name, AtFlags::empty());
                let _ = rustix::fs::linkat(CWD, held(&file), &entry.folder, &entry.name, AtFlags::SYMLINK_FOLLOW);
            } else {
                self.removed.lock().extract_if(.., |removed| removed.path == entry.path).for_each(Removed::put_back);
                is_well &= Some(writer) != caller;
            }
        }
        self.are_waiting.store(!waiting.is_empty(), Ordering::Release);
        is_well
    }

    /// Whether the finished file `source` may become the guarded `target`, as `config.lock` becomes `config`.
    pub fn may_arrive(&self, source: &Path, target: &Path, guarded: Guarded, rules: &Rules) -> bool {
        let Ok(file) = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(source) else {
            return false;
        };
        !sys::has_writers(&file)
            && content(&file, 1).is_some_and(|content| self.is_fit(target, &content, guarded, rules))
    }

    /// Whether git may remove `entry` for now.
    pub fn lets_git_remove(&self, entry: &Entry, rules: &Rules) -> bool {
        let (Ok(stat), history) = (entry.stat(), self.history.lock()) else { return false };
        let content = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Symlink => {
                fs::read_link(entry.held_path()).map(|target| target.into_os_string().into_encoded_bytes())
            }
            FileType::RegularFile => fs::read(entry.held_path()),
            _ => return false,
        };
        let Some(content) = content.ok().filter(|_| history.is_tracked(&entry.path)) else { return false };
        history.note_version(&entry.path, &content);
        if !rules.may_go(&entry.path) {
            let mut removed = self.removed.lock();
            removed.retain(|removed| removed.path != entry.path);
            removed.push(Removed { path: entry.path.clone(), content, mode: stat.st_mode });
        }
        true
    }

    /// Puts back what git has removed for another reason than a checkout, and notes the commits that it made.
    pub fn settle(&self, rules: &Rules, alarm: &Alarm) {
        self.publish(rules, alarm, None);
        for removed in std::mem::take(&mut *self.removed.lock()) {
            let is_missing = removed.path.symlink_metadata().is_err();
            if is_missing
                && !self.history.lock().is_rightly_missing(&removed.path)
                && !alarm.is_allowed(Need::Change(removed.path.clone()))
            {
                removed.put_back();
            }
        }
        self.history.lock().settle();
    }

    fn is_fit(&self, path: &Path, content: &[u8], guarded: Guarded, rules: &Rules) -> bool {
        match guarded {
            Guarded::Obeyed => self.is_version(path, content),
            Guarded::GitConfig => {
                let is_projects_own = !rules.may_go(path);
                let remotes = match (self.fetches, is_projects_own) {
                    (true, _) => Remotes::Any,
                    (false, true) => Remotes::None,
                    (false, false) => Remotes::Local,
                };
                config::is_harmless(&rules.git, &fs::read(path).unwrap_or_default(), content, remotes)
            }
            Guarded::GitEntry => rules.may_go(path) && points_to_guarded_folder(path, content, rules),
            Guarded::GitCommonDir => content == b"../..\n",
            Guarded::Closed => false,
        }
    }
}

impl Removed {
    fn put_back(self) {
        let Some(folder) = self.path.parent().filter(|folder| real(folder) == *folder) else { return };
        let _ = fs::create_dir_all(folder).and_then(|()| match FileType::from_raw_mode(self.mode) {
            FileType::Symlink => std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&self.content), &self.path),
            _ => {
                File::options().write(true).create_new(true).mode(self.mode).open(&self.path)?.write_all(&self.content)
            }
        });
    }
}

/// What a plain file holds, unless it has more names than `links`, through which it could change.
fn content(file: &File, links: u64) -> Option<Vec<u8>> {
    file.metadata().ok().filter(|file| file.is_file() && file.nlink() == links && file.len() <= LARGEST_FILE)?;
    let mut content = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut content).ok().map(|_| content)
}

/// Whether the `.git` file at `path` names a work tree's or submodule's folder in which the rules for git hold.
fn points_to_guarded_folder(path: &Path, content: &[u8], rules: &Rules) -> bool {
    let Some(target) = str::from_utf8(content).ok().and_then(|text| text.strip_prefix("gitdir: ")) else {
        return false;
    };
    let mut folder = path.parent().unwrap_or(path).to_owned();
    // No folder on the way may be one that could later become a link.
    let mut target = Path::new(target.trim_end_matches('\n'));
    while let Ok(rest) = target.strip_prefix("..") {
        folder.pop();
        target = rest;
    }
    let is_in_own = rules.project.shared_git_folder().is_some_and(|shared| folder.join(target).starts_with(shared));
    let is_in_one_above = target.starts_with(".git") && folder.starts_with(&rules.project.root);
    let folder = folder.join(target);
    (is_in_own || is_in_one_above)
        && real(&folder) == folder
        && rules.of(&folder.join("config")) == Ruling::Guarded(Guarded::GitConfig)
}
