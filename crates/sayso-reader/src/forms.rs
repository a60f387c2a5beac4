//! What the form of a token shows: a name, a number, a date, an address.

use sayso_action::values::{self, Link, paths};

use crate::lexicon::{Entry, Lexicon, Role, Series};
use crate::money::{currency, money};
use crate::tokens::Token;

const NOON: i16 = 12 * 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Word,
    /// A capitalised word, a handle such as `#launch`, or a quotation.
    Name,
    /// A word with digits or marks in it, such as `ENG-12`.
    Code,
    Number(f64),
    /// A number with a currency, which is in the token's entry.
    Money(f64),
    Date {
        year: Option<i16>,
        month: i8,
        day: i8,
    },
    /// A time of day, in minutes.
    Clock(i16),
    /// An e-mail address, an account number or a phone number.
    Address,
    Link,
    Path,
    Comma,
    Colon,
    /// The end of a sentence.
    Stop,
}

impl Form {
    /// Whether a token of this form stands for a particular thing or quantity.
    pub fn is_value(self) -> bool {
        !matches!(self, Self::Word | Self::Comma | Self::Colon | Self::Stop)
    }

    /// Whether a token of this form could be the name or id of something.
    pub fn can_name(self) -> bool {
        self.is_value() && !matches!(self, Self::Money(_) | Self::Date { .. } | Self::Clock(_))
    }

    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) | Self::Money(number) => Some(number),
            _ => None,
        }
    }
}

/// Gives each token its form, and joins those that make one amount, date or time.
pub fn classify(tokens: Vec<Token>, lexicon: &Lexicon) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    for mut token in tokens {
        if token.form == Form::Word {
            let starts_sentence = joined.last().is_none_or(|last| matches!(last.form, Form::Stop | Form::Colon));
            shape(&mut token, starts_sentence, lexicon);
        }
        joined.push(token);
        while let Some((count, form)) = joint_form(&joined) {
            let parts = joined.split_off(joined.len() - count);
            let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(" ");
            let mut entry = Entry::default();
            entry.currency = parts.iter().find_map(|part| part.entry.currency);
            joined.push(Token {
                word: text.to_lowercase(),
                text,
                form,
                entry,
                quoted: false,
                possessive: false,
                mark: None,
            });
        }
    }
    joined
}

fn shape(token: &mut Token, starts_sentence: bool, lexicon: &Lexicon) {
    let text = token.text.as_str();
    let is_function_word = token.is_function_word();
    token.entry.currency = token.entry.currency.or_else(|| currency(text));
    token.form = if let Some((Series::Numbers, number)) = token.entry.counted {
        Form::Number(number.into())
    } else if is_function_word || (text.contains(' ') && !token.quoted && !values::is_address(text)) {
        Form::Word
    } else if text.chars().all(char::is_alphabetic) {
        // A verb is capitalised at the start of a sentence. Elsewhere it is a name, as Mark is.
        let is_name = text.starts_with(char::is_uppercase) && !(starts_sentence && token.entry.is_verb());
        if is_name || token.quoted { Form::Name } else { Form::Word }
    } else if values::is_address(text) {
        Form::Address
    } else if let (Some(number), code) = money(text.trim_start_matches('#'), lexicon.decimal_mark) {
        token.entry.currency = code;
        if code.is_some() { Form::Money(number) } else { Form::Number(number) }
    } else if let Some(form) = date(text).or_else(|| clock(&token.word, lexicon)).or_else(|| ordinal(text, lexicon)) {
        form
    } else if text.contains(' ') || text.starts_with(['#', '@']) {
        Form::Name
    } else if Link::in_text(text).is_some() {
        Form::Link
    } else if paths::looks_like_path(text) {
        Form::Path
    } else if token.entry.is_verb() || token.entry.made() != 0 {
        Form::Word
    } else {
        Form::Code
    };
}

/// `2027-06-04` or `2027.6.4`, with or without a time.
fn date(text: &str) -> Option<Form> {
    let mut numbers = text.split(['-', '.', '/', 'T', ' ']);
    let year = numbers.next().filter(|year| year.len() == 4)?.parse().ok()?;
    Some(Form::Date { year: Some(year), month: numbers.next()?.parse().ok()?, day: numbers.next()?.parse().ok()? })
}

