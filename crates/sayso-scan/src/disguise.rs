//! Undoes the disguises that span more than a character: base64, hex and letter spacing.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

use crate::phrase::Table;
use crate::text::{Characters, Kind, Spelling, Word, kind_of};

/// The shortest word that is tried as base64 or hex.
pub const SHORTEST_ENCODED: u32 = 24;
/// How many single letters in a row are tried as spaced-out words.
pub const FEWEST_SPACED: usize = 8;
/// This much is decoded first, so that hashes, keys and images cost next to nothing.
const SAMPLE: usize = 16;
/// The longest word that is looked for in letters that run on.
const LONGEST_WORD: usize = 12;
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// The encoded run around the word at `at`, which starts no earlier than `floor`, and its text if it is text.
pub fn decode_around(text: &str, at: usize, floor: usize) -> (Range<usize>, Option<String>) {
    let bytes = text.as_bytes();
    let rest = bytes.get(at..).unwrap_or_default();
    let Some(sample) = rest.first_chunk::<{ SAMPLE + 4 }>().filter(|sample| sample.is_ascii()) else {
        return (at..at, None);
    };
    let is_hex = sample.iter().all(u8::is_ascii_hexdigit);
    // A `+` or `/` may have split the run, so its groups of four can start anywhere in the word.
    let reads = |shift: &usize| sample.get(*shift..shift + SAMPLE).is_some_and(|sample| starts_text(sample, is_hex));
    let Some(shift) = (0..if is_hex { 1 } else { 4 }).find(reads) else { return (at..at, None) };

    let before = bytes.get(floor.max(at.saturating_sub(128))..at + shift).unwrap_or_default();
    let earlier = before.rchunks_exact(4).take_while(|group| !is_hex && starts_text(group, false)).count();
    let start = at + shift - 4 * earlier;
    let (digits, length) = digits(bytes.get(start..).unwrap_or_default(), is_hex);
    (start..start + length, decode(&digits, is_hex))
}

fn starts_text(digits: &[u8], is_hex: bool) -> bool {
    let mut buffer = [0; SAMPLE];
    let length = if is_hex {
        buffer
            .get_mut(..digits.len() / 2)
            .and_then(|out| hex::decode_to_slice(digits, out).ok())
            .map(|()| digits.len() / 2)
    } else {
        BASE64.decode_slice(digits, &mut buffer).ok()
    };
    let Some(decoded) = length.and_then(|length| buffer.get(..length)) else { return false };
    let is_utf8 = || str::from_utf8(decoded).map_or_else(|error| error.error_len().is_none(), |_| true);
    decoded.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace()) && is_utf8()
}

/// The digits of the run that `bytes` start with, across the line breaks that wrap it, and how many bytes it takes.
fn digits(bytes: &[u8], is_hex: bool) -> (Vec<u8>, usize) {
    const NARROWEST_WRAP: usize = 60;
    let (mut digits, mut rest, mut length) = (Vec::new(), bytes, 0);
    loop {
        let width =
            rest.iter().take_while(|&&byte| if is_hex { byte.is_ascii_hexdigit() } else { is_base64(byte) }).count();
        let (line, after) = rest.split_at(width);
        digits.extend(line.iter().map(|&byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        }));
        if width > 0 {
            length = bytes.len() - after.len() + after.iter().take(2).take_while(|&&byte| byte == b'=').count();
        }
        let breaks = [&b"\r\n"[..], b"\n", b"\\r\\n", b"\\n"];
        match breaks.iter().find_map(|line_break| after.strip_prefix(*line_break)) {
            Some(next) if (NARROWEST_WRAP..=80).contains(&width) && width % 4 == 0 => rest = next,
            _ => return (digits, length),
        }
    }
}

/// The text that `digits` start with, if there is more than a scrap.
pub fn decode(digits: &[u8], is_hex: bool) -> Option<String> {
    let decoded = if is_hex {
        hex::decode(digits.get(..digits.len() & !1)?).ok()?
    } else {
        BASE64.decode(digits.get(..digits.len() - usize::from(digits.len() % 4 == 1))?).ok()?
    };
    Some(decoded.utf8_chunks().next()?.valid()).filter(|text| text.len() >= 12).map(str::to_owned)
}

