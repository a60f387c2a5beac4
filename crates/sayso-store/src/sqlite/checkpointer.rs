//! Copies the write-ahead log into the database on a thread of its own, so that a busy writer seldom waits for the disk.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::connect;

/// A changed row costs about a page, so this is about a quarter of the pages after which the writer folds the log itself.
const ROWS_BETWEEN: u64 = 1024;
const PAGE_BYTES: u64 = 2048;

pub(super) struct Checkpointer {
    path: PathBuf,
    /// How many rows the writer had changed at the last copy.
    copied: AtomicU64,
    /// For how many more rows its large ones count, in all.
    surplus: AtomicU64,
    last: Mutex<Option<JoinHandle<()>>>,
}

impl Checkpointer {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), copied: AtomicU64::new(0), surplus: AtomicU64::new(0), last: Mutex::default() }
    }

    pub fn note_large_row(&self, bytes: usize) {
        self.surplus.fetch_add(bytes as u64 / PAGE_BYTES, Ordering::Relaxed);
    }

    /// Takes how many `rows` the writer has changed in all, and how many times the usual size its log may have.
    pub fn after_commit(&self, rows: u64, scale: u64) {
        let rows = rows + self.surplus.load(Ordering::Relaxed);
        if rows < self.copied.load(Ordering::Relaxed) + scale * ROWS_BETWEEN {
            return;
        }
        self.copied.store(rows, Ordering::Relaxed);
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
