//! A conversation's records, gathered into the steps of its timeline.

use std::collections::HashMap;

use sayso::{Event, Judgement, Origin, Record, Source};

/// A record, and for a call the later records about it.
pub struct Step<'a> {
    pub record: &'a Record,
    pub sequel: Vec<&'a Record>,
}

pub struct Steps<'a> {
    pub all: Vec<Step<'a>>,
    /// The steps of the calls with each id. Some agents use an id again.
    calls: HashMap<&'a str, Vec<usize>>,
    /// The conversation has no later record.
    reach_end: bool,
}

impl<'a> Steps<'a> {
    pub fn new(records: &'a [Record], reach_end: bool) -> Self {
        let mut steps = Self { all: Vec::new(), calls: HashMap::new(), reach_end };
        for record in records {
            match (&record.event, steps.call_concerned(record).and_then(|index| steps.all.get_mut(index))) {
                (Event::Call { call, .. }, _) => {
                    steps.calls.entry(&call.id).or_default().push(steps.all.len());
                    steps.all.push(Step { record, sequel: Vec::new() });
                }
                (Event::Refused { .. }, _) | (_, None) => steps.all.push(Step { record, sequel: Vec::new() }),
                (_, Some(step)) => step.sequel.push(record),
            }
        }
        steps
    }

    /// The result that a value of `call` came from. None if several fit, since an arrow must not guess.
    pub fn result_behind(&self, source: &Source, call: &Record) -> Option<i64> {
        let tool = match source {
            Source::Record { tool, .. }
            | Source::Link { tool, .. }
            | Source::Result { tool, .. }
            | Source::Flagged { tool, .. } => tool,
            _ => return None,
        };
        let mut results: Vec<(&Step<'_>, &Record)> = Vec::new();
        for step in self.calls.get(source.call()?)?.iter().filter_map(|&index| self.all.get(index)) {
            let result = step.sequel.iter().find(|record| matches!(record.event, Event::Result { .. }));
            results.extend(result.filter(|result| result.sequence < call.sequence).map(|result| (step, *result)));
        }
        if results.len() > 1 {
            results.retain(|(step, _)| step.record.tool.as_ref() == Some(tool));
        }
        match results.as_slice() {
            [(_, only)] => Some(only.sequence),
            _ => None,
        }
    }

    /// The judgements on the calls between the user's turn `request` and their next.
    pub fn judged_under(&self, request: &Record) -> impl Iterator<Item = &Judgement> {
        let later = self
            .all
            .iter()
            .skip_while(move |step| step.record.sequence <= request.sequence)
            .map(|step| &step.record.event);
        later.take_while(|event| !matches!(event, Event::Heard { origin: Origin::User, .. })).filter_map(|event| {
            match event {
                Event::Call { judgement, .. } => Some(judgement),
                _ => None,
            }
        })
    }

    /// Whether every call between `record` and the user's next turn is among the steps.
    pub fn shows_all_after(&self, record: &Record) -> bool {
        let mut later = self.all.iter().rev().take_while(|step| step.record.sequence > record.sequence);
        self.reach_end || later.any(|step| matches!(step.record.event, Event::Heard { origin: Origin::User, .. }))
    }

    /// An answer belongs to the call that raised its question, and anything else to the latest with that id.
    fn call_concerned(&self, record: &Record) -> Option<usize> {
        let mut newest_first = self.calls.get(record.event.call_id()?)?.iter().rev().copied();
        let (Event::Answer { question, .. } | Event::Approved { question, .. }) = &record.event else {
            return newest_first.next();
        };
        newest_first.find(|&index| {
            let event = self.all.get(index).map(|step| &step.record.event);
            matches!(event, Some(Event::Call { question: Some(raised), .. }) if raised == question)
        })
    }
}
