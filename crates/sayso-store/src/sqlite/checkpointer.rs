//! Copies the write-ahead log into the database on a thread of its own, so that a busy writer seldom waits for the disk.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::connect;

/// About a quarter of the pages after which the writer folds the log itself.
const COMMITS_BETWEEN: u32 = 256;

pub(super) struct Checkpointer {
    path: PathBuf,
    commits: AtomicU32,
    last: Mutex<Option<JoinHandle<()>>>,
}

impl Checkpointer {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), commits: AtomicU32::new(1), last: Mutex::default() }
    }

    pub fn count_commit(&self) {
        if !self.commits.fetch_add(1, Ordering::Relaxed).is_multiple_of(COMMITS_BETWEEN) {
            return;
        }
        let mut last = self.last.lock();
        if last.as_ref().is_none_or(JoinHandle::is_finished) {
            let path = self.path.clone();
            // Whatever fails here, the writer's own checkpoint does later.
            let copy = move || drop(connect(&path).map(|it| it.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")));
            *last = std::thread::Builder::new().spawn(copy).ok();
        }
    }

    pub fn finish(&mut self) {
        self.last.get_mut().take().map(JoinHandle::join);
    }
}
