//! Secrets that their own form gives away: keys, and card, account and identity numbers.

use std::ops::Range;

use crate::tokens::token_length;
use crate::{Secret, SecretKind};

pub const KEY_END: &str = "-----END";

/// The kind and length of a secret that starts with `word`. `rest` is the text from there on.
pub fn by_shape(word: &str, rest: &str) -> Option<(SecretKind, usize)> {
    if let Some(length) = token_length(word) {
        return Some((SecretKind::Key, length));
    }
    match word.as_bytes() {
        [b'0'..=b'9', ..] if word.len() == 11 && word.split('-').map(str::len).eq([3, 2, 4]) => {
            word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-').then_some((SecretKind::Identity, word.len()))
        }
        [b'3'..=b'6', ..] => card(word, rest).map(|length| (SecretKind::Card, length)),
        b"-----BEGIN" => private_key(rest).map(|length| (SecretKind::Key, length)),
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => {
            iban(rest).map(|length| (SecretKind::Account, length))
        }
        _ => None,
    }
}

/// The length of a private key's first line.
pub fn private_key(rest: &str) -> Option<usize> {
    let title = rest.get(..rest.floor_char_boundary(50))?.strip_prefix("-----")?;
    let name = title.split(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != ' ').next()?;
    let dashes = title.bytes().skip(name.len()).take_while(|byte| *byte == b'-').take(5).count();
    let first_line = 5 + name.len() + dashes;
    // A key whose line breaks were lost goes straight on.
    let attached = || rest.bytes().skip(first_line).take_while(is_base64).count();
    name.contains("PRIVATE KEY").then(|| first_line + attached())
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}

/// Adds the word at `span` to `found` if it is a line of a private key, and not prose or a command after its header.
pub fn add_key_line(found: &mut Vec<Secret>, text: &str, span: Range<usize>) -> bool {
    // In JSON and in source code, a line break is spelt out.
    let is_break = |c: char| c.is_ascii_whitespace() || matches!(c, '=' | '\\' | 'n' | 'r');
    let (Some(word), Some(after)) = (text.get(span.clone()), text.get(span.end..)) else { return false };
    if !word.as_bytes().iter().all(is_base64) {
        return false;
    }
    let is_full = word.len() >= 32 && word.contains(char::is_uppercase);
    let is_last = || {
        after
            .get(..after.floor_char_boundary(32))
            .is_some_and(|next| next.trim_start_matches(is_break).starts_with(KEY_END))
    };
    let adjoins =
        |last: &&mut Secret| text.get(last.span.end..span.start).is_some_and(|gap| gap.chars().rev().all(is_break));
    if !is_full && !is_last() {
        return false;
    }
    match found.last_mut().filter(adjoins) {
        Some(last) => last.span.end = span.end,
        None if is_full => found.push(Secret { span, kind: SecretKind::Key }),
        None => return false,
    }
    true
}

/// The length of a card number, whole or in groups of four, whose check digit is right.
fn card(word: &str, rest: &str) -> Option<usize> {
    let number = if word.len() == 4 {
        rest.get(..19).filter(|number| number.split(' ').all(|group| group.len() == 4))?
    } else {
        word
    };
    let digits =
        number.bytes().rev().filter(|byte| !matches!(byte, b' ' | b'-')).map(|byte| char::from(byte).to_digit(10));
    let digits: Vec<u32> = digits.take(17).collect::<Option<_>>()?;
    let weighted =
        digits.iter().enumerate().map(|(at, digit)| if at % 2 == 1 { digit * 2 % 10 + digit * 2 / 10 } else { *digit });
    (matches!(digits.len(), 15 | 16) && weighted.sum::<u32>() % 10 == 0).then_some(number.len())
}

fn iban(rest: &str) -> Option<usize> {
    let is_group = |group: &&str| group.contains(|c: char| c.is_ascii_digit()) || group.len() == 4;
    let end = rest
        .bytes()
        .take(43)
        .take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase() || *byte == b' ')
        .count();
    let groups: Vec<&str> = rest.get(..end)?.split(' ').take_while(is_group).collect();
    let number = if groups.first()?.len() == 4 { groups.join(" ") } else { (*groups.first()?).to_owned() };
    (number.bytes().filter(u8::is_ascii_digit).count() >= 12).then_some(number.len())
}
