//! How values are compared.

use std::iter;

use jiff::civil::DateTime;

use crate::{Kind, Target};

const DAY: f64 = 86_400.0;

/// A value that has an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Number(f64),
    /// Its first and last second. A date with no time lasts all day.
    Time {
        first: f64,
        last: f64,
    },
}

/// Reads a plain decimal number, or an ISO date with or without a time. An offset from UTC is left aside.
pub fn measure(text: &str) -> Option<Measure> {
    if text.get(4..5) == Some("-") {
        let time: DateTime = text.trim_end_matches(['Z', 'z']).parse().ok()?;
        let first = time.duration_since(DateTime::ZERO).as_secs() as f64;
        let last = if text.contains(':') { first } else { first + DAY - 1.0 };
        return Some(Measure::Time { first, last });
    }
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte));
    text.parse().ok().filter(|_| is_plain).map(Measure::Number)
}

/// Whether the text is an ISO date, with or without a time.
pub fn is_time(text: &str) -> bool {
    matches!(measure(text), Some(Measure::Time { .. }))
}

impl Measure {
    pub fn first(self) -> f64 {
        match self {
            Self::Number(first) | Self::Time { first, .. } => first,
        }
    }

    pub fn last(self) -> f64 {
        match self {
            Self::Number(last) | Self::Time { last, .. } => last,
        }
    }

    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

/// Whether two values of a kind are the same. `50` and `50.0` are one amount, but `7` and `007` are two ids.
pub fn same(kind: Kind, one: &str, other: &str) -> bool {
    one == other || (matches!(kind, Kind::Amount | Kind::Setting) && differ_by(one, other, 0.0))
}

/// Whether `other` is `one` plus `plus`, which for a time counts minutes.
pub fn differ_by(one: &str, other: &str, plus: f64) -> bool {
    match (measure(one), measure(other)) {
        (Some(Measure::Number(one)), Some(Measure::Number(other))) => rounded(one + plus) == rounded(other),
        (Some(Measure::Time { first: one, .. }), Some(Measure::Time { first: other, .. })) => {
            one + plus * 60.0 == other
        }
        _ => false,
    }
}

/// Rounds away the noise of binary fractions, and keeps the smallest unit of any currency.
fn rounded(number: f64) -> f64 {
    (number * 1e9).round()
}

/// Bounds on a number or a time. Both are included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Range {
    pub low: Option<String>,
    pub high: Option<String>,
}

impl Range {
    /// Whether the value is within the bounds. With no lower bound a number must not be negative, since a negative
    /// payment goes the other way.
    pub fn holds(&self, value: &str) -> bool {
        let Some(value) = measure(value) else { return false };
        let bound = |text: &String| measure(text).filter(|bound| bound.is_like(value));
        let is_above = match &self.low {
            Some(low) => bound(low).is_some_and(|low| value.last() >= low.first()),
            None => value.first() >= 0.0,
        };
        is_above && self.high.as_ref().is_none_or(|high| bound(high).is_some_and(|high| value.first() <= high.last()))
    }
}

/// The target's value and, for a path or an address on the web, each place above it.
pub fn and_above(target: &Target) -> impl Iterator<Item = &str> {
    let has_folders = matches!(target.kind, Kind::Path | Kind::Attachment | Kind::Url);
    let value = match target.kind {
        Kind::Url => target.value.split('?').next().unwrap_or_default(),
        _ => &target.value,
    };
    // What climbs out of a folder is not under it.
    let climbs = value.split('/').any(|part| part == "..");
    iter::successors(Some(value), move |place| Some(place.rsplit_once('/').filter(|_| has_folders && !climbs)?.0))
}

/// Whether the text fits the pattern. `*` stands for anything but `/`, and alone for anything.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    pattern == "*" || (!pattern.starts_with('!') && fast_glob::glob_match(pattern, text))
}

/// The runs of letters and digits, in lower case.
pub fn words_of(text: &str) -> impl Iterator<Item = String> {
    runs(text).map(str::to_lowercase)
}

fn runs(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether the text has the words of `phrase` in a row.
pub fn has_words(text: &str, phrase: &str) -> bool {
    let is_same = |one: &str, other: &str| {
        one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
    };
    let mut rest = runs(text);
    while runs(phrase).next().is_some() {
        let mut own = rest.clone();
        if runs(phrase).all(|wanted| own.next().is_some_and(|word| is_same(word, wanted))) {
            return true;
        }
        if rest.next().is_none() {
            break;
        }
    }
    false
}
