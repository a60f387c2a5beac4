//! Shares the work on a large message among the cores that are free.
//!
//! The helpers are kept once they are started, because a new thread often waits on the busy core that started it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{process, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// With less text than this to work on, a helper takes longer to wake than it saves.
const BYTES_FOR_A_THREAD: usize = 48 << 10;
const MOST_THREADS: usize = 8;

/// None on one core, or if no thread could be started.
static HELPERS: LazyLock<Option<Helpers>> = LazyLock::new(Helpers::start);

struct Helpers {
    pool: ThreadPool,
    /// A request takes only those that are free, so that it never waits for another's work.
    free: AtomicUsize,
    /// A copy that `fork` makes of this process has none of its threads.
    process: u32,
}

/// The use of one helper.
struct Place<'a>(&'a Helpers);

impl Helpers {
    fn start() -> Option<Self> {
        let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) - 1;
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "sayso-helper".into());
        let pool = (count > 0).then(|| builder.build().ok())??;
        Some(Self { pool, free: count.into(), process: process::id() })
    }

    fn take(&self) -> Option<Place<'_>> {
        let taken = self.free.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(1));
        taken.ok().map(|_| Place(self))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.free.fetch_add(1, Ordering::Relaxed);
    }
}

/// What `work` makes of each of the `jobs`, in their order. `bytes` is how much text they have between them.
pub fn in_parallel<J: Send, R: Send>(jobs: Vec<J>, bytes: usize, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    let threads = (bytes / BYTES_FOR_A_THREAD).min(jobs.len()).min(MOST_THREADS);
    if threads < 2 {
        return jobs.into_iter().map(work).collect();
    }
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    with_helpers(threads - 1, &|| {
        while let Some((job, result)) = next() {
            *result = Some(work(job));
        }
    });
    results.into_iter().flatten().collect()
}

/// Runs `work` on this thread, and on up to `wanted` others. If one panics, so does this.
fn with_helpers(wanted: usize, work: &(dyn Fn() + Sync)) {
    // While a pool's thread waits it takes up that pool's other jobs, which may want a lock that it holds.
    let is_in_a_pool = rayon_core::current_thread_index().is_some();
    let Some(helpers) = HELPERS.as_ref().filter(|helpers| helpers.process == process::id() && !is_in_a_pool) else {
        return work();
    };
    helpers.pool.in_place_scope(|scope| {
        for place in (0..wanted).map_while(|_| helpers.take()) {
            scope.spawn(move |_| {
                work();
                drop(place);
            });
        }
        work();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_also_where_jobs_have_jobs() {
        let sum_below = |end| in_parallel((0..end).collect(), usize::MAX, |number: u64| number).iter().sum::<u64>();
        let sums = in_parallel((1..200).collect(), usize::MAX, sum_below);
        assert!(sums.into_iter().eq((1..200).map(|end| end * (end - 1) / 2)));
    }

    #[test]
    fn a_panic_in_any_job_reaches_the_caller() {
        for failing in 0..20 {
            let work = || in_parallel((0..20).collect(), usize::MAX, |job| assert_ne!(job, failing));
            assert!(std::panic::catch_unwind(work).is_err());
        }
    }
}
