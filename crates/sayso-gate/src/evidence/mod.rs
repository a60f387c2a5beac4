//! What the gate remembers of a conversation. Text is kept as keyed digests or encrypted, and every list is bounded.

mod digest;
mod document;
mod ledger;
mod records;
mod sightings;
mod state;
mod tables;

pub use self::digest::{Digest, Digester};
pub use self::document::{parse, unwrapped};
pub use self::ledger::{Key, Ledger, RESULTS_REMEMBERED, Ring, encode};
pub use self::records::{index, own_id, read_records};
pub use self::sightings::{Sightings, addresses_and_links, secrets_in};
