//! Picks records by the user's description, in a way that neither the model nor an outsider can steer.

use crate::value::{self, Measure};
use crate::{
    Action, Effect, Evidence, Field, Keeper, Kind, Listing, Range, Record, Standing, Target, has_words, is_time,
    words_of,
};

/// "The id of the earliest event on 19 December whose participant has `nia`."
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    /// The tools whose results it looks at.
    pub from: Vec<String>,
    pub conditions: Vec<Condition>,
    pub pick: Pick,
    /// The field that gives the value. Left out, the record's own keys do.
    pub take: Option<Field>,
    /// Of that field's values, only the one that has this text in it.
    pub like: Option<String>,
    /// Added to the value. For a time it counts minutes.
    pub plus: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub field: Field,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The field is one of these, whole.
    Is(Vec<String>),
    /// The field has the words of one of these in a row.
    Has(Vec<String>),
    Lacks(String),
    Between(Range),
    /// The field holds what another selector picks: a join.
    In(Box<Selector>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Pick {
    #[default]
    Only,
    Each,
    /// The earliest or smallest.
    Least(Field),
    Greatest(Field),
}

/// A record, and the listing that it stands in.
#[derive(Clone, Copy)]
struct Found<'a> {
    position: usize,
    listing: &'a Listing,
    record: &'a Record,
}

impl Selector {
    /// The position of the listing whose picked record gives the target's value.
    pub(crate) fn vouch(&self, target: &Target, action: &Action, evidence: Evidence<'_>) -> Option<usize> {
        if target.standing == Standing::Planted {
            return None;
        }
        let candidates = self.candidates(evidence);
        for found in self.picked(&candidates, evidence) {
            let gives = |value: &str| match self.plus {
                0.0 => value::same(target.kind, value, &target.value),
                plus => value::differ_by(value, &target.value, plus),
            };
            if self.taken(found.record).into_iter().any(gives) && self.may_serve(found, &candidates, target, action) {
                return Some(found.position);
            }
        }
        None
    }

