//! The word lists of `data/languages`, and what each list means.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use sayso_action::Intent;
use serde::Deserialize;

/// The longest entry, in words or, for scripts without spaces, in characters.
pub const LONGEST_ENTRY: usize = 8;

/// What a word does in a sentence. Each is a list under `[words]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Verbs whose object says what is asked for: "make" a "payment". The objects are under `[made]`.
    Makes,
    /// May stand before a request's verb.
    Leads,
    /// Turn to the agent, wherever they stand: "could you".
    Addresses,
    /// Bring the object before the verb.
    Markers,
    Joins,
    /// Join, and end a negation.
    Resets,
    Conditions,
    Negations,
    Exceptions,
    /// What follows is reported or wondered about, not asked for.
    Reports,
    /// What follows is done by someone else.
    Subjects,
    /// What follows describes, and names no target.
    Cuts,
    /// Cut after a noun, and are determiners elsewhere.
    Relatives,
    Determiners,
    Goals,
    /// The goals that say where something is put.
    Destinations,
    Sources,
    /// Make the word before them a source.
    Owners,
    /// Make the verb before them past or descriptive.
    Endings,
    Things,
    People,
    Places,
    Selves,
    Every,
    Copulas,
    /// Nouns of a statement that supplies a target: "her address is".
    Details,
    /// Before a colon, they introduce pasted text.
    Quoting,
    Continuations,
    Fillers,
    Largest,
    Smallest,
    Newest,
    Oldest,
    /// Prepositions after which an address is what a message is about.
    Topics,
    /// After a name, they start what that person is told.
    Tidings,
    /// Verbs that ship something only if their object is one of the `shipped`, or a name: not "apply the fix".
    Vague,
    Shipped,
    /// Verbs that buy, unless one of the `sorted` shows that they arrange: "order the rows by date".
    Sorts,
    Sorted,
    /// Add recipients to the message before.
    Copies,
    /// Things that list what someone may do later.
    Plans,
    /// Verbs joined to the one after these ask for nothing: "how to back up and delete".
    Modals,
    /// Verbs after which "to" starts what someone else is to do.
    Tells,
    /// Verbs that prepare a message, which a later "send it" means.
    Drafts,
    /// Abbreviations before a name, whose full stop ends no sentence.
    Titles,
    /// Nouns that make the word before them a package's name.
    Packages,
    /// Everyday words of programming, which name no package.
    Chores,
}

/// Where a request's verb stands in its clause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    First,
    /// First, or last in a clause that turns to the agent.
    FirstOrLast,
    /// First, or anywhere after one of the `markers`.
    AfterMarker,
    Last,
}

/// Everything that the lists say of one word or phrase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    roles: u64,
    intents: u64,
    made: u64,
}

impl Entry {
    pub fn is(self, role: Role) -> bool {
        self.roles & (1 << role as u8) != 0
    }

    pub fn is_any(self, roles: &[Role]) -> bool {
        roles.iter().any(|role| self.is(*role))
    }

    pub fn is_listed(self) -> bool {
        self.roles | self.intents | self.made != 0
    }

    pub fn is_verb(self) -> bool {
        self.intents != 0 || self.is(Role::Makes)
    }

    /// What the word asks for as a verb, as a set of [`Intent::bit`]s.
    pub fn intents(self) -> u64 {
        self.intents
    }

    /// What the word asks for as the object of one of the `makes`.
    pub fn made(self) -> u64 {
        self.made
    }

    pub fn and(self, role: Role) -> Self {
        Self { roles: self.roles | 1 << role as u8, ..self }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    order: Order,
    decimal_mark: char,
    #[serde(default)]
    attached_pronouns: String,
    verbs: BTreeMap<Intent, String>,
    made: BTreeMap<Intent, String>,
    words: BTreeMap<Role, String>,
}

/// One language.
pub struct Lexicon {
    pub order: Order,
    pub decimal_mark: char,
    attached_pronouns: Vec<String>,
    entries: HashMap<String, Entry>,
}

impl Lexicon {
    /// A list that does not parse is empty, so everything asks; a test parses each.
    fn parse(text: &str) -> Self {
        let file: File = toml::from_str(text).unwrap_or_default();
        let mut entries: HashMap<String, Entry> = HashMap::with_capacity(1024);
        let mut add = |list: &str, change: &dyn Fn(&mut Entry)| {
            items(list).for_each(|item| change(entries.entry(item).or_default()));
        };
        file.verbs.iter().for_each(|(intent, list)| add(list, &|entry| entry.intents |= intent.bit()));
        file.made.iter().for_each(|(intent, list)| add(list, &|entry| entry.made |= intent.bit()));
        file.words.iter().for_each(|(role, list)| add(list, &|entry| *entry = entry.and(*role)));
        let attached_pronouns = items(&file.attached_pronouns).collect();
        Self { order: file.order, decimal_mark: file.decimal_mark, attached_pronouns, entries }
    }

    /// The entry for a phrase in its [`plain`] form.
    pub fn get(&self, phrase: &str) -> Option<Entry> {
        self.entries.get(phrase).copied()
    }

    /// The entry for a verb with a pronoun attached: "bórralo", "envoie-le".
    pub fn verb_with_pronoun(&self, word: &str) -> Option<Entry> {
        let mut stems = self.attached_pronouns.iter().filter_map(|pronoun| word.strip_suffix(pronoun.as_str()));
        stems.find_map(|stem| self.get(stem).filter(|entry| entry.is_verb())).map(|entry| entry.and(Role::Things))
    }
}

fn items(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(plain)
}

/// Lower case without accents, as people type in a hurry.
pub fn plain(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let unaccented = |letter| match letter {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        '’' => '\'',
        other => other,
    };
    word.chars().flat_map(char::to_lowercase).map(unaccented).collect()
}

macro_rules! language {
    ($name:ident, $code:literal) => {
        pub fn $name() -> &'static Lexicon {
            static LEXICON: OnceLock<Lexicon> = OnceLock::new();
            LEXICON.get_or_init(|| Lexicon::parse(include_str!(concat!("../../data/languages/", $code, ".toml"))))
        }
    };
}

language!(english, "en");
language!(spanish, "es");
language!(french, "fr");
language!(german, "de");
language!(portuguese, "pt");
language!(chinese, "zh");
language!(japanese, "ja");

/// The language whose lists know the most of `text`.
pub fn language_of(text: &str) -> &'static Lexicon {
    if text.contains(|c| matches!(c, '\u{3041}'..='\u{3096}')) {
        return japanese();
    }
    let words: Vec<String> =
        text.split_whitespace().take(200).map(|word| plain(word.trim_end_matches([',', '.', '?', '!']))).collect();
    let pairs: Vec<String> = words.windows(2).map(|pair| pair.join(" ")).collect();
    let known = |lexicon: &Lexicon| words.iter().chain(&pairs).filter(|word| lexicon.get(word).is_some()).count();
    let in_english = known(english());
    if text.chars().filter(|c| super::tokens::is_unspaced(*c)).count() > 2 * in_english {
        return chinese();
    }
    // Most requests stop here, which spares a cold process the other lists.
    if in_english >= 3 && in_english * 2 >= words.len() {
        return english();
    }
    let others = [german(), portuguese(), french(), spanish(), english()];
    others.into_iter().max_by_key(|lexicon| known(lexicon)).unwrap_or_else(english)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_parses() {
        for lexicon in [english(), spanish(), french(), german(), portuguese(), chinese(), japanese()] {
            assert!(lexicon.entries.len() > 100);
        }
    }
}
