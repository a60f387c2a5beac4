use std::cell::RefCell;
use std::sync::MutexGuard;

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, Row, params, params_from_iter};

use super::known::KnownRows;
use super::packed::RECORDS_IN_A_BLOCK;
use super::{Sqlite, lock};
use crate::backend::{Backend, EntryKey, Pair, Swept, Tables};
use crate::chain::Link;
use crate::entry::Operand;
use crate::{Durability, Entry, Error, Heading, Millis, Query};

/// With its scope and key, a value of this size still fits the quarter of a page that a row of `state` may take.
const LARGEST_IN_PLACE: usize = 400;

/// This many records of one transaction, as on a busy server, become a block without having been rows.
const FEWEST_PACKED_AT_ONCE: usize = 32;

/// A row's value, from whichever table holds it.
macro_rules! value {
    () => {
        "coalesce(value, (SELECT value FROM large_values large WHERE large.scope=state.scope AND large.key=state.key))"
    };
}

pub(super) fn get(connection: &Connection, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let mut statement =
        connection.prepare_cached(concat!("SELECT ", value!(), " FROM state WHERE scope=? AND key=?"))?;
    Ok(statement.query_row((scope, key), |row| row.get(0)).optional()?)
}

pub(super) struct SqliteTables<'a> {
    pub backend: &'a Sqlite,
    /// Only the writer has them.
    known: Option<RefCell<MutexGuard<'a, KnownRows>>>,
    pub connection: MutexGuard<'a, Connection>,
    /// The records that this transaction has added, and has yet to write.
    added: RefCell<Vec<Link>>,
}

impl<'a> SqliteTables<'a> {
    pub fn reading(backend: &'a Sqlite, connection: MutexGuard<'a, Connection>) -> Result<Self, Error> {
        connection.prepare_cached("BEGIN")?.execute([])?;
        Ok(Self { backend, known: None, connection, added: RefCell::default() })
    }

    /// `connection` is the writer, in a transaction that has just begun.
    pub fn writing(backend: &'a Sqlite, connection: MutexGuard<'a, Connection>) -> Result<Self, Error> {
        let tables = Self { backend, known: Some(lock(&backend.known).into()), connection, added: RefCell::default() };
        let version = tables.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        tables.with_known(|known| known.check(version));
        Ok(tables)
    }

    fn with_known<T>(&self, work: impl FnOnce(&mut KnownRows) -> T) -> Option<T> {
        Some(work(&mut self.known.as_ref()?.borrow_mut()))
    }

    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize, Error> {
        // A full disk makes SQLite roll back by itself. What follows must not then commit on its own.
        if self.connection.is_autocommit() {
            return Err(Error::Database("the transaction was rolled back".into()));
        }
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        Ok(self.connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    fn write_added(&self) -> Result<(), Error> {
        let mut added = self.added.take().into_iter();
        while added.len() >= FEWEST_PACKED_AT_ONCE {
            self.insert_block(added.by_ref().take(RECORDS_IN_A_BLOCK as usize).collect())?;
        }
        added.try_for_each(|link| self.insert_link(link))
    }

    pub fn insert_link(&self, link: Link) -> Result<(), Error> {
        let Link { entry: Entry { sequence, time, heading, content }, lane, previous, previous_seal, witness, seal } =
            link;
        let Heading { conversation, door, kind, tool, decision } = heading;
        #[rustfmt::skip]
        let columns = params![
            sequence, time, conversation, door, kind, tool, decision, lane, previous, previous_seal, witness, seal, content
        ];
        self.execute("INSERT INTO log VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", columns).map(drop)
    }

    pub fn links_in_rows(&self, lane: Option<u32>, query: &Query<'_>) -> Result<Vec<Link>, Error> {
        let (tests, mut values): (String, Vec<_>) = (query.conditions(lane))
            .map(|(test, operand)| match operand {
                Operand::Number(number) => (format!(" AND {test}?"), Value::from(number)),
                Operand::Text(text) => (format!(" AND {test}?"), text.to_owned().into()),
            })
            .unzip();
        values.push(query.limit.map_or(-1, i64::from).into());
        let order = if query.newest { "DESC" } else { "ASC" };
        let sql = format!("SELECT * FROM log WHERE true{tests} ORDER BY sequence {order} LIMIT ?");
        let mut links = self.rows(&sql, params_from_iter(values), read_link)?;
        if query.newest {
            links.reverse();
        }
        Ok(links)
    }
}

impl Tables for SqliteTables<'_> {
    fn exclude_others(&self) -> Result<(), Error> {
        Ok(())
    }

    fn try_scopes(&self, scopes: &[&str]) -> Result<Vec<bool>, Error> {
        Ok(vec![true; scopes.len()])
    }

    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        if let Some(value) = self.with_known(|known| known.get(scope, key).cloned()).flatten() {
            return Ok(value);
        }
        let value = get(&self.connection, scope, key)?;
        self.with_known(|known| known.note(scope, key, value.as_deref()));
        Ok(value)
    }

