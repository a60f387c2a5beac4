use std::fs;

use sayso_store::{Error, Store};

use crate::{Site, append};

on_both!(fifty_first_uses_at_once_make_one_store);

fn fifty_first_uses_at_once_make_one_store(site: Site) {
    std::thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| append(&site.open(), "c", 0, "first"));
        }
    });
    let found = site.open().verify(&[], 0).unwrap();
    assert_eq!((found.records, found.faults), (50, vec![]));
    assert!(!site.home().join("sayso.new-shm").exists() && !site.home().join("sayso.new-wal").exists());
}

#[cfg(unix)]
#[test]
fn everything_is_private_to_the_user() {
    use std::os::unix::fs::PermissionsExt;
    let site = Site::sqlite();
    let store = site.open();
    append(&store, "c", 0, "");
    for path in fs::read_dir(site.home()).unwrap().map(|file| file.unwrap().path()).chain([site.home().into()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn short_lived_processes_keep_the_journal_small() {
    let site = Site::sqlite();
    for _ in 0..200 {
        append(&site.open(), "c", 0, "one event");
        assert!(fs::metadata(site.home().join("sayso.db-wal")).map_or(0, |journal| journal.len()) < 256 << 10);
    }
    assert_eq!(site.open().verify(&[], 0).unwrap().records, 200);
}

#[test]
fn a_later_format_is_refused() {
    let site = Site::sqlite();
    drop(site.open());
    site.tamper("PRAGMA user_version=7");
    assert!(matches!(Store::open(site.home(), None), Err(Error::Newer { found: 7, .. })));
}

#[test]
fn a_lost_secret_is_not_silently_replaced() {
    let site = Site::sqlite();
    append(&site.open(), "c", 0, "");
    fs::remove_file(site.home().join("sayso.key")).unwrap();
    assert!(matches!(Store::open(site.home(), None), Err(Error::Secret { .. })));

    fs::remove_file(site.home().join("sayso.db")).unwrap();
    let found = site.open().verify(&[], 0).unwrap();
    assert_eq!((found.records, found.faults), (0, vec![]));
}
