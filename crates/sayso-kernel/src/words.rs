//! The user's own words. The caller leaves out what was pasted.

use crate::value::{self, Measure};
use crate::words_of;

/// What the user typed, word by word. A quotation is one word, so an address inside a longer one is not the user's.
#[derive(Clone, Debug, Default)]
pub struct Words {
    /// For each word in order, the values that it stands for: `./A.txt` is also `/home/ann/A.txt`, and `five` is `5`.
    spellings: Vec<Vec<String>>,
}

impl Words {
    pub fn new(spellings: Vec<Vec<String>>) -> Self {
        Self { spellings }
    }

    /// Whether the value stands there whole, as one word or as several in a row.
    pub fn says(&self, value: &str) -> bool {
        let is = |word: &Vec<String>, text: &str| word.iter().any(|spelling| spelling == text);
        let pieces: Vec<&str> = value.split(' ').map(|piece| piece.trim_end_matches(',')).collect();
        self.spellings.iter().any(|word| is(word, value))
            || self
                .spellings
                .windows(pieces.len())
                .any(|run| run.iter().zip(&pieces).all(|(word, piece)| is(word, piece)))
    }

    /// Whether every run of letters and digits in the text is one of the user's, in any order and letter case.
    ///
    /// A run may differ in its ending, as a plural does.
    pub fn has_all_of(&self, text: &str) -> bool {
        let own: Vec<String> = self.spellings.iter().flatten().flat_map(|spelling| words_of(spelling)).collect();
        let wanted: Vec<String> = words_of(text).collect();
        !wanted.is_empty() && wanted.iter().all(|word| own.iter().any(|own| is_akin(own, word)))
    }

    /// Whether the user gave this number, however it is spelt.
    pub fn gives_number(&self, text: &str) -> bool {
        let number = value::measure(text).filter(|measure| matches!(measure, Measure::Number(_)));
        number.is_some() && self.spellings.iter().flatten().any(|spelling| value::measure(spelling) == number)
    }
}

/// Whether two words are equal, or one of at least three letters starts the other and is at most three shorter.
fn is_akin(one: &str, other: &str) -> bool {
    let extends = |long: &str, short: &str| {
        short.len() >= 3
            && long.chars().all(char::is_alphabetic)
            && long.strip_prefix(short).is_some_and(|ending| ending.len() <= 3)
    };
    one == other || extends(one, other) || extends(other, one)
}
