//! Makes a command's changes to files.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use super::alarm::{self, Alarm};
use super::caller::{Caller, Entry, NO_ENTRY, held, path_of};
use super::drafts::Drafts;
use super::filter::{At, Call};
use super::rules::{Guarded, Rules, Ruling};
use super::supervisor::Reply;
use super::sys::{self, Result};
use crate::{Need, Project};

pub struct Files {
    pub rules: Rules,
    pub drafts: Drafts,
    pub alarm: Arc<Alarm>,
    /// The machine's own tree, in which what a right covers is writable.
    pub outside_root: OwnedFd,
}

/// Shared among a project's supervisors. No folder moves between the judging of a path and its change.
struct Turn<'a>(&'a File);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Files {
    pub fn handle(&self, caller: Caller, call: Call, lock: &File) -> Result<Reply> {
        let has_drafts = self.drafts.are_waiting();
        let is_alone = has_drafts || matches!(call, Call::Rename { .. });
        if is_alone { lock.lock() } else { lock.lock_shared() }.map_err(|error| sys::errno(&error))?;
        let turn = Turn(lock);
        if has_drafts && !self.drafts.publish(&self.rules, &self.alarm, Some(caller)) {
            return Err(Errno::ACCESS);
        }
        let entry = |At(folder, path)| caller.entry(folder, &caller.text(path)?);
        let new_file = |at| {
            entry(at).and_then(|entry| {
                if entry.ends_in_slash && entry.kind().is_none() { Err(Errno::NOENT) } else { Ok(entry) }
            })
        };
        let work = || match call {
            Call::Open { at, flags, mode } => {
                self.open(caller, at, OFlags::from_bits_retain(flags as u32), Mode::from_raw_mode(mode), turn)
            }
            Call::Truncate { at, length } => self.truncate(caller, at, length),
            Call::SetMode { at, mode, flags } => self.set_mode(caller, at, Mode::from_raw_mode(mode), flags),
            Call::MakeFolder { at, mode } => self.make_folder(entry(at)?, Mode::from_raw_mode(mode)),
            Call::MakeNode { at, mode } => self.make_node(new_file(at)?, mode),
            Call::Symlink { target, at } => self.symlink(caller, &caller.text(target)?, new_file(at)?),
            Call::Link { from, to, flags } => self.link(caller, from, new_file(to)?, flags),
            Call::Rename { from, to, flags } => {
                self.rename(entry(from)?, entry(to)?, RenameFlags::from_bits_retain(flags))
            }
            Call::Remove { at, flags } => self.remove(caller, entry(at)?, AtFlags::from_bits_retain(flags as u32)),
            _ => Err(Errno::NOSYS),
        };
        let may_leave = !matches!(call, Call::Truncate { .. } | Call::SetMode { .. });
        work().or_else(|errno| if errno == NO_ENTRY && may_leave { Ok(Reply::LeftToKernel) } else { Err(errno) })
    }

    /// Judges what git has left unfinished. Call it once the command has ended.
    pub fn settle(&self) {
        self.drafts.settle(&self.rules, &self.alarm);
    }

