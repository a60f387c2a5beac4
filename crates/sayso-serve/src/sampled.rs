//! A reading from the store that anyone may ask for, at any rate, and that is taken at most once in a period.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// Probes give up after a few seconds, and a plain no is more use than their timeout.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Sampled<T> {
    wanted: Arc<Notify>,
    /// None once the reading is stale.
    fresh: watch::Receiver<Option<T>>,
}

impl<T: Copy + Send + Sync + 'static> Sampled<T> {
    /// `take` may block. It is never run twice at once, nor while nobody asks.
    pub fn every(period: Duration, take: impl Fn() -> T + Clone + Send + 'static) -> Self {
        let (wanted, (publish, fresh)) = (Arc::new(Notify::new()), watch::channel(None));
        let asked = wanted.clone();
        tokio::spawn(async move {
            loop {
                asked.notified().await;
                publish.send_replace(tokio::task::spawn_blocking(take.clone()).await.ok());
                sleep(period).await;
                publish.send_replace(None);
            }
        });
        Self { wanted, fresh }
    }

    /// None if the store does not answer in time.
    pub async fn get(&self) -> Option<T> {
        let mut fresh = self.fresh.clone();
        if fresh.borrow().is_none() {
            self.wanted.notify_one();
        }
        *timeout(PATIENCE, fresh.wait_for(Option::is_some)).await.ok()?.ok()?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_flood_of_askers_shares_one_reading() {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let sampled = Arc::new(Sampled::every(Duration::from_hours(1), || TAKEN.fetch_add(1, Ordering::SeqCst)));
        let ask = |sampled: Arc<Sampled<usize>>| async move { while sampled.get().await.is_none() {} };
        (0..500).map(|_| ask(sampled.clone())).collect::<tokio::task::JoinSet<_>>().join_all().await;
        assert_eq!(TAKEN.load(Ordering::SeqCst), 1);
    }
}
