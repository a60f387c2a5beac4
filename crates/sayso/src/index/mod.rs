//! Summaries of the log, a chapter at a time, so that a page or a search need not read it all.
//!
//! Readers make and store them, so no call waits for that. Any of them can be made again from the log.

mod activity;
mod search;
mod words;

use sayso_store::{Durability, Query, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::activity::{Activity, Asking, ConversationSummary, Tally};
pub use self::search::Found;
use crate::guard::new_id;
use crate::step::{Step, scope};
use crate::{Error, Filter, Guard, Record};

const RECORDS_IN_A_CHAPTER: usize = 2048;

/// Its value changes with each erasure, so that a chapter made from erased content is not stored afterwards.
const LAST_ERASURE: &[u8] = b"erasure";

/// One way to sum up records. It is stored by position: a change of its parts takes a new scope.
trait Summary: Serialize + DeserializeOwned {
    const SCOPE: &str;

    fn of(records: &[Record]) -> Self;
}

/// The records with a number above `after` and up to `last`.
#[derive(Serialize, Deserialize)]
struct Chapter<T> {
    after: i64,
    first: i64,
    last: i64,
    /// In milliseconds.
    earliest: i64,
    latest: i64,
    summary: T,
}

impl<T: Summary> Chapter<T> {
    fn of(after: i64, records: &[Record]) -> Option<Self> {
        let times = || records.iter().map(|record| record.time.as_millisecond());
        let (first, last) = (records.first()?.sequence, records.last()?.sequence);
        Some(Self { after, first, last, earliest: times().min()?, latest: times().max()?, summary: T::of(records) })
    }
}

impl Guard {
    /// The whole log, oldest first.
    fn chapters<T: Summary>(&self) -> Result<Vec<Chapter<T>>, Error> {
        let (erasure, stored) = {
            let store = self.store().read()?;
            (store.get(scope::INDEX, LAST_ERASURE)?, store.list(T::SCOPE)?)
        };
        let oldest = self.store().entries(&Query { limit: Some(1), ..Query::default() })?;
        let oldest = oldest.first().map_or(i64::MAX, |entry| entry.sequence);
        let mut chapters = Vec::new();
        for (key, bytes) in stored {
            let end = end_of(&chapters);
            match postcard::from_bytes::<Chapter<T>>(&bytes) {
                Ok(chapter) if chapter.first >= oldest && chapter.after >= end => {
                    if chapter.after > end {
                        self.add_chapters(&mut chapters, Some(chapter.after), erasure.as_deref())?;
                    }
                    chapters.push(chapter);
                }
                // Retention has removed some of its records.
                _ => self.change_index(erasure.as_deref(), |store| store.remove(T::SCOPE, &key).map(drop)),
            }
        }
        self.add_chapters(&mut chapters, None, erasure.as_deref())?;
        Ok(chapters)
    }

    /// Sums up what follows `chapters`, up to record `through` or to the log's end. The growing one is not stored.
    fn add_chapters<T: Summary>(
        &self,
        chapters: &mut Vec<Chapter<T>>,
        through: Option<i64>,
        erasure: Option<&[u8]>,
    ) -> Result<(), Error> {
        loop {
            let (after, before) = (end_of(chapters), through.map(|through| through.saturating_add(1)));
            let page = Filter { after: Some(after), before, limit: Some(RECORDS_IN_A_CHAPTER), ..Filter::default() };
            let records = self.log(&page)?;
            let Some(mut chapter) = Chapter::<T>::of(after, &records) else { return Ok(()) };
            let is_full = records.len() == RECORDS_IN_A_CHAPTER;
            chapter.last = through.filter(|_| !is_full).unwrap_or(chapter.last);
            if is_full || through.is_some() {
                let bytes = postcard::to_extend(&chapter, Vec::new()).map_err(|_| Error::Unreadable)?;
                let days = i64::from(self.config().expiry.log_days);
                let expires = (days > 0).then(|| chapter.earliest.saturating_add(days * 86_400_000));
                self.change_index(erasure, |store| store.put(T::SCOPE, &after.to_be_bytes(), &bytes, expires));
            }
            chapters.push(chapter);
            if !is_full {
                return Ok(());
            }
        }
    }

    /// A failure only means that the next reader does the work again.
    fn change_index(
        &self,
        erasure: Option<&[u8]>,
        change: impl FnOnce(&Transaction<'_>) -> Result<(), sayso_store::Error>,
    ) {
        let _ = self.store().write(scope::INDEX).and_then(|store| {
            store.exclude_others()?;
            if store.get(scope::INDEX, LAST_ERASURE)?.as_deref() == erasure {
                change(&store)?;
            }
            store.commit(Durability::Process)
        });
    }
}

impl Step<'_> {
    pub(crate) fn erase_index(&self) -> Result<(), Error> {
        self.store.exclude_others()?;
        self.store.clear(scope::ACTIVITY)?;
        self.store.clear(scope::WORDS)?;
        Ok(self.store.put(scope::INDEX, LAST_ERASURE, new_id()?.as_bytes(), None)?)
    }
}

fn end_of<T>(chapters: &[Chapter<T>]) -> i64 {
    chapters.last().map_or(0, |chapter| chapter.last)
}
