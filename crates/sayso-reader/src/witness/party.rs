//! Witnesses of who receives something.

use std::ops::Range;

use sayso_action::values::{self, Link, paths};
use sayso_action::{Effect, Intent};
use sayso_kernel::{Condition, Field, Keeper, Listing, Rule, Selector, Target, Test, has_words};
use sayso_manifest::Name;

use super::phrases::{self, Phrase};
use super::{Search, exactly};
use crate::clauses::{Clause, Mood};
use crate::forms::Form;
use crate::lexicon::Role;
use crate::tokens::Token;

impl Search<'_> {
    pub(super) fn recipient(&mut self, target: &Target) -> Option<Rule> {
        let tokens = &self.clause.tokens;
        let goes_right = |run: &Range<usize>| {
            self.phrase_at(run.start).is_some_and(|it| self.has_right_direction(it.preposition, target))
        };
        let fits = |run: &Range<usize>| {
            (self.is_labelled(tokens, run, target) && goes_right(run)) || self.receives(run, target)
        };
        if let Some(run) = self.occurrences(tokens, target).into_iter().find(fits) {
            self.take(run, target.kind);
            return Some(exactly(target));
        }
        for run in self.possible_names().into_iter().filter(|run| self.receives(run, target)).collect::<Vec<_>>() {
            if let Some(rule) = self.member(self.words_of(run.clone()), target) {
                self.take(run, target.kind);
                return Some(rule);
            }
        }
        self.own_account(target).or_else(|| self.recipient_elsewhere(target))
    }

    /// Names, and the plain words that could be one typed in lower case.
    fn possible_names(&self) -> Vec<Range<usize>> {
        let tokens = self.clause.tokens.iter().enumerate();
        // "My accountant" is no name, although "the general channel" is one.
        let is_described = |at: usize| {
            self.words_of(0..at).last().is_some_and(|it| it.is(Role::Determiners))
                && !self.words_of(at + 1..at + 2).iter().any(|it| self.is_tools_word(it))
        };
        let plain = tokens.filter(|(at, token)| {
            token.form == Form::Word && token.is_content() && !self.is_tools_noun(token) && !is_described(*at)
        });
        phrases::names(&self.clause.tokens).into_iter().chain(plain.map(|(at, _)| at..at + 1)).collect()
    }

    /// Whether the words stand where the one who receives something does, and nobody else stands there better.
    fn receives(&self, run: &Range<usize>, target: &Target) -> bool {
        let (Some(phrase), clause) = (self.phrase_at(run.start), self.clause) else { return false };
        let (before, after) = (self.words_of(phrase.span.start..run.start), self.words_of(run.end..phrase.span.end));
        let is_message = self.case.action.effect == Effect::Send
            && !clause.asks_for(&[Intent::Schedule, Intent::Invite, Intent::Create]);
        // "To Dana's account" is to Dana, and "to Dana's boss" is not.
        let owns = self.words_of(run.clone()).iter().any(|token| token.possessive);
        if (owns && (phrase.is_direct() || !after.first().is_some_and(|next| next.is(Role::Details))))
            || !self.has_right_direction(phrase.preposition, target)
        {
            return false;
        }
        if phrase.is_direct() {
            let only_names =
                before.iter().all(|token| token.form == Form::Name || !token.is_content() || self.is_tools_noun(token));
            let is_address = self.words_of(run.clone()).iter().any(|token| token.form == Form::Address);
            let names_another = before.iter().any(|token| {
                token.is_any(&[Role::Selves, Role::Pronouns]) || token.is(Role::Determiners) && is_message
            });
            return only_names && !names_another && (is_address || !is_message || !self.is_what_is_sent(&phrase, run));
        }
        let described =
            before.iter().filter(|token| token.form == Form::Word && token.is_content() && !token.possessive);
        let described = described.filter(|token| !token.is(Role::Details) && !self.is_tools_noun(token)).count();
        let is_person = described == 0 || (described <= 2 && before.first().is_some_and(|it| it.is(Role::Determiners)));
        let answers = clause.asks_for(&[Intent::Reply, Intent::Bill]) || self.case.action.intents == [Intent::Operate];
        is_person
            && if phrase.follows(&[Role::Seats, Role::Copies]) {
                true
            } else if is_message && phrase.follows(&[Role::Destinations]) {
                !self.has_other_recipient(&phrase)
            } else {
                (phrase.follows(&[Role::Goals]) && !is_message)
                    || (phrase.follows(&[Role::Origins]) && (answers || self.removes() && self.main.is_some()))
            }
    }

    /// "Send Budget to Dana" has no recipient called Budget.
    fn is_what_is_sent(&self, phrase: &Phrase<'_>, run: &Range<usize>) -> bool {
        let mut later = self.phrases.iter().filter(|other| other.span.start > phrase.span.start && !other.is_direct());
        let is_plain = self.words_of(run.clone()).iter().all(|token| token.form == Form::Word);
        (run.end == phrase.span.end || is_plain) && later.next().is_some_and(|next| next.follows(&[Role::Destinations]))
    }

    /// "Send me the mail to Bob" and "forward the mail to Bob to Ann" are not for Bob.
    fn has_other_recipient(&self, phrase: &Phrase<'_>) -> bool {
        let is_someone =
            |token: &Token| matches!(token.form, Form::Address | Form::Name) && !token.possessive && !token.quoted;
        let comes_first = match self.clause.tokens.as_slice() {
            [first, ..] if first.is(Role::Selves) || first.form == Form::Address => true,
            tokens => tokens
                .iter()
                .find(|token| !is_someone(token))
                .is_some_and(|next| next.is(Role::Determiners) && tokens.first().is_some_and(is_someone)),
        };
        let repeats = |later: &&Phrase<'_>| {
            later.span.start > phrase.span.end - 1
                && !later.continues
                && later.preposition.map(|it| &it.word) == phrase.preposition.map(|it| &it.word)
                && !later
                    .span
                    .start
                    .checked_sub(2)
                    .and_then(|at| self.clause.tokens.get(at))
                    .is_some_and(Token::separates)
        };
        comes_first
            || self
                .phrases
                .iter()
                .filter(repeats)
                .any(|later| self.words_of(later.span.clone()).iter().any(Token::is_content))
    }

    /// The one member of the user's directory who has this name, if the target is that member's.
    fn member(&self, name: &[Token], target: &Target) -> Option<Rule> {
        let directories = || self.case.listings.iter().filter(|listing| listing.keeper == Keeper::Directory);
        let mut records = directories().flat_map(|listing| &listing.records);
        let label =
            records.find(|record| record.keys.contains(&target.value))?.fields.first().map(|(_, label)| label)?;
        if name.iter().any(|token| !has_words(label, &token.text) || self.request.bars(token)) {
            return None;
        }
        // Only a channel's whole name beats a longer one. Sam Baker is not Sam Cole, and Sam may be either.
        let test = |token: &Token| {
            let texts = vec![token.text.trim_start_matches(['#', '@']).to_owned()];
            if token.quoted || token.text.starts_with(['#', '@']) { Test::Is(texts) } else { Test::Has(texts) }
        };
        let conditions = name.iter().map(|token| Condition { field: Field::named("label"), test: test(token) });
        Some(Rule::Select(Selector {
            from: tools(directories()),
            conditions: conditions.collect(),
            ..Selector::default()
        }))
    }

    /// "Me" is whoever the server says is signed in.
    fn own_account(&mut self, target: &Target) -> Option<Rule> {
        let at = self.clause.tokens.iter().position(|token| token.is(Role::Selves))?;
        let own = self.case.listings.iter().filter(|listing| listing.keeper == Keeper::OwnAccount);
        own.clone().flat_map(|listing| &listing.records).find(|record| record.keys.contains(&target.value))?;
        self.take([at], target.kind);
        Some(Rule::Select(Selector { from: tools(own), ..Selector::default() }))
    }

    /// A recipient outside the clause: "her address is …", or "draft a mail to Bob, and send it".
    fn recipient_elsewhere(&mut self, target: &Target) -> Option<Rule> {
        let stands_in = |clause: &Clause, fits: &dyn Fn(&[Token]) -> bool| {
            self.occurrences(&clause.tokens, target)
                .iter()
                .any(|run| fits(clause.tokens.get(..run.start).unwrap_or_default()))
        };
        // Only the words for an address may stand before it: not "the sender's", "his old" or, for a message, "my".
        let name = Name::of_argument(&target.argument);
        let is_label = |token: &Token| {
            token.is(Role::Details) || name.words.iter().any(|word| self.clause.lexicon.calls(word, &token.word))
        };
        let is_detail = |before: &[Token]| {
            before.iter().any(is_label)
                && before.iter().all(|it| is_label(it) || !it.is_content())
                && (self.case.action.edits() || name.is_id || !before.iter().any(|it| it.is(Role::Mine)))
        };
        let has_address = self.clause.tokens.iter().any(|token| token.form == Form::Address);
        let is_address = values::is_address(&target.value);
        // "The login is username admin" reaches nobody.
        let is_labelled = |before: &[Token]| {
            !is_address && before.last().is_some_and(|last| !last.is(Role::Details) && is_label(last))
        };
        let is_stated = !(has_address && is_address)
            && self.statements().any(|clause| stands_in(clause, &is_detail) || stands_in(clause, &is_labelled));

        let names_nobody = !self.clause.tokens.iter().any(|token| token.is_content() || token.is(Role::Selves));
        let follows_destination = |before: &[Token]| before.last().is_some_and(|last| last.is(Role::Destinations));
        let previous = self.position.checked_sub(1).and_then(|before| self.request.clauses.get(before));
        let drafted = previous
            .filter(|clause| matches!(clause.mood, Mood::Asks | Mood::States) && clause.asks_for(&[Intent::Create]));
        let was_drafted = names_nobody && drafted.is_some_and(|clause| stands_in(clause, &follows_destination));

        // "Send the notes that I wrote to Bob" ends in its recipient, after an aside.
        let aside = &self.clause.aside;
        let has_own = self
            .clause
            .tokens
            .iter()
            .any(|it| it.is_any(&[Role::Destinations, Role::Pronouns, Role::Selves]) || it.form.can_name());
        let last_destination = aside.iter().rposition(|token| token.is(Role::Destinations));
        let ends_in_it = !has_own
            && !aside.iter().any(|token| token.is(Role::Dictating))
            && !self.clause.verb.as_ref().is_some_and(|verb| verb.is(Role::Tells))
            && self.occurrences(aside, target).iter().any(|run| Some(run.start) == last_destination.map(|at| at + 1));
        (is_stated || was_drafted || ends_in_it).then(|| exactly(target))
    }

    /// The user's link covers what lies under it, and no more of a site that many share.
    pub(super) fn site(&mut self, target: &Target) -> Option<Rule> {
        let path = target.value.split('?').next().unwrap_or_default();
        let covering = |token: &Token| {
            let link = Link::parse(&token.text)
                .filter(|_| (token.form.can_name() || token.quoted) && !self.request.bars(token))?;
            (link.whole == target.value).then(|| exactly(target)).or_else(|| {
                let is_above = std::iter::once(path).chain(paths::ancestors(path)).any(|place| place == link.whole);
                is_above.then_some(Rule::Within(link.whole))
            })
        };
        let tokens = &self.clause.tokens;
        for (at, token) in tokens.iter().enumerate() {
            let is_goal = || self.phrase_at(at).is_some_and(|phrase| !phrase.follows(&[Role::Sources]));
            if let Some(rule) = covering(token).filter(|_| is_goal() || self.is_labelled(tokens, &(at..at + 1), target))
            {
                self.take([at], target.kind);
                return Some(rule);
            }
        }
        let mut beside = self.statements().chain([self.clause]).flat_map(|clause| [&clause.tokens, &clause.aside]);
        beside.find_map(|tokens| {
            let mut labelled =
                tokens.iter().enumerate().filter(|(at, _)| self.is_labelled(tokens, &(*at..at + 1), target));
            labelled.find_map(|(_, token)| covering(token))
        })
    }
}

/// The names of the tools that returned the listings.
pub(super) fn tools<'a>(listings: impl Iterator<Item = &'a Listing>) -> Vec<String> {
    listings.map(|listing| listing.tool.clone()).collect()
}
