//! Providers' tokens, which a prefix gives away.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use crate::blocks::each_block;

/// No token is shorter.
const SHORTEST: usize = 18;

struct Shape {
    prefix: &'static str,
    lengths: RangeInclusive<usize>,
    /// What it may hold besides letters and digits.
    marks: &'static str,
}

/// Sorted by prefix.
static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let lines = include_str!("../data/shapes.txt").lines().chain(include_str!("../data/more-shapes.txt").lines());
    let mut shapes: Vec<Shape> = lines.filter_map(Shape::parse).collect();
    shapes.sort_by_key(|shape| shape.prefix);
    shapes
});

/// A bit for each hash of the first three bytes of a prefix. It spares most words the search.
static BEGINNINGS: LazyLock<[u64; 256]> = LazyLock::new(|| {
    let mut bits = [0; 256];
    for (word, bit) in SHAPES.iter().filter_map(|shape| beginning(shape.prefix.as_bytes())) {
        bits.get_mut(word).into_iter().for_each(|bits| *bits |= bit);
    }
    bits
});

fn beginning(bytes: &[u8]) -> Option<(usize, u64)> {
    let [first, second, third] = *bytes.first_chunk()?;
    let hash = u32::from_le_bytes([first, second, third, 0]).wrapping_mul(0x9e37_79b1) >> 18;
    Some((hash as usize / 64, 1 << (hash % 64)))
}

impl Shape {
    fn parse(line: &'static str) -> Option<Self> {
        let mut fields = line.split(' ');
        let (prefix, least, most) = (fields.next()?, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        Some(Self { prefix, lengths: least..=most, marks: fields.next().unwrap_or_default() })
    }

    /// The length of the token of this shape that `text` starts with.
    fn length_in(&self, text: &str) -> Option<usize> {
        let rest = text.strip_prefix(self.prefix)?;
        let belongs = |byte: &u8| byte.is_ascii_alphanumeric() || self.marks.as_bytes().contains(byte);
        let body =
            rest.get(..rest.bytes().take(2 * self.lengths.end()).take_while(belongs).count())?.trim_end_matches('.');
        let length = self.prefix.len() + body.len();
        // Base64 can begin with any letters, so those need the exact length. Providers lengthen their other tokens.
        let is_bare = self.prefix.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let fits = if is_bare { self.lengths.contains(&length) } else { length >= *self.lengths.start() };
        // Encoded JSON, such as a cursor, starts as a web token does.
        let has_parts = self.prefix != "eyJ" || body.matches('.').count() >= 2;
        (fits && has_parts && is_random(body)).then_some(length)
    }
}

/// Whether `body` is no row of words, such as `learn-is-a-library-name`.
fn is_random(body: &str) -> bool {
    let mut parts = body.split(|character: char| !character.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 16 || (part.len() >= 10 && part.bytes().any(|byte| byte.is_ascii_digit())))
}

/// The length of the token that `text` starts with.
pub fn token_length(text: &str) -> Option<usize> {
    let (word, bit) = beginning(text.as_bytes()).filter(|_| text.len() >= SHORTEST)?;
    if BEGINNINGS.get(word)? & bit == 0 {
        return None;
    }
    let start = text.get(..3)?;
    let candidates = SHAPES.get(SHAPES.partition_point(|shape| shape.prefix < start)..)?.iter();
    candidates.take_while(|shape| shape.prefix.starts_with(start)).filter_map(|shape| shape.length_in(text)).max()
}

/// Every token in `text`, in order.
pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
    each_random_stretch(bytes, |at| {
        if at < done {
            return;
        }
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.~".contains(byte);
        let (before, after) = bytes.split_at(at);
        let word = at - before.iter().rev().take(at - done).take_while(is_in_word).count();
        let end = at + after.iter().take_while(is_in_word).count();
        done = end;
        for start in word..end.min(word + 256) {
            if starts_word(bytes.split_at(start).0)
                && let Some(length) = text.get(start..).and_then(token_length)
                && !is_inside_base64(bytes, start..start + length)
            {
                done = done.max(start + length);
                found.push(start..start + length);
                return;
            }
        }
    });
    found
}

/// Whether a token can follow `before`, which may end in an escape or a terminal's colour code.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] | [.., b'[' | b';', b'0'..=b'9', b'm'] => true,
        [.., b'[' | b';', b'0'..=b'9', b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric() && !matches!(last, b'_' | b'+'),
        [] => true,
    }
}

/// Whether `span` is only a stretch of an encoded picture or the like, which has every prefix somewhere.
fn is_inside_base64(bytes: &[u8], span: Range<usize>) -> bool {
    const REACH: usize = 24;
    let is_base64 = |side: Option<&[u8]>| {
        side.is_some_and(|side| side.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/\r\n".contains(byte)))
    };
    let before = span.start.checked_sub(REACH).and_then(|start| bytes.get(start..span.start));
    let is_split = |at: usize| matches!(bytes.get(at), Some(b'+' | b'/'));
    is_base64(bytes.get(span.clone()))
        && ((is_split(span.start.wrapping_sub(1)) && is_base64(before))
            || (is_split(span.end) && is_base64(bytes.get(span.end..span.end + REACH))))
}

/// Calls `found` with offsets in the stretches that [`is_random`] could accept.
fn each_random_stretch(bytes: &[u8], mut found: impl FnMut(usize)) {
    each_block(bytes, |block| block.offsets(block.random_stretches()).for_each(&mut found));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_found_wherever_it_stands() {
        assert!(SHAPES.len() > 200);
        for shape in SHAPES.iter() {
            let filler = if shape.prefix == "eyJ" { "Zq7Xk2Lm9Rt4Vb8Nc1Hs6J." } else { "Zq7Xk2Lm9Rt4Vb8Nc1Hs6Jd" };
            let length = (*shape.lengths.start()).max(shape.prefix.len() + 16);
            let token: String = shape.prefix.chars().chain(filler.chars().cycle()).take(length).collect();
            let token = token.strip_suffix('.').map_or(token.clone(), |most| format!("{most}a"));
            for indent in 0..70 {
                for before in ["", "é ", "KEY=", "a\\n", "Bearer%20", "\u{1b}[31m", "https://x.example/"] {
                    let start = indent + before.len();
                    let found = tokens(&format!("{}{before}{token}\" and more", " ".repeat(indent)));
                    assert_eq!(found, std::slice::from_ref(&(start..start + token.len())), "{before}{token}");
                }
            }
        }
    }
}
