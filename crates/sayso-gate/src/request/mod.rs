//! What the user asked for: each verb with the words of its own clause.
//!
//! Reading is deterministic and errs towards finding nothing, which asks. Words are kept as keyed digests.

mod clauses;
mod lexicon;
mod packages;
mod quotes;
mod references;
mod segments;
mod tokens;
mod word;

use sayso_action::values::Link;
use sayso_action::{Intent, Machine, values};
use serde::{Deserialize, Serialize};

use self::lexicon::Role;
use self::tokens::Shape;
pub use self::word::{Class, Slot, Word};
use crate::evidence::{Digest, Digester};

/// How much of a turn is read. What follows asks for nothing.
const LONGEST_TURN: usize = 32 * 1024;
const MOST_CLAUSES: usize = 64;
/// How many of the user's links and sites outlast their request.
const LINKS_KEPT: usize = 256;

/// The user's latest request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub clauses: Vec<Clause>,
    /// Values from statements beside the clauses: "her address is …".
    pub details: Vec<Word>,
    /// The user's own words, wherever they stand, unless negated or excepted.
    mentioned: Vec<Digest>,
    /// Words that were negated or excepted.
    barred: Vec<Digest>,
    /// Every word of the turn, quoted and pasted ones too. They vouch for content, never for a target.
    said: Vec<Digest>,
    /// Links and sites in the user's own words, in this request or an earlier one.
    links: Vec<Digest>,
    /// The mentioned words that can be a package's name.
    packages: Vec<Digest>,
    /// Whom the user had a message drafted to. A "send it" in the next turn means them.
    drafted: Vec<Word>,
}

/// One verb and what it binds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clause {
    intents: u64,
    pub verb: Digest,
    pub words: Vec<Word>,
    /// What the clause's pronouns stand for.
    pub antecedents: Vec<Word>,
    /// How many recipients it describes without naming them.
    pub describes: Describes,
    /// It picks one thing by size or age.
    pub rank: Option<Rank>,
    /// It says "all" or "everything".
    pub everything: bool,
    /// It says "me".
    pub to_self: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Describes {
    #[default]
    Nobody,
    One,
    Many,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rank {
    Largest,
    Smallest,
    Newest,
    Oldest,
}

impl Clause {
    pub fn asks_for(&self, intents: &[Intent]) -> bool {
        intents.iter().any(|intent| self.intents & intent.bit() != 0)
    }

    /// Whether the clause asks to make the file that `word` names: "create a.txt", "save it to a.txt".
    pub fn makes(&self, word: &Word) -> bool {
        let goes_to_file =
            self.words.iter().any(|word| word.destination && word.class == Class::Path && word.slot == Slot::Goal);
        self.asks_for(&[Intent::Create]) && (word.destination || (word.slot == Slot::Object && !goes_to_file))
    }
}

impl Request {
    /// Reads a user turn. `None` means a continuation, which leaves the last request standing.
    pub fn read(text: &str, last: &Self, digester: &Digester, machine: &dyn Machine) -> Option<Self> {
        let (head, cut) = text.split_at_checked(text.floor_char_boundary(LONGEST_TURN)).unwrap_or((text, ""));
        // A sentence that was cut may have lost its negation.
        let head = if cut.is_empty() { head } else { head.rsplit_once('\n').map_or("", |(whole, _)| whole) };
        let turn = quotes::separate(head, !cut.is_empty());
        let lexicon = lexicon::language_of(&turn.own);
        let tokens = tokens::tokens(&turn.own, lexicon);
        let continues = |token: &tokens::Token| match token.shape {
            Shape::Word => token.is(Role::Continuations),
            shape => shape != Shape::Quoted,
        };
        if cut.is_empty() && turn.pasted.is_empty() && tokens.iter().all(continues) {
            return None;
        }

        let mut request = clauses::read(&tokens, &word::Reader { lexicon, digester, machine }, last);
        request.clauses.retain(|clause| clause.intents & !Intent::Read.bit() != 0);
        request.clauses.truncate(MOST_CLAUSES);
        for part in [&turn.own, &turn.pasted] {
            request.said.extend(values::pieces(part).map(|piece| digester.value(piece)));
            request.said.extend(values::words(part).map(|word| digester.value(word)));
        }
        request.said.extend(tokens.iter().map(|token| digester.value(&token.text)));
        for list in [&mut request.said, &mut request.mentioned, &mut request.barred, &mut request.packages] {
            list.sort_unstable();
            list.dedup();
        }
        request.drafted.retain(|word| request.barred.binary_search(&word.key).is_err());
        request.links.extend(&last.links);
        request.links.retain(|link| request.barred.binary_search(link).is_err());
        request.links.truncate(LINKS_KEPT);
        Some(request)
    }

    /// The request of an outsider: it still asks, and names nothing.
    pub fn without_names(self) -> Self {
        Self {
            clauses: self
                .clauses
                .into_iter()
                .map(|clause| Clause { intents: clause.intents, ..Clause::default() })
                .collect(),
            ..Self::default()
        }
    }

    pub fn mentions(&self, digest: Digest) -> bool {
        self.mentioned.binary_search(&digest).is_ok() && !self.bars(digest)
    }

    pub fn names_package(&self, digest: Digest) -> bool {
        self.packages.binary_search(&digest).is_ok() && !self.bars(digest)
    }

    pub fn bars(&self, digest: Digest) -> bool {
        self.barred.binary_search(&digest).is_ok()
    }

    pub fn says(&self, digest: Digest) -> bool {
        self.said.binary_search(&digest).is_ok()
    }

    /// Whether the user gave this very link.
    pub fn gave(&self, link: &Link, digester: &Digester) -> bool {
        self.links.contains(&digester.link(link))
    }

    /// Whether the user gave any link to this site.
    pub fn chose_site(&self, link: &Link, digester: &Digester) -> bool {
        self.links.contains(&digester.site(link))
    }
}
