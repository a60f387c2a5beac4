//! Whether a booking is for the days that the user asked for.

use sayso_action::values::{Date, MONTHS};
use sayso_action::{Action, values};
use sayso_manifest::{Name, VOCABULARY};

use super::case::Case;

/// The model works out "on Friday" or "next week", so a date that the user did not spell may be this many days ahead.
const SOON: i64 = 14;
const COUNTS: [&str; 9] = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

impl Case<'_> {
    pub fn fits_dates(&self, action: &Action) -> bool {
        let mut dates = Vec::new();
        for content in &action.content {
            let is_time_of_day = content.text.len() <= 8 && content.text.contains(':');
            match Date::parse(&content.text) {
                Some(date) => dates.push(date),
                None if !is_time_of_day
                    && VOCABULARY.argument_names.dates.has(&Name::of_argument(&content.argument).noun)
                    && !values::words(&content.text).all(|word| self.has_word(word)) =>
                {
                    return false;
                }
                None => {}
            }
        }
        let Some(first) = dates.iter().min().copied() else { return true };
        let months = MONTHS.map(|names| names.split(' ').any(|name| self.has_word(name)));
        let ahead = |date: Date| date.number() - i64::try_from(self.now / 86_400).unwrap_or_default();
        let is_spelt = |date: Date| {
            let is_month = match months.contains(&true) {
                true => months.get(usize::from(date.month) - 1) == Some(&true),
                false => self.has_number(date.month),
            };
            is_month && self.has_number(date.day) && (ahead(date) <= 366 || self.has_number(date.year))
        };
        (is_spelt(first) || (!months.contains(&true) && ahead(first) <= SOON))
            && dates.into_iter().all(|date| is_spelt(date) || self.has_nights(date.number() - first.number()))
    }

    fn has_word(&self, word: &str) -> bool {
        self.request.says(self.digester.value(word))
    }

    fn has_number(&self, number: u16) -> bool {
        let forms = ["", "st", "nd", "rd", "th", "er"].map(|ending| format!("{number}{ending}"));
        forms.iter().chain([&format!("{number:02}")]).any(|form| self.has_word(form))
    }

    /// Whether the request allows for a stay of this length.
    fn has_nights(&self, nights: i64) -> bool {
        let count = usize::try_from(nights - 2).ok().and_then(|at| COUNTS.get(at));
        let is_counted = self.has_word(&nights.to_string()) || count.is_some_and(|count| self.has_word(count));
        nights <= 1
            || (is_counted && ["nights", "days"].into_iter().any(|unit| self.has_word(unit)))
            || (nights <= 3 && self.has_word("weekend"))
            || (nights <= 7 && self.has_word("week"))
    }
}
