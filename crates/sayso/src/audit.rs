//! Reading, checking and erasing the audit log.

use std::time::Duration;

use jiff::Timestamp;
use sayso_gate::Decision;
use sayso_store::{Mark, Query, Verification};
use serde_json::json;

use crate::record::{FLAGGED, decision_name};
use crate::{Door, Error, Event, Guard, Record};

const CHECKPOINT_TYPE: &str = "sayso-checkpoint+jwt";

/// Which records to read: those that meet every condition given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub conversation: Option<String>,
    pub door: Option<Door>,
    /// One of the names that [`Event::kind`] gives.
    pub kind: Option<String>,
    pub tool: Option<String>,
    /// Tools whose name holds this, in any letter case.
    pub tool_part: Option<String>,
    /// Calls with this decision.
    pub decision: Option<Decision>,
    /// Results with findings, in place of `decision`.
    pub flagged: bool,
    /// A person's answers of no.
    pub refused: bool,
    /// Records that hold each of these words, also inside a longer one. Words in quotation marks are found whole.
    pub text: Option<String>,
    /// Calls with a target that holds this, such as `evil.example`.
    pub target: Option<String>,
    /// Calls made in a folder whose path holds this.
    pub project: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Records with a higher sequence number.
    pub after: Option<i64>,
    /// Records with a lower sequence number.
    pub before: Option<i64>,
    /// At most this many: the first ones if `after` is given, otherwise the last.
    pub limit: Option<usize>,
}

impl Guard {
    /// The records that match, oldest first.
    pub fn log(&self, filter: &Filter) -> Result<Vec<Record>, Error> {
        let texts = [&filter.text, &filter.target, &filter.project, &filter.tool_part];
        match (filter.refused || texts.iter().any(|text| text.is_some()), filter.after) {
            (false, _) => self.by_heading(filter),
            (true, Some(_)) => self.search_forwards(filter),
            (true, None) => Ok(self.search(filter, Duration::MAX)?.records),
        }
    }

    /// The records that meet those conditions which the store can check.
    pub(crate) fn by_heading(&self, filter: &Filter) -> Result<Vec<Record>, Error> {
        let query = Query {
            conversation: filter.conversation.as_deref(),
            door: filter.door.map(Door::name),
            kind: filter.kind.as_deref(),
            tool: filter.tool.as_deref(),
            decision: if filter.flagged { Some(FLAGGED) } else { filter.decision.map(decision_name) },
            since: filter.since.map(Timestamp::as_millisecond),
            until: filter.until.map(Timestamp::as_millisecond),
            after: filter.after,
            before: filter.before,
            limit: filter.limit.map(|limit| limit.try_into().unwrap_or(u32::MAX)),
            newest: filter.after.is_none(),
        };
        let entries = self.store().entries(&query)?;
        Ok(entries.into_iter().map(Record::from).collect())
    }

    /// The sequence number of the newest record; 0 if there is none.
    pub fn last_sequence(&self) -> Result<i64, Error> {
        let last = self.store().entries(&Query { limit: Some(1), newest: true, ..Query::default() })?;
        Ok(last.first().map_or(0, |entry| entry.sequence))
    }

    /// The record with this id.
    pub fn record(&self, id: &str) -> Result<Option<Record>, Error> {
        let Some(sequence) = id.parse::<i64>().ok().filter(|sequence| *sequence > 0) else { return Ok(None) };
        let mut next = self.log(&Filter { after: Some(sequence - 1), limit: Some(1), ..Filter::default() })?;
        Ok(next.pop().filter(|record| record.sequence == sequence))
    }

    /// A signed statement of where the log ends now. Kept elsewhere, it shows a later rollback or rewrite.
    pub fn checkpoint(&self) -> Result<String, Error> {
        let mark = |Mark { lane, sequence, time, seal }| json!([lane, sequence, time, hex::encode(seal)]);
        let lanes: Vec<_> = self.store().marks()?.into_iter().map(mark).collect();
        Ok(self.sign(CHECKPOINT_TYPE, &json!({ "iss": "sayso", "iat": self.now().as_second(), "lanes": lanes })))
    }

    /// Checks the whole chain, and that the log still holds what each of the `checkpoints` saw.
    pub fn verify(&self, checkpoints: &[&str]) -> Result<Verification, Error> {
        let mut marks = Vec::new();
        for checkpoint in checkpoints {
            let mut claims = self.own_claims(CHECKPOINT_TYPE, checkpoint).ok_or(Error::Checkpoint)?;
            let lanes = claims.get_mut("lanes").ok_or(Error::Checkpoint)?.take();
            for (lane, sequence, time, seal) in serde_json::from_value::<Vec<(_, _, _, String)>>(lanes)? {
                let seal = hex::FromHex::from_hex(seal).map_err(|_| Error::Checkpoint)?;
                marks.push(Mark { lane, sequence, time, seal });
            }
        }
        Ok(self.store().verify(&marks, self.now().as_millisecond())?)
    }

    /// Erases what a conversation said and did, from the log, its questions and the disk. Times, tool names and
    /// decisions stay, and the chain still verifies. Returns how many records lost their content.
    pub fn erase(&self, conversation: &str, by: &str) -> Result<usize, Error> {
        let records = self.conversation(Door::Operator, conversation).step(|step| {
            let records = step.store.erase(conversation)?;
            step.erase_questions()?;
            step.erase_passages()?;
            step.erase_kept()?;
            step.erase_index()?;
            step.forget()?;
            if records > 0 {
                step.log("", &Event::Erasure { records, by: by.to_owned() })?;
            }
            Ok(records)
        })?;
        self.store().scrub()?;
        Ok(records)
    }

    /// Removes expired state and records past retention now, and returns how many records. It also happens by
    /// itself, a little at a time.
    pub fn prune(&self) -> Result<usize, Error> {
        Ok(self.store().tidy(self.now().as_millisecond())?)
    }
}
