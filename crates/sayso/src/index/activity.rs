//! What the log adds up to: by conversation, by time, by what asks, and by tool.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::AddAssign;
use std::time::Duration;

use jiff::Timestamp;
use sayso_gate::{Decision, Judgement, Origin, ToolCall};
use serde::{Deserialize, Serialize};

use super::chapters::{Chapters, Patience, Summary};
use crate::step::{DAY, MINUTE, scope};
use crate::{Answer, CalledTool, Door, Error, Event, Guard, Record};

/// In seconds. Every time zone's day begins with one of these.
const SLOT: i64 = 15 * MINUTE;
const LONGEST_TITLE: usize = 200;
const MOST_ARGUMENTS: usize = 64;

/// How often each thing happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub calls: usize,
    pub asked: usize,
    /// By sayso.
    pub denied: usize,
    /// By a person.
    pub refused: usize,
    pub withheld: usize,
    /// Calls that ran in `observe` mode, and would otherwise have asked.
    pub would_ask: usize,
    pub would_deny: usize,
    /// Passages that the scanner flagged, and that reached the model.
    pub delivered: usize,
}

/// All that the log holds of one conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConversationSummary {
    pub door: Door,
    /// The numbers of its first and last records.
    pub first: i64,
    pub last: i64,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub last_time: Timestamp,
    /// The start of the user's first turn.
    pub request: Option<String>,
    /// Where its first call with a folder was made.
    pub folder: Option<String>,
    pub tally: Tally,
    /// The records in which sayso or a person said no, or sayso would have.
    pub refusals: Vec<i64>,
}

/// Questions that one lasting answer would settle or, where none would, that one tool raised under one rule.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Asking {
    pub times: usize,
    /// The record of the latest.
    pub record: i64,
}

/// The sums of the log.
#[derive(Default, Serialize, Deserialize)]
pub struct Activity {
    /// Older records are left out, because they are not in the index yet. A thread is adding them now.
    #[serde(skip)]
    pub is_partial: bool,
    pub conversations: HashMap<String, ConversationSummary>,
    slots: BTreeMap<i64, Tally>,
    /// By the day in UTC, and a digest of what asked.
    asking: HashMap<(i64, [u8; 8]), Asking>,
    /// The names of the arguments, by server and tool.
    tools: BTreeMap<(Option<String>, String), BTreeSet<String>>,
}

impl Guard {
    /// Sums up the log, from its newest records back. Once it has taken longer than `patience`, it leaves out those
    /// that are not in the index yet.
    pub fn activity(&self, patience: Duration) -> Result<Activity, Error> {
        let (mut patience, mut chapters) = (Patience::of(patience), Chapters::<Activity>::of(self)?);
        let (mut all, mut newest_first) = (Activity::default(), Vec::new());
        while chapters.position().is_some() {
            if chapters.is_at_gap() && !patience.allows_more() {
                all.is_partial = true;
                chapters.skip_gap();
            } else {
                newest_first.extend(chapters.take()?);
            }
        }
        if all.is_partial {
            self.index_in_background();
        }
        newest_first.into_iter().rev().for_each(|chapter| all.append(chapter.summary));
        Ok(all)
    }
}

impl Activity {
    /// What happened from `since` on and before `until`, to the quarter of an hour.
    pub fn between(&self, since: Timestamp, until: Timestamp) -> Tally {
        let mut sum = Tally::default();
        let slots = self.slots.range(since.as_second() / SLOT..);
        for (_, tally) in slots.take_while(|(slot, _)| **slot < until.as_second() / SLOT) {
            sum += *tally;
        }
        sum
    }

    /// What has asked from the day of `since` on, the most frequent first.
    pub fn asking(&self, since: Timestamp) -> Vec<Asking> {
        let mut causes = HashMap::<_, Asking>::new();
        for ((_, cause), asking) in self.asking.iter().filter(|((day, _), _)| *day >= since.as_second() / DAY) {
            *causes.entry(cause).or_default() += *asking;
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|asking| std::cmp::Reverse((asking.times, asking.record)));
        causes
    }

    /// Every tool that was called, by server and name.
    pub fn called_tools(&self) -> impl Iterator<Item = CalledTool> {
        self.tools.iter().map(|((server, name), arguments)| CalledTool {
            server: server.clone(),
            name: name.clone(),
            arguments: arguments.iter().take(MOST_ARGUMENTS).cloned().collect(),
        })
    }

