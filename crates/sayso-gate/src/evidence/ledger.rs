//! Typed entries over a [`Memory`].

use std::rc::Rc;

use sayso_kernel::Listing;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::{FirstState, State};
use super::{Digest, Digester, Sightings};
use crate::{Memory, MemoryError, Scope};

/// The first byte of every stored value says whether it is encrypted.
const PLAIN: u8 = 1;
const SEALED: u8 = 2;

/// Names an entry. Add variants at the end: the position is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Key {
    State,
    /// The user's latest turns.
    Dialogue,
    /// The application's authenticated facts.
    Facts,
    /// A server's hints on a tool, or this conversation's.
    Tool {
        shared: bool,
        name: Digest,
    },
    /// What to do with a running call's result.
    Call(Digest),
    /// What this conversation did to a file or object.
    Thing(Digest),
    /// A value that the model wrote with nothing to vouch for it. It is shared where it can be read back later.
    Written {
        shared: bool,
        value: Digest,
    },
    /// The sum of a bounded argument on one day.
    Total(Digest),
    Slot(Ring, u8),
    /// What the shell reader keeps.
    Shell(Digest),
    /// The values in the user's request.
    Mentions,
    /// The actions that have spent uses.
    Done,
    Definition {
        shared: bool,
        name: Digest,
    },
    /// The tools of one server, or this conversation's own.
    Catalog {
        shared: bool,
        server: Digest,
    },
    /// The grants that the application stated.
    Stated,
    /// The grants that the planner proposed.
    Plans,
    /// The private places that the conversation has read.
    Visited,
    /// Where the user has agreed that those places' text may go.
    Consents,
    /// The time of the conversation's first event.
    Began,
}

/// A list of which only the newest entries are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ring {
    Sightings,
    Flagged,
    Listings,
    Secrets,
    /// The digests in each of the `Listings`, so that only the ones that matter are read.
    Indexes,
}

/// How many results each ring reaches back. Older ones vouch for nothing, which asks.
pub const RESULTS_REMEMBERED: usize = 32;
const RING_LENGTH: u64 = RESULTS_REMEMBERED as u64;

/// Reads and writes entries. The first failure is kept for [`Ledger::finish`], which refuses the call.
pub struct Ledger<'a> {
    memory: &'a mut dyn Memory,
    digester: &'a Digester,
    failure: Option<MemoryError>,
    pub state: State,
    stored_state: State,
    rings: Vec<(Ring, Rc<[Vec<u8>]>)>,
}

impl Key {
    /// What nearly every event reads.
    pub const FIRST_READ: [Self; 3] = [Self::State, Self::Mentions, Self::Facts];

    pub fn locate(self) -> (Scope, Vec<u8>) {
        let scope = match self {
            Self::Tool { shared: true, .. }
            | Self::Definition { shared: true, .. }
            | Self::Catalog { shared: true, .. }
            | Self::Written { shared: true, .. } => Scope::Shared,
            Self::Total(_) => Scope::Tally,
            Self::Call(_) => Scope::Call,
            _ => Scope::Conversation,
        };
        (scope, encode(&self))
    }
}

/// The stored form of a value.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut stored = Vec::with_capacity(128);
    stored.push(PLAIN);
    // Writing plain data to a vector cannot fail; if it did, the empty value would not be read back.
    postcard::to_extend(value, stored).unwrap_or_default()
}

impl<'a> Ledger<'a> {
    pub fn open(memory: &'a mut dyn Memory, digester: &'a Digester) -> Self {
        let (state, stored_state) = Default::default();
        let mut ledger = Self { memory, digester, failure: None, state, stored_state, rings: Vec::new() };
        let stored = match ledger.get_encoded(Key::State) {
            Some(bytes) if bytes.first() == Some(&PLAIN) => ledger.decode::<FirstState>(&bytes).map(State::from),
            bytes => bytes.and_then(|bytes| ledger.unseal(bytes)),
        };
        ledger.state = stored.unwrap_or_default();
        ledger.stored_state = ledger.state.clone();
        ledger
    }

    /// The stored form of a value that holds text of the user's or of a result.
    pub fn seal(&mut self, value: &impl Serialize) -> Vec<u8> {
        let sealed = postcard::to_extend(value, Vec::with_capacity(256)).ok().and_then(|text| self.digester.seal(text));
        let sealed = sealed.or_else(|| self.fail(MemoryError("an entry could not be encrypted".to_owned())));
        [&[SEALED], sealed.unwrap_or_default().as_slice()].concat()
    }

    /// Reads what [`seal`](Self::seal) wrote. A plain entry in its place holds only digests, and so vouches for nothing.
    pub fn unseal<T: DeserializeOwned>(&mut self, mut bytes: Vec<u8>) -> Option<T> {
        let value = match bytes.split_first_mut() {
            Some((&mut PLAIN, _)) => return None,
            Some((&mut SEALED, sealed)) => {
                self.digester.unseal(sealed).and_then(|text| postcard::from_bytes(text).ok())
            }
            _ => None,
        };
        value.or_else(|| self.damaged())
    }

    pub fn get_sealed<T: DeserializeOwned>(&mut self, key: Key) -> Option<T> {
        let bytes = self.get_encoded(key)?;
        self.unseal(bytes)
    }

    pub fn put_sealed(&mut self, key: Key, value: &impl Serialize) {
        let sealed = self.seal(value);
        self.put_encoded(key, &sealed);
    }

