//! Where a value stands among a clause's words: after which preposition, and beside which noun.

use std::ops::Range;

use sayso_action::Kind;
use sayso_action::values::{self, paths};
use sayso_kernel::Target;
use sayso_manifest::{Name, VOCABULARY};

use super::Search;
use crate::forms::Form;
use crate::lexicon::Role;
use crate::request::spellings;
use crate::tokens::Token;

/// The words from one preposition or separator to the next.
#[derive(Clone)]
pub struct Phrase<'a> {
    /// None for the verb's own object. The items of a list share the first one's.
    pub preposition: Option<&'a Token>,
    /// It is a further item of a list.
    pub continues: bool,
    pub span: Range<usize>,
}

impl Phrase<'_> {
    pub fn is_direct(&self) -> bool {
        self.preposition.is_none_or(|preposition| preposition.is(Role::Objects))
    }

    pub fn follows(&self, roles: &[Role]) -> bool {
        self.preposition.is_some_and(|preposition| preposition.is_any(roles))
    }
}

pub fn of(tokens: &[Token]) -> Vec<Phrase<'_>> {
    let mut phrases = Vec::new();
    let mut current = Phrase { preposition: None, continues: false, span: 0..0 };
    for (at, token) in tokens.iter().enumerate() {
        // Portuguese "a" is also an article.
        let is_preposition = token.is_preposition() && !(at == 0 && token.is(Role::Determiners));
        if is_preposition || token.separates() {
            let preposition = if is_preposition { Some(token) } else { current.preposition };
            let next = Phrase { preposition, continues: !is_preposition, span: at + 1..at + 1 };
            phrases.push(std::mem::replace(&mut current, next));
        } else {
            current.span.end = at + 1;
        }
    }
    phrases.push(current);
    phrases.retain(|phrase| !phrase.span.is_empty());
    phrases
}

/// The runs of tokens that each make one name or id.
pub fn names(tokens: &[Token]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.form.can_name()) {
        let follows_name = at
            .checked_sub(1)
            .and_then(|before| tokens.get(before))
            .is_some_and(|it| is_part_of_name(it) && !it.possessive);
        match runs.last_mut() {
            Some(run) if follows_name && is_part_of_name(token) => run.end = at + 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

fn is_part_of_name(token: &Token) -> bool {
    token.form == Form::Name && !token.quoted && !token.text.starts_with(['#', '@'])
}

/// The word that says what the value at `at` is: the "order" of "my order number is 7".
pub fn label(tokens: &[Token], at: usize) -> Option<&Token> {
    let between =
        |token: &&Token| token.form == Form::Colon || token.is_any(&[Role::Naming, Role::Copulas, Role::Determiners]);
    tokens.iter().take(at).rev().find(|token| !between(token)).filter(|token| !token.quoted)
}

impl<'a> Search<'a> {
    pub(super) fn phrase_at(&self, at: usize) -> Option<Phrase<'a>> {
        self.phrases.iter().find(|phrase| phrase.span.contains(&at)).cloned()
    }

    pub(super) fn words_of(&self, span: Range<usize>) -> &'a [Token] {
        self.clause.tokens.get(span).unwrap_or_default()
    }

    /// Where the target's value stands whole among `tokens`, as one of them or as several in a row.
    pub(super) fn occurrences(&self, tokens: &[Token], target: &Target) -> Vec<Range<usize>> {
        let pieces: Vec<&str> = target.value.split(' ').map(|piece| piece.trim_end_matches(',')).collect();
        let is_whole = |token: &Token| match (target.kind, token.form) {
            (Kind::Path | Kind::Attachment, _)
                if target
                    .value
                    .rsplit('/')
                    .next()
                    .is_some_and(|name| token.text.trim_end_matches('/').ends_with(name)) =>
            {
                token.text == target.value || paths::real(&token.text, self.case.machine) == target.value
            }
            (Kind::Path, _) => false,
            (_, Form::Word | Form::Name) => {
                values::canonical(&token.text) == target.value || token.with_ending(self.clause.lexicon) == target.value
            }
            _ => spellings(token, self.case.machine).contains(&target.value),
        };
        let mut found = Vec::new();
        for (at, token) in
            tokens.iter().enumerate().filter(|(_, token)| token.is_content() && !self.request.bars(token))
        {
            let mut run = tokens.iter().enumerate().skip(at).filter(|(_, token)| token.form != Form::Comma);
            let spells = |piece: &&str| {
                run.next()
                    .filter(|(_, token)| token.word == **piece || token.with_ending(self.clause.lexicon) == **piece)
                    .map(|(at, _)| at + 1)
            };
            let ends = || pieces.iter().map(spells).collect::<Option<Vec<usize>>>().filter(|ends| ends.len() > 1);
            let Some(end) = is_whole(token).then_some(at + 1).or_else(|| ends()?.pop()) else { continue };
            // "Grand Hotel" is not "Grand Hotel Berlin".
            let goes_on = |edge: Option<&Token>, beside: Option<&Token>| {
                edge.is_some_and(|edge| is_part_of_name(edge) && !edge.possessive)
                    && beside.is_some_and(|beside| {
                        is_part_of_name(beside) && !beside.possessive && !self.is_tools_noun(beside)
                    })
            };
            let before = at.checked_sub(1).and_then(|before| tokens.get(before));
            if !goes_on(tokens.get(end - 1), tokens.get(end)) && !goes_on(Some(token), before) {
                found.push(at..end);
            }
        }
        found
    }

    /// Whether a word of the argument's own name introduces the value: "username admin", "db1 as the host".
    pub(super) fn is_labelled(&self, tokens: &[Token], run: &Range<usize>, target: &Target) -> bool {
        let name = Name::of_argument(&target.argument);
        let is_label = |token: &Token| token.is_content() && self.clause.lexicon.calls(&name.noun, &token.word);
        // "The spammer's address" is not the one that is meant.
        let is_anothers = |token: &Token| token.possessive && !self.is_tools_noun(token);
        let before: Vec<&Token> = tokens
            .iter()
            .take(run.start)
            .rev()
            .take_while(|it| it.form != Form::Comma)
            .filter(|it| it.is_content())
            .take(3)
            .collect();
        let follows_label = before
            .iter()
            .take(2)
            .take_while(|token| is_label(token) || !token.form.is_value() || token.form == Form::Name && !token.quoted)
            .any(|token| is_label(token));
        let mut after = tokens.iter().skip(run.end).filter(|token| !token.is(Role::Determiners));
        let precedes_label = after.next().is_some_and(|it| it.is(Role::Goals)) && after.next().is_some_and(is_label);
        (follows_label && !before.iter().any(|token| is_anothers(token))) || precedes_label
    }

    /// Whether the preposition suits an argument that is called `source` or `destination`.
    pub(super) fn has_right_direction(&self, preposition: Option<&Token>, target: &Target) -> bool {
        let (names, words) = (&VOCABULARY.argument_names, Name::of_argument(&target.argument).words);
        let is = |role| preposition.is_some_and(|preposition| preposition.is(role));
        let has_origin =
            self.case.checked.targets.iter().any(|other| names.origins.any(&Name::of_argument(&other.argument).words));
        if names.origins.any(&words) {
            !is(Role::Destinations)
        } else {
            !(names.destinations.any(&words) && has_origin) || is(Role::Goals)
        }
    }
}
