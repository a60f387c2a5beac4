#![expect(clippy::unwrap_used, reason = "test helpers")]

#[macro_use]
mod site;

mod chain;
mod crashes;
mod expiry;
mod files;
mod packing;
mod replicas;
mod state;
mod together;

use sayso_store::{Durability, Entry, Fault, Heading, Millis, Query, Store};

use self::site::Site;

/// Always in the same lane.
fn append(store: &Store, conversation: &str, time: Millis, content: &str) -> i64 {
    append_in(store, "c", conversation, time, content)
}

fn append_in(store: &Store, scope: &str, conversation: &str, time: Millis, content: &str) -> i64 {
    let transaction = store.write(scope).unwrap();
    let sequence = transaction.append(time, heading(conversation), content.into()).unwrap();
    transaction.commit(Durability::Process).unwrap();
    sequence
}

fn heading(conversation: &str) -> Heading {
    Heading { conversation: conversation.into(), kind: "call".into(), ..Heading::default() }
}

fn entries(store: &Store) -> Vec<Entry> {
    store.entries(&Query::default()).unwrap()
}

fn faults(store: &Store) -> Vec<Fault> {
    store.verify(&[], 0).unwrap().faults
}
