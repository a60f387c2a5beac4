use std::time::Duration;

use sayso_store::{Durability, Fault, Plan, Store};

use crate::{Site, append, append_in, entries, faults, heading};

on_both!(
    expired_values_and_leased_scopes_go_as_the_log_is_written,
    retention_removes_old_records_and_the_rest_verify,
    removal_cannot_pose_as_retention,
    a_clock_that_leaps_and_returns_destroys_nothing,
    a_long_pause_is_believed_in_the_end
);

const DAY: i64 = 86_400_000;
const TEN_DAYS: Option<Duration> = Some(Duration::from_hours(240));

fn expired_values_and_leased_scopes_go_as_the_log_is_written(site: Site) {
    let store = site.open();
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

fn retention_removes_old_records_and_the_rest_verify(site: Site) {
    let store = site.open_keeping(TEN_DAYS);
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

fn removal_cannot_pose_as_retention(site: Site) {
    let store = site.open_keeping(TEN_DAYS);
    for day in 20..23 {
        append(&store, "c", day * DAY, "");
    }
    let marks = store.marks().unwrap();
    site.tamper("UPDATE sayso_log SET time=0 WHERE sequence=1");
    assert_eq!(store.tidy(23 * DAY).unwrap(), 0);
    assert_eq!(store.verify(&[], 23 * DAY).unwrap().faults, [Fault::Edited(1)]);

    // Even the secret's holder, with the clock set ahead, cannot fool a checkpoint.
    store.tidy(99 * DAY).unwrap();
    assert_eq!(store.verify(&marks, 23 * DAY).unwrap().faults, [Fault::Checkpoint(3)]);
}

fn a_clock_that_leaps_and_returns_destroys_nothing(site: Site) {
    let store = site.open_keeping(TEN_DAYS);
    let transaction = store.write("c").unwrap();
    transaction.put("conversation", b"", b"", Some(30 * DAY)).unwrap();
    transaction.commit(Durability::Process).unwrap();
    let hours = |from: i64| (0..20).map(move |hour| from * DAY + hour * DAY / 24);
    for time in hours(20).chain(hours(9000)).chain(hours(21)) {
        append(&store, "c", time, "");
    }
    assert_eq!((entries(&store).len(), faults(&store)), (60, vec![]));
    assert_eq!(store.read().unwrap().list("conversation").unwrap().len(), 1);

    // Nor do the records from the future stay for ever.
    assert_eq!(store.tidy(40 * DAY).unwrap(), 60);
}

fn a_long_pause_is_believed_in_the_end(site: Site) {
    let store = site.open_keeping(TEN_DAYS);
    for day in [1, 500, 501] {
        append(&store, "c", day * DAY, "");
    }
    assert_eq!(entries(&store).len(), 2);
}

#[test]
fn a_scope_that_is_being_written_is_not_swept() {
    let store = Site::postgres().open();
    let transaction = store.write("busy").unwrap();
    transaction.put("busy", b"", b"", Some(DAY)).unwrap();
    transaction.put("busy", b"warning", b"", None).unwrap();
    transaction.commit(Durability::Process).unwrap();

    let resumed = store.write("busy").unwrap();
    append(&store, "c", 2 * DAY, "");
    resumed.put("busy", b"", b"", Some(99 * DAY)).unwrap();
    resumed.commit(Durability::Process).unwrap();
    store.tidy(3 * DAY).unwrap();
    assert_eq!(store.read().unwrap().list("busy").unwrap().len(), 2);
}

/// A store that holds an expired value, and has had its step for the first hour of day 2.
fn with_expired_value(site: &Site) -> Store {
    let store = site.open();
    append(&store, "c", 2 * DAY, "");
    let transaction = store.write("c").unwrap();
    transaction.put("old", b"key", b"", Some(DAY)).unwrap();
    transaction.commit(Durability::Process).unwrap();
    store
}

#[test]
fn numbers_that_go_unused_do_not_put_off_expiry() {
    let store = with_expired_value(&Site::postgres());
    append(&store, "c", 2 * DAY, "");
    // Only odd numbers are used.
    for _ in 0..300 {
        let transaction = store.write_planned(&Plan { scopes: &["c"], records: 2, ..Plan::default() }).unwrap();
        transaction.append(2 * DAY, heading("c"), String::new()).unwrap();
        transaction.commit(Durability::Process).unwrap();
    }
    assert_eq!(store.get("old", b"key").unwrap(), None);
}

#[test]
fn a_busy_first_lane_does_not_put_off_expiry() {
    let site = Site::postgres();
    let store = with_expired_value(&site);
    site.while_connected("SELECT pg_advisory_lock((1515782144 + id)::bigint << 32) FROM sayso_tenants", || {
        append(&store, "c", 3 * DAY, "");
    });
    assert_eq!(store.get("old", b"key").unwrap(), None);
}

#[test]
fn a_lane_that_is_never_free_is_pruned() {
    let site = Site::postgres();
    let store = site.open_keeping(TEN_DAYS);
    for day in 1..=11 {
        append(&store, "c", day * DAY, "");
    }
    let first = store.write("c").unwrap();
    first.append(12 * DAY, heading("c"), String::new()).unwrap();
    let wait_for_a_waiter = || {
        site.tamper(
            "DO $$ BEGIN FOR try IN 1..400 LOOP PERFORM pg_sleep(0.01); EXIT WHEN EXISTS (SELECT FROM pg_locks \
             JOIN pg_database ON oid = database WHERE NOT granted AND datname = current_database()); END LOOP; END $$",
        );
    };
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let _next = store.write("c").unwrap();
            wait_for_a_waiter();
        });
        wait_for_a_waiter();
        first.commit(Durability::Process).unwrap();
    });
    assert_eq!(entries(&store).first().map(|entry| entry.time), Some(2 * DAY));
}

#[test]
fn a_lane_that_is_no_longer_written_is_pruned() {
    let store = Site::postgres().open_keeping(TEN_DAYS);
    append_in(&store, "over", "over", DAY, "");
    for hour in 0..130 {
        append(&store, "c", 12 * DAY + hour * DAY / 24, "");
    }
    assert!(entries(&store).iter().all(|entry| entry.heading.conversation == "c"));
    assert_eq!(faults(&store), []);
}
