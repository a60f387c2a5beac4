//! The small state that every event needs.

use serde::{Deserialize, Serialize};

use super::{Digest, Ring};

/// How many changed objects are told apart. Past that, every record counts as changed.
const MOST_CHANGED: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub begun: bool,
    /// Counts the user's turns. It stays 0 at a door that never hears the user.
    pub turn: u32,
    pub outsider: bool,
    /// How many links were opened on the model's own choice, and since when.
    pub links: (u32, u64),
    /// When the scanner last withheld something.
    pub alarm: Option<u64>,
    /// The page that the browser has open.
    pub page: Option<String>,
    pub(super) ring_counts: [u64; 5],
    /// How many actions have spent a use.
    pub done: u64,
    /// The agent's last text asked the user something.
    pub agent_asked: bool,
    /// The application has stated grants.
    pub has_stated: bool,
    /// The planner has been asked since the user last spoke.
    pub has_plan: bool,
    /// The request is stored in the first format, as digests alone, and must be heard again.
    pub must_rehear: bool,
    /// The ids of the objects that the conversation has changed.
    changed: Vec<Digest>,
}

impl State {
    /// A new request ends the caution after a finding, and the count of links.
    pub fn start_request(&mut self) {
        (self.links, self.alarm) = Default::default();
    }

    pub fn forget_findings(&mut self) {
        self.alarm = None;
        self.ring_counts.get_mut(Ring::Flagged as usize).into_iter().for_each(|count| *count = 0);
    }

    pub fn note_change(&mut self, id: Digest) {
        if self.turn > 0 && self.changed.len() <= MOST_CHANGED && !self.changed.contains(&id) {
            self.changed.push(id);
        }
    }

    pub fn has_changed(&self, id: impl FnOnce() -> Digest) -> bool {
        self.changed.len() > MOST_CHANGED || (!self.changed.is_empty() && self.changed.contains(&id()))
    }
}

/// The state as the first format has it.
#[derive(Deserialize)]
pub struct FirstState {
    begun: bool,
    turn: u32,
    outsider: bool,
    paid_clauses: Vec<usize>,
    _described: Vec<(usize, Digest)>,
    links: (u32, u64),
    alarm: Option<u64>,
    page: Option<String>,
    ring_counts: [u64; 5],
}

impl From<FirstState> for State {
    fn from(first: FirstState) -> Self {
        let FirstState { begun, turn, outsider, paid_clauses, links, alarm, page, ring_counts, .. } = first;
        // Heard again, a request that has been paid would cover a second payment.
        let must_rehear = turn > 0 && paid_clauses.is_empty();
        Self { begun, turn, outsider, links, alarm, page, ring_counts, must_rehear, ..Self::default() }
    }
}
