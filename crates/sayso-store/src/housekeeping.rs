//! Expiry of state and retention of records, in small steps that ride on ordinary writes: there is no daemon.

use crate::backend::Tables;
use crate::chain::{Head, Mark};
use crate::{Error, Millis, Query, Secret};

const SCOPE: &str = "housekeeping";
const RECORDS_BETWEEN_STEPS: i64 = 256;
const HOUR: Millis = 3_600_000;

/// Rows looked at in one step: several times what the records between two steps add.
const STEP: u32 = 1024;

pub(crate) fn is_due(before: &Mark, after: &Mark) -> bool {
    before.sequence / RECORDS_BETWEEN_STEPS != after.sequence / RECORDS_BETWEEN_STEPS
        || before.time / HOUR != after.time / HOUR
}

/// Looks at the next rows of the state table and removes the expired. Returns whether it reached the table's end.
///
/// A cursor that goes round the table spares every write the upkeep of an index on expiry.
pub(crate) fn sweep(tables: &dyn Tables, now: Millis) -> Result<bool, Error> {
    let scope = tables.get(SCOPE, b"scope")?.and_then(|bytes| String::from_utf8(bytes).ok());
    let cursor = (scope.unwrap_or_default(), tables.get(SCOPE, b"key")?.unwrap_or_default());
    let mut rows = tables.expiries(&cursor, STEP)?;
    for ((scope, key), _) in rows.iter().filter(|(_, expires)| expires.is_some_and(|time| time <= now)) {
        if key.is_empty() {
            tables.clear(scope)?;
        } else {
            tables.remove(scope, key)?;
        }
    }
    let finished = rows.len() < STEP as usize;
    let (scope, key) = rows.pop().filter(|_| !finished).map(|(place, _)| place).unwrap_or_default();
    tables.put(SCOPE, b"scope", scope.as_bytes(), None)?;
    tables.put(SCOPE, b"key", &key, None)?;
    Ok(finished)
}

/// Removes the next records older than `cutoff` from the start of `head`'s lane. Returns how many.
pub(crate) fn prune(tables: &dyn Tables, secret: &Secret, head: &mut Head, cutoff: Millis) -> Result<usize, Error> {
    let lane = head.last.lane;
    let oldest = |limit| tables.links(Some(lane), &Query { limit: Some(limit), ..Query::default() });
    if oldest(1)?.iter().all(|link| link.entry.time >= cutoff) {
        return Ok(0);
    }
    let mut old = oldest(STEP)?;
    old.truncate(old.iter().take_while(|link| link.entry.time < cutoff).count());
    // Only a sealed time counts: otherwise backdating a record would have retention destroy it.
    let Some(last) = old.iter().rfind(|link| link.is_sealed(secret)) else { return Ok(0) };
    head.pruned = last.entry.sequence;
    tables.remove_links(lane, head.pruned)
}
