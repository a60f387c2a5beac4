//! Searches the content of records. It opens only the chapters that hold every word.

use std::time::{Duration, Instant};

use super::Chapter;
use super::words::{Texts, Wanted, Words};
use crate::{Error, Filter, Guard, Question, Record};

/// However slow the machine, a search gets this far before it pauses.
const FEWEST_OPENED: usize = 3;

/// What a search has found.
pub struct Found {
    /// Oldest first.
    pub records: Vec<Record>,
    /// Where it stopped, if more may match: the `before` or `after` with which to go on.
    pub rest: Option<i64>,
}

impl Guard {
    /// Like [`log`](Self::log), but it stops early once it has taken longer than `patience`.
    pub fn search(&self, filter: &Filter, patience: Duration) -> Result<Found, Error> {
        let (began, wanted, is_forward) = (Instant::now(), Wanted::by(filter), filter.after.is_some());
        let mut chapters = self.chapters::<Words>()?;
        chapters.retain(|chapter| chapter.overlaps(filter) && wanted.may_be_in(&chapter.summary));
        if !is_forward {
            chapters.reverse();
        }
        let (limit, mut found) = (filter.limit.unwrap_or(usize::MAX), Found { records: Vec::new(), rest: None });
        for (opened, chapter) in chapters.iter().enumerate() {
            let (after, before) = (chapter.after, chapter.last.saturating_add(1));
            if opened >= FEWEST_OPENED && began.elapsed() > patience {
                found.rest = Some(if is_forward { after } else { before });
                break;
            }
            let (after, before) = (filter.after.max(Some(after)), Some(before.min(filter.before.unwrap_or(before))));
            let mut records = self.by_heading(&Filter { after, before, limit: None, ..filter.clone() })?;
            if !is_forward {
                records.reverse();
            }
            let matching = records.into_iter().filter(|record| wanted.is_in(&Texts::of_record(record)));
            found.records.extend(matching.take(limit - found.records.len()));
            if found.records.len() == limit {
                found.rest = found.records.last().map(|record| record.sequence);
                break;
            }
        }
        found.records.sort_by_key(|record| record.sequence);
        Ok(found)
    }
}

impl Filter {
    /// Whether the question meets the conditions on conversation, tool, time, text, target and project.
    pub fn admits(&self, question: &Question) -> bool {
        self.conversation.as_ref().is_none_or(|id| *id == question.conversation)
            && self.tool.as_ref().is_none_or(|tool| *tool == question.call.tool)
            && self.since.is_none_or(|since| question.asked >= since)
            && self.until.is_none_or(|until| question.asked < until)
            && Wanted::by(self).is_in(&Texts::of_question(question))
    }
}

impl Chapter<Words> {
    fn overlaps(&self, filter: &Filter) -> bool {
        filter.after.is_none_or(|after| self.last > after)
            && filter.before.is_none_or(|before| self.first < before)
            && filter.since.is_none_or(|since| self.latest >= since.as_millisecond())
            && filter.until.is_none_or(|until| self.earliest < until.as_millisecond())
    }
}
