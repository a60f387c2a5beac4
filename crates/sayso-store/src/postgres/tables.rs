//! One transaction, in SQL.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::Row;
use tokio_postgres::types::{FromSqlOwned, ToSql};

use super::draft::Draft;
use super::locks::{self, Locks};
use super::pool::{Parameters, Request, Session};
use super::{BEGIN_WRITING, LANES};
use crate::backend::{Attempt, EntryKey, Pair, Swept, Tables};
use crate::chain::{Head, Link};
use crate::entry::Operand;
use crate::{Durability, Entry, Error, Heading, Millis, Plan, Query};

const READ_VALUES: &str = "SELECT (SELECT value FROM sayso_state s WHERE tenant = $1 AND s.scope = p.scope AND s.key = p.key) \
    FROM unnest($2::text[], $3::bytea[]) WITH ORDINALITY p (scope, key, position) ORDER BY position";

const PUT_VALUES: &str = "INSERT INTO sayso_state SELECT $1, * FROM unnest($2::text[], $3::bytea[], $4::bigint[], $5::bytea[]) \
    ON CONFLICT (tenant, scope, key) DO UPDATE SET expires = excluded.expires, value = excluded.value";

const REMOVE_EXPIRED: &str = "DELETE FROM sayso_state WHERE ctid = ANY (ARRAY (SELECT s.ctid \
    FROM unnest($2::text[], $3::bytea[]) p (scope, key), LATERAL (SELECT ctid FROM sayso_state \
    WHERE tenant = $1 AND scope = p.scope AND key = p.key AND expires <= $4 FOR UPDATE SKIP LOCKED) s)) RETURNING scope, key";

/// The lock keeps the planner from joining the other way round. No one else writes these scopes, so no row moves.
const CLEAR_SCOPES: &str = "DELETE FROM sayso_state WHERE ctid = ANY (ARRAY (SELECT s.ctid FROM unnest($2::text[]) p (scope), \
    LATERAL (SELECT ctid FROM sayso_state WHERE tenant = $1 AND scope = p.scope FOR UPDATE) s))";

const ADD_LINKS: &str = "INSERT INTO sayso_log SELECT *, $14 FROM unnest($1::bigint[], $2::bigint[], $3::bytea[], $4::bytea[], \
    $5::bytea[], $6::bytea[], $7::bytea[], $8::bigint[], $9::bigint[], $10::bytea[], $11::bytea[], $12::bytea[], $13::bytea[])";

const DRAW_NUMBERS: &str = "SELECT nextval('sayso_sequence') FROM generate_series(1, $1::bigint)";

pub(super) struct PostgresTables<'a> {
    session: Session<'a>,
    tenant: i32,
    draft: RefCell<Draft>,
}

impl<'a> PostgresTables<'a> {
    pub fn new(session: Session<'a>, tenant: i32) -> Self {
        Self { session, tenant, draft: RefCell::default() }
    }

    /// Locks with `locking`, then reads and draws numbers. Says which scopes it holds, and last whether the lane.
    pub fn begin(&self, locking: &str, lane: u32, plan: &Plan<'_>) -> Result<Vec<bool>, Error> {
        let locks = Locks::of_tenant(self.tenant);
        let ids: Vec<i64> = plan.scopes.iter().map(|scope| locks.scope(scope)).chain([locks.lane(lane)]).collect();
        let mut places: BTreeSet<EntryKey> = (plan.reads)().into_iter().collect();
        places.extend((plan.records > 0).then(|| Head::place(lane)));
        let (scopes, keys): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let records = i64::try_from(plan.records).unwrap_or(0);
        let first: [Request<'_>; 3] =
            [(locking, &[&ids]), (READ_VALUES, &[&self.tenant, &scopes, &keys]), (DRAW_NUMBERS, &[&records])];
        let [held, values, numbers] = self.session.begin(BEGIN_WRITING, &first)?.try_into().unwrap_or_default();
        self.note_read(scopes.into_iter().zip(keys), &values)?;
        self.draft.borrow_mut().numbers = first_column(&numbers)?;
        first_column(&held)
    }

    fn note_read(&self, places: impl Iterator<Item = EntryKey>, values: &[Row]) -> Result<(), Error> {
        self.draft.borrow_mut().read.extend(places.zip(first_column(values)?));
        Ok(())
    }

    /// The session, for what takes effect at once. An attempt could not take that back.
    fn server(&self) -> Result<&Session<'a>, Error> {
        match self.draft.borrow().is_attempting() {
            true => Err(Error::Database("this needs a transaction of its own".into())),
            false => Ok(&self.session),
        }
    }

