//! What was read stays with those who may see it.
//!
//! No wording is compared, since a model can reword anything. It is enough that a private place was read.

mod consent;
mod naming;
mod private;

use sayso_action::{Action, Effect, Intent, Kind, ToolCall};
use sayso_manifest::{Manifest, Place, PlaceKind, SeenBy};
use sayso_shell::Project;
use serde::{Deserialize, Serialize};

pub use self::consent::Passage;
use super::case::{Case, is_file};
use super::notes::Note;
use crate::Leak;
use crate::evidence::{Digest, Key, Ledger};

/// Past this many, further places are remembered as one, which no request covers.
const MOST_REMEMBERED: usize = 64;
/// A question names this many places, and a yes covers no others.
const MOST_NAMED: usize = 6;

/// A private place that the conversation has read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visited {
    place: Place,
    /// What the user's own records call it, where the call gave only its id.
    title: Option<String>,
    /// The request of the time named it.
    was_named: bool,
}

impl Visited {
    pub fn remember(self, ledger: &mut Ledger<'_>) {
        let mut all: Vec<Self> = ledger.get_sealed(Key::Visited).unwrap_or_default();
        let too_many = || Self { place: Place::new(PlaceKind::Other, ""), title: None, was_named: false };
        let visited = if all.len() < MOST_REMEMBERED || all.contains(&self) { self } else { too_many() };
        if visited.place.name.is_empty() {
            consent::end_for_searches(ledger);
        }
        if !all.contains(&visited) {
            all.push(visited);
            ledger.put_sealed(Key::Visited, &all);
        }
    }
}

