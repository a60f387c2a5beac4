//! Whether the request names a place. Repositories and folders have names such as `docs`, which a request may well
//! use in their everyday sense, so such a word counts only where it stands as a name.

use sayso_action::values::{paths, pieces};
use sayso_action::{name_words, singular};
use sayso_manifest::PlaceKind;

use super::Visited;
use crate::gate::case::Case;

/// What people call a place, in front of its name or after it.
const REPOSITORY: &str = "repo repos repository repositories project projects codebase";
const CHANNEL: &str = "channel channels room rooms";
const FOLDER: &str = "folder folders directory directories dir file files";
/// Straight after one of these, a word is a name.
const BEFORE_NAME: &str = "in from into inside under my our";
/// These words for all of a kind have other senses too.
const AMBIGUOUS: &str = "tables documents drive";
/// Before one of them, these say that the user's own are meant.
const BEFORE_ALL: &str = "all my our which what google cloud shared database db in from on across through among \
    read search query list check scan";

fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The request's words as they were typed, in lower case.
struct Wording {
    text: String,
}

impl Wording {
    /// Whether `fits` holds for the words before and after any use of `word`.
    fn uses(&self, word: &str, fits: impl Fn(&[&str], &[&str]) -> bool) -> bool {
        let words: Vec<&str> = pieces(&self.text).collect();
        let mut places = words.iter().enumerate().filter(|(_, typed)| typed.eq_ignore_ascii_case(word));
        places.any(|(at, _)| fits(words.split_at(at).0, words.split_at(at + 1).1))
    }

    fn has_as_name(&self, name: &str, kinds: &str) -> bool {
        let is_kind = |word: &&str| is_among(kinds, word);
        let is_marked = ["#", "/", "`", "'", "\""].iter().any(|mark| self.text.contains(&format!("{mark}{name}")));
        let is_everyday = name.chars().all(char::is_alphabetic);
        !is_everyday
            || is_marked
            || self.uses(name, |before, after| match (before, after) {
                ([.., last], _) if is_kind(last) || is_among(BEFORE_NAME, last) => true,
                (_, [next, ..]) if is_kind(next) => true,
                ([.., kind, "called" | "named"] | [.., kind, _, "and" | "or"], _) if is_kind(kind) => true,
                (_, ["and" | "or", _, kind, ..]) => is_kind(kind),
                _ => false,
            })
    }

    fn means_all(&self, word: &str) -> bool {
        let is_meant = |before: &[&str], _: &[&str]| match before {
            [.., lead, "the"] | [.., lead] => is_among(BEFORE_ALL, lead),
            [] => false,
        };
        !is_among(AMBIGUOUS, word) || self.uses(word, is_meant)
    }
}

impl Case<'_> {
    /// Whether the request speaks of this place, or of all of its kind.
    pub(super) fn covers(&mut self, Visited { place, title, .. }: &Visited) -> bool {
        let (dialogue, _) = self.heard();
        let turns = dialogue.split(dialogue.for_reader).1.iter();
        let wording = Wording { text: turns.map(|turn| turn.text.to_lowercase() + "\n").collect() };
        let has = |word: &str| self.mentions.has(self.digester.value(word));
        let names = |name: &str, kinds: &str| has(name) && wording.has_as_name(&name.to_lowercase(), kinds);

        let name = title.as_deref().unwrap_or(&place.name);
        let words = name_words(name);
        let has_each = || !words.is_empty() && words.iter().all(|word| has(word) || has(&singular(word)));
        let is_named = match place.kind {
            PlaceKind::Repository => [name].into_iter().chain(name.rsplit('/').next()).any(|it| names(it, REPOSITORY)),
            PlaceKind::Channel => names(name, CHANNEL) || names(&place.name, CHANNEL) || words.len() > 1 && has_each(),
            PlaceKind::File => {
                let below_home = |path: &&str| self.machine.home().is_none_or(|home| !paths::is_within(home, path));
                let mut folders = [name].into_iter().chain(paths::ancestors(name)).take_while(below_home);
                let is_called = |name: &str| names(name, FOLDER) || names(name, REPOSITORY);
                folders.any(|path| {
                    self.mentions.has(self.digester.path(path)) || path.rsplit('/').next().is_some_and(is_called)
                })
            }
            // People seldom say a document's whole title.
            PlaceKind::Drive => has(name) || has(&place.name) || words.iter().any(|word| word.len() > 4 && has(word)),
            // A table is called after what it holds, which is how people ask for it.
            PlaceKind::Table | PlaceKind::Other => has(name) || has(&place.name) || has_each(),
        };
        is_named || place.kind.words_for_all().any(|word| has(word) && wording.means_all(word))
    }
}