    /// Hands `run` the columns of the links that are not stored yet.
    fn with_added<T>(&self, run: impl FnOnce(Option<Parameters<'_>>) -> T) -> T {
        let links = self.draft.borrow_mut().take_added();
        let numbers = |of: fn(&Link) -> i64| links.iter().map(of).collect::<Vec<_>>();
        let bytes = |of: fn(&Link) -> &[u8]| links.iter().map(of).collect::<Vec<_>>();
        let contents: Vec<_> = links.iter().map(|link| link.entry.content.as_deref().map(str::as_bytes)).collect();
        let columns: Parameters<'_> = &[
            &numbers(|link| link.entry.sequence),
            &numbers(|link| link.entry.time),
            &bytes(|link| link.entry.heading.conversation.as_bytes()),
            &bytes(|link| link.entry.heading.door.as_bytes()),
            &bytes(|link| link.entry.heading.kind.as_bytes()),
            &bytes(|link| link.entry.heading.tool.as_bytes()),
            &bytes(|link| link.entry.heading.decision.as_bytes()),
            &numbers(|link| link.lane.into()),
            &numbers(|link| link.previous),
            &bytes(|link| &link.previous_seal),
            &bytes(|link| &link.witness),
            &bytes(|link| &link.seal),
            &contents,
            &self.tenant,
        ];
        run((!links.is_empty()).then_some(columns))
    }
}