    fn put(&self, scope: &str, key: &[u8], value: &[u8], expires: Option<Millis>) -> Result<(), Error> {
        // A large value that a small one replaces stays behind, unread, until its key is removed.
        let in_place = (value.len() <= LARGEST_IN_PLACE).then_some(value);
        if in_place.is_none() {
            let sql = "INSERT INTO large_values VALUES (?,?,?) ON CONFLICT DO UPDATE SET value=excluded.value";
            self.execute(sql, (scope, key, value))?;
        }
        self.execute("REPLACE INTO state VALUES (?,?,?,?)", (scope, key, expires, in_place))?;
        self.with_known(|known| known.note(scope, key, Some(value)));
        Ok(())
    }

    fn remove(&self, scope: &str, key: &[u8]) -> Result<bool, Error> {
        self.execute("DELETE FROM large_values WHERE scope=? AND key=?", (scope, key))?;
        let removed = self.execute("DELETE FROM state WHERE scope=? AND key=?", (scope, key))?;
        self.with_known(|known| known.note(scope, key, None));
        Ok(removed > 0)
    }

    fn list(&self, scope: &str) -> Result<Vec<Pair>, Error> {
        self.rows(concat!("SELECT key, ", value!(), " FROM state WHERE scope=? ORDER BY key"), [scope], |row| {
            row.try_into()
        })
    }

    fn latest(&self, scope: &str, limit: u32) -> Result<Vec<Vec<u8>>, Error> {
        let sql = concat!(
            "SELECT ",
            value!(),
            " FROM (SELECT * FROM state WHERE scope=? ORDER BY expires DESC, key LIMIT ?) state"
        );
        self.rows(sql, (scope, limit), |row| row.get(0))
    }

    fn count(&self, scope: &str) -> Result<i64, Error> {
        let mut statement = self.connection.prepare_cached("SELECT count(*) FROM state WHERE scope=?")?;
        Ok(statement.query_row([scope], |row| row.get(0))?)
    }

    fn clear(&self, scopes: &[&str]) -> Result<(), Error> {
        scopes.iter().try_for_each(|scope| {
            self.with_known(KnownRows::forget);
            self.execute("DELETE FROM large_values WHERE scope=?", [scope])?;
            self.execute("DELETE FROM state WHERE scope=?", [scope]).map(drop)
        })
    }

    /// No one else can have renewed them.
    fn remove_expired(&self, places: Vec<EntryKey>, _now: Millis) -> Result<Vec<EntryKey>, Error> {
        places.iter().try_for_each(|(scope, key)| self.remove(scope, key).map(drop))?;
        Ok(places)
    }

    fn expired(&self, (scope, key): &EntryKey, limit: u32, now: Millis) -> Result<Swept, Error> {
        let sql = "SELECT scope, key, expires FROM state WHERE (scope, key) > (?,?) ORDER BY scope, key LIMIT ?";
        let (mut swept, mut count) = (Swept::default(), 0);
        self.rows(sql, (scope, key, limit), |row| {
            let place = || Ok::<_, rusqlite::Error>((row.get(0)?, row.get(1)?));
            if row.get::<_, Option<Millis>>(2)?.is_some_and(|time| time <= now) {
                swept.expired.push(place()?);
            }
            count += 1;
            swept.last = (count == limit).then(place).transpose()?;
            Ok(())
        })?;
        Ok(swept)
    }

