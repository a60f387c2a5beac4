//! Older records, compressed in blocks. They repeat each other so much that a block takes a quarter of their rows' room.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rusqlite::types::Value;
use rusqlite::{Row, params, params_from_iter};

use super::tables::SqliteTables;
use crate::chain::Link;
use crate::{Entry, Error, Heading, Millis, Query};

pub(super) const RECORDS_IN_A_BLOCK: u32 = 256;
/// The newest records are read most, and stay in rows.
const LEFT_IN_ROWS: i64 = 512;
/// No block of LZ4 grows more than this.
const GREATEST_RATIO: usize = 256;

/// A record in a block. Its parts are stored by position: to reorder them is to change the format.
type Packed = (i64, Millis, [String; 5], Option<String>, u32, i64, [Vec<u8>; 3]);

/// What the table says of a block's records.
#[derive(PartialEq)]
struct Label {
    last: i64,
    first: i64,
    earliest: Millis,
    latest: Millis,
    terms: String,
}

impl Label {
    fn of(links: &[Link]) -> Option<Self> {
        let times = || links.iter().map(|link| link.entry.time);
        // Nearly all are repeats, which are dropped sooner than they are sorted.
        let values: HashSet<&str> = links.iter().flat_map(|link| link.entry.heading.values()).collect();
        let values = BTreeSet::from_iter(values);
        Some(Self {
            last: links.last()?.entry.sequence,
            first: links.first()?.entry.sequence,
            earliest: times().min()?,
            latest: times().max()?,
            terms: values.into_iter().map(term).collect(),
        })
    }
}

fn term(value: &str) -> String {
    format!("\n{value}\n")
}

impl SqliteTables<'_> {
    /// Moves the oldest rows into a block, if there are enough. Says whether it did.
    pub(super) fn pack_block(&self) -> Result<bool, Error> {
        let oldest = self.number("SELECT min(sequence) FROM log", [])?;
        let newest = self.newest()?.unwrap_or(0);
        // Rows can stand between two blocks, and then go there.
        let next_block = self.number("SELECT first FROM packed_log WHERE last > ? ORDER BY last LIMIT 1", [oldest])?;
        let is_due = |oldest: i64| newest.saturating_sub(oldest) >= LEFT_IN_ROWS + i64::from(RECORDS_IN_A_BLOCK);
        if !oldest.is_some_and(is_due) {
            return Ok(false);
        }
        let query = Query { before: next_block, limit: Some(RECORDS_IN_A_BLOCK), ..Query::default() };
        let links = self.links_in_rows(None, &query)?;
        let Some(last) = links.last().map(|link| link.entry.sequence) else { return Ok(false) };
        self.insert_block(links)?;
        self.execute("DELETE FROM log WHERE sequence <= ?", [last])?;
        Ok(true)
    }

    /// No other record may lie between the first of the `links` and the last.
    pub(super) fn insert_block(&self, links: Vec<Link>) -> Result<(), Error> {
        let Some(Label { last, first, earliest, latest, terms }) = Label::of(&links) else { return Ok(()) };
        let records = encode(links)?;
        self.backend.checkpointer.note_large_row(terms.len() + records.len());
        let columns = params![last, first, earliest, latest, terms, records];
        self.execute("INSERT INTO packed_log VALUES (?,?,?,?,?,?)", columns).map(drop)
    }

    /// The highest number of a record, in a row or a block.
    pub(super) fn newest(&self) -> Result<Option<i64>, Error> {
        let sql = "SELECT (SELECT max(sequence) FROM log), (SELECT max(last) FROM packed_log)";
        Ok(self.rows(sql, [], |row| Ok(Option::max(row.get(0)?, row.get(1)?)))?.pop().flatten())
    }

    /// Turns the block that holds record `sequence`, if one does, into rows again.
    pub(super) fn unpack(&self, sequence: i64) -> Result<(), Error> {
        let sql = "SELECT * FROM (SELECT * FROM packed_log WHERE last >= ?1 ORDER BY last LIMIT 1) WHERE first <= ?1";
        for links in self.rows(sql, [sequence], |row| Ok(read_block(row)))?.into_iter().flatten() {
            self.execute("DELETE FROM packed_log WHERE last = ?", [links.last().map(|link| link.entry.sequence)])?;
            links.into_iter().try_for_each(|link| self.insert_link(link))?;
        }
        Ok(())
    }

    /// Removes the blocks that end with record `through` or before it. Returns how many records they held.
    pub(super) fn remove_blocks(&self, through: i64) -> Result<usize, Error> {
        let sql = "DELETE FROM packed_log WHERE last <= ? RETURNING *";
        Ok(self.rows(sql, [through], |row| Ok(read_block(row).map_or(0, |links| links.len())))?.into_iter().sum())
    }

    /// The packed records that match, in no order, and at least as many as the query's limit.
    pub(super) fn links_in_blocks(&self, lane: Option<u32>, query: &Query<'_>) -> Result<Vec<Link>, Error> {
        let numbers = [
            ("last > ?", query.after),
            ("first < ?", query.before),
            ("latest >= ?", query.since),
            ("earliest < ?", query.until),
        ];
        let numbers = numbers.into_iter().filter_map(|(test, number)| Some((test, Value::from(number?))));
        let terms = query.heading().into_iter().flatten().map(|value| ("instr(terms, ?)", Value::from(term(value))));
        let (tests, values): (String, Vec<_>) =
            numbers.chain(terms).map(|(test, value)| (format!(" AND {test}"), value)).unzip();
        let order = if query.newest { "DESC" } else { "ASC" };
        let sql = format!("SELECT * FROM packed_log WHERE true{tests} ORDER BY last {order}");

        let mut statement = self.connection.prepare_cached(&sql)?;
        let (mut blocks, mut found) = (statement.query(params_from_iter(values))?, Vec::new());
        while query.limit.is_none_or(|limit| found.len() < limit as usize)
            && let Some(block) = blocks.next()?
        {
            let matches = |link: &Link| lane.is_none_or(|lane| lane == link.lane) && query.matches(&link.entry);
            found.extend(read_block(block).into_iter().flatten().filter(matches));
        }
        Ok(found)
    }

    fn number(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Option<i64>, Error> {
        Ok(self.rows(sql, parameters, |row| row.get(0))?.pop().flatten())
    }
}

