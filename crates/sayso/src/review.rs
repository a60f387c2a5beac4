//! The queue of withheld passages, for a person to look at.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::step::{Step, Typed, prefix, scope};
use crate::{Door, Error, Event, Guard, Reviewed};

/// Text that the scanner withheld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub id: String,
    pub time: Timestamp,
    pub conversation: String,
    /// The id of the result's audit record.
    pub record: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub rule: String,
    /// The passage less its secrets, cut if very long. It is hostile until someone says otherwise.
    pub text: String,
    /// What an exemption in `sayso.toml` would name.
    pub fingerprint: String,
    /// It reached the model all the same, in `observe` mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delivered: bool,
}

impl Guard {
    /// The passages that no one has reviewed, newest first.
    pub fn review_queue(&self) -> Result<Vec<Passage>, Error> {
        let mut passages: Vec<Passage> = self.store().read()?.load_all(scope::REVIEW)?;
        passages.sort_by_key(|passage| std::cmp::Reverse(passage.time));
        Ok(passages)
    }

    /// Up to `limit` of them, newest first. In a log that is kept for ever, they need not be the newest of all.
    pub fn latest_to_review(&self, limit: u32) -> Result<Vec<Passage>, Error> {
        let stored = self.store().read()?.latest(scope::REVIEW, limit)?;
        let mut passages = stored.iter().map(|it| serde_json::from_slice(it)).collect::<Result<Vec<Passage>, _>>()?;
        passages.sort_by_key(|passage| std::cmp::Reverse(passage.time));
        Ok(passages)
    }

    /// How many [`review_queue`](Self::review_queue) would return, without parsing them.
    pub fn review_count(&self) -> Result<usize, Error> {
        Ok(self.store().read()?.count(scope::REVIEW)?)
    }

    /// Lets this exact passage through from now on. A conversation with no other passage to review loses the
    /// caution that follows a finding.
    pub fn false_alarm(&self, passage_id: &str, by: &str) -> Result<(), Error> {
        self.review(passage_id, true, by)
    }

    /// Takes a passage off the queue as rightly withheld.
    pub fn confirm_alarm(&self, passage_id: &str, by: &str) -> Result<(), Error> {
        self.review(passage_id, false, by)
    }

    fn review(&self, passage_id: &str, false_alarm: bool, by: &str) -> Result<(), Error> {
        let queue = self.review_queue()?;
        let chosen = queue.iter().find(|passage| passage.id == passage_id).ok_or(Error::NotFound("passage"))?;
        for passage in queue.iter().filter(|passage| passage.fingerprint == chosen.fingerprint) {
            self.conversation(Door::Operator, &passage.conversation).step(|step| {
                if step.store.remove(scope::REVIEW, passage.id.as_bytes())? && false_alarm {
                    step.store.put(scope::FALSE_ALARMS, passage.fingerprint.as_bytes(), b"", None)?;
                    if step.count_alarms(-1)? == 0 {
                        step.gate(|gate, scene| gate.calm(scene))?;
                    }
                }
                let reviewed = Reviewed { passage: passage.clone(), by: by.to_owned(), time: step.now };
                step.store.save(scope::REVIEWED, passage.id.as_bytes(), &reviewed, step.log_expiry())?;
                let event = Event::Reviewed { passage: passage.id.clone(), false_alarm, by: by.to_owned() };
                step.log(passage.tool.as_deref().unwrap_or_default(), &event).map(drop)
            })?;
        }
        Ok(())
    }
}

impl Step<'_> {
    pub(crate) fn is_false_alarm(&self, fingerprint: &str) -> Result<bool, Error> {
        Ok(self.store.get(scope::FALSE_ALARMS, fingerprint.as_bytes())?.is_some())
    }

    /// The same text in the same conversation is one passage, however often it is read.
    pub(crate) fn passage_id(&self, fingerprint: &str) -> String {
        hex::encode(self.short_digest("passage", &[self.conversation.id().as_bytes(), fingerprint.as_bytes()]))
    }

    pub(crate) fn queue_for_review(&self, passage: &Passage) -> Result<(), Error> {
        if self.store.get(scope::REVIEW, passage.id.as_bytes())?.is_none() {
            self.count_alarms(1)?;
        }
        self.store.save(scope::REVIEW, passage.id.as_bytes(), passage, self.log_expiry())
    }

    /// Changes the number of this conversation's passages that no one has called harmless, and returns it.
    pub(crate) fn count_alarms(&self, change: i64) -> Result<i64, Error> {
        let scope = self.conversation.scope();
        let count = (self.store.load::<i64>(scope, prefix::ALARMS)?.unwrap_or(0) + change).max(0);
        self.store.save(scope, prefix::ALARMS, &count, None)?;
        Ok(count)
    }

    pub(crate) fn erase_passages(&self) -> Result<(), Error> {
        for passage in self.store.load_all::<Passage>(scope::REVIEW)? {
            if passage.conversation == self.conversation.id() {
                self.store.remove(scope::REVIEW, passage.id.as_bytes())?;
            }
        }
        for Reviewed { passage, .. } in self.store.load_all(scope::REVIEWED)? {
            if passage.conversation == self.conversation.id() {
                self.store.remove(scope::REVIEWED, passage.id.as_bytes())?;
            }
        }
        Ok(())
    }
}
