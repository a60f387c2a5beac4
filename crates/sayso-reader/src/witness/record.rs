//! Witnesses of a thing that the user describes. The reader writes a selector, and the kernel sees whether it picks.

use sayso_action::{Effect, Intent, Kind};
use sayso_kernel::{
    Condition, Field, Listing, Pick, Range, Record, Rule, Selector, Target, Test, has_words, is_time, words_of,
};
use sayso_manifest::VOCABULARY;

use super::Search;
use super::party::tools;
use super::phrases::Phrase;
use crate::forms::Form;
use crate::lexicon::{Role, Series};
use crate::tokens::Token;

/// Ids this long do not repeat between kinds of thing.
const UNIQUE_ID: usize = 12;

impl<'a> Search<'a> {
    /// The listings of the target's kind of thing, and the record in them that the target means.
    fn record_of(&self, target: &Target) -> Option<(Vec<&'a Listing>, &'a Record)> {
        let nouns = self.nouns_of(target);
        let lexicon = self.clause.lexicon;
        let is_of_kind =
            |listing: &Listing| listing.things.iter().any(|thing| nouns.iter().any(|noun| lexicon.calls(noun, thing)));
        let holds = |listing: &'a Listing| listing.records.iter().find(|record| record.keys.contains(&target.value));
        let is_unique = target.value.len() >= UNIQUE_ID || target.kind != Kind::Object;
        let own =
            self.case.listings.iter().find(|listing| (is_unique || is_of_kind(listing)) && holds(listing).is_some())?;
        let alike = self.case.listings.iter().filter(|listing| listing.tool == own.tool || is_of_kind(listing));
        Some((alike.collect(), holds(own)?))
    }

    /// Whether a listing of the tool's kind of thing has each id: "cancel 59XW" is about a booking if 59XW is one.
    pub(super) fn is_listed_as_its_kind(&self) -> bool {
        let is_of_kind =
            |listing: &&Listing| listing.things.last().is_some_and(|thing| self.case.action.nouns.contains(thing));
        let records = || self.case.listings.iter().filter(is_of_kind).flat_map(|listing| &listing.records);
        let mut ids = self.case.checked.targets.iter().filter(|target| target.kind == Kind::Object).peekable();
        ids.peek().is_some() && ids.all(|id| records().any(|record| record.keys.contains(&id.value)))
    }

