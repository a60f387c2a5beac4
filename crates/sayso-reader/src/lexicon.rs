//! The word lists of `data/languages`, and what each list means.

use std::collections::{BTreeMap, HashMap, HashSet};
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
    /// Verbs that ask for an edit whose wording is left to the model.
    Rewrites,
    /// Verbs after which a word can name a package.
    Installs,
    /// Verbs that only supply a value for another: "use db1 as the host".
    Supplies,
    /// Verbs after which the rest of the sentence is what someone is told.
    Tells,
    /// Verbs that ship something only if their object is one of the `shipped`, or a name: not "apply the fix".
    Vague,
    Shipped,
    /// May stand before a request's verb.
    Leads,
    /// Turn to the agent: "could you".
    Addresses,
    /// Bring the object before the verb.
    Markers,
    /// Make the verb before them past or descriptive.
    Endings,
    Joins,
    /// Join, and end a negation.
    Resets,
    /// Start the next step, even after dictated words.
    Sequences,
    Conditions,
    Negations,
    Exceptions,
    /// Take back all that was asked for before them.
    Withdrawals,
    /// Take back the same, if they start a sentence.
    Corrections,
    /// Verbs whose object is to stay as it is.
    Keeps,
    /// Verbs that switch something off.
    Disables,
    /// Point to the sentences that follow.
    Onward,
    /// "My"
    Mine,
    /// What follows is reported or wondered about, not asked for.
    Reports,
    /// What follows is done by someone else.
    Subjects,
    /// Verbs joined to the one after these ask for nothing: "how to back up and delete".
    Modals,
    /// What follows describes, and names no target.
    Cuts,
    /// What follows is the wording of a message.
    Dictating,
    Copulas,
    /// Mark the object of the verb.
    Objects,
    /// Prepositions before what an action is for.
    Goals,
    /// The goals that say where something goes.
    Destinations,
    /// The goals that give the address of someone just named.
    Seats,
    /// Add recipients to a message.
    Copies,
    /// Prepositions before what an action is only about.
    Sources,
    /// The sources that say where something comes from.
    Origins,
    /// Make the word before them an owner.
    Owners,
    /// Make an amount the most that may be spent.
    Bounds,
    Determiners,
    Pronouns,
    Selves,
    /// Ask that few see a new thing.
    Private,
    Every,
    /// Say which of several, and so nothing where only one fits.
    Ordinals,
    /// Ask for a verb that follows as a gerund: "proceed with deleting".
    Gerunds,
    /// Pick one of several by its time.
    Earliest,
    Latest,
    /// Stand between a noun and its name or id.
    Naming,
    /// Change nothing.
    Fillers,
    /// Nouns of a statement that supplies a recipient: "her address is".
    Details,
    /// Abbreviations before a name, whose full stop ends no sentence.
    Titles,
    Morning,
    Afternoon,
    /// Before a colon, they introduce pasted text.
    Quoting,
    /// Say to go on.
    Continuations,
    /// With these, the agent asks something although it writes no question mark.
    Asking,
    /// Nouns that make the word before them a package's name.
    Packages,
    /// Everyday words of programming, which name no package.
    Chores,
    /// Verbs that ask for replies, if their object is one of the `feedback`: "address the comments".
    Answers,
    Feedback,
    /// The conditions that leave the choice to the agent: "if applicable".
    Discretion,
}

/// A list under `[counted]`, whose entries stand for their position. Spaces separate the spellings of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Series {
    /// From zero.
    Numbers,
    /// From January.
    Months,
    /// From Monday.
    Weekdays,
    /// From today.
    Days,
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
    pub counted: Option<(Series, i8)>,
    /// The ISO code of the currency that it names.
    pub currency: Option<&'static str>,
}

impl Entry {
    pub fn is(self, role: Role) -> bool {
        self.roles & (1 << role as u8) != 0
    }