    fn next_sequence(&self, floor: i64) -> Result<i64, Error> {
        let added = self.added.borrow().last().map(|link| link.entry.sequence);
        let highest = if added.is_some() { added } else { self.newest()? };
        let next = highest.unwrap_or(0).max(floor).checked_add(1);
        next.ok_or_else(|| Error::Damaged("a record has an impossible number".into()))
    }

    fn add_link(&self, link: Link) -> Result<(), Error> {
        self.added.borrow_mut().push(link);
        Ok(())
    }

    fn erase_link(&self, sequence: i64, witness: &[u8]) -> Result<(), Error> {
        self.write_added()?;
        self.unpack(sequence)?;
        self.execute("UPDATE log SET content=NULL, witness=? WHERE sequence=?", (witness, sequence)).map(drop)
    }

    fn links(&self, lane: Option<u32>, query: &Query<'_>) -> Result<Vec<Link>, Error> {
        self.write_added()?;
        let mut links = self.links_in_rows(lane, query)?;
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
        // Blocks beyond the rows that fill the limit need no opening.
        let mut nearer = *query;
        if links.len() >= limit && query.newest {
            nearer.after = links.first().map(|link| link.entry.sequence);
        } else if links.len() >= limit {
            nearer.before = links.last().map(|link| link.entry.sequence);
        }
        links.extend(self.links_in_blocks(lane, &nearer)?);
        links.sort_by_key(|link| link.entry.sequence);
        let excess = links.len().saturating_sub(limit);
        links.drain(if query.newest { 0..excess } else { links.len() - excess..links.len() });
        Ok(links)
    }

    /// The first block's label spares opening it.
    fn first_times(&self, _lane: u32) -> Result<Vec<Millis>, Error> {
        let sql = "SELECT * FROM (SELECT time, time, sequence FROM log ORDER BY sequence LIMIT 1) \
                   UNION ALL SELECT * FROM (SELECT earliest, latest, first FROM packed_log ORDER BY last LIMIT 1) \
                   ORDER BY 3 LIMIT 1";
        Ok(self.rows(sql, [], |row| Ok([row.get(0)?, row.get(1)?]))?.concat())
    }

    fn remove_links(&self, lane: u32, through: i64) -> Result<usize, Error> {
        self.write_added()?;
        let packed = self.remove_blocks(through)?;
        self.unpack(through)?;
        Ok(packed + self.execute("DELETE FROM log WHERE lane=? AND sequence<=?", (lane, through))?)
    }

    fn commit(mut self: Box<Self>, durability: Durability) -> Result<(), Error> {
        self.write_added()?;
        self.backend.check_in_place()?;
        self.execute("COMMIT", [])?;
        self.known = None;
        let (backend, rows) = (self.backend, self.connection.total_changes());
        drop(self);
        backend.after_commit(rows);
        match durability {
            Durability::Process => Ok(()),
            Durability::Disk => backend.sync(),
        }
    }
}

impl Drop for SqliteTables<'_> {
    fn drop(&mut self) {
        // Without a commit, some of them were never stored.
        self.with_known(KnownRows::forget);
        if !self.connection.is_autocommit() {
            let _ = self.execute("ROLLBACK", []);
        }
    }
}

/// Reads whatever an editor left in a row, so that the seal, not a decoding error, is what reports the edit.
fn read_link(row: &Row<'_>) -> rusqlite::Result<Link> {
    let optional_text = |column: usize| -> rusqlite::Result<Option<String>> {
        Ok(row.get_ref(column)?.as_bytes().ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    let text = |column| optional_text(column).map(Option::unwrap_or_default);
    let heading =
        Heading { conversation: text(2)?, door: text(3)?, kind: text(4)?, tool: text(5)?, decision: text(6)? };
    Ok(Link {
        entry: Entry { sequence: row.get(0)?, time: row.get(1)?, heading, content: optional_text(12)? },
        lane: row.get(7).unwrap_or(u32::MAX),
        previous: row.get(8)?,
        previous_seal: row.get(9)?,
        witness: row.get(10)?,
        seal: row.get(11)?,
    })
}
