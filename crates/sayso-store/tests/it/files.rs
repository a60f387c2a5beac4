use std::fs;

use sayso_store::{Error, Store};
use tempfile::tempdir;

use crate::{append, open, tamper};

#[test]
fn fifty_first_uses_at_once_make_one_store() {
    let folder = tempdir().unwrap();
    let home = folder.path().join("new/home");
    std::thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| append(&open(&home), "c", 0, "first"));
        }
    });
    let found = open(&home).verify(&[], 0).unwrap();
    assert_eq!((found.records, found.faults), (50, vec![]));
    assert!(!home.join("sayso.new-shm").exists() && !home.join("sayso.new-wal").exists());
}

#[cfg(unix)]
#[test]
fn everything_is_private_to_the_user() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempdir().unwrap();
    let home = folder.path().join("home");
    let store = open(&home);
    append(&store, "c", 0, "");
    for path in fs::read_dir(&home).unwrap().map(|file| file.unwrap().path()).chain([home.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn short_lived_processes_keep_the_journal_small() {
    let home = tempdir().unwrap();
    for _ in 0..200 {
        append(&open(home.path()), "c", 0, "one event");
        assert!(fs::metadata(home.path().join("sayso.db-wal")).map_or(0, |journal| journal.len()) < 256 << 10);
    }
    assert_eq!(open(home.path()).verify(&[], 0).unwrap().records, 200);
}

#[test]
fn a_later_format_is_refused() {
    let home = tempdir().unwrap();
    drop(open(home.path()));
    tamper(home.path(), "PRAGMA user_version=7");
    assert!(matches!(Store::open(home.path(), None), Err(Error::Newer { found: 7, .. })));
}

#[test]
fn a_lost_secret_is_not_silently_replaced() {
    let home = tempdir().unwrap();
    append(&open(home.path()), "c", 0, "");
    fs::remove_file(home.path().join("sayso.key")).unwrap();
    assert!(matches!(Store::open(home.path(), None), Err(Error::Secret { .. })));

    fs::remove_file(home.path().join("sayso.db")).unwrap();
    let found = open(home.path()).verify(&[], 0).unwrap();
    assert_eq!((found.records, found.faults), (0, vec![]));
}