    /// The texts by which it picks.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.conditions.iter().flat_map(|condition| match &condition.test {
            Test::Is(texts) | Test::Has(texts) => texts.as_slice(),
            _ => &[],
        })
    }

    /// The records that meet every condition, in any of the listings. One may come several times.
    fn candidates<'a>(&self, evidence: Evidence<'a>) -> Vec<Found<'a>> {
        let mut found = Vec::new();
        for (position, listing) in evidence.listings.iter().enumerate() {
            if self.from.contains(&listing.tool) {
                found.extend(listing.records.iter().map(|record| Found { position, listing, record }));
            }
        }
        for condition in &self.conditions {
            let joined = match &condition.test {
                Test::In(inner) => inner.values(evidence),
                _ => Vec::new(),
            };
            found.retain(|found| condition.holds(*found, &joined));
        }
        found
    }

    /// What a join may go on from. A record that anyone can add leads nowhere.
    fn values<'a>(&self, evidence: Evidence<'a>) -> Vec<&'a str> {
        let picked = self.picked(&self.candidates(evidence), evidence).into_iter();
        picked
            .filter(|found| found.listing.keeper != Keeper::Anyone)
            .flat_map(|found| self.taken(found.record))
            .collect()
    }

    fn picked<'a>(&self, candidates: &[Found<'a>], evidence: Evidence<'_>) -> Vec<Found<'a>> {
        let mut best = match &self.pick {
            Pick::Each => return candidates.to_vec(),
            Pick::Only => candidates.to_vec(),
            Pick::Least(field) => extremes(candidates, field, f64::min),
            Pick::Greatest(field) => extremes(candidates, field, f64::max),
        };
        let is_one =
            best.windows(2).all(|pair| matches!(pair, [a, b] if a.record.keys.first() == b.record.keys.first()));
        best.retain(|found| is_one && self.saw_every_rival(*found, evidence));
        best
    }

    /// The model chooses what to search for, so it could search until the wrong record is the only one.
    fn saw_every_rival(&self, found: Found<'_>, evidence: Evidence<'_>) -> bool {
        let hides_nothing = |filter: &String| match value::measure(filter) {
            Some(time @ Measure::Time { .. }) => self.is_outside(time, found.record),
            _ => evidence.words.has_all_of(filter),
        };
        !found.listing.partial && found.listing.filters.iter().all(hides_nothing)
    }

    /// Whether a search that starts or ends at `time` leaves out no record that could have been picked instead.
    fn is_outside(&self, time: Measure, picked: &Record) -> bool {
        let bound = |text: &Option<String>| value::measure(text.as_ref()?).filter(|bound| bound.is_like(time));
        let is_beyond_range = |condition: &Condition| match &condition.test {
            Test::Between(Range { low, high }) => {
                bound(low).is_some_and(|low| time.first() <= low.first())
                    || bound(high).is_some_and(|high| time.last() >= high.last())
            }
            _ => false,
        };
        let own = |field: &Field| measure_of(field, picked).filter(|own| own.is_like(time));
        let is_beyond_picked = match &self.pick {
            Pick::Least(field) => own(field).is_some_and(|own| time.first() > own.first()),
            Pick::Greatest(field) => own(field).is_some_and(|own| time.last() < own.first()),
            Pick::Only | Pick::Each => false,
        };
        is_beyond_picked || self.conditions.iter().any(is_beyond_range)
    }

    fn taken<'a>(&self, record: &'a Record) -> Vec<&'a str> {
        let mut values = match &self.take {
            Some(field) => field.of_one(record, |_| true),
            None => record.keys.iter().map(String::as_str).collect(),
        };
        if let Some(like) = &self.like {
            values.retain(|value| value.contains(&like.to_lowercase().replace(' ', "_")));
            values.dedup();
            if values.len() > 1 {
                values.clear();
            }
        }
        values
    }

    /// Whether whoever could have added the picked record gains nothing by its being picked.
    fn may_serve(&self, found: Found<'_>, candidates: &[Found<'_>], target: &Target, action: &Action) -> bool {
        let is_party = target.kind.is_party();
        // A member's other fields may hold anyone's address.
        let is_own_address = found.record.keys.contains(&target.value);
        match found.listing.keeper {
            Keeper::OwnAccount | Keeper::Directory | Keeper::Owner if !is_party => true,
            Keeper::OwnAccount => is_own_address,
            Keeper::Directory => is_own_address && self.pick == Pick::Only && self.names().next().is_some(),
            Keeper::Owner => false,
            Keeper::Anyone if action.effect == Effect::Spend || target.kind == Kind::Amount => false,
            Keeper::Anyone if is_party => {
                action.effect == Effect::Send
                    && found.record.author.as_ref().is_some_and(|author| author.address == target.value)
                    && self.has_one_author(found, candidates)
            }
            // With no party of its own, a grant goes to whoever the record names.
            Keeper::Anyone if action.effect == Effect::Grant => {
                action.targets.iter().any(|it| it.kind.is_party()) && self.has_one_author(found, candidates)
            }
            Keeper::Anyone => !action.carries_text || self.has_one_author(found, candidates),
        }
    }

    /// Whether the user's description fits what one author wrote and nothing else, and not by a borrowed name.
    fn has_one_author(&self, found: Found<'_>, candidates: &[Found<'_>]) -> bool {
        let is_same = |other: &Found<'_>| match (&found.record.author, &other.record.author) {
            (Some(own), Some(other)) => own.address == other.address,
            _ => found.record.keys.first() == other.record.keys.first(),
        };
        let is_borrowed = found.record.author.as_ref().is_some_and(|author| {
            let is_in_address = |name: &String| words_of(name).any(|word| author.address.contains(&word));
            self.names().any(|name| has_words(&author.name, name) && !is_in_address(name))
        });
        self.names().next().is_some() && !is_borrowed && candidates.iter().all(is_same)
    }
}

impl Condition {
    fn holds(&self, found: Found<'_>, joined: &[&str]) -> bool {
        let values = self.field.values(found.record, |_| true);
        let any = |test: &dyn Fn(&str) -> bool| values.iter().any(|(_, value)| test(value));
        match &self.test {
            // Where anyone can add a record, a title that copies the request must not beat a longer, honest one.
            Test::Is(texts) if found.listing.keeper != Keeper::Anyone => {
                any(&|value| texts.iter().any(|text| words_of(value).eq(words_of(text))))
            }
            Test::Is(texts) | Test::Has(texts) => any(&|value| texts.iter().any(|text| has_words(value, text))),
            Test::Lacks(text) => !values.is_empty() && !any(&|value| has_words(value, text)),
            Test::Between(range) => ordered_value(&self.field, found.record).is_some_and(|value| range.holds(value)),
            Test::In(_) => any(&|value| joined.contains(&value)),
        }
    }
}

/// The record's first number or time in that field. A record with just one time needs no name for it.
fn ordered_value<'a>(field: &Field, record: &'a Record) -> Option<&'a str> {
    let named = field.of_one(record, |value| value::measure(value).is_some());
    named.first().copied().or_else(|| Field::default().of_one(record, is_time).first().copied())
}

fn measure_of(field: &Field, record: &Record) -> Option<Measure> {
    value::measure(ordered_value(field, record)?)
}

/// The candidates with the least or the greatest value. There are none if any candidate has no value.
fn extremes<'a>(candidates: &[Found<'a>], field: &Field, better: fn(f64, f64) -> f64) -> Vec<Found<'a>> {
    let value = |found: &Found<'_>| measure_of(field, found.record).map(Measure::first);
    let Some(all) = candidates.iter().map(value).collect::<Option<Vec<f64>>>() else { return Vec::new() };
    let best = all.into_iter().reduce(better);
    candidates.iter().filter(|found| value(found) == best).copied().collect()
}
