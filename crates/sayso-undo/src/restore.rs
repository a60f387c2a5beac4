//! Works out what taking steps back means for each path, and does it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs};

use crate::entry::Entry;
use crate::store::{self, Store};
use crate::{Error, Step, git, system};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It is gone, and comes back.
    Recreate,
    /// It gets its earlier content or permissions.
    Revert,
    /// The steps made it.
    Remove,
    /// It was too large to save, so it stays as it is.
    Unavailable,
}

pub struct Change {
    /// Relative to the project.
    pub path: PathBuf,
    pub remedy: Remedy,
    /// It has changed again since those steps.
    pub has_newer_work: bool,
    wanted: Option<Entry>,
    current: Option<Entry>,
}

/// A folder comes before what is in it.
pub type Plan = Vec<Change>;

/// What the user has to know after an undo. Paths are relative to the project.
#[derive(Debug)]
pub enum Problem {
    Failed {
        path: PathBuf,
        cause: io::Error,
    },
    /// Something that is not saved was in the way.
    MovedAside {
        path: PathBuf,
        to: PathBuf,
    },
    /// The repository has later commits, which taking its branches back would drop.
    BranchesKept {
        path: PathBuf,
    },
}

impl Change {
    pub fn is_folder(&self) -> bool {
        self.wanted.as_ref().or(self.current.as_ref()).is_some_and(Entry::is_folder)
    }

    /// The `.git` folder that it belongs to.
    pub fn repository(&self) -> Option<&Path> {
        git::repository_of(&self.path)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { path, cause } => write!(formatter, "{} was not restored: {cause}", path.display()),
            Self::BranchesKept { path } => {
                write!(formatter, "The branches in {} have moved on since, so they stay as they are.", path.display())
            }
            Self::MovedAside { path, to } => {
                write!(formatter, "What was at {} could not be saved, and is now {}", path.display(), to.display())
            }
        }
    }
}

pub(crate) fn plan(root: &Path, store: &Store, steps: &[Step]) -> Result<(Plan, Vec<Problem>), Error> {
    let mut ids: Vec<i64> = steps.iter().map(|step| step.id).collect();
    ids.sort_unstable();
    // For each path: what the first step found, and what the last one left.
    let mut ends: BTreeMap<PathBuf, (Option<Entry>, Option<Entry>)> = BTreeMap::new();
    for id in ids {
        let sql = "SELECT path, before, after FROM changes WHERE step = ?";
        let changes: Vec<_> = store.all(sql, [id], |row| Ok((store::path(row, 0)?, row.get(1)?, row.get(2)?)))?;
        for (path, before, after) in changes {
            ends.entry(path).or_insert((before, None)).1 = after;
        }
    }
    // Later commits may build on an object, so it goes only with its whole repository.
    let is_made = |path: &Path| ends.get(path).is_some_and(|(before, _)| before.is_none());
    let must_stay = |path: &Path| git::is_object(path) && !git::repository_of(path).is_some_and(is_made);

    let mut plan = Vec::new();
    for (path, (wanted, left)) in &ends {
        let current = store.entry(path)?;
        let remedy = match (wanted, &current) {
            _ if *wanted == current => continue,
            (None, _) if must_stay(path) => continue,
            (Some(unsaved), _) | (None, Some(unsaved)) if !unsaved.is_saved() => Remedy::Unavailable,
            (None, _) => Remedy::Remove,
            (Some(_), None) => Remedy::Recreate,
            (Some(_), Some(_)) => Remedy::Revert,
        };
        let has_newer_work = current.is_some() && current != *left;
        plan.push(Change { path: path.clone(), remedy, has_newer_work, wanted: wanted.clone(), current });
    }
    // Work in another work tree goes on beside the project's commands, and is none of theirs.
    let of_others = Vec::from_iter(ends.keys().flat_map(|path| git::of_other_work_tree(root, path)));
    plan.retain(|change| change.remedy != Remedy::Revert || !of_others.contains(&change.path));

    let moved_on = plan.iter().filter(|change| change.has_newer_work && git::is_branch(&change.path));
    let kept = BTreeSet::from_iter(moved_on.filter_map(Change::repository).map(Path::to_owned));
    plan.retain(|change| change.remedy == Remedy::Recreate || !change.repository().is_some_and(|it| kept.contains(it)));
    Ok((plan, kept.into_iter().map(|path| Problem::BranchesKept { path }).collect()))
}

