use sayso_store::{Durability, Query, Store};

use crate::{Site, append, append_in, entries, faults, heading};

on_both!(
    a_value_of_any_size_replaces_any_other,
    a_transaction_reads_its_own_writes,
    a_writer_sees_what_others_committed_and_not_what_it_discarded,
    any_text_is_kept_and_found,
    racing_changes_are_not_lost,
    a_follower_misses_no_record
);

fn a_writer_sees_what_others_committed_and_not_what_it_discarded(site: Site) {
    let (one, other) = (site.open(), site.open());
    let swap = |store: &Store, value: &[u8]| {
        let transaction = store.write("s").unwrap();
        let old = transaction.get("s", b"key").unwrap();
        transaction.put("s", b"key", value, None).unwrap();
        transaction.commit(Durability::Process).map(|()| old).unwrap()
    };
    assert_eq!((swap(&one, b"1"), swap(&other, b"2")), (None, Some(b"1".into())));
    assert_eq!(swap(&one, b"3").unwrap(), b"2");
    one.write("s").unwrap().put("s", b"key", b"discarded", None).unwrap();
    assert_eq!(swap(&one, b"4").unwrap(), b"3");
}

fn a_transaction_reads_its_own_writes(site: Site) {
    let store = site.open();
    let first = store.write("s").unwrap();
    for (scope, key) in [("s", b"b"), ("s", b"\xff"), ("other", b"a")] {
        first.put(scope, key, b"old", None).unwrap();
    }
    first.commit(Durability::Disk).unwrap();

    let second = store.write("s").unwrap();
    second.preload([("s", b"b".to_vec()), ("s", b"a".to_vec()), ("other", b"a".to_vec())]);
    second.put("s", b"a", b"", None).unwrap();
    second.put("s", b"gone", b"", None).unwrap();
    let removed = [&b"b"[..], b"b", b"gone"].map(|key| second.remove("s", key).unwrap());
    assert_eq!(removed, [true, false, true]);
    second.clear("other").unwrap();
    let expected = [(b"a".to_vec(), vec![]), (vec![0xff], b"old".to_vec())];
    assert_eq!(second.list("s").unwrap(), expected);
    let values = [("s", b"a"), ("s", b"b"), ("other", b"a")].map(|(scope, key)| second.get(scope, key).unwrap());
    assert_eq!(values, [Some(vec![]), None, None]);
    second.commit(Durability::Process).unwrap();
    assert_eq!(store.read().unwrap().list("s").unwrap(), expected);
}

fn any_text_is_kept_and_found(site: Site) {
    let (store, odd) = (site.open(), "nul \0 quote ' slash \\x 世界 %");
    for (time, conversation) in [(1, odd), (2, "plain"), (3, odd), (4, odd)] {
        append(&store, conversation, time, odd);
    }
    let times = |query| store.entries(&query).unwrap().iter().map(|entry| entry.time).collect::<Vec<_>>();
    let own = Query { conversation: Some(odd), kind: Some("call"), ..Query::default() };
    assert_eq!(times(own), [1, 3, 4]);
    assert_eq!(times(Query { limit: Some(2), newest: true, ..own }), [3, 4]);
    assert_eq!(times(Query { since: Some(2), until: Some(4), after: Some(1), before: Some(9), ..own }), [3]);
    assert!(entries(&store).iter().all(|entry| entry.content.as_deref() == Some(odd)));
    assert_eq!(faults(&store), []);
}

fn racing_changes_are_not_lost(site: Site) {
    let raise = |store: &Store, scope: &str| {
        let transaction = store.write(scope).unwrap();
        for counted in [scope, "all"] {
            if counted == "all" {
                transaction.exclude_others().unwrap();
            }
            let count = transaction.get(counted, b"count").unwrap().unwrap_or_default();
            transaction.put(counted, b"count", &[count, vec![1]].concat(), None).unwrap();
        }
        transaction.append(0, heading(scope), String::new()).unwrap();
        transaction.commit(Durability::Process).unwrap();
    };
    let replicas = [site.open(), site.open()];
    std::thread::scope(|threads| {
        for store in replicas.iter().cycle().take(12) {
            threads.spawn(move || ["a", "b", "c", "d"].iter().cycle().take(20).for_each(|scope| raise(store, scope)));
        }
    });
    let [store, _] = replicas;
    let counts = ["a", "d", "all"].map(|scope| store.read().unwrap().get(scope, b"count").unwrap().unwrap().len());
    assert_eq!((counts, faults(&store)), ([60, 60, 240], vec![]));
}

fn a_follower_misses_no_record(site: Site) {
    let (writers, follower, mut seen) = (site.open(), site.open(), Vec::new());
    std::thread::scope(|threads| {
        let write = |scope| (0..100).for_each(|_| _ = append_in(&writers, scope, "c", 0, ""));
        let writing = ["a", "b", "c", "d"].map(|scope| threads.spawn(move || write(scope)));
        let mut finished = false;
        while !finished {
            finished = writing.iter().all(|writer| writer.is_finished());
            let after = seen.last().copied();
            let new = follower.entries(&Query { after, ..Query::default() }).unwrap();
            seen.extend(new.iter().map(|entry| entry.sequence));
        }
    });
    assert_eq!(seen.len(), 400);
}

fn a_value_of_any_size_replaces_any_other(site: Site) {
    let store = site.open();
    for size in [0, 400, 401, 3_000_000, 5000, 7, 900] {
        let (transaction, value) = (store.write("s").unwrap(), vec![size as u8; size]);
        transaction.put("s", b"key", &value, None).unwrap();
        transaction.commit(Durability::Process).unwrap();
        assert_eq!(store.get("s", b"key").unwrap().as_ref(), Some(&value));
        assert_eq!(store.read().unwrap().list("s").unwrap(), [(b"key".to_vec(), value)]);
    }
}