fn encode(links: Vec<Link>) -> Result<Vec<u8>, Error> {
    let pack = |Link { entry, lane, previous, previous_seal, witness, seal }| -> Packed {
        let Entry { sequence, time, heading: Heading { conversation, door, kind, tool, decision }, content } = entry;
        (
            sequence,
            time,
            [conversation, door, kind, tool, decision],
            content,
            lane,
            previous,
            [previous_seal, witness, seal],
        )
    };
    let packed: Vec<Packed> = links.into_iter().map(pack).collect();
    let bytes = postcard::to_extend(&packed, Vec::new()).map_err(|error| Error::Database(error.to_string()))?;
    Ok(lz4_flex::block::compress_prepend_size(&bytes))
}

/// A block that is damaged or mislabelled holds nothing, so that verification reports its records as removed.
fn read_block(row: &Row<'_>) -> Option<Vec<Link>> {
    let (size, compressed) = lz4_flex::block::uncompressed_size(row.get_ref(5).ok()?.as_bytes().ok()?).ok()?;
    let bytes = lz4_flex::block::decompress(compressed, size.min(GREATEST_RATIO * compressed.len())).ok()?;
    let unpack = |(sequence, time, heading, content, lane, previous, [previous_seal, witness, seal]): Packed| {
        let [conversation, door, kind, tool, decision] = heading;
        let entry = Entry { sequence, time, heading: Heading { conversation, door, kind, tool, decision }, content };
        Link { entry, lane, previous, previous_seal, witness, seal }
    };
    let links: Vec<Link> = postcard::from_bytes::<Vec<Packed>>(&bytes).ok()?.into_iter().map(unpack).collect();
    let (last, first, earliest, latest, terms) = row.try_into().ok()?;
    (Label::of(&links)? == Label { last, first, earliest, latest, terms }).then_some(links)
}
