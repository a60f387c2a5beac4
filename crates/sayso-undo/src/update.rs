//! Brings the saved copy up to date, and notes each difference under the current step.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::budget::{self, WEIGHT_OF_A_NAME};
use crate::entry::{Entry, bytes_of};
use crate::scan::{self, Depth, Found, Item, Known, Listing};
use crate::steps::Journal;
use crate::store::{Saved, Store};
use crate::system::{self, Kind};
use crate::{Error, SavedWork, git};

/// A first copy that is interrupted goes on from its last commit.
const WEIGHT_OF_A_COMMIT: u64 = 64 << 20;

/// A folder's items that are new or may have changed, and what is saved under its names.
struct Difference {
    listing: Listing,
    saved: HashMap<OsString, Saved>,
}

struct Update<'a> {
    work: &'a SavedWork,
    store: &'a Store,
    journal: Journal<'a>,
    known: &'a Known,
    /// Folders that have appeared in one that was known.
    new_folders: HashSet<PathBuf>,
    uncommitted: u64,
}

/// Returns the files of settings that it came across.
pub(crate) fn update(work: &SavedWork, store: &Store, depth: Depth) -> Result<Vec<PathBuf>, Error> {
    let known = store.known()?;
    let Found { changed, settings_files, .. } = scan::scan(work, &known, depth)?;
    if changed.is_empty() {
        return Ok(settings_files);
    }
    let mut update = Update {
        work,
        store,
        journal: Journal::open(store)?,
        known: &known,
        new_folders: HashSet::new(),
        uncommitted: 0,
    };
    // Removals go first, so that a folder that has moved does not count twice.
    let differences = changed.into_iter().map(|listing| update.compare(listing)).collect::<Result<Vec<_>, _>>()?;
    let left_out = update.what_does_not_fit(&differences)?;
    for difference in &differences {
        if !difference.listing.folder.ancestors().any(|folder| left_out.contains(folder)) {
            update.save_folder(difference, &left_out)?;
        }
    }
    Ok(settings_files)
}

impl Update<'_> {
    /// Removes from the copy what is gone.
    fn compare(&mut self, mut listing: Listing) -> Result<Difference, Error> {
        let mut gone = self.store.entries_in(&listing.folder)?;
        let mut saved = HashMap::new();
        for item in &listing.items {
            let keeps_its_kind = |saved: &Saved| !saved.entry.is_folder() || item.status.kind == Kind::Folder;
            if gone.get(&item.name).is_some_and(keeps_its_kind) {
                saved.extend(gone.remove_entry(&item.name));
            }
        }
        let mut gone: Vec<_> = gone.into_iter().map(|(name, saved)| (listing.folder.join(name), saved)).collect();
        while let Some((path, Saved { entry, .. })) = gone.pop() {
            if entry.is_folder() {
                gone.extend(self.store.entries_in(&path)?.into_iter().map(|(name, saved)| (path.join(name), saved)));
            }
            self.store.remove_entry(&path)?;
            self.journal.note(&path, Some(&entry), None)?;
        }
        listing.items.retain(|item| saved.get(&item.name).is_none_or(|saved| saved.stamp != Some(item.status.stamp())));
        Ok(Difference { listing, saved })
    }

    fn what_does_not_fit(&self, differences: &[Difference]) -> Result<HashSet<PathBuf>, Error> {
        let (mut left_out, mut new) = (HashSet::new(), Vec::new());
        for Difference { listing, saved } in differences {
            for item in &listing.items {
                let growth = weight_of(item).saturating_sub(saved.get(&item.name).map_or(0, |saved| saved.weight));
                if item.status.kind == Kind::File && item.status.size > self.work.limits.file {
                    left_out.insert(listing.folder.join(&item.name));
                } else if growth > 0 {
                    new.push((listing.folder.join(&item.name), growth));
                }
            }
        }
        if !new.is_empty() {
            let held = self.store.number("SELECT sum(weight) FROM entries", [])? as u64;
            let total = held + new.iter().map(|(_, weight)| weight).sum::<u64>();
            if total > self.work.limits.copy {
                let is_inside =
                    |folder: &Path| folder.is_relative() || folder.parent().and_then(git::repository_of).is_some();
                let is_new = |folder: &Path| is_inside(folder) && !self.known.folders.contains_key(folder.as_os_str());
                left_out.extend(budget::leave_out(&new, is_new, total, self.work.limits.copy));
            }
        }
        Ok(left_out)
    }

    fn save_folder(&mut self, difference: &Difference, left_out: &HashSet<PathBuf>) -> Result<(), Error> {
        let (Listing { folder, items, summary }, mut is_complete) = (&difference.listing, true);
        // What an old folder holds when it is first listed is nobody's change.
        let is_change = self.known.folders.contains_key(folder.as_os_str()) || self.new_folders.contains(folder);
        for item in items {
            let (path, before) = (folder.join(&item.name), difference.saved.get(&item.name).map(|saved| &saved.entry));
            let read =
                if left_out.contains(&path) { Some(self.unsaved(&path, before)) } else { self.read(&path, item)? };
            let Some(entry) = read else {
                is_complete = false;
                continue;
            };
            if is_change {
                self.journal.note(&path, before, Some(&entry))?;
                if entry.is_folder() && !before.is_some_and(Entry::is_folder) {
                    self.new_folders.insert(path.clone());
                }
            }
            let weight = if entry.is_saved() { weight_of(item) } else { 0 };
            self.store
                .put_entry(&path, &Saved { entry, stamp: item.settled.then_some(item.status.stamp()), weight })?;
            self.uncommitted += weight;
            if self.uncommitted > WEIGHT_OF_A_COMMIT {
                self.uncommitted = 0;
                self.store.commit()?;
            }
        }
        self.store.put_folder(folder, summary, is_complete)
    }

    /// What a command makes too large is its own to change again, or the next build would fail.
    fn unsaved(&self, path: &Path, before: Option<&Entry>) -> Entry {
        let made = || fs::symlink_metadata(self.work.root.join(path)).and_then(|it| it.created().or(it.modified()));
        match before {
            Some(Entry::Skipped) => Entry::Skipped,
            None if made().is_ok_and(|time| self.journal.was_in_command(time)) => Entry::Skipped,
            _ => Entry::TooLarge,
        }
    }

    /// None if the item has gone or been replaced since it was listed.
    fn read(&self, path: &Path, item: &Item) -> Result<Option<Entry>, Error> {
        let (absolute, mode) = (self.work.root.join(path), item.status.mode);
        Ok(match item.status.kind {
            Kind::Other => None,
            Kind::Folder => Some(Entry::Folder { mode }),
            Kind::Link => fs::read_link(absolute).ok().map(|target| Entry::Link { target: bytes_of(&target).into() }),
            Kind::File => match read_listed(&absolute, item, self.work.limits.file) {
                Ok(bytes) => Some(Entry::File { mode, content: self.store.put_content(&bytes)? }),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
                Err(_) => Some(Entry::Skipped),
            },
        })
    }
}

fn weight_of(item: &Item) -> u64 {
    WEIGHT_OF_A_NAME + if item.status.kind == Kind::File { item.status.size } else { 0 }
}

/// A running command could swap the file for a link to a secret, which an undo would then write into the project.
fn read_listed(path: &Path, item: &Item, limit: u64) -> io::Result<Vec<u8>> {
    let (file, status) = system::open_plain_file(path)?;
    if status.identity != item.status.identity {
        return Err(ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::with_capacity(item.status.size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