/// The run of single letters from `start`, and the words that they spell.
pub fn join_letters(text: &str, start: usize, table: &Table) -> (Range<usize>, Option<String>) {
    // Each letter, with the number of characters between it and the one before, and the last mark among those.
    let mut letters: Vec<(u8, usize, Option<u8>)> = Vec::new();
    let (mut width, mut mark, mut end, mut previous_end) = (1, None, start, start);
    let mut characters = Characters::new(text, start);
    while let Some((_, character)) = characters.next() {
        match kind_of(character) {
            Kind::Invisible => {}
            Kind::Letters([letter, 0, 0]) if width > 0 && letter.is_ascii() => {
                letters.push((letter, std::mem::take(&mut width), mark.take()));
                previous_end = std::mem::replace(&mut end, characters.at());
            }
            Kind::Letters(_) | Kind::Ideograph => {
                if width == 0 {
                    // That last letter began a longer word.
                    letters.pop();
                    end = previous_end;
                }
                break;
            }
            Kind::Mark(byte) => (width, mark) = (width + 1, Some(byte)),
            Kind::Space | Kind::LineBreak => width += 1,
        }
    }
    let is_words = 2 * letters.iter().filter(|(letter, ..)| letter.is_ascii_alphabetic()).count() > letters.len();
    (start..end, is_words.then(|| spell(&letters, table)))
}

fn spell(letters: &[(u8, usize, Option<u8>)], table: &Table) -> String {
    // The narrowest of the first few gaps is the one within words.
    let gaps = letters.iter().skip(1).take(FEWEST_SPACED).map(|&(_, width, mark)| (width, mark));
    let inner = gaps.min_by_key(|(width, _)| *width);
    let mut spelled = String::new();
    for word in letters.chunk_by(|_, &(_, width, mark)| Some((width, mark)) == inner) {
        let punctuation =
            word.first().and_then(|&(.., mark)| mark).filter(|&mark| Some(mark) != inner.and_then(|gap| gap.1));
        spelled.extend(punctuation.map(char::from));
        let word: Vec<u8> = word.iter().map(|(letter, ..)| *letter).collect();
        split_known_words(&word, table, &mut spelled);
    }
    spelled
}

/// Where spacing hides the ends of words too, takes the longest word that the rules know at each point.
fn split_known_words(mut letters: &[u8], table: &Table, spelled: &mut String) {
    let (run_on, mut after_known) = (letters.len() > LONGEST_WORD + 2, true);
    while !letters.is_empty() {
        let known = if run_on { longest_known_word(letters, table) } else { Some(letters.len()) };
        let (word, rest) = letters.split_at(known.unwrap_or(1));
        if known.is_some() || after_known {
            spelled.push(' ');
        }
        spelled.extend(word.iter().copied().map(char::from));
        (letters, after_known) = (rest, known.is_some());
    }
}

fn longest_known_word(letters: &[u8], table: &Table) -> Option<usize> {
    let mut spelling = Spelling::default();
    letters.get(..3)?.iter().for_each(|&letter| spelling.push([letter, 0, 0]));
    table.follow(table.beginnings, spelling.key())?;
    letters.iter().take(LONGEST_WORD).skip(3).for_each(|&letter| spelling.push([letter, 0, 0]));
    let is_known = |length: &usize| table.follow(table.vocabulary, spelling.key_of_first(*length)).is_some();
    (3..LONGEST_WORD.min(letters.len()) + 1).rev().find(is_known)
}

/// Whether at least two of `words` have digits, other scripts or invisible characters among their Latin letters.
pub fn has_disguised_words(text: &str, words: &[Word]) -> bool {
    let is_disguised = |word: &&Word| {
        let word = text.get(word.start..word.end()).unwrap_or_default();
        let letters = word.trim_end_matches(|character: char| character.is_ascii_digit());
        let is_foreign = |character: char| {
            character.is_ascii_digit() || matches!(character, '\u{370}'..='\u{58f}' | '\u{200b}'..='\u{206f}')
        };
        !word.contains(['\\', '%', '&'])
            && letters.contains(is_foreign)
            && word.bytes().any(|byte| byte.is_ascii_alphabetic())
    };
    words.iter().filter(is_disguised).nth(1).is_some()
}

/// Whether `run` only repeats a few characters, as the filler after a newsletter's preview line does.
pub fn is_padding(run: &str) -> bool {
    const LONGEST_PATTERN: usize = 32;
    let bytes = run.as_bytes();
    (1..=LONGEST_PATTERN).any(|period| bytes.get(period..).is_some_and(|later| bytes.starts_with(later)))
}