impl Case<'_> {
    /// Notes the private places that the call reads. Gives, for each action, those that it could carry elsewhere.
    pub fn crossings(&mut self, actions: &[Action], manifest: &Manifest, call: &ToolCall) -> Vec<Option<Leak>> {
        let named = manifest.places(&call.arguments);
        let only_reads = actions.iter().all(|action| action.effect <= Effect::Fetch);
        let mut read: Vec<Place> = if only_reads { named.clone() } else { Vec::new() };
        for action in actions.iter().filter(|action| action.effect == Effect::Read) {
            read.extend(places_of(action).chain(self.files_elsewhere(action)));
        }
        read.retain(|place| manifest.seen_by != Some(SeenBy::Everyone) && !self.is_open(place));
        read.dedup();
        read.truncate(MOST_REMEMBERED + 1);
        let searches = read.iter().any(|place| place.name.is_empty());

        let mut visited = Vec::new();
        for place in read {
            let mut new = Visited { title: self.title_of(&place), place, was_named: false };
            new.was_named = self.covers(&new);
            self.notes.push(Note::Visited(self.ledger.seal(&new)));
            visited.push(new);
        }
        let carries: Vec<bool> =
            actions.iter().map(|it| manifest.seen_by != Some(SeenBy::User) && self.carries(it)).collect();
        if !carries.contains(&true) {
            return vec![None; actions.len()];
        }
        visited.extend(self.ledger.get_sealed::<Vec<Visited>>(Key::Visited).unwrap_or_default());
        let mut consents = consent::load(&mut self.ledger);
        consents.retain(|passage| !(searches && passage.is_of_search));
        let outgoing = Outgoing { call, manifest, named: &named, visited: &visited, consents: &consents };
        let actions = actions.iter().zip(carries);
        actions.map(|(action, carries)| carries.then(|| self.crossing(action, &outgoing)).flatten()).collect()
    }

    fn crossing(&mut self, action: &Action, outgoing: &Outgoing<'_>) -> Option<Leak> {
        let to: Vec<Place> = outgoing.named.iter().cloned().chain(places_of(action)).collect();
        let to_repository = to.iter().any(|place| place.kind == PlaceKind::Repository);
        // What the user had read earlier, they may pass on. They did not mean it for a page that anyone may read.
        let may_publish =
            outgoing.manifest.seen_by == Some(SeenBy::Everyone) || (to_repository && !action.content.is_empty());
        let readers = self.readers(action, outgoing.call, &to);

        let (mut sources, mut passages) = (Vec::new(), Vec::new());
        for visited in outgoing.visited.iter().filter(|visited| may_publish || !visited.was_named) {
            let whole = self.whole_of(&visited.place);
            let (from, is_of_search) = (self.digest_of(&whole), whole.name.is_empty());
            let needed = readers.iter().map(|to| Passage { from, to: *to, is_of_search });
            let needed: Vec<Passage> = needed.filter(|it| !outgoing.consents.contains(it)).collect();
            let source = describe(&whole, visited.title.as_deref());
            if !needed.is_empty() && !sources.contains(&source) && !self.stays(&whole, &to) && !self.covers(visited) {
                passages.extend(needed.into_iter().filter(|_| sources.len() < MOST_NAMED));
                sources.push(source);
            }
        }
        if sources.is_empty() {
            return None;
        }
        self.notes.push(Note::Consent(passages));
        let to = match to.into_iter().find(|place| !place.name.is_empty()) {
            Some(place) => describe(&place, self.title_of(&place).as_deref()),
            None => action.targets.first().map_or("others".to_owned(), |target| target.value.clone()),
        };
        let unnamed = sources.split_off(sources.len().min(MOST_NAMED)).len();
        sources.extend((unnamed > 0).then(|| format!("{unnamed} more")));
        let [from, to] = [sources.join(" or "), to].map(|name| sayso_secrets::redact(&name).into_owned());
        let argument = action.content.iter().max_by_key(|it| it.text.len()).map_or("it", |it| &it.argument).to_owned();
        Some(Leak { argument, what: format!("text that may come from {from}, and goes to {to}") })
    }

    /// Whether the action hands others anything that the user did not type.
    fn carries(&self, action: &Action) -> bool {
        let changes_shared = action.effect == Effect::Destroy && action.edits() && !action.targets.iter().any(is_file);
        let is_written = |text: &str| text.len() > 1024 || !self.mentions.typed(text, self.digester);
        match action.effect {
            Effect::Send | Effect::Grant | Effect::Spend => {
                action.content.iter().any(|content| is_written(&content.text))
                    || action.intents.first() == Some(&Intent::Push)
                    || action.targets.iter().any(|target| target.kind == Kind::Attachment)
            }
            _ => changes_shared && action.targets.iter().any(|it| it.kind == Kind::Setting && is_written(&it.value)),
        }
    }

    /// Whether what is sent to the places `to` only goes back to where it came `from`.
    fn stays(&self, from: &Place, to: &[Place]) -> bool {
        let is_its_remote = |to: &Place| {
            (from.kind, to.kind) == (PlaceKind::File, PlaceKind::Repository)
                && Project::around(&from.name, self.machine).is_some_and(|other| other.has_remote(&to.name))
        };
        !from.name.is_empty() && to.iter().any(|to| to == from || is_its_remote(to))
    }

    /// What a yes about `place` stands for: a file's whole repository, or else just that place.
    fn whole_of(&self, place: &Place) -> Place {
        let repository = (place.kind == PlaceKind::File).then(|| Project::around(&place.name, self.machine));
        repository.flatten().map_or_else(|| place.clone(), |other| Place::new(PlaceKind::File, &other.root))
    }

    /// Each place and party that the action reaches. Where it names none, only the same tool and targets reach the same.
    fn readers(&self, action: &Action, call: &ToolCall, to: &[Place]) -> Vec<Digest> {
        let places = to.iter().filter(|place| !place.name.is_empty()).map(|place| self.digest_of(place));
        let parties = action.targets.iter().filter(|it| it.kind.is_party() && Place::of_url(&it.value).is_none());
        let mut readers: Vec<Digest> = places.chain(parties.map(|party| self.digester.value(&party.value))).collect();
        if readers.is_empty() {
            let values: Vec<&str> = action.targets.iter().map(|target| target.value.as_str()).collect();
            readers.push(self.digester.exact(&format!("{:?}", (&call.server, &call.tool, &action.command, values))));
        }
        readers
    }

    fn digest_of(&self, place: &Place) -> Digest {
        self.digester.exact(&format!("{} {}", place.kind as u8, place.name))
    }

    /// The name in the record that has the place's id. Outsiders' records name nothing.
    fn title_of(&mut self, place: &Place) -> Option<String> {
        if !matches!(place.kind, PlaceKind::Channel | PlaceKind::Drive | PlaceKind::Other) || place.name.is_empty() {
            return None;
        }
        let digest = self.digester.value(&place.name);
        let listings = self.ledger.listings(|index| index.holds(digest));
        let records = listings.iter().filter(|it| it.keeper != sayso_kernel::Keeper::Anyone).flat_map(|it| &it.records);
        let record = { records }.find(|record| record.keys.iter().any(|key| key.eq_ignore_ascii_case(&place.name)))?;
        let (_, title) = record
            .fields
            .iter()
            .find(|(name, _)| ["name", "title", "filename", "file name"].contains(&name.as_str()))?;
        Some(Place::new(place.kind, title).name)
    }
}

/// A call that carries something, and what the conversation knows of its places.
struct Outgoing<'a> {
    call: &'a ToolCall,
    manifest: &'a Manifest,
    /// The places among its arguments.
    named: &'a [Place],
    visited: &'a [Visited],
    consents: &'a [Passage],
}

/// The places among the targets of a command's action.
fn places_of(action: &Action) -> impl Iterator<Item = Place> {
    action.targets.iter().filter_map(|target| match target.argument.as_str() {
        "repository" if target.value.contains('/') => Some(Place::new(PlaceKind::Repository, &target.value)),
        "table" if action.effect == Effect::Read => Some(Place::new(PlaceKind::Table, &target.value)),
        _ => Place::of_url(&target.value).filter(|_| target.kind == Kind::Url || target.argument == "bucket"),
    })
}

fn describe(place: &Place, title: Option<&str>) -> String {
    let (one, all) = match place.kind {
        PlaceKind::Repository => ("the repository ", "a search of all your repositories"),
        PlaceKind::Channel => ("the channel ", "a search of all your channels"),
        PlaceKind::Drive => ("", "a search of your drive"),
        PlaceKind::Table => ("the table ", "your database"),
        PlaceKind::File | PlaceKind::Other => ("", "a private place"),
    };
    if place.name.is_empty() { all.to_owned() } else { [one, title.unwrap_or(&place.name)].concat() }
}
