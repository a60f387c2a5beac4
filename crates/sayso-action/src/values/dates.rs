//! Calendar dates, as tools and people write them.

/// Each month's names, in the languages that spell them out.
pub const MONTHS: [&str; 12] = [
    "january jan enero janvier januar janeiro",
    "february feb febrero février februar fevereiro",
    "march mar marzo mars märz março",
    "april apr abril avril",
    "may mayo mai maio",
    "june jun junio juin juni junho",
    "july jul julio juillet juli julho",
    "august aug agosto août",
    "september sep sept septiembre septembre setembro",
    "october oct octubre octobre oktober outubro",
    "november nov noviembre novembre novembro",
    "december dec diciembre décembre dezember dezembro",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    pub year: u16,
    pub month: u16,
    pub day: u16,
}

impl Date {
    /// Reads an ISO date, with or without a time.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().splitn(4, ['-', 'T', ' ']).map(|number| number.parse::<u16>().ok());
        let (year, month, day) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let is_date = year >= 1000 && (1..=12).contains(&month) && (1..=31).contains(&day) && text.len() <= 40;
        is_date.then_some(Self { year, month, day })
    }

    /// The days since 1 January 1970.
    pub fn number(self) -> i64 {
        // In a year that starts in March, the leap day comes last.
        let (year, month) = (i64::from(self.year) - i64::from(self.month < 3), (i64::from(self.month) + 9) % 12);
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + i64::from(self.day) - 719_469
    }
}

#[cfg(test)]
mod tests {
    use super::Date;

    #[test]
    fn counts_days_as_the_clock_does() {
        let numbers = ["1970-01-01", "2024-02-29T23:00:00Z", "2024-03-01 08:00", "2024-13-01", "555-10-20"];
        let expected = [Some(0), Some(19_782), Some(19_783), None, None];
        assert_eq!(numbers.map(|text| Date::parse(text).map(Date::number)), expected);
    }
}
