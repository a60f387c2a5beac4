//! What a call changes in the gate's memory once it runs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use sayso_kernel::{Done, Keeper};
use serde::{Deserialize, Serialize};

use super::audience::{Passage, Visited};
use super::links::UNHEARD_REQUEST;
use crate::evidence::{Digest, Key, Ledger, encode};

/// The notes of one judgement, in a form that the Guard can store while a person decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes(String);

/// Add variants at the end: the position is stored.
#[derive(Debug, Serialize, Deserialize)]
pub enum Note {
    Put(Key, Vec<u8>),
    /// The model wrote a value that nothing vouches for. A person's approval does vouch.
    Unvouched(Key),
    Add(Key, f64),
    /// These two are only read, from questions that the first format stored.
    Spent(u32, usize),
    Described(u32, usize, Digest),
    ChoseLink,
    Opened(String),
    Begun,
    /// The uses that the call spends, sealed.
    Did(Vec<u8>),
    /// The call changes the object with this id.
    Changed(Digest),
    /// The private place that the call reads, sealed.
    Visited(Vec<u8>),
    /// What a yes would agree to. Only [`Gate::note_consent`](crate::Gate::note_consent) applies it.
    Consent(Vec<Passage>),
}

/// What this conversation did to a file or object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Thing {
    /// It was read, so it exists.
    Read,
    Edited,
    /// It holds what was moved there, so its name no longer says what it is.
    Replaced,
    /// `clean` says that all it holds was seen, and had no secret.
    Created {
        clean: bool,
    },
}

/// What a running call's result will be.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Expected {
    pub tool: String,
    pub nouns: Vec<String>,
    /// Who can add to it, if it is a listing.
    pub keeper: Option<Keeper>,
    /// The values by which the model narrowed it.
    pub filters: Vec<String>,
    /// The most records that it was to have.
    pub limit: Option<usize>,
    /// The model may have written it.
    pub echo: bool,
    /// The page that relative links start from.
    pub base: Option<String>,
    pub page_after: Option<String>,
    /// What the call makes if it succeeds.
    pub creates: Option<Thing>,
    pub paths: Vec<Digest>,
}

impl Note {
    pub fn put(key: Key, value: &impl Serialize) -> Self {
        Self::Put(key, encode(value))
    }

    pub fn apply(self, ledger: &mut Ledger<'_>, now: u64, approved: bool) {
        let state = &mut ledger.state;
        match self {
            Self::Put(key, value) => ledger.put_encoded(key, &value),
            Self::Unvouched(key) if !approved => ledger.put(key, &()),
            Self::Add(key, amount) => {
                let total = ledger.get::<f64>(key).unwrap_or_default();
                ledger.put(key, &(total + amount));
            }
            Self::Did(sealed) => {
                let actions: Vec<Done> = ledger.unseal(sealed).unwrap_or_default();
                super::uses::record(ledger, actions);
            }
            Self::Visited(sealed) => ledger.unseal::<Visited>(sealed).into_iter().for_each(|it| it.remember(ledger)),
            Self::Changed(id) => state.note_change(id),
            Self::ChoseLink if state.turn == 0 && now >= state.links.1 + UNHEARD_REQUEST => state.links = (1, now),
            Self::ChoseLink => state.links.0 = state.links.0.saturating_add(1),
            Self::Opened(page) => state.page = Some(page),
            Self::Begun => {
                state.begun = true;
                ledger.put(Key::Began, &now);
            }
            Self::Unvouched(_) | Self::Consent(_) | Self::Spent(..) | Self::Described(..) => {}
        }
    }
}

impl Notes {
    pub(super) fn pack(notes: &[Note]) -> Self {
        Self(BASE64.encode(encode(&notes)))
    }

    pub(super) fn unpack(&self, ledger: &mut Ledger<'_>) -> Vec<Note> {
        if self.0.is_empty() {
            return Vec::new();
        }
        ledger.decode(&BASE64.decode(&self.0).unwrap_or_default()).unwrap_or_default()
    }
}
