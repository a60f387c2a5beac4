//! Witnesses of what is acted on, where the user typed its name, path or id.

use std::ops::Range;

use sayso_action::values::paths;
use sayso_action::{Effect, Intent, Kind};
use sayso_kernel::{Rule, Standing, Target};
use sayso_manifest::Name;

use super::phrases::{self, label};
use super::{Search, exactly};
use crate::clauses::{Clause, Mood};
use crate::forms::Form;
use crate::lexicon::Role;
use crate::tokens::Token;

impl<'a> Search<'a> {
    pub(super) fn thing(&mut self, target: &Target) -> Option<Rule> {
        let tokens = &self.clause.tokens;
        let fits = |run: &Range<usize>| {
            !self.is_used(run.start) && self.is_of_its_kind(tokens, run, target) && self.is_acted_on(run, target)
        };
        if let Some(run) = self.occurrences(tokens, target).into_iter().find(fits) {
            self.kind_is_shown |=
                self.words_of(run.clone()).iter().any(|it| it.form == Form::Path) && target.kind == Kind::Path;
            self.take(run, target.kind);
            return Some(exactly(target));
        }
        if target.standing == Standing::Established {
            return None;
        }
        (self.in_named_folder(target))
            .or_else(|| self.described_record(target))
            .or_else(|| self.referred_to(target))
            .or_else(|| self.stated_id(target))
            .or_else(|| self.attached(target))
    }

    /// A repository or calendar may be named anywhere in the request.
    pub(super) fn scope(&mut self, target: &Target) -> Option<Rule> {
        if let Some(run) = self.occurrences(&self.clause.tokens, target).pop() {
            self.take(run, Kind::Setting);
            return Some(exactly(target));
        }
        let mut others = self.request.clauses.iter().filter(|clause| !matches!(clause.mood, Mood::Forbids));
        // A plain word of another clause is a scope only beside its noun, or after "in".
        let is_scope = |tokens: &[Token], run: &Range<usize>| {
            tokens.get(run.start).is_some_and(|it| it.form != Form::Word && it.form != Form::Name)
                || self.is_labelled(tokens, run, target)
                || label(tokens, run.start).is_some_and(|it| it.is(Role::Goals))
                || tokens.get(run.end).is_some_and(|it| self.is_noun_of(it, target))
        };
        let names_another =
            self.case.action.targets.iter().filter(|it| it.scope).count() == 1 && self.has_unused_destination();
        let is_named = !names_another
            && others.any(|it| {
                [&it.tokens, &it.aside]
                    .iter()
                    .any(|tokens| self.occurrences(tokens, target).iter().any(|run| is_scope(tokens, run)))
            });
        is_named.then(|| exactly(target)).or_else(|| self.described_scope(target))
    }

    pub(super) fn is_noun_of(&self, token: &Token, target: &Target) -> bool {
        !token.quoted && self.nouns_of(target).iter().any(|noun| self.clause.lexicon.calls(noun, &token.word))
    }

    /// A bare number is an id only beside its noun: file 13 is not e-mail 13. The noun itself names nothing.
    fn is_of_its_kind(&self, tokens: &[Token], run: &Range<usize>, target: &Target) -> bool {
        let Some(token) = tokens.get(run.start) else { return false };
        if !matches!(token.form, Form::Number(_)) {
            return token.form.can_name()
                || run.len() > 1
                || (token.form == Form::Word && !self.is_noun_of(token, target));
        }
        // In "orders 7 and 8" the noun stands before the list.
        let in_list = |token: &Token| token.separates() || matches!(token.form, Form::Number(_));
        let first = tokens.iter().take(run.start).rposition(|token| !in_list(token)).map_or(0, |at| at + 1);
        match label(tokens, first).filter(|label| label.is_content()) {
            Some(label) => self.is_noun_of(label, target),
            None => {
                token.text.starts_with('#')
                    || token.quoted
                    || tokens.iter().take(first).next_back().is_some_and(|it| it.is(Role::Naming))
            }
        }
    }