/// Goes on after a failure, so that as much as possible comes back. All that was there at `saved_at` is saved.
pub(crate) fn apply(root: &Path, store: &Store, plan: &Plan, saved_at: SystemTime) -> Vec<Problem> {
    let mut restorer = Restorer { root, store, saved_at, problems: Vec::new() };
    let restored = || plan.iter().filter(|change| matches!(change.remedy, Remedy::Recreate | Remedy::Revert));
    let removed = || plan.iter().filter(|change| change.remedy == Remedy::Remove);
    restorer.each(plan.iter().filter(|change| change.is_folder()), Restorer::unlock_folder);
    restorer.each(removed().rev(), Restorer::remove);
    restorer.each(restored(), Restorer::restore);
    restorer.each(restored().rev(), Restorer::set_folder_mode);
    restorer.problems
}

struct Restorer<'a> {
    root: &'a Path,
    store: &'a Store,
    saved_at: SystemTime,
    problems: Vec<Problem>,
}

impl Restorer<'_> {
    fn each<'a>(&mut self, changes: impl Iterator<Item = &'a Change>, act: fn(&mut Self, &Change) -> io::Result<()>) {
        for change in changes {
            if let Err(cause) = act(self, change) {
                self.problems.push(Problem::Failed { path: change.path.clone(), cause });
            }
        }
    }

    /// What is at `path`, unless the way there leads through a link, and so perhaps out of the project.
    fn look(&self, path: &Path) -> Option<fs::Metadata> {
        let at = |path: &Path| fs::symlink_metadata(self.root.join(path)).ok();
        at(path).filter(|_| path.ancestors().skip(1).all(|folder| at(folder).is_some_and(|it| it.is_dir())))
    }

    fn unlock_folder(&mut self, change: &Change) -> io::Result<()> {
        let folder = self.look(&change.path).filter(fs::Metadata::is_dir);
        match folder.map(|_| system::status_of(&self.root.join(&change.path))).transpose()?.map(|status| status.mode) {
            Some(mode) if mode & 0o700 != 0o700 => system::set_mode(&self.root.join(&change.path), mode | 0o700),
            _ => Ok(()),
        }
    }

    fn set_folder_mode(&mut self, change: &Change) -> io::Result<()> {
        match change.wanted {
            Some(Entry::Folder { mode }) if self.look(&change.path).is_some_and(|it| it.is_dir()) => {
                system::set_mode(&self.root.join(&change.path), mode)
            }
            _ => Ok(()),
        }
    }

    /// A folder stays if something else has been put in it.
    fn remove(&mut self, change: &Change) -> io::Result<()> {
        if !self.look(&change.path).is_some_and(|it| it.is_dir()) {
            return self.clear(&change.path);
        }
        match fs::remove_dir(self.root.join(&change.path)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            other => other,
        }
    }

    fn restore(&mut self, change: &Change) -> io::Result<()> {
        let (absolute, folder) = (self.root.join(&change.path), change.path.parent().unwrap_or(Path::new("")));
        self.make_folder(folder)?;
        match &change.wanted {
            Some(Entry::Folder { .. }) => self.make_folder(&change.path),
            Some(Entry::Link { target }) => {
                self.clear(&change.path)?;
                system::make_link(&system::path_from(target), &absolute)
            }
            Some(Entry::File { mode, content }) => {
                // A new file, because writing into the old one would reach its hard links too.
                let mut file = tempfile::NamedTempFile::new_in(self.root.join(folder))?;
                file.write_all(&self.store.content(content).map_err(io::Error::other)?)?;
                system::set_mode(file.path(), *mode)?;
                self.clear(&change.path)?;
                Ok(file.into_temp_path().persist(absolute)?)
            }
            Some(Entry::TooLarge | Entry::Skipped) | None => Ok(()),
        }
    }

    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        if self.look(folder).is_some_and(|it| it.is_dir()) {
            return Ok(());
        }
        if let Some(parent) = folder.parent() {
            self.make_folder(parent)?;
            self.clear(folder)?;
        }
        fs::create_dir(self.root.join(folder))
    }

    /// Makes room at `path`. Only what is saved is deleted.
    fn clear(&mut self, path: &Path) -> io::Result<()> {
        let Some(found) = self.look(path) else { return Ok(()) };
        let absolute = self.root.join(path);
        if found.is_dir() {
            return fs::remove_dir(absolute).or_else(|_| self.move_aside(path));
        }
        let is_saved = self.store.entry(path).map_err(io::Error::other)?.is_some_and(|entry| entry.is_saved());
        let has_just_changed = (self.saved_at..=SystemTime::now()).contains(&found.modified()?);
        if is_saved && !has_just_changed { fs::remove_file(absolute) } else { self.move_aside(path) }
    }

    fn move_aside(&mut self, path: &Path) -> io::Result<()> {
        let mut to = path.with_added_extension("before-undo");
        while self.look(&to).is_some() {
            to.add_extension("again");
        }
        fs::rename(self.root.join(path), self.root.join(&to))?;
        self.problems.push(Problem::MovedAside { path: path.to_owned(), to });
        Ok(())
    }
}
