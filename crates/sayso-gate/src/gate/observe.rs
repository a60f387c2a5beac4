//! Learns from a result: its records, the values in it, and what the scanner withheld.

use sayso_action::values::{self, Link, paths};
use sayso_action::{Machine, Observation};
use sayso_kernel::{Keeper, Listing, Record};
use sayso_manifest::VOCABULARY;

use super::notes::Expected;
use super::things::object_identity;
use crate::evidence::{self, Digest, Digester, Key, Ledger, Ring, Sightings};

/// Strings shorter than this are the fields around a result's text, such as its type.
const SHORTEST_DOCUMENT: usize = 5;

pub struct Observer<'a, 'm> {
    pub ledger: &'a mut Ledger<'m>,
    pub digester: &'a Digester,
    pub machine: &'a dyn Machine,
    pub observation: &'a Observation<'a>,
}

impl Observer<'_, '_> {
    pub fn observe(&mut self, now: u64) {
        let Observation { call_id, texts, withheld, is_error, .. } = *self.observation;
        let expected = call_id.and_then(|id| self.ledger.get_sealed::<Expected>(Key::Call(self.digester.exact(id))));
        let expected = expected.unwrap_or_else(|| Expected { tool: "a server".to_owned(), ..Expected::default() });
        let call = call_id.unwrap_or_default();
        let base = expected.base.as_deref().and_then(Link::parse);
        let sightings = Sightings::find(texts, base.as_ref(), self.digester);
        let rings = [
            (Ring::Sightings, sightings),
            (Ring::Flagged, self.distinctive_values(withheld)),
            (Ring::Secrets, evidence::secrets_in(texts, self.digester)),
        ];
        for (ring, digests) in rings.into_iter().filter(|(_, digests)| !digests.is_empty()) {
            self.ledger.push(ring, &Sightings::new(call, &expected.tool, digests).echoing(expected.echo || is_error));
        }
        if !withheld.is_empty() {
            self.ledger.state.alarm = Some(now);
        }
        if let Some(mark) = &expected.page_after {
            // The server states the page before any of the page's own text.
            let page = texts.iter().find_map(|text| text.split_once(mark.as_str())?.1.split_whitespace().next());
            self.ledger.state.page = page.map(str::to_owned).or(self.ledger.state.page.take());
        }
        self.records(call, &expected);
        self.creation(&expected);
    }

    fn documents(&self) -> impl Iterator<Item = serde_json::Value> {
        let texts = self.observation.texts.iter().copied().filter(|text| text.len() >= SHORTEST_DOCUMENT);
        // Beside a structured result, the texts include its fields, which are free text.
        let documents: Vec<&str> =
            self.observation.structured.map_or_else(|| texts.collect(), |structured| vec![structured]);
        documents.into_iter().take(1024).filter_map(evidence::parse).map(evidence::unwrapped)
    }

    fn records(&mut self, call: &str, expected: &Expected) {
        // Where the user is never heard, no words can pick a record.
        let is_heard = self.ledger.state.turn > 0;
        let Some(keeper) = expected.keeper.filter(|keeper| is_heard || *keeper == Keeper::Directory) else { return };
        let mut listing = Listing {
            call: call.to_owned(),
            tool: expected.tool.clone(),
            things: expected.nouns.clone(),
            keeper,
            filters: expected.filters.clone(),
            // What the scanner withheld may have been a rival.
            partial: !self.observation.withheld.is_empty(),
            records: Vec::new(),
        };
        self.documents().for_each(|document| evidence::read_records(&document, &mut listing));
        let count = listing.records.len();
        // A field that the conversation wrote selects nothing.
        let state = &self.ledger.state;
        let is_bare_id = |record: &Record| record.fields.iter().all(|(_, value)| record.keys.contains(value));
        let was_changed =
            |record: &Record| record.keys.iter().any(|key| state.has_changed(|| self.digester.exact(key)));
        listing.records.retain(|record| is_bare_id(record) || !was_changed(record));
        listing.partial |= listing.records.len() < count || expected.limit.is_some_and(|limit| count >= limit);
        self.ledger.shelve(&listing, evidence::index(&listing, self.digester));
    }

    fn creation(&mut self, expected: &Expected) {
        let Some(thing) = expected.creates else { return };
        let is_failure = |text: &&str| {
            text.len() < 300
                && !text.starts_with('{')
                && VOCABULARY.fields.failures.any(&sayso_action::name_words(text))
        };
        if self.observation.texts.iter().any(is_failure) {
            return;
        }
        let id = self.documents().find_map(|document| evidence::own_id(&document)).map(|id| self.digester.value(&id));
        // An id that was listed before belongs to something older, whatever the tool is called.
        let is_new = |id: &Digest| {
            let is_of_its_kind = |listing: &Listing| listing.things.last() == expected.nouns.last();
            let holds = |listing: &Listing| {
                listing.records.iter().flat_map(|it| &it.keys).any(|key| self.digester.exact(key) == *id)
            };
            !self
                .ledger
                .listings(|index| index.holds(*id))
                .iter()
                .any(|listing| is_of_its_kind(listing) && holds(listing))
        };
        let id = id.filter(is_new);
        let objects = id.into_iter().flat_map(|id| expected.nouns.iter().map(move |noun| (noun, id)));
        let objects: Vec<Digest> = objects.map(|(noun, id)| object_identity(self.digester.value(noun), id)).collect();
        for identity in expected.paths.iter().chain(&objects) {
            self.ledger.put(Key::Thing(*identity), &thing);
        }
    }

    /// The addresses, links, paths and long codes in withheld passages. A common word there proves nothing.
    fn distinctive_values(&self, passages: &[&str]) -> Vec<Digest> {
        let mut digests = Sightings::find(passages, None, self.digester);
        for piece in passages.iter().flat_map(|passage| values::pieces(passage)).take(4096) {
            if values::is_address(piece) || Link::in_text(piece).is_some() {
                digests.push(self.digester.value(piece));
            } else if paths::looks_like_path(piece) {
                digests.push(self.digester.path(&paths::absolute(piece, self.machine)));
            }
        }
        digests
    }
}

impl crate::Gate {
    /// The key in [`Scope::Call`](crate::Scope::Call) of the call with this id.
    pub fn call_key(&self, call_id: &str) -> Vec<u8> {
        evidence::encode(&Key::Call(self.digester.exact(call_id)))
    }
}
