//! What an outsider may confirm on their own records. Every other question of theirs is a ticket for staff.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use sayso_gate::{Judgement, ToolCall};
use sayso_settings::CustomerAction;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::calls::ShortDigest;
use crate::confirm::scalar;
use crate::step::{DAY, Step, Typed, prefix, scope};

/// For how long a record's confirmations are counted.
const DAYS_COUNTED: NonZeroU32 = NonZeroU32::MIN.saturating_add(29);

/// How often one tool may be confirmed for one record, over all conversations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Allowance {
    key: ShortDigest,
    times: u32,
}

impl Step<'_> {
    /// Keeps a digest of each of the application's facts, with its place among them.
    pub(crate) fn keep_facts(&self, facts: &Value) -> Result<(), Error> {
        let mut digests = BTreeSet::new();
        if !self.guard.config().customers.is_empty() {
            each_fact(facts, "", &mut |place, text| digests.extend([self.fact(place, text)]));
        }
        self.store.save(self.conversation.scope(), prefix::FACTS, &digests, None)
    }

    /// What is left for the outsider to confirm `call` with, if the settings let them.
    pub(crate) fn allowance_for(&self, call: &ToolCall, judgement: &Judgement) -> Result<Option<Allowance>, Error> {
        let config = self.guard.config();
        let of_server =
            call.server.as_ref().and_then(|server| config.customers.get(&format!("{server}/{}", call.tool)));
        let Some(action) = of_server.or(config.customers.get(&call.tool)) else { return Ok(None) };
        let is_suspect = judgement.review || judgement.actions.iter().any(|action| !action.leaks.is_empty());
        if is_suspect || !is_within_limits(action, &call.arguments) {
            return Ok(None);
        }
        let facts: BTreeSet<ShortDigest> =
            self.store.load(self.conversation.scope(), prefix::FACTS)?.unwrap_or_default();
        let mut record = Vec::new();
        for (argument, place) in &action.own {
            let is_own = |value| scalar(value).is_some_and(|text| facts.contains(&self.fact(place, &text)));
            match call.arguments.get(argument) {
                Some(Value::Array(items)) if !items.is_empty() && items.iter().all(is_own) => {}
                Some(value) if is_own(value) => record.extend(scalar(value)),
                _ => return Ok(None),
            }
        }
        // A list can be reordered or split, so it does not say which record the count is for.
        if record.is_empty() {
            return Ok(None);
        }
        let parts: Vec<&[u8]> = [&call.tool].into_iter().chain(&record).map(|part| part.as_bytes()).collect();
        let allowance = Allowance { key: self.short_digest("allowance", &parts), times: action.times.get() };
        Ok((self.times_confirmed(&allowance)? < allowance.times).then_some(allowance))
    }

    /// Counts one confirmation, and says whether there was one left.
    pub(crate) fn spend(&self, allowance: &Allowance) -> Result<bool, Error> {
        self.store.exclude_others()?;
        let used = self.times_confirmed(allowance)?;
        if used < allowance.times {
            self.store.save(scope::CONFIRMED, &allowance.key, &(used + 1), Some(self.after(DAYS_COUNTED, DAY)))?;
        }
        Ok(used < allowance.times)
    }

    fn times_confirmed(&self, allowance: &Allowance) -> Result<u32, Error> {
        Ok(self.store.load(scope::CONFIRMED, &allowance.key)?.unwrap_or(0))
    }

    fn fact(&self, place: &str, text: &str) -> ShortDigest {
        self.short_digest("fact", &[place.as_bytes(), text.as_bytes()])
    }
}

/// A bounded argument that is left out is not within limits, since the tool's default may be out of them.
fn is_within_limits(action: &CustomerAction, arguments: &Value) -> bool {
    let is_listed = |name: &String| {
        action.own.contains_key(name)
            || action.at_most.contains_key(name)
            || action.only.contains_key(name)
            || action.free.contains(name)
    };
    let is_small = |(name, most): (&String, &f64)| {
        arguments.get(name).and_then(Value::as_f64).is_some_and(|number| (0.0..=*most).contains(&number))
    };
    let is_chosen =
        |(name, choices): (&String, &Vec<Value>)| arguments.get(name).is_some_and(|own| choices.contains(own));
    arguments.as_object().is_some_and(|fields| fields.iter().all(|(name, value)| value.is_null() || is_listed(name)))
        && action.at_most.iter().all(is_small)
        && action.only.iter().all(is_chosen)
}

/// Visits each string and number with its keys, as in `orders.id`.
fn each_fact(value: &Value, place: &str, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| each_fact(item, place, visit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                each_fact(field, &if place.is_empty() { key.clone() } else { format!("{place}.{key}") }, visit);
            }
        }
        other => scalar(other).into_iter().for_each(|text| visit(place, &text)),
    }
}