    /// Whether the words stand where the thing that is acted on does.
    fn is_acted_on(&self, run: &Range<usize>, target: &Target) -> bool {
        let (Some(phrase), action) = (self.phrase_at(run.start), self.case.action) else { return false };
        let tokens = &self.clause.tokens;
        let earlier = || self.phrases.iter().filter(|other| other.span.end <= phrase.span.start);
        let has_later_destination =
            self.phrases.iter().any(|other| other.span.start >= run.end && other.follows(&[Role::Destinations]));
        // "Comment on issue 12 with a link to issue 13" is about 12.
        let has_earlier_rival = !phrase.continues
            && earlier().flat_map(|other| other.span.clone()).any(|at| {
                let is_alike = tokens
                    .get(at)
                    .zip(tokens.get(run.start))
                    .is_some_and(|(other, own)| other.form.is_value() && other.form.is_like(own.form));
                is_alike && !self.is_used(at) && label(tokens, at).is_some_and(|label| self.is_noun_of(label, target))
            });
        if has_earlier_rival || !self.has_right_direction(phrase.preposition, target) {
            return false;
        }
        if phrase.is_direct() {
            // "Save report.txt as PDF" writes another file.
            let is_source = target.kind == Kind::Path
                && has_later_destination
                && !action.moves
                && self.clause.asks_for(&[Intent::Create]);
            return !is_source || action.targets.len() > 1;
        }
        if self.removes() {
            let is_place = phrase.follows(&[Role::Destinations, Role::Sources]) || target.kind == Kind::Path;
            return self.main.is_some() || !is_place;
        }
        if target.kind == Kind::Path {
            let is_written_to = phrase.follows(&[Role::Destinations]) && !has_later_destination;
            return is_written_to || self.main.is_some() || (phrase.follows(&[Role::Goals]) && !action.overwrites);
        }
        // "The title of issue 5" is that issue's, and "a copy of issue 5" is not.
        let is_own_field = || earlier().flat_map(|other| other.span.clone()).all(|at| self.is_accounted_for(at));
        !phrase.follows(&[Role::Sources]) || action.effect == Effect::Spend || self.main.is_some() || is_own_field()
    }

    /// "Delete everything in /tmp/cache", "delete old.txt from /tmp".
    fn in_named_folder(&mut self, target: &Target) -> Option<Rule> {
        let tokens = self.clause.tokens.iter().enumerate();
        let folders = tokens.clone().filter(|(_, token)| token.form == Form::Path && !self.request.bars(token));
        let mut folders = folders.map(|(at, token)| (at, paths::real(&token.text, self.case.machine)));
        let (at, folder) =
            folders.find(|(_, folder)| target.kind == Kind::Path && paths::is_within(&target.value, folder))?;
        let inside = target.value.strip_prefix(&folder)?.strip_prefix('/')?;
        let is_direct = |at: usize| self.phrase_at(at).is_some_and(|phrase| phrase.is_direct());
        let bars_any = self.request.clauses.iter().any(|clause| clause.mood == Mood::Forbids || clause.keeps());
        let picks = |(at, token): &(usize, &Token)| {
            is_direct(*at) && (token.text == inside || token.is(Role::Every) && self.removes() && !bars_any)
        };
        let picked = tokens
            .clone()
            .find(picks)
            .map(|(at, _)| at)
            .or((is_direct(at) && self.removes() && !bars_any).then_some(at))?;
        self.take([picked, at], target.kind);
        self.kind_is_shown = true;
        Some(Rule::Within(folder))
    }

