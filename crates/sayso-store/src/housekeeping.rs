//! Expiry of state and retention of records, in small steps that follow ordinary writes: there is no daemon.

use crate::backend::{EntryKey, Swept, Tables};
use crate::chain::{Head, Mark};
use crate::{Error, Millis, Query, Secret};

const SCOPE: &str = "housekeeping";
const RECORDS_BETWEEN_STEPS: u64 = 256;
const HOUR: Millis = 3_600_000;
const DAY: Millis = 24 * HOUR;

/// Rows looked at in one step: several times what the records between two steps add.
const STEP: u32 = 1024;

/// Numbers go unused or to other tenants, often in a rhythm. Multiples of the golden ratio spread evenly in any rhythm.
pub(crate) fn is_due(before: &Mark, after: &Mark) -> bool {
    let spread = after.sequence.cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    spread <= u64::MAX / RECORDS_BETWEEN_STEPS || before.time / HOUR != after.time / HOUR
}

/// What each step reads first.
pub(crate) fn places() -> Vec<EntryKey> {
    ["clock", "scope", "key", "lane"].map(|key| (SCOPE.to_owned(), key.into())).into()
}

/// `now`, unless the clock has leapt ahead. A leap is believed once it has lasted a day, so a wrong clock that is
/// put right sooner destroys nothing.
pub(crate) fn believable(tables: &dyn Tables, now: Millis) -> Result<Millis, Error> {
    let stored = tables.get(SCOPE, b"clock")?.unwrap_or_default();
    let [believed, on_trial] =
        <[_; 2]>::try_from(stored.as_chunks().0).map_or([now; 2], |pair| pair.map(Millis::from_le_bytes));
    let [believed, on_trial] =
        if now.saturating_sub(on_trial) >= DAY { [on_trial, now] } else { [believed.min(now), on_trial.min(now)] };
    tables.put(SCOPE, b"clock", [believed, on_trial].map(Millis::to_le_bytes).as_flattened(), None)?;
    Ok(now.min(believed.saturating_add(3 * DAY)))
}

/// Looks at the next rows of the state table and removes the expired. Returns whether it reached the table's end.
///
/// A cursor that goes round the table spares every write the upkeep of an index on expiry.
pub(crate) fn sweep(tables: &dyn Tables, now: Millis) -> Result<bool, Error> {
    let scope = tables.get(SCOPE, b"scope")?.and_then(|bytes| String::from_utf8(bytes).ok());
    let cursor = (scope.unwrap_or_default(), tables.get(SCOPE, b"key")?.unwrap_or_default());
    let Swept { expired, last } = tables.expired(&cursor, STEP, now)?;
    let finished = last.is_none();
    let (scope, key) = last.unwrap_or_default();
    tables.put(SCOPE, b"scope", scope.as_bytes(), None)?;
    tables.put(SCOPE, b"key", &key, None)?;

    let (leases, mut places): (Vec<EntryKey>, _) = expired.into_iter().partition(|(_, key)| key.is_empty());
    // A scope that is being written must not lose half of what its writer has read.
    let held = tables.try_scopes(&leased_scopes(&leases))?;
    places.extend(leases.into_iter().zip(held).filter_map(|(lease, held)| held.then_some(lease)));
    let removed = tables.remove_expired(places, now)?;
    tables.clear(&leased_scopes(&removed))?;
    Ok(finished)
}

fn leased_scopes(places: &[EntryKey]) -> Vec<&str> {
    places.iter().filter(|(_, key)| key.is_empty()).map(|(scope, _)| scope.as_str()).collect()
}

/// The next of the lanes, round and round.
pub(crate) fn lane_in_turn(tables: &dyn Tables, lanes: u32) -> Result<u32, Error> {
    let last = tables.get(SCOPE, b"lane")?.and_then(|bytes| bytes.try_into().ok()).map_or(0, u32::from_le_bytes);
    let next = last.wrapping_add(1) % lanes;
    tables.put(SCOPE, b"lane", &next.to_le_bytes(), None).map(|()| next)
}

/// Removes the next records older than `cutoff` from the start of a lane. Returns how many.
pub(crate) fn prune(
    tables: &dyn Tables,
    secret: &Secret,
    lane: u32,
    cutoff: Millis,
    now: Millis,
) -> Result<usize, Error> {
    // A record from a clock that ran ahead goes with the old one that follows it.
    let may_go = |time: Millis| time < cutoff || time > now.saturating_add(DAY);
    if !tables.first_times(lane)?.into_iter().any(may_go) {
        return Ok(0);
    }
    let mut old = tables.links(Some(lane), &Query { limit: Some(STEP), ..Query::default() })?;
    old.truncate(old.iter().take_while(|link| may_go(link.entry.time)).count());
    // Only a sealed time counts: otherwise backdating a record would have retention destroy it.
    let Some(last) = old.iter().rfind(|link| link.entry.time < cutoff && link.is_sealed(secret)) else { return Ok(0) };
    Head { pruned: last.entry.sequence, ..Head::load_for_append(tables, secret, lane)? }.save(tables, secret)?;
    tables.remove_links(lane, last.entry.sequence)
}