    fn preload(&mut self, keys: impl Iterator<Item = Key>) {
        if let Err(error) = self.memory.preload(&mut keys.map(|key| encode(&key))) {
            self.fail::<()>(error);
        }
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: Key) -> Option<T> {
        let bytes = self.get_encoded(key)?;
        self.decode(&bytes)
    }

    fn get_encoded(&mut self, key: Key) -> Option<Vec<u8>> {
        let (scope, name) = key.locate();
        self.memory.get(scope, &name).unwrap_or_else(|error| self.fail(error))
    }

    /// Reads what [`encode`] wrote.
    pub fn decode<'b, T: Deserialize<'b>>(&mut self, bytes: &'b [u8]) -> Option<T> {
        let value = bytes.strip_prefix(&[PLAIN]).and_then(|bytes| postcard::from_bytes(bytes).ok());
        value.or_else(|| self.damaged())
    }

    fn damaged<T>(&mut self) -> Option<T> {
        self.fail(MemoryError("an entry is damaged, or from a newer sayso".to_owned()))
    }

    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        self.put_encoded(key, &encode(value));
    }

    pub fn put_encoded(&mut self, key: Key, value: &[u8]) {
        let (scope, name) = key.locate();
        if let Err(error) = self.memory.put(scope, &name, value) {
            self.fail::<()>(error);
        }
    }

    pub fn push(&mut self, ring: Ring, value: &impl Serialize) {
        self.push_encoded(ring, &encode(value));
    }

    fn push_encoded(&mut self, ring: Ring, value: &[u8]) {
        let Some(count) = self.state.ring_counts.get_mut(ring as usize) else { return };
        let slot = Key::Slot(ring, (*count % RING_LENGTH) as u8);
        *count += 1;
        self.rings.retain(|(read, _)| *read != ring);
        self.put_encoded(slot, value);
    }

    /// The keys of the ring's entries, newest first.
    pub fn slots(&self, ring: Ring) -> impl Iterator<Item = Key> + use<> {
        let count = self.state.ring_counts.get(ring as usize).copied().unwrap_or_default();
        (count.saturating_sub(RING_LENGTH)..count)
            .rev()
            .map(move |number| Key::Slot(ring, (number % RING_LENGTH) as u8))
    }

    /// The wanted entries of a ring, newest first, each with its position.
    fn find(&mut self, ring: Ring, is_wanted: impl Fn(&Sightings<&str>) -> bool) -> Vec<(usize, Sightings)> {
        let stored = self.rings.iter().find(|(read, _)| *read == ring).map(|(_, entries)| entries.clone());
        let stored = stored.unwrap_or_else(|| {
            self.preload(self.slots(ring));
            let entries: Rc<[Vec<u8>]> =
                self.slots(ring).map(|slot| self.get_encoded(slot).unwrap_or_default()).collect();
            self.rings.push((ring, entries.clone()));
            entries
        });
        let mut found = Vec::new();
        for (at, bytes) in stored.iter().enumerate() {
            // Most entries are not wanted, and are passed over without a copy.
            let view: Option<Sightings<&str>> = self.decode(bytes);
            if view.is_some_and(|view| is_wanted(&view)) {
                found.extend(self.decode(bytes).map(|result| (at, result)));
            }
        }
        found
    }

    /// The results in `ring` that held any of the values, newest first.
    pub fn results_with(&mut self, ring: Ring, digests: &[Digest]) -> impl Iterator<Item = Sightings> + use<> {
        self.find(ring, |result| digests.iter().any(|digest| result.holds(*digest)))
            .into_iter()
            .map(|(_, result)| result)
    }

    /// The newest result in `ring` that held the value.
    pub fn sighted(&mut self, ring: Ring, digest: Digest) -> Option<Sightings> {
        self.results_with(ring, &[digest]).next()
    }

    /// Every result in `ring`.
    pub fn recent(&mut self, ring: Ring) -> Vec<Sightings> {
        self.preload(self.slots(ring));
        self.slots(ring).filter_map(|slot| self.get(slot)).collect()
    }

    /// The listings whose index is wanted, newest first.
    pub fn listings(&mut self, is_wanted: impl Fn(&Sightings<&str>) -> bool) -> Vec<Listing> {
        let found = self.find(Ring::Indexes, is_wanted);
        found.into_iter().filter_map(|(at, _)| self.get_sealed(self.slots(Ring::Listings).nth(at)?)).collect()
    }

    /// Keeps a listing under the digests of its `index`, unless the same one is kept already.
    pub fn shelve(&mut self, listing: &Listing, index: Vec<Digest>) {
        let Some(first) = index.first().copied() else { return };
        let is_same = |kept: &Listing| (&kept.filters, &kept.records) == (&listing.filters, &listing.records);
        if !self.listings(|kept| kept.tool == listing.tool && kept.holds(first)).iter().any(is_same) {
            self.push(Ring::Indexes, &Sightings::new(&listing.call, &listing.tool, index));
            let sealed = self.seal(listing);
            self.push_encoded(Ring::Listings, &sealed);
        }
    }

    /// Stores the state if it changed, and reports any failure so far.
    pub fn finish(mut self) -> Result<(), MemoryError> {
        if self.state != self.stored_state {
            self.put_sealed(Key::State, &self.state.clone());
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn fail<T>(&mut self, error: MemoryError) -> Option<T> {
        self.failure.get_or_insert(error);
        None
    }
}
