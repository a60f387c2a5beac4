//! Walks the log's chapters from the newest to the oldest, and makes those that are missing.

use std::time::{Duration, Instant};

use sayso_store::{Durability, Query, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::guard::new_id;
use crate::step::{Step, scope};
use crate::{Error, Filter, Guard, Record};

pub(super) const RECORDS_IN_A_CHAPTER: usize = 2048;

/// However slow the machine, a reader does this much with chapters before its patience can end.
const FEWEST_TASKS: usize = 2;

/// Its value changes with each erasure, so that a chapter made from erased content is not stored afterwards.
const LAST_ERASURE: &[u8] = b"erasure";

/// One way to sum up records. It is stored by position: a change of its parts takes a new scope.
pub(super) trait Summary: Serialize + DeserializeOwned {
    const SCOPE: &str;

    fn of(records: &[Record]) -> Self;
}

/// The records with a number above `after` and up to `last`.
#[derive(Serialize, Deserialize)]
pub(super) struct Chapter<T> {
    pub after: i64,
    pub first: i64,
    pub last: i64,
    /// In milliseconds.
    pub earliest: i64,
    pub latest: i64,
    pub summary: T,
}

/// How long a reader goes on making or opening chapters.
pub(super) struct Patience {
    began: Instant,
    time: Duration,
    tasks: usize,
}

impl Patience {
    pub fn of(time: Duration) -> Self {
        Self { began: Instant::now(), time, tasks: 0 }
    }

    /// Whether there is time for one more task.
    pub fn allows_more(&mut self) -> bool {
        self.tasks += 1;
        self.tasks <= FEWEST_TASKS || self.began.elapsed() <= self.time
    }
}

pub(super) struct Chapters<'a, T> {
    guard: &'a Guard,
    erasure: Option<Vec<u8>>,
    /// The number of the log's first record.
    oldest: i64,
    /// Oldest first. They do not overlap, but there may be gaps between them.
    stored: Vec<Chapter<T>>,
    /// The highest number that is still to come.
    through: i64,
}

impl<'a, T: Summary> Chapters<'a, T> {
    /// Ready to walk back from the log's end.
    pub fn of(guard: &'a Guard) -> Result<Self, Error> {
        let (erasure, stored) = {
            let store = guard.store().read()?;
            (store.get(scope::INDEX, LAST_ERASURE)?, store.list(T::SCOPE)?)
        };
        let oldest = guard.store().entries(&Query { limit: Some(1), ..Query::default() })?;
        let oldest = oldest.first().map_or(i64::MAX, |entry| entry.sequence);
        let mut chapters = Self { guard, erasure, oldest, stored: Vec::new(), through: i64::MAX };
        for (key, bytes) in stored {
            match postcard::from_bytes::<Chapter<T>>(&bytes) {
                Ok(chapter) if chapter.first >= oldest && chapter.after >= chapters.end_of_stored() => {
                    chapters.stored.push(chapter);
                }
                // Retention has removed some of its records, or two readers have summed up the same ones.
                _ => chapters.change(|store| store.remove(T::SCOPE, &key).map(drop)),
            }
        }
        Ok(chapters)
    }

    /// The highest number that is still to come, unless the walk has reached the log's start.
    pub fn position(&self) -> Option<i64> {
        (self.through >= self.oldest && self.oldest < i64::MAX).then_some(self.through)
    }

    /// Whether the next chapter has to be made from the log.
    pub fn is_at_gap(&self) -> bool {
        self.end_of_stored() < self.through
    }

    /// Leaves out the records down to the next stored chapter.
    pub fn skip_gap(&mut self) {
        self.through = self.end_of_stored();
    }

    /// Goes on from the stored chapter that holds the record before `number`, or from the nearest above it.
    pub fn skip_to(&mut self, number: i64) {
        while let Some(chapter) = self.stored.pop_if(|chapter| chapter.after >= number.saturating_sub(1)) {
            self.through = chapter.after;
        }
        if self.end_of_stored() >= number.saturating_sub(1) {
            self.skip_gap();
        }
    }

    /// The next older chapter. None where a gap turns out to hold no records.
    pub fn take(&mut self) -> Result<Option<Chapter<T>>, Error> {
        let chapter = if self.is_at_gap() { self.make()? } else { self.stored.pop() };
        self.through = chapter.as_ref().map_or(self.end_of_stored(), |chapter| chapter.after);
        Ok(chapter)
    }

    /// Sums up the newest records of the gap. The chapter that is still growing is not stored.
    fn make(&self) -> Result<Option<Chapter<T>>, Error> {
        let (start, is_at_end) = (self.end_of_stored(), self.through == i64::MAX);
        let (after, before) = (Some(start), Some(self.through.saturating_add(1)));
        let newest =
            Query { after, before, limit: Some(RECORDS_IN_A_CHAPTER as u32), newest: true, ..Query::default() };
        let records: Vec<Record> = self.guard.store().entries(&newest)?.into_iter().map(Record::from).collect();
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(None) };
        let times = || records.iter().map(|record| record.time.as_millisecond());
        let is_full = records.len() == RECORDS_IN_A_CHAPTER;
        let chapter = Chapter {
            // Other tenants take numbers too, and those must not look like a gap.
            after: if is_full { self.number_before(first.sequence)?.max(start) } else { start },
            first: first.sequence,
            last: if is_at_end { last.sequence } else { self.through },
            earliest: times().min().unwrap_or_default(),
            latest: times().max().unwrap_or_default(),
            summary: T::of(&records),
        };
        if is_full || !is_at_end {
            let bytes = postcard::to_extend(&chapter, Vec::new()).map_err(|_| Error::Unreadable)?;
            let days = i64::from(self.guard.config().expiry.log_days);
            let expires = (days > 0).then(|| chapter.earliest.saturating_add(days * 86_400_000));
            self.change(|store| store.put(T::SCOPE, &chapter.after.to_be_bytes(), &bytes, expires));
        }
        Ok(Some(chapter))
    }

    fn number_before(&self, number: i64) -> Result<i64, Error> {
        let previous = self.guard.log(&Filter { before: Some(number), limit: Some(1), ..Filter::default() })?;
        Ok(previous.first().map_or(0, |record| record.sequence))
    }

    fn end_of_stored(&self) -> i64 {
        self.stored.last().map_or(0, |chapter| chapter.last)
    }

    /// A failure only means that the next reader does the work again.
    fn change(&self, change: impl FnOnce(&Transaction<'_>) -> Result<(), sayso_store::Error>) {
        let _ = self.guard.store().write(scope::INDEX).and_then(|store| {
            store.exclude_others()?;
            if store.get(scope::INDEX, LAST_ERASURE)? == self.erasure {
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
