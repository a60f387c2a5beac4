//! The logged calls that did not simply run, and what became of them.

use std::collections::HashSet;

use sayso::{Answer, Decision, Error, Event, Filter, Guard, Judgement};

/// A call that asked or was refused.
pub struct Stop {
    pub record: String,
    pub question: Option<String>,
    pub judgement: Judgement,
    pub was_approved: bool,
}

/// Those that `filter` lets through, oldest first.
pub fn stops(guard: &Guard, filter: &Filter) -> Result<Vec<Stop>, Error> {
    let mut approved = HashSet::new();
    for record in guard.log(&Filter { kind: Some("answer".into()), ..filter.clone() })? {
        if let Event::Answer { question, answer, .. } = record.event
            && answer != Answer::No
        {
            approved.insert(question);
        }
    }
    let mut records = guard.log(&Filter { decision: Some(Decision::Ask), ..filter.clone() })?;
    records.extend(guard.log(&Filter { decision: Some(Decision::Deny), ..filter.clone() })?);
    records.sort_by_key(|record| record.sequence);
    let mut all = Vec::new();
    for record in records {
        if let Event::Call { judgement, question, enforced: true, .. } = record.event {
            let was_approved = question.as_ref().is_some_and(|id| approved.contains(id));
            all.push(Stop { record: record.id, question, judgement, was_approved });
        }
    }
    Ok(all)
}
