use std::fs;

use sayso_store::{Durability, Fault, Store};
use tempfile::{TempDir, tempdir};

use crate::{append, entries, open, tamper};

/// Six records, of two conversations by turns.
fn six_records() -> (TempDir, Store) {
    let home = tempdir().unwrap();
    let store = open(home.path());
    for number in 1..=6 {
        append(&store, if number % 2 == 1 { "odd" } else { "even" }, number, &format!("private words {number}"));
    }
    (home, store)
}

fn faults(store: &Store) -> Vec<Fault> {
    store.verify(&[], 0).unwrap().faults
}

fn faults_after(sql: &str) -> Vec<Fault> {
    let (home, store) = six_records();
    tamper(home.path(), sql);
    faults(&store)
}

#[test]
fn an_untouched_log_verifies() {
    let (_home, store) = six_records();
    let found = store.verify(&store.marks().unwrap(), 0).unwrap();
    assert_eq!((found.records, found.faults), (6, vec![]));
}

#[test]
fn an_edit_of_any_column_shows() {
    let edits = [
        "time=9",
        "conversation='x'",
        "door='x'",
        "kind='x'",
        "tool='x'",
        "decision='allow'",
        "content='x'",
        "content=NULL",
        "content=CAST(x'ff' AS TEXT)",
        "witness=x'00'",
        "seal=x'00'",
        "previous_seal=x'00'",
        "lane=1",
        "lane=-1",
    ];
    for edit in edits {
        let found = faults_after(&format!("UPDATE log SET {edit} WHERE sequence=3"));
        assert_eq!(found.first(), Some(&Fault::Edited(3)), "{edit}");
    }
}

#[test]
fn a_removal_shows_wherever_it_is() {
    let removing = |which| faults_after(&format!("DELETE FROM log WHERE {which}"));
    assert_eq!(removing("sequence=1"), [Fault::Removed { through: 1, before: 2 }]);
    assert_eq!(removing("sequence=3"), [Fault::Removed { through: 3, before: 4 }]);
    assert_eq!(removing("sequence>4"), [Fault::Truncated { found: 4, expected: 6 }]);
    assert_eq!(removing("true"), [Fault::Truncated { found: 0, expected: 6 }]);
    assert_eq!(removing("conversation='odd'").len(), 3);
}

#[test]
fn reordering_shows() {
    let swap = "UPDATE log SET sequence=99 WHERE sequence=3; UPDATE log SET sequence=3 WHERE sequence=4;
                UPDATE log SET sequence=4 WHERE sequence=99";
    assert_eq!(faults_after(swap), [Fault::Moved(3), Fault::Moved(4)]);
}

#[test]
fn later_records_do_not_heal_a_removal() {
    for sql in [
        "DELETE FROM log WHERE sequence=6",
        "DELETE FROM log WHERE sequence=6; DELETE FROM state",
        "DELETE FROM log; DELETE FROM state",
    ] {
        let (home, store) = six_records();
        tamper(home.path(), sql);
        assert_ne!(faults(&store), [], "{sql}");
        append(&store, "odd", 7, "calls go on");
        assert_ne!(faults(&store), [], "{sql}");
    }
}

#[test]
fn only_a_checkpoint_shows_a_return_to_an_older_copy() {
    let (home, store) = six_records();
    store.scrub().unwrap();
    let backup = fs::read(home.path().join("sayso.db")).unwrap();
    append(&store, "odd", 7, "the record to hide");
    let marks = store.marks().unwrap();
    store.scrub().unwrap();
    drop(store);

    fs::write(home.path().join("sayso.db"), backup).unwrap();
    let store = open(home.path());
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

#[test]
fn erasure_keeps_the_chain_and_leaves_nothing_on_disk() {
    let (home, store) = six_records();
    let marks = store.marks().unwrap();
    assert_eq!((erase(&store, "even"), erase(&store, "even")), (3, 0));

    let found = store.verify(&marks, 0).unwrap();
    assert_eq!((found.records, found.erased, found.faults), (6, 3, vec![]));
    assert!(entries(&store).iter().all(|entry| entry.content.is_none() == (entry.heading.conversation == "even")));
    let files = fs::read_dir(home.path()).unwrap().flat_map(|file| fs::read(file.unwrap().path()).unwrap());
    let disk = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    assert!(disk.contains("private words 1") && !disk.contains("private words 2"));
}

#[test]
fn erasure_does_not_hide_an_edit() {
    let (home, store) = six_records();
    tamper(home.path(), "UPDATE log SET content='x' WHERE sequence=2");
    erase(&store, "even");
    assert_eq!(faults(&store), [Fault::Edited(2)]);
}