    pub fn is_any(self, roles: &[Role]) -> bool {
        roles.iter().any(|role| self.is(*role))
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

    /// The entry of a verb that no list has, which asks only for a tool with that very verb.
    pub fn as_own_verb(self) -> Self {
        Self { intents: self.intents | Intent::Operate.bit(), ..self }
    }

    fn and(self, role: Role) -> Self {
        Self { roles: self.roles | 1 << role as u8, ..self }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    order: Order,
    decimal_mark: char,
    attached_pronouns: String,
    plural_endings: String,
    possessive_ending: String,
    gerund_endings: BTreeMap<String, Vec<String>>,
    ordinal_endings: String,
    headers: String,
    push_stems: String,
    reply_stems: String,
    stop_words: String,
    counted: BTreeMap<Series, String>,
    currencies: BTreeMap<String, String>,
    verbs: BTreeMap<Intent, String>,
    made: BTreeMap<Intent, String>,
    things: HashMap<String, String>,
    words: BTreeMap<Role, String>,
}

/// One language.
pub struct Lexicon {
    pub order: Order,
    pub decimal_mark: char,
    pub possessive_ending: String,
    /// As in "4th".
    pub ordinal_endings: Vec<String>,
    /// How the lines start that begin a pasted message.
    pub headers: Vec<String>,
    /// What any word that speaks of pushing has in it.
    pub push_stems: Vec<String>,
    /// Likewise of replying.
    pub reply_stems: Vec<String>,
    /// With one of these, a sentence that speaks of replying ends that work.
    pub stop_words: Vec<String>,
    attached_pronouns: Vec<String>,
    /// Each ending of a verb used as a noun, with what the plain verb may have in its place.
    gerund_endings: BTreeMap<String, Vec<String>>,
    plural_endings: Vec<String>,
    /// What people call the things that tools' names have a noun for.
    things: HashMap<String, Vec<String>>,
    entries: HashMap<String, Entry>,
    /// The first words of the entries that have several.
    phrase_starts: HashSet<String>,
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
        file.things.values().for_each(|list| add(list, &|_| {}));
        file.currencies
            .iter()
            .for_each(|(code, list)| add(list, &|entry| entry.currency = crate::money::currency(code)));
        for (series, list) in &file.counted {
            for (position, spellings) in (0..).zip(list.split(',')) {
                add(&spellings.replace(' ', ","), &|entry| entry.counted = Some((*series, position)));
            }
        }
        Self {
            order: file.order,
            decimal_mark: file.decimal_mark,
            gerund_endings: file.gerund_endings,
            possessive_ending: file.possessive_ending,
            ordinal_endings: items(&file.ordinal_endings).collect(),
            headers: items(&file.headers).collect(),
            push_stems: items(&file.push_stems).collect(),
            reply_stems: items(&file.reply_stems).collect(),
            stop_words: items(&file.stop_words).collect(),
            attached_pronouns: items(&file.attached_pronouns).collect(),
            plural_endings: items(&file.plural_endings).collect(),
            things: file.things.into_iter().map(|(noun, list)| (noun, items(&list).collect())).collect(),
            phrase_starts: entries.keys().filter_map(|entry| Some(entry.split_once(' ')?.0.to_owned())).collect(),
            entries,
        }
    }

    /// Whether `word`, in its [`plain`] form, is the noun of a tool's name or a synonym, in the singular or plural.
    pub fn calls(&self, noun: &str, word: &str) -> bool {
        let is = |name: &str| {
            word.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || self.plural_endings.iter().any(|it| it == rest))
        };
        !noun.is_empty() && (is(noun) || self.things.get(noun).is_some_and(|names| names.iter().any(|name| is(name))))
    }

    pub fn may_start_phrase(&self, word: &str) -> bool {
        self.phrase_starts.contains(word)
    }

    /// The entry for a phrase in its [`plain`] form.
    pub fn get(&self, phrase: &str) -> Option<Entry> {
        self.entries.get(phrase).copied()
    }

    /// The plain form of a verb such as "deleting".
    pub fn verb_of_gerund(&self, word: &str) -> Option<String> {
        let (stem, endings) =
            self.gerund_endings.iter().find_map(|(own, plain)| Some((word.strip_suffix(own)?, plain)))?;
        endings.iter().map(|ending| [stem, ending].concat()).find(|verb| self.get(verb).is_some_and(Entry::is_verb))
    }

    /// The entry for a verb with a pronoun attached: "bórralo", "envoie-le".
    pub fn verb_with_pronoun(&self, word: &str) -> Option<Entry> {
        let mut stems = self.attached_pronouns.iter().filter_map(|pronoun| word.strip_suffix(pronoun.as_str()));
        stems.find_map(|stem| self.get(stem).filter(|entry| entry.is_verb())).map(|entry| entry.and(Role::Pronouns))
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
            LEXICON.get_or_init(|| Lexicon::parse(include_str!(concat!("../data/languages/", $code, ".toml"))))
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
    if text.chars().filter(|c| crate::tokens::is_unspaced(*c)).count() > 2 * in_english {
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
