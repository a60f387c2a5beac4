//! Many parts in one transaction.

use sayso_store::{Durability, Error, Plan, Query, Store, Transaction};

use crate::{Site, entries, faults, heading};

on_both!(a_failed_part_leaves_nothing, batches_and_single_writers_lose_no_update);

/// Raises the scope's count, which takes two reads to find, and logs it.
fn count(transaction: &Transaction<'_>, scope: &str) -> Option<Durability> {
    let key = transaction.get(scope, b"where").ok()?.unwrap_or_else(|| b"first".into());
    let count = transaction.get(scope, &key).ok()?.map_or(0, |count| count.len()) + 1;
    let key = format!("count {count}").into_bytes();
    transaction.put(scope, &key, &vec![0; count], None).ok()?;
    transaction.put(scope, b"where", &key, None).ok()?;
    transaction.append(0, heading(scope), count.to_string()).ok().map(|_| Durability::Process)
}

fn count_alone(store: &Store, scope: &str) {
    let transaction = store.write(scope).unwrap();
    let durability = count(&transaction, scope).unwrap();
    transaction.commit(durability).unwrap();
}

fn together(
    store: &Store,
    scopes: &[&str],
    mut part: impl FnMut(&Transaction<'_>, &str) -> Option<Durability>,
) -> Vec<bool> {
    let plan = Plan { scopes, records: scopes.len(), ..Plan::default() };
    store.write_together(&plan, |index, transaction| part(transaction, scopes.get(index)?)).unwrap()
}

fn logged(store: &Store, scope: &str) -> Vec<usize> {
    let own = entries(store).into_iter().filter(|entry| entry.heading.conversation == scope);
    own.map(|entry| entry.content.unwrap().parse().unwrap()).collect()
}

fn a_failed_part_leaves_nothing(site: Site) {
    let (store, scopes) = (site.open(), ["a", "fails", "b"]);
    let kept = together(&store, &scopes, |transaction, scope| count(transaction, scope).filter(|_| scope != "fails"));
    assert_eq!(kept.get(1), Some(&false));
    for (scope, kept) in scopes.into_iter().zip(kept) {
        assert_eq!((logged(&store, scope).len(), store.get(scope, b"where").unwrap().is_some()), (kept.into(), kept));
    }
    assert_eq!(together(&store, &["c", "d", "c"], count), [true; 3]);
    assert_eq!((logged(&store, "c"), faults(&store)), (vec![1, 2], vec![]));
}

fn batches_and_single_writers_lose_no_update(site: Site) {
    const ROUNDS: usize = 30;
    let stores = [site.open(), site.open(), site.open()];
    std::thread::scope(|threads| {
        for (store, scopes) in stores.iter().zip([["a", "b", "c"], ["c", "b", "a"], ["b", "a", "c"]]) {
            threads.spawn(move || {
                for _ in 0..ROUNDS {
                    let left_out = scopes.iter().zip(together(store, &scopes, count)).filter(|(_, kept)| !kept);
                    left_out.for_each(|(scope, _)| count_alone(store, scope));
                }
            });
        }
    });
    let store = site.open();
    for scope in ["a", "b", "c"] {
        assert_eq!(logged(&store, scope), Vec::from_iter(1..=ROUNDS * stores.len()));
    }
    assert_eq!(faults(&store), []);
}

#[test]
fn a_batch_waits_for_no_other_writer() {
    let store = Site::postgres().open();
    let slow = store.write("slow").unwrap();
    assert_eq!(together(&store, &["slow", "a", "b"], count), [false, true, true]);
    drop(slow);
    assert_eq!((logged(&store, "slow"), faults(&store)), (vec![], vec![]));
}

#[test]
fn a_part_that_cannot_be_taken_back_is_left_out() {
    let store = Site::postgres().open();
    count_alone(&store, "removes");
    let kept = together(&store, &["a", "removes", "excludes"], |transaction, scope| {
        match scope {
            "removes" => transaction.remove(scope, b"where").map(drop).ok()?,
            "excludes" => transaction.exclude_others().ok()?,
            _ => {}
        }
        count(transaction, scope)
    });
    assert_eq!(kept, [true, false, false]);
    assert!(store.get("removes", b"where").unwrap().is_some());
}

#[test]
fn a_replica_that_holds_the_lanes_is_not_overtaken() {
    let site = Site::postgres();
    let store = site.open();
    let lock_every_lane = "SELECT pg_advisory_lock((1515782144::bigint + id) << 32 | lane) FROM sayso_tenants, generate_series(0, 63) lane";
    site.while_connected(lock_every_lane, || {
        assert_eq!(together(&store, &["a"], count), [false]);
        // It may hold a record that a reader would pass over.
        assert!(matches!(store.entries(&Query::default()), Err(Error::Busy)));
    });
}
