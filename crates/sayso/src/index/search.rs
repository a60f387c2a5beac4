//! Searches the content of records. It opens only the chapters that hold every word.

use std::collections::BTreeSet;
use std::time::Duration;

use super::chapters::{Chapter, Chapters, Patience};
use super::words::{Texts, Wanted, Words};
use crate::{Error, Filter, Guard, Question, Record};

/// What a search has found.
#[derive(Default)]
pub struct Found {
    /// Oldest first.
    pub records: Vec<Record>,
    /// Where it stopped, if more may match: the `before` with which to go on.
    pub rest: Option<i64>,
    /// It stopped at records that are not in the index yet. A thread is adding them now.
    pub awaits_index: bool,
}

/// The tools of the records that a search has found.
#[derive(Default)]
pub struct FoundTools {
    pub names: BTreeSet<String>,
    /// It stopped before the oldest records.
    pub is_partial: bool,
}

/// A walk through the chapters that may hold a match, newest first.
struct Search<'a> {
    guard: &'a Guard,
    filter: &'a Filter,
    wanted: Wanted,
    chapters: Chapters<'a, Words>,
    patience: Patience,
    /// The `before` with which to go on, once patience has ended.
    rest: Option<i64>,
    awaits_index: bool,
}

impl Guard {
    /// The newest records that match. It stops early once it has taken longer than `patience`.
    pub fn search(&self, filter: &Filter, patience: Duration) -> Result<Found, Error> {
        let (mut search, mut found) = (Search::start(self, filter, patience)?, Found::default());
        let limit = filter.limit.unwrap_or(usize::MAX);
        while found.records.len() < limit
            && let Some(chapter) = search.next(|_| true)?
        {
            found.records.extend(search.open(&chapter)?.into_iter().rev().take(limit - found.records.len()));
        }
        found.records.reverse();
        let oldest = found.records.first().filter(|_| found.records.len() == limit);
        Ok(Found { rest: oldest.map(|it| it.sequence).or(search.rest), awaits_index: search.awaits_index, ..found })
    }

    /// The names of the tools that have a record that matches. It stops early as [`search`](Self::search) does.
    pub fn search_tools(&self, filter: &Filter, patience: Duration) -> Result<FoundTools, Error> {
        let (mut search, mut names) = (Search::start(self, filter, patience)?, BTreeSet::new());
        while let Some(chapter) = search.next(|tool| !tool.is_empty() && !names.contains(tool))? {
            names.extend(search.open(&chapter)?.into_iter().filter_map(|record| record.tool));
        }
        Ok(FoundTools { names, is_partial: search.rest.is_some() })
    }

    /// The oldest records that match.
    pub(crate) fn search_forwards(&self, filter: &Filter) -> Result<Vec<Record>, Error> {
        let (mut search, mut chapters) = (Search::start(self, filter, Duration::MAX)?, Vec::new());
        while let Some(chapter) = search.next(|_| true)? {
            chapters.push(chapter);
        }
        let (limit, mut records) = (filter.limit.unwrap_or(usize::MAX), Vec::new());
        while records.len() < limit
            && let Some(chapter) = chapters.pop()
        {
            records.extend(search.open(&chapter)?.into_iter().take(limit - records.len()));
        }
        Ok(records)
    }
}

impl<'a> Search<'a> {
    fn start(guard: &'a Guard, filter: &'a Filter, patience: Duration) -> Result<Self, Error> {
        let (patience, mut chapters) = (Patience::of(patience), Chapters::of(guard)?);
        chapters.skip_to(filter.before.unwrap_or(i64::MAX));
        Ok(Self { guard, filter, wanted: Wanted::by(filter), chapters, patience, rest: None, awaits_index: false })
    }

    /// The next chapter that may hold a match about a tool that `is_sought`.
    fn next(&mut self, is_sought: impl Fn(&str) -> bool) -> Result<Option<Chapter<Words>>, Error> {
        while let Some(position) = self.chapters.position().filter(|at| Some(*at) > self.filter.after) {
            let (is_gap, before) = (self.chapters.is_at_gap(), position.saturating_add(1));
            let before = before.min(self.filter.before.unwrap_or(before));
            if is_gap && !self.patience.allows_more() {
                self.guard.index_in_background();
                (self.rest, self.awaits_index) = (Some(before), true);
                break;
            }
            let Some(chapter) = self.chapters.take()? else { continue };
            if chapter.overlaps(self.filter) && self.wanted.may_be_in(&chapter.summary, &is_sought) {
                if is_gap || self.patience.allows_more() {
                    return Ok(Some(chapter));
                }
                self.rest = Some(before);
                break;
            }
        }
        Ok(None)
    }

    /// The chapter's matches, oldest first.
    fn open(&self, chapter: &Chapter<Words>) -> Result<Vec<Record>, Error> {
        let (filter, end) = (self.filter, chapter.last.saturating_add(1));
        let (after, before) = (filter.after.max(Some(chapter.after)), Some(end.min(filter.before.unwrap_or(end))));
        let mut records = self.guard.by_heading(&Filter { after, before, limit: None, ..filter.clone() })?;
        records.retain(|record| self.wanted.is_in(&Texts::of_record(record)));
        Ok(records)
    }
}

impl Filter {
    /// Whether the question meets the conditions on conversation, tool, time, text, target and project. Text is also looked
    /// for in the `request` before it.
    pub fn admits(&self, question: &Question, request: Option<&str>) -> bool {
        self.conversation.as_ref().is_none_or(|id| *id == question.conversation)
            && self.tool.as_ref().is_none_or(|tool| *tool == question.call.tool)
            && self.since.is_none_or(|since| question.asked >= since)
            && self.until.is_none_or(|until| question.asked < until)
            && Wanted::by(self).is_in(&Texts::of_question(question, request))
    }

    /// Whether a tool meets the conditions on tool and text. `about` is what else is known of it.
    pub fn admits_tool(&self, name: &str, about: &[&str]) -> bool {
        let own = Self { text: self.text.clone(), tool_part: self.tool_part.clone(), ..Self::default() };
        self.tool.as_ref().is_none_or(|tool| tool == name) && Wanted::by(&own).is_in(&Texts::of_tool(name, about))
    }
}

impl Chapter<Words> {
    fn overlaps(&self, filter: &Filter) -> bool {
        filter.before.is_none_or(|before| self.first < before)
            && filter.since.is_none_or(|since| self.latest >= since.as_millisecond())
            && filter.until.is_none_or(|until| self.earliest < until.as_millisecond())
    }
}
