//! What only PostgreSQL has.

use std::num::NonZeroUsize;

use sayso_store::{Database, Durability, Error, Fault, Store};

use crate::site::KEY;
use crate::{Site, append, append_in, entries, faults, heading};

fn connect(url: &str, key: &str) -> Option<Error> {
    Database::connect(url, key, NonZeroUsize::MIN).err()
}

#[test]
fn an_open_transaction_holds_up_no_other_conversation() {
    let store = Site::postgres().open();
    let slow = store.write("slow").unwrap();
    let first = slow.append(0, heading("slow"), String::new()).unwrap();
    assert!(append_in(&store, "quick", "quick", 0, "") > first);
    slow.commit(Durability::Process).unwrap();
    assert_eq!((entries(&store).len(), store.marks().unwrap().len(), faults(&store)), (2, 2, vec![]));
}

#[test]
fn tenants_share_no_state_record_or_secret() {
    let site = Site::postgres();
    let database = site.database();
    let [ours, theirs] = ["ours", "theirs"].map(|tenant| Store::open_in(&database, tenant, None).unwrap());
    let transaction = ours.write("c").unwrap();
    transaction.put("scope", b"key", b"value", None).unwrap();
    // The same lane of another tenant is free.
    append(&theirs, "c", 0, "theirs");
    transaction.commit(Durability::Process).unwrap();
    assert_eq!((theirs.read().unwrap().list("scope").unwrap(), entries(&ours)), (vec![], vec![]));

    site.tamper("UPDATE sayso_log SET tenant = tenant - 1");
    assert_eq!(faults(&ours).first(), Some(&Fault::Edited(1)));
}

#[test]
fn another_key_or_a_later_format_is_refused() {
    let site = Site::postgres();
    site.open();
    assert!(matches!(connect(&site.address, "another key"), Some(Error::OtherKey)));
    site.tamper("UPDATE sayso_installation SET format = 7");
    assert!(matches!(connect(&site.address, KEY), Some(Error::Newer { found: 7, .. })));
}

#[test]
fn a_sequence_set_back_overwrites_nothing() {
    let site = Site::postgres();
    let store = site.open();
    append(&store, "c", 0, "kept");
    site.tamper("ALTER SEQUENCE sayso_sequence RESTART");
    let transaction = store.write("another lane").unwrap();
    transaction.put("scope", b"key", b"value", None).unwrap();
    transaction.append(0, heading("new"), String::new()).unwrap();
    assert!(transaction.commit(Durability::Process).is_err());
    assert_eq!(store.read().unwrap().get("scope", b"key").unwrap(), None);
    assert_eq!((entries(&store).len(), faults(&store)), (1, vec![]));
}

#[test]
fn a_bad_url_is_named_without_its_password() {
    for (url, cause) in [
        ("mysql://me:hunter22@localhost/db", "must start with postgresql://"),
        ("postgresql://me:hunter22@localhost/db?colour=red", "colour"),
        ("postgresql://me:hunter22@localhost/db?sslmode=maybe", "sslmode"),
        ("postgresql://me:hunter22@localhost/db?sslrootcert=missing.pem", "missing.pem"),
        ("postgresql://me:hunter22@localhost:port/db", "port"),
    ] {
        let message = connect(url, KEY).unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("hunter22"), "{message}");
    }
}
