//! Tells an open page when to fetch itself again. It looks at the store, so it sees what every replica does.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::stream;
use sayso::Guard;
use sayso_channels::presence;

use super::checks::Reader;
use super::{Console, Failure};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// A busy tenant's log changes all the time, and its pages would be fetched without a pause.
const FOLLOW_THE_LOG_EVERY: Duration = Duration::from_secs(1);

/// A page spends at most one part in this many looking, however long the queue or slow the store.
const SHARE: u32 = 20;

struct Watcher {
    console: Arc<Console>,
    reader: Reader,
    shown: Option<(Version, Instant)>,
    pause: Duration,
    _on_screen: Option<std::fs::File>,
}

#[derive(Clone, Copy)]
struct Version {
    questions: u64,
    log: i64,
}

/// One event at the start and one for each change. A page listens only while it is on screen.
pub async fn stream(State(console): State<Arc<Console>>, reader: Reader) -> Result<impl IntoResponse, Failure> {
    let guard = reader.guard.clone();
    let _on_screen = console.run(move |_| Ok(presence::watch(&guard))).await?;
    let watcher = Watcher { console, reader, shown: None, pause: Duration::ZERO, _on_screen };
    let events = stream::unfold(watcher, async |mut watcher| {
        watcher.next_change().await?;
        Some((Ok::<_, Infallible>(Event::default().data("changed")), watcher))
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())))
}

impl Watcher {
    /// None once the session has ended.
    async fn next_change(&mut self) -> Option<()> {
        loop {
            tokio::time::sleep(self.pause).await;
            let (reader, began) = (self.reader.clone(), Instant::now());
            let look = move |console: &Console| reader.confirm(console).and_then(|()| Ok(version(&reader.guard)?));
            let now = self.console.run(look).await.ok()?;
            self.pause = (SHARE * began.elapsed()).clamp(LOOK_EVERY, 2 * FOLLOW_THE_LOG_EVERY);
            let is_news = |(shown, at): (Version, Instant)| {
                shown.questions != now.questions || (shown.log != now.log && at.elapsed() >= FOLLOW_THE_LOG_EVERY)
            };
            if self.shown.is_none_or(is_news) {
                self.shown = Some((now, Instant::now()));
                return Some(());
            }
        }
    }
}

/// Every change leaves a record, but for a question that expires and an index that is completed.
fn version(guard: &Guard) -> Result<Version, sayso::Error> {
    let mut hasher = DefaultHasher::new();
    guard.queue()?.iter().for_each(|queued| queued.id.hash(&mut hasher));
    guard.index_rounds().hash(&mut hasher);
    Ok(Version { questions: hasher.finish(), log: guard.last_sequence()? })
}
