//! The words of `data/vocabulary.toml`.

use std::collections::{BTreeMap, HashMap, HashSet};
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
    pub never_nouns: Words,
    pub weak_reads: Words,
    verbs: Vec<Meaning>,
    nouns: Vec<Meaning>,
    pub kinds: Kinds,
    pub synonyms: BTreeMap<String, String>,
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
    pub solitary: Words,
    pub vague: Words,
    pub keys: Words,
    pub cloned: Words,
    pub access_links: Words,
    pub repeating: Words,
    pub shared_branches: Words,
    pub databases: Words,
    pub parts: Words,
    pub switches: Words,
    pub opened: Words,
    pub also_writes: Words,
    pub readings: Words,
    pub subjects: Words,
    pub marks: Words,
    pub filing: Words,
    pub accounts: Words,
    pub stores: Words,
    pub served: Words,
    pub cancelled: Words,
    pub written_by_others: Words,
    pub directory: Words,
    pub people: Words,
    pub neutral: Words,
    pub credentials: Words,
    pub memory: Words,
    pub local: Words,
    pub personal: Words,
    pub public: Words,
    pub transforms: Words,
    pub own_subjects: Words,
    pub prepositions: Words,
    pub conjunctions: Words,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArgumentNames {
    pub actions: Words,
    pub shell: Words,
    pub sql: Words,
    pub folders: Words,
    pub threads: Words,
    pub widening: Words,
    pub exposing: Words,
    pub courtesies: Words,
    pub fields: Words,
    pub addressees: Words,
    pub terms: Words,
    pub remarks: Words,
    pub titles: Words,
    pub things: Words,
    pub outputs: Words,
    pub carriers: Words,
    pub states: Words,
    pub ended: Words,
    pub accepted: Words,
    pub addresses: Words,
    pub postal: Words,
    pub dates: Words,
    pub unmasking: Words,
    pub own_scopes: Words,
    pub free_text: Words,
}

/// A list that is written as one string.
#[derive(Default)]
pub struct Words(HashSet<Box<str>>);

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
        self.0.contains(word)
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

    /// The riskiest thing that writing one of `nouns` does. Among equals the last counts: an issue comment is a comment.
    pub fn noun(&self, nouns: &[String]) -> Option<&Meaning> {
        let meanings = nouns.iter().filter_map(|noun| self.nouns.iter().find(|meaning| meaning.words.has(noun)));
        meanings.max_by_key(|meaning| meaning.effect)
    }

    pub fn part(&self, word: &str) -> Option<Part> {
        self.arguments.get(word).copied()
    }
}

/// Whether the path leads through a folder that anyone may read.
pub fn is_served_folder(path: &str) -> bool {
    path.split(['/', '\\']).any(|folder| VOCABULARY.kinds.served.has(&folder.to_lowercase()))
}
