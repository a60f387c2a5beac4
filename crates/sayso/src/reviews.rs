//! The verdicts that people have given on withheld passages, and how one is taken back.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sayso_gate::Observation;
use serde::{Deserialize, Serialize};

use crate::step::{Step, Typed, scope};
use crate::{Door, Error, Event, Guard, Passage};

/// A verdict on one text, wherever it was found.
#[derive(Clone, Debug, Serialize)]
pub struct Review {
    pub fingerprint: String,
    pub false_alarm: bool,
    /// One for each conversation. A false alarm outlives these, which go with the log.
    pub sightings: Vec<Reviewed>,
}

/// A passage that has left the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewed {
    pub passage: Passage,
    pub by: String,
    pub time: Timestamp,
}

impl Guard {
    /// Every verdict that can be taken back, newest first.
    pub fn reviews(&self) -> Result<Vec<Review>, Error> {
        let store = self.store().read()?;
        let blank = |fingerprint, false_alarm| Review { fingerprint, false_alarm, sightings: Vec::new() };
        let mut reviews = BTreeMap::new();
        for (fingerprint, _) in store.list(scope::FALSE_ALARMS)? {
            let fingerprint = String::from_utf8_lossy(&fingerprint).into_owned();
            reviews.insert(fingerprint.clone(), blank(fingerprint, true));
        }
        for reviewed in store.load_all::<Reviewed>(scope::REVIEWED)? {
            let entry = reviews.entry(reviewed.passage.fingerprint.clone());
            entry.or_insert_with_key(|fingerprint| blank(fingerprint.clone(), false)).sightings.push(reviewed);
        }
        let mut reviews: Vec<Review> = reviews.into_values().collect();
        reviews.sort_by_key(|review| std::cmp::Reverse(review.latest().map(|reviewed| reviewed.time)));
        Ok(reviews)
    }

    /// Whether the passage with this id was called a false alarm, and by whom, if it has been reviewed.
    pub fn review_of(&self, passage_id: &str) -> Result<Option<(bool, Reviewed)>, Error> {
        let store = self.store().read()?;
        let Some(reviewed) = store.load::<Reviewed>(scope::REVIEWED, passage_id.as_bytes())? else { return Ok(None) };
        Ok(Some((store.get(scope::FALSE_ALARMS, reviewed.passage.fingerprint.as_bytes())?.is_some(), reviewed)))
    }

    /// Takes back the verdict on the text with this fingerprint. It is withheld again and returns to the queue, and
    /// its conversations regain the caution that follows a finding.
    pub fn reopen(&self, fingerprint: &str, by: &str) -> Result<(), Error> {
        let review = self.reviews()?.into_iter().find(|review| review.fingerprint == fingerprint);
        let review = review.ok_or(Error::NotFound("verdict"))?;
        self.conversation(Door::Operator, "").step(|step| {
            step.store.remove(scope::FALSE_ALARMS, fingerprint.as_bytes())?;
            step.make_durable();
            step.log("", &Event::Reopened { fingerprint: fingerprint.to_owned(), by: by.to_owned() })
        })?;
        for Reviewed { passage, .. } in &review.sightings {
            self.conversation(Door::Operator, &passage.conversation)
                .step(|step| step.return_to_queue(passage, review.false_alarm))?;
        }
        Ok(())
    }
}

impl Review {
    /// When and by whom it was last given, if that is still known.
    pub fn latest(&self) -> Option<&Reviewed> {
        self.sightings.iter().max_by_key(|reviewed| reviewed.time)
    }
}

impl Step<'_> {
    fn return_to_queue(&self, passage: &Passage, was_false_alarm: bool) -> Result<(), Error> {
        if !self.store.remove(scope::REVIEWED, passage.id.as_bytes())? {
            return Ok(());
        }
        if !was_false_alarm {
            return self.store.save(scope::REVIEW, passage.id.as_bytes(), passage, self.log_expiry());
        }
        self.queue_for_review(passage)?;
        let finding = Observation { call_id: None, texts: &[], withheld: &[&passage.text], ..Observation::default() };
        self.gate(|gate, scene| gate.observe(scene, &finding))
    }
}
