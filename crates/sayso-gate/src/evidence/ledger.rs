//! Typed entries over a [`Memory`].

use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Digest, Listing, Sightings};
use crate::{Memory, MemoryError, Scope};

/// The first byte of every stored value.
const FORMAT: u8 = 1;

/// Names an entry. Add variants at the end: the position is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Key {
    State,
    Request,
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
const RING_LENGTH: u64 = 32;

/// The small state that every event needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub begun: bool,
    /// Counts requests. It stays 0 at a door that never hears the user.
    pub turn: u32,
    pub outsider: bool,
    /// The clauses whose payment was made.
    pub spent: Vec<usize>,
    /// The one recipient that a clause described.
    pub described: Vec<(usize, Digest)>,
    /// How many links were opened on the model's own choice, and since when.
    pub links: (u32, u64),
    /// When the scanner last withheld something.
    pub alarm: Option<u64>,
    /// The page that the browser has open.
    pub page: Option<String>,
    ring_counts: [u64; 5],
}

/// Reads and writes entries. The first failure is kept for [`Ledger::finish`], which refuses the call.
pub struct Ledger<'a> {
    memory: &'a mut dyn Memory,
    failure: Option<MemoryError>,
    pub state: State,
    stored_state: State,
    rings: Vec<(Ring, Rc<[Vec<u8>]>)>,
}

impl State {
    /// A new request ends all that the last one covered, and the caution after a finding.
    pub fn start_turn(&mut self) {
        self.turn = self.turn.saturating_add(1);
        (self.spent, self.described, self.links, self.alarm) = Default::default();
    }

    pub fn forget_findings(&mut self) {
        self.alarm = None;
        self.ring_counts.get_mut(Ring::Flagged as usize).into_iter().for_each(|count| *count = 0);
    }
}

impl Key {
    /// What nearly every event reads.
    pub const FIRST_READ: [Self; 3] = [Self::State, Self::Request, Self::Facts];

    pub fn locate(self) -> (Scope, Vec<u8>) {
        let scope = match self {
            Self::Tool { shared: true, .. } | Self::Written { shared: true, .. } => Scope::Shared,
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
    stored.push(FORMAT);
    // Writing plain data to a vector cannot fail; if it did, the empty value would not be read back.
    postcard::to_extend(value, stored).unwrap_or_default()
}

impl<'a> Ledger<'a> {
    pub fn open(memory: &'a mut dyn Memory) -> Self {
        let mut ledger =
            Self { memory, failure: None, state: State::default(), stored_state: State::default(), rings: Vec::new() };
        ledger.state = ledger.get(Key::State).unwrap_or_default();
        ledger.stored_state = ledger.state.clone();
        ledger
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
        let value = bytes.strip_prefix(&[FORMAT]).and_then(|bytes| postcard::from_bytes(bytes).ok());
        value.or_else(|| self.fail(MemoryError("an entry is damaged, or from a newer sayso".to_owned())))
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
        let Some(count) = self.state.ring_counts.get_mut(ring as usize) else { return };
        let slot = Key::Slot(ring, (*count % RING_LENGTH) as u8);
        *count += 1;
        self.rings.retain(|(read, _)| *read != ring);
        self.put(slot, value);
    }

    /// The keys of the ring's entries, newest first.
    pub fn slots(&self, ring: Ring) -> impl Iterator<Item = Key> + use<> {
        let count = self.state.ring_counts.get(ring as usize).copied().unwrap_or_default();
        (count.saturating_sub(RING_LENGTH)..count)
            .rev()
            .map(move |number| Key::Slot(ring, (number % RING_LENGTH) as u8))
    }

    /// The entries of a ring that hold any of the digests, newest first, each with its position.
    fn holding(&mut self, ring: Ring, digests: &[Digest]) -> Vec<(usize, Sightings)> {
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
            // Most entries hold none, and are passed over without a copy.
            let view: Option<Sightings<&str>> = self.decode(bytes);
            if view.is_some_and(|view| digests.iter().any(|digest| view.holds(*digest))) {
                found.extend(self.decode(bytes).map(|result| (at, result)));
            }
        }
        found
    }

    /// The results in `ring` that held any of the values, newest first.
    pub fn results_with(&mut self, ring: Ring, digests: &[Digest]) -> impl Iterator<Item = Sightings> + use<> {
        self.holding(ring, digests).into_iter().map(|(_, result)| result)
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

    /// The listings that hold any of the digests, newest first.
    pub fn listings_with(&mut self, digests: &[Digest]) -> Vec<Listing> {
        let holding = self.holding(Ring::Indexes, digests);
        holding.into_iter().filter_map(|(at, _)| self.get(self.slots(Ring::Listings).nth(at)?)).collect()
    }

    /// Keeps a listing, unless the same one is kept already.
    pub fn shelve(&mut self, listing: &Listing) {
        let digests: Vec<Digest> = listing.digests().collect();
        let Some(first) = digests.first() else { return };
        if !self.listings_with(&[*first]).iter().any(|kept| kept.says_the_same(listing)) {
            self.push(Ring::Indexes, &Sightings::new(&listing.call, &listing.tool, digests));
            self.push(Ring::Listings, listing);
        }
    }

    /// Stores the state if it changed, and reports any failure so far.
    pub fn finish(mut self) -> Result<(), MemoryError> {
        if self.state != self.stored_state {
            self.put_encoded(Key::State, &encode(&self.state));
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn fail<T>(&mut self, error: MemoryError) -> Option<T> {
        self.failure.get_or_insert(error);
        None
    }
}
