//! Tells the name of a package from an ordinary word, of which anyone may have registered a package.

use super::lexicon::Role;
use super::tokens::Token;
use super::{Class, Word};

/// Whether `word`, the token at `at` of a segment, is written like a name or is a whole phrase: "using zod".
pub fn names_package(tokens: &[Token], at: usize, word: &Word) -> bool {
    let Some((before, [token, after @ ..])) = tokens.split_at_checked(at) else { return false };
    let is_capitalised = at > 0 && token.text.starts_with(char::is_uppercase);
    if word.quoted || token.text.contains(|c: char| !c.is_alphabetic()) || is_capitalised {
        return true;
    }
    if token.is(Role::Chores) || word.class == Class::Grammar {
        return false;
    }
    let is_preposition = |token: &Token| token.entry.is_any(&[Role::Goals, Role::Sources]);
    let starts_phrase = match before.last() {
        Some(last) => {
            (last.entry.is_verb() && before.iter().rev().skip(1).all(|token| token.entry.is_listed()))
                || is_preposition(last)
        }
        None => !token.entry.is_verb(),
    };
    let ends_phrase = after.first().is_none_or(|next| {
        is_preposition(next)
            || next.entry.is_any(&[Role::Exceptions, Role::Conditions, Role::Leads])
            || next.text.starts_with(|c: char| c.is_ascii_digit())
    });
    (starts_phrase && ends_phrase && !(token.entry.is_verb() && before.last().is_some_and(is_preposition)))
        || after.first().is_some_and(|next| next.is(Role::Packages))
}
