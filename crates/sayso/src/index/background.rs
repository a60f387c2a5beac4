//! Brings the index up to date on a thread of its own, so that no reader has to wait for that.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::Activity;
use super::chapters::{Chapters, RECORDS_IN_A_CHAPTER, Summary};
use super::words::Words;
use crate::guard::warn;
use crate::{Error, Guard};

const LOOK_EVERY: Duration = Duration::from_secs(60);

/// A server whose log grows by more between two looks has better uses for its processor.
const MOST_GROWTH_WHEN_QUIET: i64 = 6000;

/// The state of one tenant's thread.
#[derive(Default)]
pub(crate) struct Indexing {
    is_running: AtomicBool,
    rounds: AtomicU64,
}

impl Guard {
    /// How often a thread of this process has finished indexing this tenant's older records.
    pub fn index_rounds(&self) -> u64 {
        self.tenant.indexing.rounds.load(Ordering::SeqCst)
    }

    /// Indexes every tenant's new records whenever the log is quiet, for as long as the process lives.
    pub fn keep_indexed(&self) {
        let guard = self.clone();
        let work = move || {
            // By tenant: the last record at the previous look, and when the index was last brought up to date.
            let mut seen = HashMap::<String, (i64, i64)>::new();
            loop {
                thread::sleep(LOOK_EVERY);
                for tenant in guard.tenants().flatten() {
                    let Ok(last) = tenant.last_sequence() else { continue };
                    let (looked, indexed) = seen.entry(tenant.tenant().to_owned()).or_default();
                    if last - *looked <= MOST_GROWTH_WHEN_QUIET && last - *indexed >= RECORDS_IN_A_CHAPTER as i64 {
                        tenant.index_in_background();
                        *indexed = last;
                    }
                    *looked = last;
                }
            }
        };
        // Without it, readers do the work.
        let _ = thread::Builder::new().name("index keeper".to_owned()).spawn(work);
    }

    pub(super) fn index_in_background(&self) {
        if self.tenant.indexing.is_running.swap(true, Ordering::SeqCst) {
            return;
        }
        let guard = self.clone();
        let work = move || {
            let outcome = guard.fill_gaps::<Activity>().and_then(|()| guard.fill_gaps::<Words>());
            guard.tenant.indexing.is_running.store(false, Ordering::SeqCst);
            match outcome {
                Ok(()) => _ = guard.tenant.indexing.rounds.fetch_add(1, Ordering::SeqCst),
                Err(error) => warn(&format!("the log could not be indexed: {error}")),
            }
        };
        if thread::Builder::new().name("index".to_owned()).spawn(work).is_err() {
            self.tenant.indexing.is_running.store(false, Ordering::SeqCst);
        }
    }

    /// It rests as long as it works, which leaves the store to calls and pages.
    fn fill_gaps<T: Summary>(&self) -> Result<(), Error> {
        let mut chapters = Chapters::<T>::of(self)?;
        while chapters.position().is_some() {
            let began = Instant::now();
            chapters.take()?;
            thread::sleep(began.elapsed());
        }
        Ok(())
    }
}
