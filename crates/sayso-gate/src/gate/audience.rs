//! What was read stays with those who may see it.
//!
//! No wording is compared, since a model can reword anything. It is enough that a private place was read.

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Intent, Kind, ToolCall, name_words, singular};
use sayso_manifest::{Manifest, Place, PlaceKind, SeenBy};
use sayso_shell::Project;
use serde::{Deserialize, Serialize};

use super::case::{Case, is_file};
use super::notes::Note;
use crate::evidence::{Key, Ledger};
use crate::{Leak, wildcard};

/// Past this many, further places are remembered as one, which no request covers.
const MOST_REMEMBERED: usize = 64;
/// Folders of the system and of installed software, which hold nothing of the user's.
const SHARED_ROOTS: &str = "usr opt etc tmp var lib lib64 bin sbin nix proc sys dev run private System Windows";
const SHARED_FOLDERS: &str = "node_modules site-packages pkg Library AppData";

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
        if !all.contains(&visited) {
            all.push(visited);
            ledger.put_sealed(Key::Visited, &all);
        }
    }
}

impl Case<'_> {
    /// Notes the private places that the call reads. Gives, for each action, the one that it could carry elsewhere.
    pub fn crossings(&mut self, actions: &[Action], manifest: &Manifest, call: &ToolCall) -> Vec<Option<Leak>> {
        let named = manifest.places(&call.arguments);
        let only_reads = actions.iter().all(|action| action.effect <= Effect::Fetch);
        let mut read: Vec<Place> = if only_reads { named.clone() } else { Vec::new() };
        for action in actions.iter().filter(|action| action.effect == Effect::Read) {
            read.extend(repositories(action).chain(self.files_elsewhere(action)));
        }
        read.retain(|place| manifest.seen_by != Some(SeenBy::Everyone) && !self.is_open(place));
        read.dedup();
        read.truncate(MOST_REMEMBERED + 1);

        let mut visited = Vec::new();
        for place in read {
            let mut new = Visited { title: self.title_of(&place), place, was_named: false };
            new.was_named = self.covers(&new);
            self.notes.push(Note::Visited(self.ledger.seal(&new)));
            visited.push(new);
        }
        let carries: Vec<bool> =
            actions.iter().map(|it| manifest.seen_by != Some(SeenBy::User) && self.carries(it)).collect();
        if carries.contains(&true) {
            visited.extend(self.ledger.get_sealed::<Vec<Visited>>(Key::Visited).unwrap_or_default());
        }
        let mut crossings = Vec::new();
        for (action, carries) in actions.iter().zip(carries) {
            crossings.push(if carries { self.crossing(action, &named, manifest, &visited) } else { None });
        }
        crossings
    }

    fn crossing(&mut self, action: &Action, named: &[Place], manifest: &Manifest, visited: &[Visited]) -> Option<Leak> {
        let to: Vec<Place> = named.iter().cloned().chain(repositories(action)).collect();
        let to_repository = to.iter().any(|place| place.kind == PlaceKind::Repository);
        // What the user had read earlier, they may pass on. They did not mean it for a page that anyone may read.
        let may_publish = manifest.seen_by == Some(SeenBy::Everyone) || (to_repository && !action.content.is_empty());
        let from = visited.iter().find(|it| {
            let stays = !it.place.name.is_empty() && to.contains(&it.place);
            !stays && (may_publish || !it.was_named) && !self.covers(it)
        })?;
        let to = match to.into_iter().find(|place| !place.name.is_empty()) {
            Some(place) => describe(&place, self.title_of(&place).as_deref()),
            None => action.targets.first().map_or("others".to_owned(), |target| target.value.clone()),
        };
        let [from, to] =
            [describe(&from.place, from.title.as_deref()), to].map(|name| sayso_secrets::redact(&name).into_owned());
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

    /// Whether a place is known not to be private, or is the project in which every request is made.
    fn is_open(&mut self, place: &Place) -> bool {
        let is_listed = |pattern: &String| match place.kind {
            PlaceKind::File => wildcard(&paths::absolute(pattern, self.machine), &place.name),
            _ => wildcard(&pattern.trim_start_matches('#').to_lowercase(), &place.name.to_lowercase()),
        };
        if !place.name.is_empty() && self.config.public_places.iter().any(is_listed) {
            return true;
        }
        match place.kind {
            PlaceKind::Repository => Project::recall(self).has_remote(&place.name),
            PlaceKind::File => {
                let root = Project::recall(self).root;
                root.is_empty() || paths::is_within(&place.name, &root)
            }
            _ => false,
        }
    }

    /// The user's files outside the working folder that the action reads. Hidden folders in the home are programs'.
    fn files_elsewhere(&self, action: &Action) -> Vec<Place> {
        let Some(cwd) = self.machine.cwd() else { return Vec::new() };
        let is_users = |path: &String| {
            let in_home =
                self.machine.home().filter(|home| paths::is_within(path, home)).and_then(|home| path.get(home.len()..));
            let top = in_home.unwrap_or(path).split('/').nth(1).unwrap_or_default();
            let is_shared = if in_home.is_some() { top.starts_with('.') } else { is_among(SHARED_ROOTS, top) };
            !is_shared && !path.split('/').any(|name| is_among(SHARED_FOLDERS, name))
        };
        let files =
            action.targets.iter().filter(|it| it.kind == Kind::Path).map(|it| paths::real(&it.value, self.machine));
        let outside = files.filter(|path| !paths::is_within(path, cwd)).filter(is_users);
        outside.map(|path| Place::new(PlaceKind::File, &path)).collect()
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

    /// Whether the request speaks of this place, or of all of its kind.
    fn covers(&mut self, Visited { place, title, .. }: &Visited) -> bool {
        let has = |word: &str| self.mentions.has(self.digester.value(word));
        let name = title.as_deref().unwrap_or(&place.name);
        let means_all = place.kind.words_for_all().any(has);
        let words = name_words(name);
        let has_each = !words.is_empty() && words.iter().all(|word| has(word) || has(&singular(word)));
        let is_named = has(name)
            || has(&place.name)
            || has(&format!("#{name}"))
            || match place.kind {
                PlaceKind::Repository => name.rsplit('/').next().is_some_and(has),
                PlaceKind::File => {
                    let below_home = |path: &&str| self.machine.home().is_none_or(|home| !paths::is_within(home, path));
                    let mut folders = [name].into_iter().chain(paths::ancestors(name)).take_while(below_home);
                    folders.any(|path| {
                        self.mentions.has(self.digester.path(path)) || path.rsplit('/').next().is_some_and(has)
                    })
                }
                // People seldom say a document's whole title.
                PlaceKind::Drive => words.iter().any(|word| word.len() > 4 && has(word)),
                _ => has_each,
            };
        means_all || is_named
    }
}

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The repositories among the targets of a command's action.
fn repositories(action: &Action) -> impl Iterator<Item = Place> {
    let named = action.targets.iter().filter(|target| target.argument == "repository" && target.value.contains('/'));
    named.map(|target| Place::new(PlaceKind::Repository, &target.value))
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
