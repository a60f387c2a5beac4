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

#[test]
fn another_secret_is_refused_before_it_spoils_the_log() {
    let (site, other) = (Site::sqlite(), Site::sqlite());
    append(&site.open(), "c", 0, "");
    drop(other.open());
    let (path, own) = (site.home().join("sayso.key"), fs::read(site.home().join("sayso.key")).unwrap());
    fs::copy(other.home().join("sayso.key"), &path).unwrap();
    assert!(matches!(Store::open(site.home(), None), Err(Error::OtherSecret { .. })));
    fs::write(path, own).unwrap();
    assert_eq!(site.open().verify(&[], 0).unwrap().faults, vec![]);
}

#[cfg(unix)]
#[test]
fn nothing_is_committed_to_a_file_that_has_gone() {
    for name in ["sayso.db", "sayso.db-wal"] {
        let site = Site::sqlite();
        let store = site.open();
        append(&store, "c", 0, "");
        fs::remove_file(site.home().join(name)).unwrap();
        let committed = store.write("c").unwrap().commit(sayso_store::Durability::Process);
        assert!(matches!(committed, Err(Error::Moved { .. })), "{name}");
    }
}

#[test]
fn a_fresh_start_keeps_the_records_of_a_journal_that_was_left_behind() {
    let (site, aside) = (Site::sqlite(), tempfile::tempdir().unwrap());
    append(&site.open(), "c", 0, "");
    for name in ["sayso.db", "sayso.key"] {
        fs::rename(site.home().join(name), aside.path().join(name)).unwrap();
    }
    drop(site.open());
    let mut files = fs::read_dir(site.home()).unwrap().map(|file| file.unwrap().path());
    let left = files.find(|path| path.to_string_lossy().contains("wal.left-")).unwrap();
    fs::rename(left, aside.path().join("sayso.db-wal")).unwrap();
    assert_eq!(Store::open(aside.path(), None).unwrap().verify(&[], 0).unwrap().records, 1);
}