impl Tables for PostgresTables<'_> {
    /// The lock is taken after one's scope and lane, so no two writers wait for each other.
    fn exclude_others(&self) -> Result<(), Error> {
        let locks = Locks::of_tenant(self.tenant);
        self.server()?.row("SELECT pg_advisory_xact_lock($1, $2)", &[&locks.0, &LANES.cast_signed()])?;
        self.draft.borrow_mut().read.clear();
        Ok(())
    }

    fn try_scopes(&self, scopes: &[&str]) -> Result<Vec<bool>, Error> {
        if scopes.is_empty() {
            return Ok(Vec::new());
        }
        let locks = Locks::of_tenant(self.tenant);
        let ids: Vec<i64> = scopes.iter().map(|scope| locks.scope(scope)).collect();
        first_column(&self.server()?.rows(locks::TRY, &[&ids])?)
    }

    fn begin_attempt(&self) {
        self.draft.borrow_mut().begin_attempt();
    }

    fn end_attempt(&self, succeeded: bool) -> Attempt {
        self.draft.borrow_mut().end_attempt(succeeded)
    }

    fn fetch_lacking(&self) -> Result<(), Error> {
        let lacking = std::mem::take(&mut self.draft.borrow_mut().lacking);
        let unread = lacking.into_iter().filter(|place| !self.draft.borrow().read.contains_key(place));
        let (scopes, keys): (Vec<_>, Vec<_>) = unread.unzip();
        if keys.is_empty() {
            return Ok(());
        }
        let rows = self.session.rows(READ_VALUES, &[&self.tenant, &scopes, &keys])?;
        self.note_read(scopes.into_iter().zip(keys), &rows)
    }

    fn preload(&self, places: &mut dyn Iterator<Item = (&str, Vec<u8>)>) {
        self.draft.borrow_mut().lacking.extend(places.map(|(scope, key)| (scope.to_owned(), key)));
    }

    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let place = (scope.to_owned(), key.to_vec());
        if let Some(value) = self.draft.borrow_mut().get(&place) {
            return Ok(value);
        }
        self.draft.borrow_mut().lacking.insert(place.clone());
        self.fetch_lacking()?;
        Ok(self.draft.borrow_mut().get(&place).flatten())
    }

    fn put(&self, scope: &str, key: &[u8], value: &[u8], expires: Option<Millis>) -> Result<(), Error> {
        self.draft.borrow_mut().put((scope.to_owned(), key.to_vec()), (value.to_vec(), expires));
        Ok(())
    }

    fn remove(&self, scope: &str, key: &[u8]) -> Result<bool, Error> {
        let sql = "DELETE FROM sayso_state WHERE tenant = $1 AND scope = $2 AND key = $3";
        let was_stored = self.server()?.execute(sql, &[&self.tenant, &scope, &key])? > 0;
        let (mut draft, place) = (self.draft.borrow_mut(), (scope.to_owned(), key.to_vec()));
        let was_written = draft.written.remove(&place).is_some();
        draft.read.insert(place, None);
        Ok(was_stored || was_written)
    }

    fn list(&self, scope: &str) -> Result<Vec<Pair>, Error> {
        let sql = "SELECT key, value FROM sayso_state WHERE tenant = $1 AND scope = $2";
        let rows = self.server()?.rows(sql, &[&self.tenant, &scope])?;
        let stored = rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        let mut pairs = stored.collect::<Result<BTreeMap<_, _>, Error>>()?;
        let draft = self.draft.borrow();
        let own = draft.written.iter().filter(|((within, _), _)| within == scope);
        pairs.extend(own.map(|((_, key), (value, _))| (key.clone(), value.clone())));
        Ok(pairs.into_iter().collect())
    }

    fn latest(&self, scope: &str, limit: u32) -> Result<Vec<Vec<u8>>, Error> {
        let sql = "SELECT value FROM sayso_state WHERE tenant = $1 AND scope = $2 ORDER BY expires DESC, key LIMIT $3";
        first_column(&self.server()?.rows(sql, &[&self.tenant, &scope, &i64::from(limit)])?)
    }

    fn count(&self, scope: &str) -> Result<i64, Error> {
        let sql = "SELECT count(*) FROM sayso_state WHERE tenant = $1 AND scope = $2";
        Ok(self.server()?.row(sql, &[&self.tenant, &scope])?.try_get(0)?)
    }

    fn clear(&self, scopes: &[&str]) -> Result<(), Error> {
        if scopes.is_empty() {
            return Ok(());
        }
        self.server()?.execute(CLEAR_SCOPES, &[&self.tenant, &scopes])?;
        let mut draft = self.draft.borrow_mut();
        draft.read.retain(|(within, _), _| !scopes.contains(&within.as_str()));
        draft.written.retain(|(within, _), _| !scopes.contains(&within.as_str()));
        Ok(())
    }

    fn remove_expired(&self, places: Vec<EntryKey>, now: Millis) -> Result<Vec<EntryKey>, Error> {
        let (scopes, keys): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let rows = self.server()?.rows(REMOVE_EXPIRED, &[&self.tenant, &scopes, &keys, &now])?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    fn expired(&self, (scope, key): &EntryKey, limit: u32, now: Millis) -> Result<Swept, Error> {
        let sql = "SELECT scope, key, expires FROM sayso_state WHERE tenant = $1 AND (scope, key) > ($2, $3) \
                   ORDER BY scope, key LIMIT $4";
        let rows = self.session.rows(sql, &[&self.tenant, scope, key, &i64::from(limit)])?;
        let place = |row: &Row| Ok::<_, Error>((row.try_get(0)?, row.try_get(1)?));
        let mut swept = Swept { expired: Vec::new(), last: rows.get(limit as usize - 1).map(place).transpose()? };
        for row in &rows {
            if row.try_get::<_, Option<Millis>>(2)?.is_some_and(|time| time <= now) {
                swept.expired.push(place(row)?);
            }
        }
        Ok(swept)
    }

    fn next_sequence(&self, floor: i64) -> Result<i64, Error> {
        let mut draft = self.draft.borrow_mut();
        if draft.numbers.len() <= draft.added.len() {
            draft.numbers.push(self.session.row(DRAW_NUMBERS, &[&1_i64])?.try_get(0)?);
        }
        let next = draft.numbers.get(draft.added.len()).copied().unwrap_or(0);
        let behind = || Error::Database("sayso_sequence is behind the log: restore it with the tables".into());
        if next > floor { Ok(next) } else { Err(behind()) }
    }

    fn add_link(&self, link: Link) -> Result<(), Error> {
        self.draft.borrow_mut().added.push(link);
        Ok(())
    }

    fn erase_link(&self, sequence: i64, witness: &[u8]) -> Result<(), Error> {
        let sql = "UPDATE sayso_log SET content = NULL, witness = $3 WHERE tenant = $1 AND sequence = $2";
        self.server()?.execute(sql, &[&self.tenant, &sequence, &witness]).map(drop)
    }

    fn links(&self, lane: Option<u32>, query: &Query<'_>) -> Result<Vec<Link>, Error> {
        let session = self.server()?;
        self.with_added(|columns| columns.map(|columns| session.execute(ADD_LINKS, columns)).transpose())?;
        let mut sql = "SELECT * FROM sayso_log WHERE tenant = $1".to_owned();
        let mut values: Vec<Box<dyn ToSql + Sync>> = vec![Box::new(self.tenant), Box::new(query.limit.map(i64::from))];
        for (test, operand) in query.conditions(None) {
            values.push(match operand {
                Operand::Number(number) => Box::new(number),
                Operand::Text(text) => Box::new(text.as_bytes()),
            });
            sql += &format!(" AND {test}${}", values.len());
        }
        sql += &match lane {
            // With `=`, statistics from a time when one lane had most records make the planner walk the whole log.
            Some(lane) => {
                values.push(Box::new(i64::from(lane)));
                format!(" AND lane BETWEEN ${0} AND ${0} ORDER BY lane, sequence", values.len())
            }
            None => " ORDER BY sequence".to_owned(),
        };
        sql += if query.newest { " DESC LIMIT $2" } else { " LIMIT $2" };
        let rows = session.search(&sql, &values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        let mut links = rows.iter().map(read_link).collect::<Result<Vec<_>, _>>()?;
        if query.newest {
            links.reverse();
        }
        Ok(links)
    }

    fn remove_links(&self, lane: u32, through: i64) -> Result<usize, Error> {
        let sql = "DELETE FROM sayso_log WHERE tenant = $1 AND lane = $2 AND sequence <= $3";
        let removed = self.server()?.execute(sql, &[&self.tenant, &i64::from(lane), &through])?;
        Ok(removed.try_into().unwrap_or(usize::MAX))
    }

    fn commit(self: Box<Self>, _durability: Durability) -> Result<(), Error> {
        let (places, contents): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.draft.borrow_mut().written).into_iter().unzip();
        let (scopes, keys): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let (values, expiries): (Vec<_>, Vec<_>) = contents.into_iter().unzip();
        let state: Parameters<'_> = &[&self.tenant, &scopes, &keys, &expiries, &values];
        self.with_added(|links| {
            // Rows of state may be shared, so they are locked last.
            let writes = [links.map(|links| (ADD_LINKS, links)), (!keys.is_empty()).then_some((PUT_VALUES, state))];
            self.session.commit(&writes.into_iter().flatten().collect::<Vec<_>>())
        })
    }
}

fn first_column<T: FromSqlOwned>(rows: &[Row]) -> Result<Vec<T>, Error> {
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

/// Reads whatever an editor left in a row, so that the seal, not a decoding error, is what reports the edit.
fn read_link(row: &Row) -> Result<Link, tokio_postgres::Error> {
    let optional_text = |column: usize| -> Result<_, tokio_postgres::Error> {
        Ok(row.try_get::<_, Option<&[u8]>>(column)?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    let text = |column| optional_text(column).map(Option::unwrap_or_default);
    let heading =
        Heading { conversation: text(2)?, door: text(3)?, kind: text(4)?, tool: text(5)?, decision: text(6)? };
    Ok(Link {
        entry: Entry { sequence: row.try_get(0)?, time: row.try_get(1)?, heading, content: optional_text(12)? },
        lane: row.try_get::<_, i64>(7)?.try_into().unwrap_or(u32::MAX),
        previous: row.try_get(8)?,
        previous_seal: row.try_get(9)?,
        witness: row.try_get(10)?,
        seal: row.try_get(11)?,
    })
}
