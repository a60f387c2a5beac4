#![expect(clippy::unwrap_used, reason = "test helpers")]

mod chain;
mod crashes;
mod expiry;
mod files;

use std::path::Path;

use sayso_store::{Durability, Entry, Heading, Millis, Query, Store};

fn open(home: &Path) -> Store {
    Store::open(home, None).unwrap()
}

fn append(store: &Store, conversation: &str, time: Millis, content: &str) -> i64 {
    let transaction = store.write(conversation).unwrap();
    let heading = Heading { conversation: conversation.into(), kind: "call".into(), ..Heading::default() };
    let sequence = transaction.append(time, heading, content.into()).unwrap();
    transaction.commit(Durability::Process).unwrap();
    sequence
}

fn entries(store: &Store) -> Vec<Entry> {
    store.entries(&Query::default()).unwrap()
}

/// Edits the database as someone without the secret would.
fn tamper(home: &Path, sql: &str) {
    rusqlite::Connection::open(home.join("sayso.db")).unwrap().execute_batch(sql).unwrap();
}
