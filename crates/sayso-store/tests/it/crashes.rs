use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};

use sayso_store::{Error, Heading, Store};
use tempfile::tempdir;

use crate::{append, entries, open};

#[test]
#[ignore = "the child process of killed_writers_lose_nothing_acknowledged"]
fn writer() {
    let Some(home) = env::var_os("WRITER_HOME") else { return };
    let store = open(home.as_ref());
    for _ in 0..100_000 {
        println!("wrote {}", append(&store, "c", 0, &"x".repeat(3000)));
    }
}

#[test]
fn killed_writers_lose_nothing_acknowledged() {
    let home = tempdir().unwrap();
    let kill_after = |acknowledged: usize| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "crashes::writer", "--ignored", "--nocapture"]).env("WRITER_HOME", home.path());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let written = lines.by_ref().filter_map(|line| line.split_once("wrote ")?.1.parse::<i64>().ok());
        let written: Vec<_> = written.take(acknowledged).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(written.len(), acknowledged);
        written
    };
    let mut acknowledged: Vec<i64> = std::thread::scope(|scope| {
        let writers: Vec<_> = (1..=12).map(|writer| scope.spawn(move || kill_after(writer * 7))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    acknowledged.sort();
    assert!(acknowledged.is_sorted_by(|a, b| a < b), "two writers got one number");

    let found = open(home.path()).verify(&[], 0).unwrap();
    assert_eq!(found.faults, []);
    assert!(found.records as i64 >= *acknowledged.last().unwrap());
}

#[test]
fn a_write_torn_at_any_point_is_not_tampering() {
    let (home, copy) = (tempdir().unwrap(), tempdir().unwrap());
    let store = open(home.path());
    append(&store, "c", 1, "whole");
    let whole = fs::read(home.path().join("sayso.db-wal")).unwrap().len();
    append(&store, "c", 2, "torn");
    let journal = fs::read(home.path().join("sayso.db-wal")).unwrap();

    for length in (whole..journal.len()).step_by(701) {
        for name in ["sayso.db", "sayso.key"] {
            fs::copy(home.path().join(name), copy.path().join(name)).unwrap();
        }
        fs::write(copy.path().join("sayso.db-wal"), &journal[..length]).unwrap();
        let recovered = open(copy.path());
        assert_eq!(append(&recovered, "c", 3, "after the crash"), 2);
        assert_eq!(recovered.verify(&[], 0).unwrap().faults, []);
    }
}

#[test]
fn a_file_cut_short_is_damage_not_tampering() {
    let home = tempdir().unwrap();
    let store = open(home.path());
    for _ in 0..50 {
        append(&store, "c", 0, &"x".repeat(1000));
    }
    store.scrub().unwrap();
    drop(store);
    let file = fs::OpenOptions::new().write(true).open(home.path().join("sayso.db")).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    let outcome = Store::open(home.path(), None).and_then(|store| store.verify(&[], 0));
    assert!(matches!(outcome, Err(Error::Damaged(_))), "{outcome:?}");
}

#[test]
fn a_panic_discards_its_transaction_and_the_store_goes_on() {
    let home = tempdir().unwrap();
    let store = open(home.path());
    let half_done = || {
        let transaction = store.write("c").unwrap();
        transaction.put("scope", b"key", b"value", None).unwrap();
        transaction.append(0, Heading::default(), "lost".into()).unwrap();
        std::panic::resume_unwind(Box::new(()));
    };
    assert!(std::thread::scope(|scope| scope.spawn(half_done).join().is_err()));
    append(&store, "c", 0, "kept");
    assert_eq!(store.read().unwrap().get("scope", b"key").unwrap(), None);
    assert_eq!(entries(&store).len(), 1);
    assert_eq!(store.verify(&[], 0).unwrap().faults, []);
}
