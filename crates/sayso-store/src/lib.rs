//! sayso's durable state: a key-value table and an audit log in a keyed hash chain, changed together in transactions.
//!
//! The store knows nothing of what the values and records mean. All SQL sits behind the `Backend` trait, which
//! SQLite and PostgreSQL implement.

mod backend;
mod chain;
mod entry;
mod error;
mod files;
mod housekeeping;
mod postgres;
mod secret;
mod sqlite;
mod store;
mod together;
mod transaction;
mod verify;

pub use backend::{EntryKey, Plan};
pub use chain::Mark;
pub use entry::{Entry, Heading, Query};
pub use error::Error;
pub use postgres::Database;
pub use secret::{Secret, random};
pub use store::Store;
pub use transaction::{Durability, Transaction};
pub use verify::{Fault, Verification};

/// Milliseconds since the Unix epoch. The store has no clock: callers say what time it is.
pub type Millis = i64;
