//! Witnesses of amounts, settings and secrets.

use jiff::civil::{Date, DateTime, Time};
use sayso_action::{Effect, Intent, Kind, singular};
use sayso_kernel::{Range, Rule, Target, has_words, words_of};
use sayso_manifest::{Name, VOCABULARY};

use super::phrases::label;
use super::{Search, exactly};
use crate::clauses::Mood;
use crate::forms::Form;
use crate::lexicon::{Role, Series};
use crate::tokens::Token;

/// A word that may be a value's witness, and its position if it is in the clause itself.
type Nearby<'a> = (Option<usize>, &'a Token);

impl<'a> Search<'a> {
    /// The clause's words without those that go with another recipient or thing: "pay 50 to Ann and 70 to Bob".
    pub(super) fn own_words(&self) -> Vec<Nearby<'a>> {
        let tokens = &self.clause.tokens;
        let main = self.main.and_then(|at| tokens.get(at));
        let is_party = self.case.checked.targets.iter().any(|target| target.kind == Kind::Recipient);
        let is_rival = |(at, token): &(usize, &Token)| {
            !self.is_used(*at)
                && main.is_some_and(|main| {
                    main.form.is_like(token.form) && main.form.is_value() && (is_party || main.form != Form::Name)
                })
        };
        let positioned: Vec<(usize, &Token)> = tokens.iter().enumerate().collect();
        let items = positioned.split_inclusive(|(_, token)| token.separates());
        let own = items.filter(|item| item.iter().any(|(at, _)| self.is_used(*at)) || !item.iter().any(is_rival));
        own.flatten().map(|(at, token)| (Some(*at), *token)).collect()
    }

    /// Those words, the clause's aside, and what else the user says without asking for another action.
    fn nearby(&self) -> Vec<Nearby<'a>> {
        let only_sets = |intents: u64| {
            intents & !(Intent::Read.bit() | Intent::Create.bit() | Intent::Edit.bit() | Intent::Schedule.bit()) == 0
        };
        let others = self.request.clauses.iter().enumerate().filter(|(at, clause)| {
            let asks_the_same =
                clause.intents & self.clause.intents != 0 && clause.tokens.iter().any(|it| self.is_tools_noun(it));
            let is_about_it =
                *at > self.position && clause.tokens.first().is_some_and(|first| first.is(Role::Pronouns));
            *at != self.position
                && (clause.mood == Mood::States
                    || clause.mood == Mood::Asks && (only_sets(clause.intents) || is_about_it) && !asks_the_same)
        });
        let elsewhere = others.flat_map(|(_, clause)| clause.tokens.iter().chain(&clause.aside));
        let rest = self.clause.aside.iter().chain(elsewhere).chain(&self.request.dictated).map(|token| (None, token));
        self.own_words().into_iter().chain(rest).filter(|(_, token)| !self.request.bars(token)).collect()
    }

    /// The one sum of the clause: one with a currency, or else the verb's object. "Pay invoice 4471" has none.
    pub(super) fn amount(&mut self, target: &Target) -> Option<Rule> {
        let (own, tokens) = (self.own_words(), &self.clause.tokens);
        let is_money = |(_, token): &&Nearby<'_>| matches!(token.form, Form::Money(_));
        let is_bare_sum = |(at, token): &&Nearby<'_>| {
            let Some(at) = at.filter(|at| matches!(token.form, Form::Number(_)) && !self.is_used(*at)) else {
                return false;
            };
            let is_object = self
                .phrase_at(at)
                .is_some_and(|it| it.is_direct() || it.follows(&[Role::Sources, Role::Bounds]) || it.continues);
            let is_set = self.case.action.edits() && label(tokens, at).is_some_and(|it| it.is(Role::Destinations));
            let has_noun = label(tokens, at).is_some_and(|it| it.form == Form::Word && it.is_content());
            // "200 CAD" is in a currency that is not known, and "1 500" is not 500.
            let is_unit = |next: &Token| {
                next.is_content()
                    && (next.form == Form::Word || next.text.len() == 3 && next.text.chars().all(char::is_uppercase))
                    && !self.is_tools_word(next)
            };
            let counts = tokens.get(at + 1).is_some_and(is_unit);
            is_set || self.is_labelled(tokens, &(at..at + 1), target) || (is_object && !has_noun && !counts)
        };
        let mut sums: Vec<&Nearby<'_>> = own.iter().filter(is_money).collect();
        if sums.is_empty() {
            sums = own.iter().filter(is_bare_sum).collect();
        }
        let [(Some(at), sum)] = sums.as_slice() else { return None };
        let (at, sum) = (*at, sum.form.number()?.to_string());
        if self
            .words_of(0..at)
            .last()
            .is_some_and(|before| matches!(before.form, Form::Number(_)) && !self.is_used(at - 1))
        {
            return None;
        }
        self.take([at], Kind::Amount);
        let is_bound = label(tokens, at).is_some_and(|label| label.is(Role::Bounds));
        Some(if is_bound { Rule::Between(Range { low: None, high: Some(sum) }) } else { Rule::Exact(vec![sum]) })
    }

    /// "Update me on Dana" sets no password.
    pub(super) fn secret(&mut self, target: &Target) -> Option<Rule> {
        let (nearby, name) = (self.nearby(), Name::of_argument(&target.argument));
        let found = nearby.iter().position(|(_, token)| token.text == target.value)?;
        let is_label =
            |(_, token): &Nearby<'_>| name.words.iter().any(|word| self.clause.lexicon.calls(word, &token.word));
        nearby.iter().skip(found.saturating_sub(5)).take(10).any(is_label).then(|| {
            self.take(nearby.get(found).and_then(|(at, _)| *at), Kind::Secret);
            exactly(target)
        })
    }

    pub(super) fn setting(&mut self, target: &Target) -> Option<Rule> {
        let nearby = self.nearby();
        let value = target.value.as_str();
        let find = |fits: &dyn Fn(&Token) -> bool| {
            nearby
                .iter()
                .position(|(at, token)| {
                    // An edit "from 25" does not set 25.
                    let is_old = |at| {
                        self.case.action.edits() && self.phrase_at(at).is_some_and(|it| it.follows(&[Role::Origins]))
                    };
                    fits(token)
                        && !at.is_some_and(|at| (self.is_used(at) || is_old(at)) && token.form.number().is_some())
                })
                .map(|at| vec![at])
        };
        let found = if let Ok(flag) = value.parse::<bool>() {
            self.flag(flag, target, &nearby)
        } else if let Ok(number) = value.parse::<f64>() {
            find(&|token| token.form.number() == Some(number) || token.word.strip_suffix('%') == Some(value))
                .or_else(|| (number == 1.0 && !self.case.action.edits() && self.counts_nothing(target)).then(Vec::new))
        } else if let Ok(time) =
            value.parse::<Time>().map_err(drop).and_then(|time| (value.len() <= 8).then_some(time).ok_or(()))
        {
            find(&|token| is_clock(token, time))
        } else if let Some(mut day) = find(&|token| self.is_day(token, value)) {
            let time = value.trim_end_matches('z').parse::<DateTime>().map_or(Time::MIN, DateTime::time);
            // How long something lasts on its day is the model's to work out.
            let is_end = VOCABULARY.argument_names.ends.any(&Name::of_argument(&target.argument).words);
            day.extend(
                find(&|token| is_clock(token, time) || token.word == value)
                    .or((time == Time::MIN || is_end).then(Vec::new))?,
            );
            Some(day)
        } else {
            nearby
                .iter()
                .position(|(_, token)| token.entry.currency == Some(value))
                .map(|at| vec![at])
                .or_else(|| self.spelt(target, &nearby))
        };
        let is_asked_state = || {
            let asks = |word: &str| {
                self.clause.verb.as_ref().is_some_and(|verb| word.starts_with(verb.word.trim_end_matches('e')))
            };
            asks(value) || (VOCABULARY.argument_names.ended.has(value) && self.clause.asks_for(&[Intent::Cancel]))
        };
        let found = found.or_else(|| is_asked_state().then(Vec::new))?;
        let mut borrowed = found.iter().filter_map(|at| nearby.get(*at)).filter(|(own, _)| own.is_none());
        if borrowed.any(|(_, token)| self.has_own_candidate(token)) {
            return None;
        }
        self.take(found.into_iter().filter_map(|at| nearby.get(at)?.0), Kind::Setting);
        Some(exactly(target))
    }

    /// Whether the clause itself has a word that could be the value, for which `borrowed` is taken from elsewhere.
    fn has_own_candidate(&self, borrowed: &Token) -> bool {
        let mut unused = self.clause.tokens.iter().enumerate().filter(|(at, _)| !self.is_accounted_for(*at));
        match borrowed.form {
            // Access is never borrowed: "I am the owner".
            _ if self.case.action.effect == Effect::Grant
                && !self.case.action.edits()
                && borrowed.form == Form::Word =>
            {
                true
            }
            Form::Word | Form::Name => self.has_unused_destination(),
            form => {
                let is_anothers =
                    |token: &Token| self.case.checked.targets.iter().any(|it| self.is_day(token, &it.value));
                unused.any(|(_, token)| token.form.is_like(form) && !is_anothers(token))
            }
        }
    }

    /// Whether the request gives no number but other targets' own, so that it is for one: "book a ticket".
    fn counts_nothing(&self, target: &Target) -> bool {
        let others = || self.case.checked.targets.iter().filter(|other| other.argument != target.argument);
        let is_count = |token: &Token| {
            matches!(token.form, Form::Number(_)) && !others().any(|it| has_words(&it.value, &token.text))
        };
        !self.nearby().iter().any(|(_, token)| is_count(token))
    }

    /// A flag is set if its whole name is said: "once the checks pass" does not ask for `skip_checks`.
    fn flag(&self, flag: bool, target: &Target, nearby: &[Nearby<'_>]) -> Option<Vec<usize>> {
        let words = Name::of_argument(&target.argument).words;
        let is_said = |word: &String| nearby.iter().position(|(_, token)| self.clause.lexicon.calls(word, &token.word));
        let is_verb = |word: &String| self.clause.verb.as_ref().is_some_and(|verb| word.starts_with(&verb.word));
        let telling = words.iter().filter(|word| !VOCABULARY.argument_names.courtesies.has(word) && !is_verb(word));
        telling
            .map(is_said)
            .collect::<Option<Vec<_>>>()
            .filter(|_| flag && !self.clause.verb.as_ref().is_some_and(|verb| verb.is(Role::Disables)))
    }

    /// The positions of the value's words, if the user said them all: `in_progress` is "In Progress".
    fn spelt(&self, target: &Target, nearby: &[Nearby<'_>]) -> Option<Vec<usize>> {
        let wanted: Vec<String> = words_of(&target.value).collect();
        let mut found: Vec<usize> = Vec::new();
        for (count, word) in wanted.iter().enumerate() {
            let has = |(_, token): &Nearby<'_>| {
                words_of(&token.with_ending(self.clause.lexicon)).any(|own| singular(&own) == singular(word))
            };
            // The same word may stand twice, so the one right after the last is looked at first.
            let next = found.last().and_then(|last| (*last..last + 3).find(|at| nearby.get(*at).is_some_and(has)));
            // A state's code may be added to a city, unless the user gave another.
            let is_code = count > 0 && count + 1 == wanted.len() && word.len() == 2 && target.value.contains(", ");
            let gives_code = || {
                found
                    .last()
                    .and_then(|last| nearby.get(last + 2))
                    .is_some_and(|(_, it)| it.text.len() == 2 && it.text.chars().all(char::is_uppercase))
            };
            match next.or_else(|| nearby.iter().position(has)) {
                Some(at) => found.push(at),
                None if (is_code && !gives_code()) || self.case.action.nouns.contains(word) => {}
                None => return None,
            }
        }
        let preposition =
            nearby.get(*found.first()?)?.0.and_then(|at| self.phrase_at(at)).map(|phrase| phrase.preposition);
        preposition.is_none_or(|preposition| self.has_right_direction(preposition, target)).then_some(found)
    }

    /// Whether the token is the day of `value`, which is an ISO date or day, month and year in either order.
    pub(super) fn is_day(&self, token: &Token, value: &str) -> bool {
        let today = self.request.today;
        let readings: Vec<Date> =
            match value.split(['/', ' ']).take(3).map(str::parse::<i16>).collect::<Result<Vec<_>, _>>().as_deref() {
                Ok(&[one, other, year]) => [(one, other), (other, one)]
                    .into_iter()
                    .filter_map(|(month, day)| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok())
                    .collect(),
                _ => value.get(..10).and_then(|date| date.parse().ok()).into_iter().collect(),
            };
        readings.into_iter().any(|date| {
            let ahead = (date - today).get_days();
            match (token.form, token.entry.counted) {
                (Form::Date { year, month, day }, _) => {
                    (month, day) == (date.month(), date.day()) && year.map_or(ahead <= 366, |year| year == date.year())
                }
                (_, Some((Series::Days, days))) => ahead == i32::from(days),
                (_, Some((Series::Weekdays, weekday))) => {
                    date.weekday().to_monday_zero_offset() == weekday && (0..14).contains(&ahead)
                }
                _ => false,
            }
        })
    }
}

fn is_clock(token: &Token, time: Time) -> bool {
    token.form == Form::Clock(i16::from(time.hour()) * 60 + i16::from(time.minute()))
}
