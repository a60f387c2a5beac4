//! What the gate remembers of a conversation. Values are kept as keyed digests, and every list is bounded.

mod digest;
mod document;
mod ledger;
mod records;
mod sightings;
mod tables;

pub use self::digest::{Digest, Digester};
pub use self::document::{parse, unwrapped};
pub use self::ledger::{Key, Ledger, Ring, encode};
pub use self::records::{Listing, Record, own_id};
pub use self::sightings::{Sightings, addresses_and_links, secrets_in};
