use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};

use sayso_store::{Error, Heading, Store};

use crate::{Site, append, append_in, entries, faults};

on_both!(killed_writers_lose_nothing_acknowledged, a_panic_discards_its_transaction_and_the_store_goes_on);

#[test]
#[ignore = "the child process of killed_writers_lose_nothing_acknowledged"]
fn writer() {
    let Ok(address) = env::var("WRITER_SITE") else { return };
    let store = Site::at(address).open();
    for number in 0..100_000 {
        println!("wrote {}", append_in(&store, &format!("{}", number % 5), "c", 0, &"x".repeat(3000)));
    }
}

fn killed_writers_lose_nothing_acknowledged(site: Site) {
    let kill_after = |acknowledged: usize| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "crashes::writer", "--ignored", "--nocapture"]).env("WRITER_SITE", &site.address);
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

    let store = site.open();
    let stored: Vec<_> = entries(&store).iter().map(|entry| entry.sequence).collect();
    assert!(acknowledged.iter().all(|sequence| stored.contains(sequence)));
    assert_eq!(faults(&store), []);
}

#[test]
fn a_write_torn_at_any_point_is_not_tampering() {
    let (site, copy) = (Site::sqlite(), Site::sqlite());
    fs::create_dir(copy.home()).unwrap();
    let store = site.open();
    append(&store, "c", 1, "whole");
    let whole = fs::read(site.home().join("sayso.db-wal")).unwrap().len();
    append(&store, "c", 2, "torn");
    let journal = fs::read(site.home().join("sayso.db-wal")).unwrap();

    for length in (whole..journal.len()).step_by(701) {
        for name in ["sayso.db", "sayso.key"] {
            fs::copy(site.home().join(name), copy.home().join(name)).unwrap();
        }
        fs::write(copy.home().join("sayso.db-wal"), &journal[..length]).unwrap();
        let recovered = copy.open();
        assert_eq!(append(&recovered, "c", 3, "after the crash"), 2);
        assert_eq!(recovered.verify(&[], 0).unwrap().faults, []);
    }
}

#[test]
fn a_file_cut_short_is_damage_not_tampering() {
    let site = Site::sqlite();
    let store = site.open();
    for _ in 0..50 {
        append(&store, "c", 0, &"x".repeat(1000));
    }
    store.scrub().unwrap();
    drop(store);
    let file = fs::OpenOptions::new().write(true).open(site.home().join("sayso.db")).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    let outcome = Store::open(site.home(), None).and_then(|store| store.verify(&[], 0));
    assert!(matches!(outcome, Err(Error::Damaged(_))), "{outcome:?}");
}

fn a_panic_discards_its_transaction_and_the_store_goes_on(site: Site) {
    let store = site.open();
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