    fn append(&mut self, later: Self) {
        for (id, summary) in later.conversations {
            self.add_to_conversation(&id, summary);
        }
        for (slot, tally) in later.slots {
            *self.slots.entry(slot).or_default() += tally;
        }
        for (cause, asking) in later.asking {
            *self.asking.entry(cause).or_default() += asking;
        }
        for (tool, arguments) in later.tools {
            self.tools.entry(tool).or_default().extend(arguments);
        }
    }

    fn add_to_conversation(&mut self, id: &str, later: ConversationSummary) {
        let Some(summary) = self.conversations.get_mut(id) else {
            self.conversations.insert(id.to_owned(), later);
            return;
        };
        (summary.last, summary.last_time) = (later.last, later.last_time);
        summary.request = summary.request.take().or(later.request);
        summary.folder = summary.folder.take().or(later.folder);
        summary.tally += later.tally;
        summary.refusals.extend(later.refusals);
    }

    fn add_call(&mut self, record: &Record, call: &ToolCall, judgement: &Judgement) {
        let names = call.arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
        let known = self.tools.entry((call.server.clone(), call.tool.clone())).or_default();
        known.extend(names.take(MOST_ARGUMENTS).cloned());
        if judgement.decision == Decision::Ask {
            let cause = match &judgement.only_reads {
                Some(note) => format!("{note:?}"),
                None => format!("{:?}", (&call.server, &call.tool, &judgement.rule, &judgement.always)),
            };
            let cause = blake3::hash(cause.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default();
            let asking = self.asking.entry((record.time.as_second() / DAY, cause)).or_default();
            *asking += Asking { times: 1, record: record.sequence };
        }
    }
}

impl Summary for Activity {
    const SCOPE: &str = scope::ACTIVITY;

    fn of(records: &[Record]) -> Self {
        let mut activity = Self::default();
        // What an operator does about a conversation later is no activity of it.
        for record in records.iter().filter(|record| record.door != Door::Operator) {
            let summary = ConversationSummary::of(record);
            *activity.slots.entry(record.time.as_second() / SLOT).or_default() += summary.tally;
            if !record.conversation.is_empty() {
                activity.add_to_conversation(&record.conversation, summary);
            }
            if let Event::Call { call, judgement, .. } = &record.event {
                activity.add_call(record, call, judgement);
            }
        }
        activity
    }
}

impl ConversationSummary {
    fn of(record: &Record) -> Self {
        let (request, folder) = match &record.event {
            Event::Heard { origin: Origin::User, text } => (Some(text.chars().take(LONGEST_TITLE).collect()), None),
            Event::Call { folder, .. } => (None, folder.clone()),
            _ => (None, None),
        };
        let (tally, number) = (Tally::of(record), record.sequence);
        let refusals = if tally.denied + tally.refused + tally.would_deny > 0 { vec![number] } else { Vec::new() };
        Self {
            door: record.door,
            first: number,
            last: number,
            last_time: record.time,
            request,
            folder,
            tally,
            refusals,
        }
    }
}

impl Tally {
    fn of(record: &Record) -> Self {
        let mut tally = Self { calls: record.decision.is_some().into(), ..Self::default() };
        match (&record.event, record.decision) {
            (Event::Call { enforced: false, .. }, Some(Decision::Ask)) => tally.would_ask = 1,
            (Event::Call { enforced: false, .. }, Some(Decision::Deny)) => tally.would_deny = 1,
            (_, Some(Decision::Ask)) => tally.asked = 1,
            (_, Some(Decision::Deny)) => tally.denied = 1,
            (Event::Answer { answer: Answer::No, .. }, _) => tally.refused = 1,
            (Event::Result { passages, delivered: true, .. }, _) => tally.delivered = passages.len(),
            (Event::Result { passages, .. }, _) => tally.withheld = passages.len(),
            _ => {}
        }
        tally
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.asked += other.asked;
        self.denied += other.denied;
        self.refused += other.refused;
        self.withheld += other.withheld;
        self.would_ask += other.would_ask;
        self.would_deny += other.would_deny;
        self.delivered += other.delivered;
    }
}

impl AddAssign for Asking {
    fn add_assign(&mut self, other: Self) {
        (self.times, self.record) = (self.times + other.times, self.record.max(other.record));
    }
}