    /// The record that the words of one phrase describe, with those of the phrases after it.
    pub(super) fn described_record(&mut self, target: &Target) -> Option<Rule> {
        let (listings, record) = self.record_of(target)?;
        let clause = self.clause;
        let puts = clause.asks_for(&[Intent::Create, Intent::Reply, Intent::Invite]) || self.main.is_some();
        let has_destination = self.phrases.iter().any(|phrase| phrase.follows(&[Role::Destinations]));
        let goal = if has_destination { Role::Destinations } else { Role::Goals };
        let may_start = |phrase: &Phrase<'_>| match phrase.is_direct() {
            true => !(clause.asks_for(&[Intent::Create]) && has_destination),
            false => puts && phrase.follows(&[goal]),
        };
        let starts: Vec<usize> =
            (0..self.phrases.len()).filter(|at| self.phrases.get(*at).is_some_and(may_start)).collect();
        let described = starts.into_iter().find_map(|start| self.description(start, record, target))?;
        let words: Vec<&Token> = described.iter().filter_map(|at| clause.tokens.get(*at)).collect();
        let selector = Selector { pick: self.pick(record, target), ..self.selector(&words, listings, record) };
        self.take(described, target.kind);
        self.kind_is_shown = true;
        Some(Rule::Select(selector))
    }

    /// "The first meeting" is picked by its time, if it has just one besides its end.
    fn pick(&self, record: &Record, target: &Target) -> Pick {
        let is_end = |name: &str| name.split(' ').any(|word| VOCABULARY.argument_names.ends.has(word));
        let times: Vec<_> = record.fields.iter().filter(|(name, value)| is_time(value) && !is_end(name)).collect();
        let mut phrases = self.phrases.iter().map(|phrase| self.words_of(phrase.span.clone()));
        let own = phrases.find(|words| words.iter().any(|word| self.is_noun_of(word, target))).unwrap_or_default();
        match times.as_slice() {
            [(name, _)] if own.iter().any(|word| word.is(Role::Earliest)) => Pick::Least(Field::named(name)),
            [(name, _)] if own.iter().any(|word| word.is(Role::Latest)) => Pick::Greatest(Field::named(name)),
            _ => Pick::Only,
        }
    }

    /// The positions of the words that the record holds, from the phrase `start` on. None if that phrase is about something else.
    fn description(&self, start: usize, record: &Record, target: &Target) -> Option<Vec<usize>> {
        let mut described = Vec::new();
        for (at, phrase) in self.phrases.iter().enumerate().skip(start) {
            let words = phrase.span.clone().zip(self.words_of(phrase.span.clone()));
            let open = words.filter(|(at, token)| token.is_content() && !self.is_used(*at) && !token.is_ordinal());
            let (held, others): (Vec<_>, Vec<_>) =
                open.partition(|(_, token)| !self.is_noun_of(token, target) && self.condition(token, record).is_some());
            let is_about_it = others.iter().all(|(at, _)| self.is_accounted_for(*at));
            let sets_value = at > start && phrase.follows(&[Role::Destinations]) && self.case.action.edits();
            if sets_value
                || (at > start && phrase.continues && held.is_empty())
                || (!is_about_it && described.is_empty())
            {
                break;
            }
            described.extend(held.into_iter().filter(|_| is_about_it).map(|(at, _)| at));
        }
        (!described.is_empty()).then_some(described)
    }

    /// The record that an earlier clause names.
    pub(super) fn record_named(&mut self, name: &[Token], target: &Target) -> Option<Rule> {
        let (listings, record) = self.record_of(target)?;
        name.iter().all(|token| self.condition(token, record).is_some()).then(|| {
            self.kind_is_shown = true;
            Rule::Select(self.selector(&name.iter().collect::<Vec<_>>(), listings, record))
        })
    }

    /// The project or calendar whose whole name stands in the clause.
    pub(super) fn described_scope(&mut self, target: &Target) -> Option<Rule> {
        let (listings, record) = self.record_of(target)?;
        let (_, label) = record.fields.first()?;
        let name = Target { value: label.clone(), ..target.clone() };
        let run = self.occurrences(&self.clause.tokens, &name).pop()?;
        let rule =
            Rule::Select(self.selector(&self.words_of(run.clone()).iter().collect::<Vec<_>>(), listings, record));
        self.take(run, Kind::Setting);
        Some(rule)
    }

    /// The condition that the token puts, if the record meets it.
    fn condition(&self, token: &Token, record: &Record) -> Option<Condition> {
        if matches!(token.form, Form::Date { .. })
            || matches!(token.entry.counted, Some((Series::Days | Series::Weekdays, _)))
        {
            let is_that_day = |(_, value): &&(String, String)| is_time(value) && self.is_day(token, value);
            let (name, time) = record.fields.iter().find(is_that_day)?;
            let day = time.get(..10).map(str::to_owned);
            return Some(Condition {
                field: Field::named(name),
                test: Test::Between(Range { low: day.clone(), high: day }),
            });
        }
        // A number is in too many fields to tell anything by itself.
        let (fields, field) = match token.form {
            Form::Number(_) => (record.fields.get(..1)?, Field::named("label")),
            _ => (record.fields.as_slice(), Field::default()),
        };
        let is_held = !self.request.bars(token) && fields.iter().any(|(_, value)| has_words(value, &token.text));
        is_held.then(|| Condition { field, test: Test::Has(vec![token.text.clone()]) })
    }

    fn selector(&self, words: &[&Token], listings: Vec<&Listing>, record: &Record) -> Selector {
        let mut conditions: Vec<Condition> = words.iter().filter_map(|token| self.condition(token, record)).collect();
        // "Budget" is the file of that very name, although "Budget Review" has the word too.
        let spelt = words.iter().map(|token| token.text.as_str()).collect::<Vec<_>>().join(" ");
        let is_whole_name =
            self.case.action.effect <= Effect::Send || words.iter().all(|word| word.quoted || word.form == Form::Path);
        if is_whole_name
            && record.fields.iter().any(|(name, label)| name == "label" && words_of(label).eq(words_of(&spelt)))
        {
            conditions.push(Condition { field: Field::named("label"), test: Test::Is(vec![spelt]) });
        }
        Selector { from: tools(listings.into_iter()), conditions, ..Selector::default() }
    }
}
