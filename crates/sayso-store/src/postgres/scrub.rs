//! Rewrites the tables, so that nothing deleted or erased remains in their files.
//!
//! A plain vacuum would leave the bytes of a dead row in its page's free space.

use std::time::{Duration, Instant};

use super::pool::Session;
use crate::Error;

/// How long a transaction that could still read the old rows is waited for.
const PATIENCE: Duration = Duration::from_secs(20);

/// What could still see the rows from before the transaction `$1`, which the rewrite would therefore keep: a session of
/// this database, a standby, or a transaction that has written in any database.
const OLDER_TRANSACTIONS: &str = "WITH given AS (SELECT $1::text::xid8 AS id) \
    SELECT FROM pg_stat_activity, given WHERE coalesce(datname = current_database(), true) AND usesysid IS NOT NULL \
        AND pid <> pg_backend_pid() AND age(backend_xmin) >= age(id::xid) \
    UNION ALL SELECT FROM pg_replication_slots slot, given WHERE age(slot.xmin) >= age(id::xid) \
    UNION ALL SELECT FROM given WHERE pg_snapshot_xmin(pg_current_snapshot()) <= id";

const FILES: &str = "SELECT pg_relation_filenode('sayso_log'), pg_relation_filenode('sayso_state')";

pub(super) fn scrub(session: &Session<'_>) -> Result<(), Error> {
    outwait_older_transactions(session)?;
    let files = || {
        let row = session.row(FILES, &[])?;
        Ok::<[u32; 2], Error>([row.try_get(0)?, row.try_get(1)?])
    };
    let before = files()?;
    // The planner's statistics hold samples of the rows, so they are made anew too.
    session.run_at_length("VACUUM (FULL, ANALYZE) sayso_state, sayso_log")?;
    // PostgreSQL passes over another role's table with only a warning.
    if files()?.iter().zip(before).any(|(after, before)| *after == before) {
        return Err(unfinished("only their owner may rewrite the tables"));
    }
    // The old samples are dead rows now. Only the database's owner may rewrite this table, and for others it does nothing.
    outwait_older_transactions(session)?;
    session.run_at_length("VACUUM FULL pg_statistic")
}

fn outwait_older_transactions(session: &Session<'_>) -> Result<(), Error> {
    let now: String = session.row("SELECT pg_current_xact_id()::text", &[])?.try_get(0)?;
    let began = Instant::now();
    while !session.rows(OLDER_TRANSACTIONS, &[&now])?.is_empty() {
        if began.elapsed() > PATIENCE {
            return Err(unfinished("an older transaction is still open, on the server or a standby"));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn unfinished(why: &str) -> Error {
    Error::Database(format!("the content is erased, but PostgreSQL keeps its old rows, because {why}; erase it again"))
}
