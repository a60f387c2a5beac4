//! Records that SQLite keeps in compressed blocks are records like any other.

use std::time::Duration;

use sayso_store::{Durability, Entry, Fault, Heading, Query, Store};

use crate::{Site, append, entries, faults};

const RECORDS: i64 = 3500;

/// The log as it was written, one record a millisecond, in transactions too small to be packed at once.
fn fill(store: &Store) -> Vec<Entry> {
    fill_in(store, &[20])
}

/// The same, in transactions of each of these `sizes` in turn.
fn fill_in(store: &Store, sizes: &[usize]) -> Vec<Entry> {
    let entry = |time: i64| {
        let kind = if time % 7 == 0 { "heard" } else { "call" }.into();
        let heading = Heading { conversation: format!("c{}", time / 300), kind, ..Heading::default() };
        Entry { sequence: time, time, heading, content: Some(format!("the words of record {time}.")) }
    };
    let written: Vec<_> = (1..=RECORDS).map(entry).collect();
    let (mut rest, mut sizes) = (written.clone().into_iter(), sizes.iter().cycle());
    while rest.len() > 0 {
        let transaction = store.write("c").unwrap();
        for Entry { time, heading, content, .. } in rest.by_ref().take(*sizes.next().unwrap()) {
            assert_eq!(transaction.append(time, heading, content.unwrap()).unwrap(), time);
        }
        transaction.commit(Durability::Process).unwrap();
    }
    store.tidy(RECORDS).unwrap();
    written
}

fn rows(site: &Site) -> i64 {
    let database = rusqlite::Connection::open(site.home().join("sayso.db")).unwrap();
    database.query_row("SELECT count(*) FROM log", [], |row| row.get(0)).unwrap()
}

#[test]
fn every_search_finds_the_same_after_packing_erasure_and_packing_again() {
    search_erase_and_search(&[20], RECORDS - 11 * 256);
}

#[test]
fn so_it_does_where_large_transactions_were_packed_at_once() {
    search_erase_and_search(&[100, 3, 32, 31, 1, 600, 270], 93);
    search_erase_and_search(&[350], 0);
}

fn search_erase_and_search(sizes: &[usize], most_rows: i64) {
    let site = Site::sqlite();
    let store = site.open();
    let mut written = fill_in(&store, sizes);
    let check = |written: &[Entry]| {
        for (conversation, kind) in
            [(None, None), (Some("c1"), None), (Some("c4"), Some("heard")), (None, Some("heard"))]
        {
            for (after, until) in [(None, None), (Some(255), None), (Some(256), Some(1400)), (None, Some(513))] {
                for (limit, newest) in [(None, false), (Some(1), false), (Some(300), false), (Some(300), true)] {
                    let query = Query { conversation, kind, after, until, limit, newest, ..Query::default() };
                    let mut expected = written.to_vec();
                    expected.retain(|entry| {
                        conversation.is_none_or(|id| id == entry.heading.conversation)
                            && kind.is_none_or(|kind| kind == entry.heading.kind)
                            && (after.unwrap_or(0) + 1..until.unwrap_or(i64::MAX)).contains(&entry.sequence)
                    });
                    let excess = expected.len().saturating_sub(limit.map_or(usize::MAX, |limit| limit as usize));
                    expected.drain(if newest { 0..excess } else { expected.len() - excess..expected.len() });
                    assert!(store.entries(&query).unwrap() == expected, "{query:?}");
                }
            }
        }
        assert_eq!(faults(&store), []);
    };
    assert!(rows(&site) <= most_rows, "{}", rows(&site));
    check(&written);

    let transaction = store.write("c").unwrap();
    assert_eq!(transaction.erase("c1").unwrap(), 300);
    transaction.commit(Durability::Process).unwrap();
    written.iter_mut().filter(|entry| entry.heading.conversation == "c1").for_each(|entry| entry.content = None);
    check(&written);
    store.tidy(RECORDS).unwrap();
    assert!(rows(&site) <= most_rows, "{}", rows(&site));
    assert_eq!(entries(&store), written);
    assert_eq!(append(&store, "c", RECORDS, ""), RECORDS + 1);
}

#[test]
fn retention_cuts_through_a_block() {
    for sizes in [&[20][..], &[5, 400]] {
        let site = Site::sqlite();
        let written = fill_in(&site.open(), sizes);
        let store = site.open_keeping(Some(Duration::from_secs(10)));
        assert_eq!(store.tidy(10_601).unwrap(), 600);
        assert_eq!(entries(&store), written[600..]);
        assert_eq!(store.verify(&[], 10_601).unwrap().faults, []);
    }
}

#[test]
fn a_block_that_was_tampered_with_is_reported() {
    for change in ["records = zeroblob(99)", "terms = ''", "earliest = 0"] {
        let site = Site::sqlite();
        fill(&site.open());
        site.tamper(&format!("UPDATE packed_log SET {change} WHERE last = 512"));
        assert_eq!(faults(&site.open()), [Fault::Removed { through: 512, before: 513 }], "{change}");
    }
}

/// Every later release must read these bytes.
#[test]
fn a_block_of_format_2_is_read() {
    let site = Site::sqlite();
    let store = site.open();
    let terms = "\nRead\n\nallow\n\nc\n\ncall\n\nhook\n";
    let block = "26000000f017010e12016304686f6f6b0463616c6c045265616405616c6c6f7701027b7d000c017001770173";
    site.tamper(&format!("INSERT INTO packed_log VALUES (7, 7, 9, 9, '{terms}', x'{block}')"));
    let [conversation, door, kind, tool, decision] = ["c", "hook", "call", "Read", "allow"].map(String::from);
    let heading = Heading { conversation, door, kind, tool, decision };
    assert_eq!(entries(&store), [Entry { sequence: 7, time: 9, heading, content: Some("{}".into()) }]);
}