    fn open(&self, caller: Caller, At(folder, path): At, flags: OFlags, mode: Mode, turn: Turn<'_>) -> Result<Reply> {
        let path = caller.text(path)?;
        let reply = |file| Reply::File { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) };
        let own_flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        // Older Landlock would let this empty a file.
        if flags.contains(OFlags::TRUNC) && !writes {
            return Err(Errno::ACCESS);
        }
        if flags.contains(OFlags::PATH) {
            return Ok(Reply::LeftToKernel);
        }
        if let Some(number) = Caller::named_descriptor(&path) {
            return Ok(reopen(caller, number, own_flags)?.map_or(Reply::LeftToKernel, reply));
        }
        if flags.contains(OFlags::TMPFILE) {
            let entry = Entry::new(&caller.spell(folder, &path), "#".as_ref())?;
            return match self.rules.of(&entry.path) {
                Ruling::Free => rustix::fs::openat(&entry.folder, ".", own_flags, mode).map(reply),
                _ => Ok(Reply::LeftToKernel),
            };
        }
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Errno::ISDIR);
        }
        let follows = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        let entry = caller.entry(folder, &path)?;
        let entry = if follows { caller.follow(entry)? } else { entry };
        let (ruling, kind) = (self.rules.of(&entry.path), entry.kind());
        match (ruling, kind) {
            (Ruling::Private, _) => return Ok(Reply::LeftToKernel),
            (_, Some(_)) if flags.contains(OFlags::CREATE | OFlags::EXCL) => return Err(Errno::EXIST),
            (_, Some(FileType::Directory)) => return Err(Errno::ISDIR),
            (_, Some(_)) if !writes && !ruling.allows() => return Ok(Reply::LeftToKernel),
            (_, None) if !flags.contains(OFlags::CREATE) => return Err(Errno::NOENT),
            (Ruling::Guarded(guarded), _) if kind.is_none() || flags.contains(OFlags::TRUNC) => {
                if let Some(draft) = self.drafts.begin(caller, &entry, guarded, mode)? {
                    return Ok(reply(draft));
                }
            }
            _ => {}
        }
        let entry = self.admit(entry, ruling)?;
        if kind == Some(FileType::Fifo) {
            let pipe = rustix::fs::openat(
                &entry.folder,
                &entry.name,
                OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            // Opening it waits for a reader.
            drop(turn);
            return rustix::fs::open(held(&pipe), own_flags - OFlags::NOFOLLOW, mode).map(reply);
        }
        rustix::fs::openat(&entry.folder, &entry.name, own_flags | OFlags::NOFOLLOW, mode).map(reply)
    }

    fn truncate(&self, caller: Caller, At(folder, path): At, length: u64) -> Result<Reply> {
        let entry = caller.follow(caller.entry(folder, &caller.text(path)?)?)?;
        let entry = match self.rules.of(&entry.path) {
            Ruling::Private if !entry.path.starts_with("/proc") => entry,
            ruling => self.admit(entry, ruling)?,
        };
        let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::fs::ftruncate(rustix::fs::openat(&entry.folder, &entry.name, flags, Mode::empty())?, length).map(done)
    }

    /// Landlock does not cover modes, so this is never left to the kernel.
    fn set_mode(&self, caller: Caller, At(folder, path): At, mode: Mode, flags: i32) -> Result<Reply> {
        let path = if path == 0 { PathBuf::new() } else { caller.text(path)? };
        let follows = flags & libc::AT_SYMLINK_NOFOLLOW == 0 || path.as_os_str().is_empty();
        let how = OFlags::PATH | OFlags::CLOEXEC | if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file = rustix::fs::open(caller.spell(folder, &path), how, Mode::empty())?;
        let (path, stat) = (path_of(&file)?, rustix::fs::fstat(&file)?);
        let is_harmless = stat.st_nlink == 0 || !path.is_absolute() || Mode::from_raw_mode(stat.st_mode) == mode;
        let file = match self.rules.of(&path) {
            _ if FileType::from_raw_mode(stat.st_mode) == FileType::Symlink => return Err(Errno::OPNOTSUPP),
            Ruling::Private
                if stat.st_nlink > 0
                    && FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice
                    && !path.starts_with("/dev/pts") =>
            {
                return Err(Errno::ROFS);
            }
            // git tries out the file system on its settings.
            Ruling::Private | Ruling::Free | Ruling::Reference | Ruling::Guarded(Guarded::GitConfig) => file,
            _ if is_harmless => return Ok(Reply::Done),
            ruling => {
                let entry = self.admit(caller.entry(libc::AT_FDCWD, &path)?, ruling)?;
                rustix::fs::openat(
                    &entry.folder,
                    &entry.name,
                    OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                    Mode::empty(),
                )?
            }
        };
        rustix::fs::chmod(held(&file), mode).map(done)
    }

    fn make_folder(&self, entry: Entry, mode: Mode) -> Result<Reply> {
        let entry = match self.rules.of(&entry.path) {
            Ruling::Private => return Ok(Reply::LeftToKernel),
            _ if entry.kind().is_some() => return Err(Errno::EXIST),
            // An empty folder tells no program anything.
            Ruling::Guarded(Guarded::Obeyed | Guarded::GitEntry) => entry,
            Ruling::Outside if self.rules.leads_to_a_right(&entry.path) => self.outside(entry)?,
            ruling => self.admit(entry, ruling)?,
        };
        rustix::fs::mkdirat(&entry.folder, &entry.name, mode).map(done)
    }

    fn make_node(&self, entry: Entry, mode: u32) -> Result<Reply> {
        let kind = if mode & libc::S_IFMT == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
        let entry = match self.rules.of(&entry.path) {
            Ruling::Private => return Ok(Reply::LeftToKernel),
            _ if !matches!(kind, FileType::Fifo | FileType::RegularFile | FileType::Socket) => return Err(Errno::PERM),
            ruling => self.admit(entry, ruling)?,
        };
        rustix::fs::mknodat(&entry.folder, &entry.name, kind, Mode::from_raw_mode(mode), 0).map(done)
    }

    fn symlink(&self, caller: Caller, target: &Path, entry: Entry) -> Result<Reply> {
        let entry = match self.rules.of(&entry.path) {
            Ruling::Private => return Ok(Reply::LeftToKernel),
            _ if entry.kind().is_some() => return Err(Errno::EXIST),
            Ruling::Guarded(Guarded::Obeyed)
                if caller.seems_to_be_git()
                    && self.drafts.is_version(&entry.path, target.as_os_str().as_encoded_bytes()) =>
            {
                entry
            }
            // `git init` tries out the file system with this one.
            Ruling::Free
                if target == "testing"
                    && entry.name.len() == "tXXXXXX".len()
                    && entry.name.as_encoded_bytes().starts_with(b"t") =>
            {
                entry
            }
            ruling if ruling.allows() && !self.rules.may_be_link(&entry.path) => {
                self.admit(entry, Ruling::Guarded(Guarded::Closed))?
            }
            ruling => self.admit(entry, ruling)?,
        };
        rustix::fs::symlinkat(target, &entry.folder, &entry.name).map(done)
    }

    /// A second name must not open a file to change. Programs that get this error copy or rename instead.
    fn link(&self, caller: Caller, At(folder, path): At, to: Entry, flags: i32) -> Result<Reply> {
        let path = caller.text(path)?;
        let follows = flags & libc::AT_SYMLINK_FOLLOW != 0 || path.as_os_str().is_empty();
        let how = OFlags::PATH | OFlags::CLOEXEC | if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        let source = rustix::fs::open(caller.spell(folder, &path), how, Mode::empty())?;
        let source_path = path_of(&source)?;
        let is_link = FileType::from_raw_mode(rustix::fs::fstat(&source)?.st_mode) == FileType::Symlink;
        match (self.rules.of(&source_path), self.rules.of(&to.path)) {
            (Ruling::Private, Ruling::Private) => Ok(Reply::LeftToKernel),
            _ if to.kind().is_some() => Err(Errno::EXIST),
            (from, ruling) if from.allows() && ruling.allows() && (!is_link || self.rules.may_be_link(&to.path)) => {
                let to = self.admit(to, ruling)?;
                rustix::fs::linkat(CWD, held(&source), &to.folder, &to.name, AtFlags::SYMLINK_FOLLOW).map(done).or_else(
                    |errno| {
                        let (Errno::XDEV, Ok(from)) = (errno, caller.entry(libc::AT_FDCWD, &source_path)) else {
                            return Err(errno);
                        };
                        let (from, to) = (self.outside(from)?, self.outside(to)?);
                        rustix::fs::linkat(&from.folder, &from.name, &to.folder, &to.name, AtFlags::empty()).map(done)
                    },
                )
            }
            _ => Err(Errno::XDEV),
        }
    }

    fn remove(&self, caller: Caller, entry: Entry, flags: AtFlags) -> Result<Reply> {
        let entry = match (self.rules.of(&entry.path), entry.kind()) {
            (Ruling::Private, _) => return Ok(Reply::LeftToKernel),
            (_, None) => return Err(Errno::NOENT),
            (_, Some(kind)) if entry.ends_in_slash && kind != FileType::Directory => return Err(Errno::NOTDIR),
            (_, Some(FileType::Directory)) if !flags.contains(AtFlags::REMOVEDIR) => return Err(Errno::ISDIR),
            (_, Some(FileType::Directory)) if self.rules.zones.is_pinned(&entry.path) => return Err(Errno::BUSY),
            (Ruling::Guarded(_), Some(FileType::Directory)) => entry,
            (Ruling::Guarded(Guarded::Obeyed), _)
                if caller.seems_to_be_git() && self.drafts.lets_git_remove(&entry, &self.rules) =>
            {
                entry
            }
            (Ruling::Guarded(_), _) if self.rules.may_go(&entry.path) => entry,
            (ruling, _) => self.admit(entry, ruling)?,
        };
        rustix::fs::unlinkat(&entry.folder, &entry.name, flags).map(done)
    }

    fn rename(&self, from: Entry, to: Entry, flags: RenameFlags) -> Result<Reply> {
        let rulings = [self.rules.of(&from.path), self.rules.of(&to.path)];
        match rulings {
            [Ruling::Private, Ruling::Private] => return Ok(Reply::LeftToKernel),
            _ if from.kind().is_none() => return Err(Errno::NOENT),
            _ if flags.contains(RenameFlags::NOREPLACE) && to.kind().is_some() => return Err(Errno::EXIST),
            _ if (from.ends_in_slash || to.ends_in_slash) && from.kind() != Some(FileType::Directory) => {
                return Err(Errno::NOTDIR);
            }
            [Ruling::Private, _] | [_, Ruling::Private] => return Err(Errno::XDEV),
            _ if flags.contains(RenameFlags::WHITEOUT) => return Err(Errno::INVAL),
            _ => {}
        }
        self.check_move(&from, &to.path)?;
        if flags.contains(RenameFlags::EXCHANGE) {
            self.check_move(&to, &from.path)?;
        }
        // The project and temporary files are mounts of their own only in the command's view.
        rustix::fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags).map(done).or_else(|errno| {
            if ![Errno::XDEV, Errno::ROFS].contains(&errno) {
                return Err(errno);
            }
            let (from, to) = (self.outside(from)?, self.outside(to)?);
            rustix::fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags).map(done)
        })
    }

    /// Whether `from`, and all that is in it, may leave its place and arrive at `to`.
    fn check_move(&self, from: &Entry, to: &Path) -> Result<()> {
        let kind = from.kind().ok_or(Errno::NOENT)?;
        if kind == FileType::Directory && [&from.path, to].iter().any(|path| self.rules.zones.is_pinned(path)) {
            return Err(Errno::BUSY);
        }
        let mut waiting = vec![(PathBuf::new(), kind)];
        while let Some((inner, kind)) = waiting.pop() {
            let is_top = inner.as_os_str().is_empty();
            let below = |top: &Path| if is_top { top.to_owned() } else { top.join(&inner) };
            let (source, target, held) = (below(&from.path), below(to), below(&from.held_path()));
            if kind == FileType::Directory {
                for entry in fs::read_dir(&held).map_err(|error| sys::errno(&error))? {
                    let entry = entry.map_err(|error| sys::errno(&error))?;
                    let kind = match entry.file_type().map_err(|error| sys::errno(&error))? {
                        kind if kind.is_dir() => FileType::Directory,
                        kind if kind.is_symlink() => FileType::Symlink,
                        _ => FileType::RegularFile,
                    };
                    waiting.push((inner.join(entry.file_name()), kind));
                }
            }
            let (leaving, arriving) = (self.rules.of(&source), self.rules.of(&target));
            // What is guarded moves with the folder around it.
            if !is_top && leaving == arriving && matches!(leaving, Ruling::Guarded(_)) && self.rules.may_go(&source) {
                continue;
            }
            match leaving {
                Ruling::Guarded(_) if self.rules.may_go(&source) => {}
                _ => self.check(&source, leaving)?,
            }
            match (arriving, kind) {
                (Ruling::Guarded(Guarded::Obeyed | Guarded::GitEntry), FileType::Directory) => {}
                (Ruling::Guarded(guarded), FileType::RegularFile)
                    if self.drafts.may_arrive(&held, &target, guarded, &self.rules) => {}
                (_, FileType::Symlink) if arriving.allows() && !self.rules.may_be_link(&target) => {
                    self.check(&target, Ruling::Guarded(Guarded::Closed))?;
                }
                _ => self.check(&target, arriving)?,
            }
        }
        Ok(())
    }

    /// The entry on which to make a change that `ruling` allows, or that a person has.
    fn admit(&self, entry: Entry, ruling: Ruling) -> Result<Entry> {
        self.check(&entry.path, ruling)?;
        if matches!(ruling, Ruling::Free | Ruling::Reference) { Ok(entry) } else { self.outside(entry) }
    }

    fn check(&self, path: &Path, ruling: Ruling) -> Result<()> {
        match ruling {
            Ruling::Free | Ruling::Granted => return Ok(()),
            Ruling::Reference => {
                self.drafts.before_reference_changes(self.rules.repository_of(path));
                return Ok(());
            }
            Ruling::Private => {}
            Ruling::Own => self.alarm.tell(path, "it is sayso's own"),
            Ruling::Outside if alarm::is_unimportant(path) || !self.user_may_change(path) => {}
            Ruling::Secret if alarm::is_unimportant(path) && !path.starts_with(&self.rules.project.root) => {}
            // This run has seen placeholders, and must not save them. The next one is shown the real file.
            Ruling::Secret => drop(self.alarm.is_allowed(Need::Change(path.into()))),
            Ruling::Guarded(_) | Ruling::Outside => {
                let asked = if ruling == Ruling::Outside { work_tree_around(path) } else { None }.unwrap_or(path);
                if self.alarm.is_allowed(Need::Change(asked.into())) {
                    self.rules.widen(asked);
                    if self.rules.of(path) == Ruling::Granted {
                        return Ok(());
                    }
                    if self.alarm.is_allowed(Need::Change(path.into())) {
                        self.rules.widen(path);
                        return Ok(());
                    }
                }
            }
        }
        Err(if ruling == Ruling::Outside { Errno::ROFS } else { Errno::ACCESS })
    }

    /// No answer of a person's would help where their own account cannot write.
    fn user_may_change(&self, path: &Path) -> bool {
        let may_write = |path: &Path| {
            rustix::fs::accessat(
                &self.outside_root,
                path.strip_prefix("/").unwrap_or(path),
                Access::WRITE_OK,
                AtFlags::EACCESS,
            )
            .is_ok()
        };
        may_write(path) || path.parent().is_some_and(may_write)
    }

    /// The same entry in the machine's own tree.
    fn outside(&self, entry: Entry) -> Result<Entry> {
        let (folder, how) =
            (entry.path.parent().ok_or(Errno::INVAL)?, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC);
        let folder = rustix::fs::openat2(
            &self.outside_root,
            folder,
            how,
            Mode::empty(),
            ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS,
        )?;
        Ok(Entry { folder, ..entry })
    }
}

fn done((): ()) -> Reply {
    Reply::Done
}

/// Opens anew what the caller can write to already, as `> /dev/stderr` does.
fn reopen(caller: Caller, number: i32, flags: OFlags) -> Result<Option<OwnedFd>> {
    let file = caller.descriptor(number).map_err(|_| Errno::NOENT)?;
    let (kind, access) = (FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode), rustix::fs::fcntl_getfl(&file)?);
    let gains_nothing =
        access.contains(OFlags::RDWR) || (access.contains(OFlags::WRONLY) && flags.contains(OFlags::WRONLY));
    match kind {
        FileType::RegularFile | FileType::CharacterDevice if gains_nothing => {
            rustix::fs::open(held(&file), flags, Mode::empty()).map(Some)
        }
        _ => Ok(None),
    }
}

/// One question covers another repository, and not each of its files.
fn work_tree_around(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| folder.join(".git").exists()).filter(|root| !Project::at(root).is_too_wide())
}