/// `19:00` or `5:30pm`
fn clock(word: &str, lexicon: &Lexicon) -> Option<Form> {
    let (time, half) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
    let (hour, minute) = time.split_once(':').or((!half.is_empty()).then_some((time, "0")))?;
    let (hour, minute) = (hour.parse::<i16>().ok()?, minute.parse::<i16>().ok()?);
    let minutes = ((0..24).contains(&hour) && (0..60).contains(&minute)).then(|| hour * 60 + minute)?;
    if half.is_empty() { Some(Form::Clock(minutes)) } else { in_half_of_day(minutes, lexicon.get(half)?) }
}

fn in_half_of_day(minutes: i16, half: Entry) -> Option<Form> {
    let start = if half.is(Role::Afternoon) { NOON } else { half.is(Role::Morning).then_some(0)? };
    Some(Form::Clock(start + minutes % NOON))
}

fn ordinal(text: &str, lexicon: &Lexicon) -> Option<Form> {
    let digits = lexicon.ordinal_endings.iter().find_map(|ending| text.strip_suffix(ending.as_str()))?;
    digits.parse::<u8>().ok().map(|number| Form::Number(number.into()))
}

/// If the last few tokens make one value, how many they are, and its form.
fn joint_form(tokens: &[Token]) -> Option<(usize, Form)> {
    let month = |token: &Token| match token.entry.counted {
        Some((Series::Months, position)) if !token.quoted => Some(position + 1),
        _ => None,
    };
    let whole = |token: &Token, low: i16, high: i16| match token.form {
        Form::Number(number) => (low..=high).find(|whole| f64::from(*whole) == number),
        _ => None,
    };
    let day_of = |day: &Token, name: &Token| {
        Some(Form::Date { year: None, month: month(name)?, day: whole(day, 1, 31)?.try_into().ok()? })
    };
    let with_year = |date: &Token, year: &Token| match date.form {
        Form::Date { year: None, month, day } => Some(Form::Date { year: Some(whole(year, 1900, 2200)?), month, day }),
        _ => None,
    };
    let is_currency = |token: &Token| token.entry.currency.is_some() && token.form.number().is_none();
    let [earlier @ .., before, last] = tokens else { return None };
    let of_two = match (before.form, last.form) {
        (Form::Number(number), _) if is_currency(last) => Some(Form::Money(number)),
        (_, Form::Number(number)) if is_currency(before) => Some(Form::Money(number)),
        (Form::Clock(minutes), _) => in_half_of_day(minutes, last.entry),
        _ => (day_of(before, last).or_else(|| day_of(last, before)).or_else(|| with_year(before, last)))
            .or_else(|| in_half_of_day(whole(before, 1, 12)? * 60, last.entry)),
    };
    let of_three = || match before.form {
        Form::Comma => with_year(earlier.last()?, last),
        _ if before.is(Role::Sources) => day_of(earlier.last()?, last).or_else(|| with_year(earlier.last()?, last)),
        _ => None,
    };
    of_two.map(|form| (2, form)).or_else(|| Some((3, of_three()?)))
}

impl Token {
    /// Whether it only holds a sentence together.
    pub fn is_function_word(&self) -> bool {
        use Role::*;
        let holds_together = [Leads, Addresses, Markers, Joins, Resets, Sequences, Copulas, Subjects, Continuations];
        let turns = [Conditions, Negations, Exceptions, Withdrawals, Cuts];
        let beside_nouns = [Objects, Goals, Sources, Copies, Bounds, Determiners, Pronouns, Selves, Naming, Fillers];
        self.is_any(&holds_together) || self.is_any(&turns) || self.is_any(&beside_nouns)
    }

    /// Whether it says something of what is acted on.
    pub fn is_content(&self) -> bool {
        self.form.is_value() || (self.form == Form::Word && !self.is_function_word())
    }

    pub fn is_preposition(&self) -> bool {
        self.is_any(&[Role::Objects, Role::Goals, Role::Sources, Role::Copies])
    }

    /// Whether it stands between the items of a list.
    pub fn separates(&self) -> bool {
        matches!(self.form, Form::Comma | Form::Colon) || self.is_any(&[Role::Joins, Role::Resets])
    }
}
