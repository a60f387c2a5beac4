//! The words of `data/vocabulary.toml`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use sayso_action::{Effect, Intent};
use serde::{Deserialize, Deserializer};

use crate::Part;

/// A file that does not parse knows no words, so every tool is unknown and asks; a test parses it.
pub static VOCABULARY: LazyLock<Vocabulary> =
    LazyLock::new(|| toml::from_str(include_str!("../data/vocabulary.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub also_nouns: Words,
    pub mostly_nouns: Words,
    pub last_nouns: Words,
    pub never_nouns: Words,
    pub weak_reads: Words,
    pub preambles: Words,
    pub own_account: Vec<String>,
    verbs: Vec<Meaning>,
    nouns: Vec<Meaning>,
    pub kinds: Kinds,
    pub phrases: BTreeMap<String, String>,
    pub id_nouns: BTreeMap<String, String>,
    pub fields: Fields,
    #[serde(deserialize_with = "by_word")]
    arguments: HashMap<Box<str>, Part>,
    pub argument_names: ArgumentNames,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meaning {
    pub effect: Effect,
    #[serde(default)]
    pub intents: Vec<Intent>,
    words: Words,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kinds {
    pub private: Words,
    pub own: Words,
    pub parts: Words,
    pub overwriting: Words,
    pub moves: Words,
    pub transports: Words,
    pub downloads: Words,
    pub hands_over: Words,
    pub asks_others: Words,
    pub searches: Words,
    pub gets: Words,
    pub transforms: Words,
    pub links: Words,
    pub access_links: Words,
    pub recurring: Words,
    pub everything: Words,
    pub owed: Words,
    pub offers: Words,
    pub messages: Words,
    pub shared_branches: Words,
    pub live: Words,
    pub trial: Words,
    pub subjects: Words,
    pub accounts: Words,
    pub served: Words,
    pub cancelled: Words,
    pub written_by_others: Words,
    pub directory: Words,
    pub people: Words,
    pub databases: Words,
    pub neutral: Words,
    pub public: Words,
    pub credentials: Words,
    pub memory: Words,
    pub local: Words,
    pub personal: Words,
    pub prepositions: Words,
    pub conjunctions: Words,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArgumentNames {
    pub ids: Words,
    pub suffixes: Words,
    pub things: Words,
    pub counts: Words,
    pub details: Words,
    pub titles: Words,
    pub actions: Words,
    pub buttons: Words,
    pub shell: Words,
    pub sql: Words,
    pub queries: Words,
    pub folders: Words,
    pub threads: Words,
    pub origins: Words,
    pub destinations: Words,
    pub directions: Words,
    pub courtesies: Words,
    pub narrowing: Words,
    pub private: Words,
    pub public: Words,
    pub visibilities: Words,
    pub narrowest: Words,
    pub usual_currencies: Words,
    pub changing: Words,
    pub addressees: Words,
    pub past_actions: Words,
    pub remarks: Words,
    pub carriers: Words,
    pub outputs: Words,
    pub states: Words,
    pub removals: Words,
    pub ended: Words,
    pub ends: Words,
    pub latest: Words,
    pub venues: Words,
    pub looks: Words,
    pub cells: Words,
    pub widening: Words,
    pub fields: Words,
    pub discarded: Words,
    pub exposing: Words,
    pub addresses: Words,
    pub unmasking: Words,
    pub own_scopes: Words,
    pub sizes: Words,
    pub orders: Words,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    pub labels: Words,
    pub ids: Words,
    pub addresses: Words,
    pub authors: Words,
    pub more: Words,
    pub free_text: Words,
    pub failures: Words,
}

/// A list that is written as one string. Most are short, and a hook starts cold, so none is hashed.
#[derive(Default)]
pub struct Words(Vec<Box<str>>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(String::deserialize(deserializer)?.split_whitespace().map(Box::from).collect()))
    }
}

fn by_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HashMap<Box<str>, Part>, D::Error> {
    let lists = BTreeMap::<Part, Words>::deserialize(deserializer)?;
    Ok(lists.into_iter().flat_map(|(part, words)| words.0.into_iter().map(move |word| (word, part))).collect())
}

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.iter().any(|own| own == word)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(AsRef::as_ref)
    }

    pub fn any(&self, words: &[String]) -> bool {
        words.iter().any(|word| self.has(word))
    }
}

impl Vocabulary {
    pub fn verb(&self, word: &str) -> Option<&Meaning> {
        self.verbs.iter().find(|meaning| meaning.words.has(word))
    }

    /// What making or changing a `noun` does, if that is more than to write.
    pub fn noun(&self, noun: &str) -> Option<&Meaning> {
        self.nouns.iter().find(|meaning| meaning.words.has(noun))
    }

    pub fn part(&self, word: &str) -> Option<Part> {
        self.arguments.get(word).copied()
    }
}

/// Whether the path leads through a folder that anyone may read.
pub fn is_served_folder(path: &str) -> bool {
    path.split(['/', '\\']).any(|folder| VOCABULARY.kinds.served.has(&folder.to_lowercase()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_file_parses() {
        toml::from_str::<super::Vocabulary>(include_str!("../data/vocabulary.toml")).unwrap();
    }
}