    /// The clause and the one name that "it" or "the file" stands for.
    pub(super) fn antecedent(&self, target: &Target) -> Option<(&'a Clause, Range<usize>)> {
        let is_bare = |phrase: &&phrases::Phrase<'_>| {
            self.words_of(phrase.span.clone()).iter().all(|token| !token.is_content() || self.is_noun_of(token, target))
        };
        let goes_somewhere =
            self.clause.asks_for(&[Intent::Create]) && self.phrases.iter().any(|it| it.follows(&[Role::Destinations]));
        let mut own = self
            .phrases
            .iter()
            .filter(|it| if goes_somewhere { it.follows(&[Role::Destinations]) } else { it.is_direct() });
        let words = match own.next() {
            Some(phrase) => self.words_of(Some(phrase).filter(is_bare)?.span.clone()),
            None if self.clause.asks_for(&[Intent::Reply]) || self.clause.verb.as_ref()?.is(Role::Pronouns) => &[],
            None => return None,
        };
        // A pronoun reaches back one clause, and a noun to the last one that names anything.
        let reach = if words.iter().any(Token::is_content) { 3 } else { 1 };
        for clause in self.request.clauses.iter().take(self.position).rev().take(reach) {
            let is_another_target = |run: &Range<usize>| {
                let mut others = self.case.checked.targets.iter().filter(|other| other.argument != target.argument);
                others.any(|other| self.occurrences(&clause.tokens, other).contains(run))
                    && !self.occurrences(&clause.tokens, target).contains(run)
            };
            let is_noun = |run: &Range<usize>| {
                run.len() == 1 && clause.tokens.get(run.start).is_some_and(|it| self.is_noun_of(it, target))
            };
            let is_such = |run: &Range<usize>| {
                let beside = [label(&clause.tokens, run.start), clause.tokens.get(run.end)];
                beside.into_iter().flatten().any(|it| self.is_noun_of(it, target))
                    || clause.tokens.get(run.start).is_some_and(|it| it.form == Form::Path)
            };
            let mut names = phrases::names(&clause.tokens)
                .into_iter()
                .filter(|run| !is_another_target(run) && !is_noun(run) && (reach == 1 || is_such(run)));
            let Some(name) = names.next() else { continue };
            // In "find the web-3 logs and delete them", web-3 only says which logs.
            let describes =
                clause.tokens.get(name.end).is_some_and(|next| next.is_content() && !self.is_noun_of(next, target));
            let is_sound = matches!(clause.mood, Mood::Asks | Mood::States | Mood::Conditional);
            return (is_sound && names.next().is_none() && !describes).then_some((clause, name));
        }
        None
    }

    fn referred_to(&mut self, target: &Target) -> Option<Rule> {
        let (clause, name) = self.antecedent(target)?;
        if !self.occurrences(&clause.tokens, target).contains(&name)
            || !self.is_of_its_kind(&clause.tokens, &name, target)
        {
            return self.record_named(clause.tokens.get(name)?, target);
        }
        let is_path = target.kind == Kind::Path && clause.tokens.get(name.start)?.form == Form::Path;
        self.kind_is_shown |=
            is_path || label(&clause.tokens, name.start).is_some_and(|it| self.is_noun_of(it, target));
        Some(exactly(target))
    }

    /// "Cancel my order", and "the order number is 4711" or, in a later turn, just "4711".
    fn stated_id(&mut self, target: &Target) -> Option<Rule> {
        let tokens = &self.clause.tokens;
        let is_id = |tokens: &[Token], at: usize| label(tokens, at).is_some_and(|it| self.is_noun_of(it, target));
        if phrases::names(tokens).iter().any(|run| is_id(tokens, run.start) && !self.is_used(run.start)) {
            return None;
        }
        let mut stated = Vec::new();
        for clause in self.statements() {
            let is_bare =
                clause.turn > self.clause.turn && clause.tokens.iter().filter(|it| it.is_content()).count() == 1;
            for run in phrases::names(&clause.tokens) {
                let ends = !clause.tokens.iter().skip(run.end).any(Token::is_content);
                if ends
                    && (is_bare || is_id(&clause.tokens, run.start) || self.is_labelled(&clause.tokens, &run, target))
                {
                    stated.push(self.occurrences(&clause.tokens, target).contains(&run));
                }
            }
        }
        let is_open = Name::of_argument(&target.argument).is_id || target.kind == Kind::Object;
        (is_open && !stated.is_empty() && !stated.contains(&false)).then(|| exactly(target))
    }

    /// "Mail Bob the notes, and attach plan.pdf."
    fn attached(&self, target: &Target) -> Option<Rule> {
        let mut attaching =
            self.request.clauses.iter().filter(|it| it.mood == Mood::Asks && it.asks_for(&[Intent::Attach]));
        let is_attached = attaching.any(|clause| !self.occurrences(&clause.tokens, target).is_empty());
        (target.kind == Kind::Attachment && is_attached).then(|| exactly(target))
    }
}
