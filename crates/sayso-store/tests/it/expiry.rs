use std::time::Duration;

use sayso_store::{Durability, Fault, Store};
use tempfile::tempdir;

use crate::{append, entries, open, tamper};

const DAY: i64 = 86_400_000;
const TEN_DAYS: Option<Duration> = Some(Duration::from_hours(240));

#[test]
fn expired_values_and_leased_scopes_go_as_the_log_is_written() {
    let home = tempdir().unwrap();
    let store = open(home.path());
    let transaction = store.write("c").unwrap();
    for number in 0..3000_u32 {
        transaction.put("old", &number.to_be_bytes(), b"", Some(DAY)).unwrap();
        transaction.put("leased", &number.to_be_bytes(), b"", None).unwrap();
    }
    transaction.put("leased", b"", b"", Some(DAY)).unwrap();
    transaction.put("young", b"later", b"", Some(99 * DAY)).unwrap();
    transaction.put("young", b"never", b"", None).unwrap();
    transaction.commit(Durability::Process).unwrap();

    for day in 2..9 {
        append(&store, "c", day * DAY, "");
    }
    let left = ["old", "leased", "young"].map(|scope| store.read().unwrap().list(scope).unwrap().len());
    assert_eq!(left, [0, 0, 2]);
}

#[test]
fn retention_removes_old_records_and_the_rest_verify() {
    let home = tempdir().unwrap();
    let store = Store::open(home.path(), TEN_DAYS).unwrap();
    append(&store, "c", DAY, "");
    let early = store.marks().unwrap();
    for day in 2..=20 {
        append(&store, "c", day * DAY, "");
    }
    assert_eq!(entries(&store).first().map(|entry| entry.time), Some(10 * DAY));
    let found = store.verify(&early, 20 * DAY).unwrap();
    assert_eq!((found.records, found.outdated_marks, found.faults), (11, 1, vec![]));

    assert_eq!(store.tidy(99 * DAY).unwrap(), 11);
    assert_eq!(store.verify(&[], 99 * DAY).unwrap().faults, []);
    assert_eq!(append(&store, "c", 99 * DAY, ""), 21);
    assert_eq!(store.verify(&[], 99 * DAY).unwrap().faults, []);
}

#[test]
fn removal_cannot_pose_as_retention() {
    let home = tempdir().unwrap();
    let store = Store::open(home.path(), TEN_DAYS).unwrap();
    for day in 20..23 {
        append(&store, "c", day * DAY, "");
    }
    let marks = store.marks().unwrap();
    tamper(home.path(), "UPDATE log SET time=0 WHERE sequence=1");
    assert_eq!(store.tidy(23 * DAY).unwrap(), 0);
    assert_eq!(store.verify(&[], 23 * DAY).unwrap().faults, [Fault::Edited(1)]);

    // Even the secret's holder, with the clock set ahead, cannot fool a checkpoint.
    store.tidy(99 * DAY).unwrap();
    assert_eq!(store.verify(&marks, 23 * DAY).unwrap().faults, [Fault::Checkpoint(3)]);
}
