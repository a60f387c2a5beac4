//! Whom and what a clause means without naming them: pronouns, descriptions, and what was drafted.

use sayso_action::Intent;

use super::lexicon::Role;
use super::segments::has;
use super::tokens::Token;
use super::{Class, Clause, Describes, Slot, Word};

/// What came before a clause.
pub struct Earlier<'a> {
    /// The turn's words so far.
    pub words: &'a [Word],
    pub clause: Option<&'a Clause>,
    /// Whom a message was drafted to, in this turn or the last.
    pub drafted: &'a [Word],
}

impl Earlier<'_> {
    /// The nearest earlier thing or person, where the clause has a pronoun and names none itself.
    pub fn antecedents(&self, tokens: &[Token], words: &[Word], intents: u64) -> Vec<Word> {
        let nearest = |classes: &[Class]| {
            let fits = |word: &&Word| classes.contains(&word.class);
            let has_own = words.iter().any(|word| fits(&word) && word.slot != Slot::Source);
            self.words.iter().rev().find(fits).filter(|_| !has_own)
        };
        let (mut found, sends) = (Vec::new(), intents & Intent::Send.bit() != 0);
        // "Read issue 12 and reply" leaves its "it" unsaid.
        if has(tokens, Role::Things) || (intents == Intent::Reply.bit() && words.is_empty()) {
            let phrase = self.clause.map(topic).unwrap_or_default();
            let is_file = |word: &Word| matches!(word.class, Class::Path | Class::Link);
            let is_nearer = phrase.iter().any(Word::is_specific)
                || (intents & Intent::Delete.bit() != 0 && phrase.iter().any(|word| word.class == Class::Plain));
            if sends || !is_nearer || phrase.iter().any(is_file) {
                let file = nearest(&[Class::Path, Class::Link]);
                found.extend(file.map(|word| Word { addressed: false, ..word.clone() }));
            } else if words.iter().all(|word| word.slot != Slot::Object || !word.is_specific()) {
                found.extend(phrase);
            }
            if sends && words.iter().all(|word| word.class == Class::Grammar && word.slot == Slot::Object) {
                found.extend(self.drafted.iter().cloned());
            }
        }
        if has_person(tokens, sends) {
            found.extend(nearest(&[Class::Address, Class::Name]).map(|word| Word { slot: Slot::Goal, ..word.clone() }));
        }
        // "Make a reservation" has its object built in, and means the one thing that was named.
        let mut names = self.words.iter().filter(|word| word.class == Class::Name && word.quoted);
        if let (true, Some(name), None) = (intents & Intent::Buy.bit() != 0, names.next(), names.next()) {
            found.extend((!words.iter().any(|word| word.quoted)).then(|| name.clone()));
        }
        found
    }
}

/// The thing that a clause is about: its object, or else the "issue 12" of "comment on issue 12".
fn topic(clause: &Clause) -> Vec<Word> {
    let is_person = |word: &Word| word.addressed && clause.asks_for(&[Intent::Send, Intent::Reply, Intent::Pay]);
    let mut phrases = clause.words.chunk_by(|word, next| word.slot == next.slot);
    let phrase = phrases.find(|phrase| phrase.iter().any(|word| word.class != Class::Grammar)).unwrap_or_default();
    let is_thing = |word: &&Word| {
        word.slot != Slot::Source && word.class != Class::Address && !(word.class == Class::Name && is_person(word))
    };
    let words: Vec<Word> =
        phrase.iter().filter(is_thing).map(|word| Word { slot: Slot::Object, ..word.clone() }).collect();
    if words.is_empty() {
        clause.antecedents.iter().filter(|word| word.slot == Slot::Object).cloned().collect()
    } else {
        words
    }
}

/// Whether a pronoun stands for who gets something. It does not in "about her" or "forward her mail to …".
fn has_person(tokens: &[Token], sends: bool) -> bool {
    tokens.iter().enumerate().filter(|(_, token)| token.is(Role::People)).any(|(at, _)| {
        let (before, after) = tokens.split_at(at);
        let preposition = before.iter().rfind(|token| token.entry.is_any(&[Role::Goals, Role::Sources]));
        match preposition {
            Some(preposition) if preposition.is(Role::Goals) => !preposition.is(Role::Topics) || !sends,
            Some(_) => !sends,
            None => !(sends && after.iter().any(|token| token.text == "to")),
        }
    })
}

/// In "send Ann the address x@…", "send me the mail to x@…" and "forward the mail to x@… to Ann" the address is part of what is sent.
pub fn set_aside_sent_addresses(tokens: &[Token], words: &mut [Word]) {
    let Some(first) = words.first() else { return };
    let start = match tokens.first() {
        Some(token) if token.is(Role::Selves) => Some(0),
        _ if first.class == Class::Name && !first.quoted => tokens.iter().position(|token| token.is(Role::Determiners)),
        _ => None,
    };
    let goes_to_user = tokens.first().is_some_and(|token| token.is(Role::Selves));
    for (at, word) in words.iter_mut().enumerate().filter(|(_, word)| word.class == Class::Address) {
        let before = at.checked_sub(1).and_then(|before| tokens.get(before));
        let is_beside = word.slot == Slot::Object
            || before.is_some_and(|before| before.text == "with" || goes_to_user && before.text == "to");
        let goes_elsewhere = matches!(tokens.get(at + 1..), Some([to, next, ..]) if to.text == "to"
            && (next.is(Role::Determiners) || !next.text.chars().all(char::is_lowercase)));
        if (start.is_some_and(|start| at >= start) && is_beside) || goes_elsewhere {
            word.slot = Slot::Source;
        }
    }
}

pub fn is_recipient(word: &Word) -> bool {
    word.class == Class::Address || (word.class == Class::Name && (word.slot == Slot::Goal || word.addressed))
}

/// Whether the clause describes its recipient ("to my accountant", "there") and names none.
pub fn describes(tokens: &[Token], words: &[Word], antecedents: &[Word]) -> Describes {
    let described = tokens.windows(2).any(|pair| {
        matches!(pair, [to, next] if (to.is(Role::Goals) && !to.text.eq_ignore_ascii_case("in") || to.entry.is_verb() && next.text.eq_ignore_ascii_case("my"))
            && next.entry.is_any(&[Role::Determiners, Role::Every]))
    });
    if words.iter().chain(antecedents).any(is_recipient) || has(tokens, Role::Selves) {
        Describes::Nobody
    } else if has(tokens, Role::Every) && described {
        Describes::Many
    } else if described || has(tokens, Role::Places) || has(tokens, Role::People) {
        Describes::One
    } else {
        Describes::Nobody
    }
}
