use std::fs;

use sayso_store::{Durability, Fault, Store};

use crate::{Site, append, entries, faults};

on_both!(
    an_untouched_log_verifies,
    an_edit_of_any_column_shows,
    a_removal_shows_wherever_it_is,
    reordering_shows,
    later_records_do_not_heal_a_removal,
    erasure_keeps_the_chain,
    erasure_does_not_hide_an_edit,
    a_checkpoint_shows_a_lane_set_back
);

/// Six records, of two conversations by turns.
fn six_records(site: &Site) -> Store {
    let store = site.open();
    for number in 1..=6 {
        append(&store, if number % 2 == 1 { "odd" } else { "even" }, number, &format!("private words {number}"));
    }
    store
}

fn faults_after(like: &Site, sql: &str) -> Vec<Fault> {
    let site = like.another();
    let store = six_records(&site);
    site.tamper(sql);
    faults(&store)
}

fn an_untouched_log_verifies(site: Site) {
    let store = six_records(&site);
    let found = store.verify(&store.marks().unwrap(), 0).unwrap();
    assert_eq!((found.records, found.faults), (6, vec![]));
}

fn an_edit_of_any_column_shows(site: Site) {
    let edits = [
        "time=9",
        "conversation='x'",
        "door='x'",
        "kind='x'",
        "tool='x'",
        "decision='allow'",
        "content='x'",
        "content=NULL",
        "witness=seal",
        "seal=witness",
        "previous_seal=seal",
        "lane=64",
        "lane=-1",
    ];
    for edit in edits {
        let found = faults_after(&site, &format!("UPDATE sayso_log SET {edit} WHERE sequence=3"));
        assert_eq!(found.first(), Some(&Fault::Edited(3)), "{edit}");
    }
}

fn a_removal_shows_wherever_it_is(site: Site) {
    let removing = |which| faults_after(&site, &format!("DELETE FROM sayso_log WHERE {which}"));
    assert_eq!(removing("sequence=1"), [Fault::Removed { through: 1, before: 2 }]);
    assert_eq!(removing("sequence=3"), [Fault::Removed { through: 3, before: 4 }]);
    assert_eq!(removing("sequence>4"), [Fault::Truncated { found: 4, expected: 6 }]);
    assert_eq!(removing("true"), [Fault::Truncated { found: 0, expected: 6 }]);
    assert_eq!(removing("conversation='odd'").len(), 3);
}

fn reordering_shows(site: Site) {
    let swap = "UPDATE sayso_log SET sequence=99 WHERE sequence=3; UPDATE sayso_log SET sequence=3 WHERE sequence=4;
                UPDATE sayso_log SET sequence=4 WHERE sequence=99";
    assert_eq!(faults_after(&site, swap), [Fault::Moved(3), Fault::Moved(4)]);
}

fn later_records_do_not_heal_a_removal(site: Site) {
    for sql in [
        "DELETE FROM sayso_log WHERE sequence=6",
        "DELETE FROM sayso_log WHERE sequence=6; DELETE FROM sayso_state",
        "DELETE FROM sayso_log; DELETE FROM sayso_state",
    ] {
        let site = site.another();
        let store = six_records(&site);
        site.tamper(sql);
        assert_ne!(faults(&store), [], "{sql}");
        append(&store, "odd", 7, "calls go on");
        assert_ne!(faults(&store), [], "{sql}");
    }
}

#[test]
fn only_a_checkpoint_shows_a_return_to_an_older_copy() {
    let site = Site::sqlite();
    let store = six_records(&site);
    store.scrub().unwrap();
    let backup = fs::read(site.home().join("sayso.db")).unwrap();
    append(&store, "odd", 7, "the record to hide");
    let marks = store.marks().unwrap();
    store.scrub().unwrap();
    drop(store);

    fs::write(site.home().join("sayso.db"), backup).unwrap();
    let store = site.open();
    assert_eq!(faults(&store), []);
    assert_eq!(store.verify(&marks, 0).unwrap().faults, [Fault::Checkpoint(7)]);
    append(&store, "odd", 7, "another seventh record");
    assert_eq!(store.verify(&marks, 0).unwrap().faults, [Fault::Checkpoint(7)]);
}

fn erase(store: &Store, conversation: &str) -> usize {
    let transaction = store.write(conversation).unwrap();
    let erased = transaction.erase(conversation).unwrap();
    transaction.commit(Durability::Process).unwrap();
    store.scrub().unwrap();
    erased
}

fn erasure_keeps_the_chain(site: Site) {
    let store = six_records(&site);
    let marks = store.marks().unwrap();
    assert_eq!((erase(&store, "even"), erase(&store, "even")), (3, 0));

    let found = store.verify(&marks, 0).unwrap();
    assert_eq!((found.records, found.erased, found.faults), (6, 3, vec![]));
    assert!(entries(&store).iter().all(|entry| entry.content.is_none() == (entry.heading.conversation == "even")));
}

#[test]
fn erasure_waits_for_another_connection_that_is_folding_the_journal() {
    let site = Site::sqlite();
    let store = six_records(&site);
    let other = rusqlite::Connection::open(site.home().join("sayso.db")).unwrap();
    std::thread::scope(|scope| {
        let erasing = scope.spawn(|| (0..30).map(|_| erase(&store, "even")).sum::<usize>());
        while !erasing.is_finished() {
            let _ = other.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        assert_eq!(erasing.join().unwrap(), 3);
    });
}

#[test]
fn erasure_leaves_nothing_in_the_files() {
    let site = Site::sqlite();
    let store = six_records(&site);
    let transaction = store.write("even").unwrap();
    for scope in ["removed", "cleared"] {
        transaction.put(scope, b"key", "private words 2".repeat(99).as_bytes(), None).unwrap();
    }
    transaction.remove("removed", b"key").unwrap();
    transaction.clear("cleared").unwrap();
    transaction.commit(Durability::Process).unwrap();
    erase(&store, "even");
    let files = fs::read_dir(site.home()).unwrap().flat_map(|file| fs::read(file.unwrap().path()).unwrap());
    let disk = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    assert!(disk.contains("private words 1") && !disk.contains("private words 2"));
}

fn erasure_does_not_hide_an_edit(site: Site) {
    let store = six_records(&site);
    site.tamper("UPDATE sayso_log SET content='x' WHERE sequence=2");
    erase(&store, "even");
    assert_eq!(faults(&store), [Fault::Edited(2)]);
}

#[test]
fn bytes_that_are_not_text_show_as_an_edit() {
    let edit = |site, bytes| faults_after(&site, &format!("UPDATE sayso_log SET content={bytes} WHERE sequence=3"));
    assert_eq!(edit(Site::sqlite(), "CAST(x'ff' AS TEXT)"), [Fault::Edited(3)]);
    assert_eq!(edit(Site::postgres(), r"'\xff'"), [Fault::Edited(3)]);
}

fn a_checkpoint_shows_a_lane_set_back(site: Site) {
    let store = six_records(&site);
    site.tamper("CREATE TABLE copy AS SELECT * FROM sayso_state");
    append(&store, "odd", 7, "the record to hide");
    let marks = store.marks().unwrap();
    site.tamper(
        "DELETE FROM sayso_log WHERE sequence=7; DELETE FROM sayso_state; INSERT INTO sayso_state SELECT * FROM copy",
    );
    assert_eq!((faults(&store), store.verify(&marks, 0).unwrap().faults), (vec![], vec![Fault::Checkpoint(7)]));
}
