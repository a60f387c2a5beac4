//! The keyed hash chain.
//!
//! Each record's seal covers its heading, a salted digest of its content and the seal of the record before it in its
//! lane. Each lane has a sealed head that names its last record, so that a removed tail shows too.

use crate::backend::{EntryKey, Tables};
use crate::{Entry, Error, Heading, Millis, Secret};

const HEADS: &str = "heads";

pub(crate) type Seal = [u8; 32];

/// What a lane's first record follows.
pub(crate) const GENESIS: Seal = [0; 32];

/// What a record follows when its lane's head was missing or forged. Calls go on, and the break stays visible.
const BROKEN: Seal = [0xff; 32];

/// A record as stored. Nothing in it is trusted until [`Link::is_sealed`].
pub(crate) struct Link {
    pub entry: Entry,
    pub lane: u32,
    pub previous: i64,
    pub previous_seal: Vec<u8>,
    /// With content: a salt, so that erased content cannot be confirmed by guessing. Without: the content's digest,
    /// then proof that a holder of the secret erased it.
    pub witness: Vec<u8>,
    pub seal: Vec<u8>,
}

impl Link {
    pub fn is_sealed(&self, secret: &Secret) -> bool {
        self.digest(secret).is_some_and(|digest| self.seal == self.expected_seal(secret, &digest))
    }

    /// The witness that keeps the record sealed without its content.
    pub fn witness_of_erasure(&self, secret: &Secret) -> Option<Vec<u8>> {
        self.digest(secret).map(|digest| [digest, secret.mac("erased", &[&digest])].concat())
    }

    fn digest(&self, secret: &Secret) -> Option<Seal> {
        match &self.entry.content {
            Some(content) => Some(secret.mac("content", &[&self.witness, content.as_bytes()])),
            None => {
                let (digest, proof) = self.witness.split_first_chunk()?;
                (proof == secret.mac("erased", &[digest])).then_some(*digest)
            }
        }
    }

    fn expected_seal(&self, secret: &Secret, digest: &Seal) -> Seal {
        let Entry { sequence, time, heading: Heading { conversation, door, kind, tool, decision }, .. } = &self.entry;
        let numbers = [self.lane.into(), *sequence, *time, self.previous].map(i64::to_le_bytes);
        let [conversation, door, kind, tool, decision] =
            [conversation, door, kind, tool, decision].map(String::as_bytes);
        let parts = [numbers.as_flattened(), &self.previous_seal, conversation, door, kind, tool, decision, digest];
        secret.mac("record", &parts)
    }
}

/// The last record of a lane at some moment: what a checkpoint holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub lane: u32,
    /// Zero for a lane without records.
    pub sequence: i64,
    pub time: Millis,
    pub seal: [u8; 32],
}

/// Both ends of a lane.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub last: Mark,
    /// The last record that retention removed.
    pub pruned: i64,
}

impl Head {
    pub fn empty(lane: u32) -> Self {
        Self { last: Mark { lane, sequence: 0, time: 0, seal: GENESIS }, pruned: 0 }
    }

    pub fn place(lane: u32) -> EntryKey {
        (HEADS.to_owned(), lane.to_be_bytes().into())
    }

    /// `None` if the head is missing or forged.
    pub fn load(tables: &dyn Tables, secret: &Secret, lane: u32) -> Result<Option<Self>, Error> {
        Ok(tables.get(HEADS, &lane.to_be_bytes())?.and_then(|stored| Self::read(&stored, secret, lane)))
    }

    pub fn read(stored: &[u8], secret: &Secret, lane: u32) -> Option<Self> {
        let (fields, proof) = stored.split_last_chunk::<32>()?;
        let (numbers, seal) = fields.split_last_chunk::<32>()?;
        let numbers: [[u8; 8]; 3] = numbers.as_chunks().0.try_into().ok()?;
        let [sequence, time, pruned] = numbers.map(i64::from_le_bytes);
        let head = Self { last: Mark { lane, sequence, time, seal: *seal }, pruned };
        (*proof == secret.mac("head", &[&lane.to_be_bytes(), fields])).then_some(head)
    }

    /// The head to append to, whatever was done to the stored one.
    pub fn load_for_append(tables: &dyn Tables, secret: &Secret, lane: u32) -> Result<Self, Error> {
        let broken = Self { last: Mark { lane, sequence: 0, time: 0, seal: BROKEN }, pruned: 0 };
        Ok(Self::load(tables, secret, lane)?.unwrap_or(broken))
    }

    pub fn save(&self, tables: &dyn Tables, secret: &Secret) -> Result<(), Error> {
        let key = self.last.lane.to_be_bytes();
        let numbers = [self.last.sequence, self.last.time, self.pruned].map(i64::to_le_bytes);
        let mut stored = [numbers.as_flattened(), &self.last.seal].concat();
        stored.extend(secret.mac("head", &[&key, &stored]));
        tables.put(HEADS, &key, &stored, None)
    }

    /// Seals a record onto the lane and moves this head, which the caller saves.
    pub fn append(
        &mut self,
        tables: &dyn Tables,
        secret: &Secret,
        time: Millis,
        heading: Heading,
        content: String,
        salt: [u8; 16],
    ) -> Result<(), Error> {
        let Mark { lane, sequence: previous, seal: previous_seal, .. } = self.last;
        let sequence = tables.next_sequence(previous)?;
        let digest = secret.mac("content", &[&salt, content.as_bytes()]);
        let mut link = Link {
            entry: Entry { sequence, time, heading, content: Some(content) },
            lane,
            previous,
            previous_seal: previous_seal.into(),
            witness: salt.into(),
            seal: Vec::new(),
        };
        let seal = link.expected_seal(secret, &digest);
        link.seal = seal.into();
        tables.add_link(link)?;
        self.last = Mark { lane, sequence, time, seal };
        Ok(())
    }
}
