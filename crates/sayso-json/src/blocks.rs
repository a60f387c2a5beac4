//! Checks and skips JSON strings 64 bytes at a time. A tool's result is one long string with an escape on every line, and to stop at
//! each, as serde_json does, takes three to nine times as long.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x16;

pub const BLOCK: usize = 64;

/// Shorter JSON is left to serde_json whole.
const SHORTEST_HOLLOWED: usize = 4096;

/// Each mask has a bit for each byte.
pub struct Block {
    start: usize,
    lanes: [u8x16; BLOCK / 16],
    /// The bytes that a backslash escapes.
    escaped: u64,
    /// The quotes that open or close a string.
    quotes: u64,
}

/// The blocks of `bytes`, which start at no escaped byte. Spaces fill the last.
#[inline]
pub fn blocks(bytes: &[u8]) -> impl Iterator<Item = Block> {
    const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let mut carried = 0;
    (0..bytes.len()).step_by(BLOCK).map(move |start| {
        let raw = window(bytes, start);
        let lanes =
            std::array::from_fn(|lane| raw.as_chunks().0.get(lane).copied().map(u8x16::from_array).unwrap_or_default());
        let mut block = Block { start, lanes, escaped: 0, quotes: 0 };
        // The subtraction ripples along each run of backslashes, and so finds whether its length is odd (Keiser and Lemire).
        let backslashes = block.places_of(b'\\');
        let may_escape = backslashes & !carried;
        let ends = ((may_escape << 1 | ODD).wrapping_sub(may_escape)) ^ ODD;
        block.escaped = ends ^ (backslashes | carried);
        carried = (ends & backslashes) >> (BLOCK - 1);
        block.quotes = block.places_of(b'"') & !block.escaped;
        block
    })
}

/// The 64 bytes from `start`, with spaces past the end.
#[inline]
fn window(bytes: &[u8], start: usize) -> [u8; BLOCK] {
    let rest = bytes.get(start..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(b' ')))
}

/// The positions of the bits of `mask`.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = mask.trailing_zeros() as usize;
        mask &= mask.checked_sub(1)?;
        Some(lowest)
    })
}

impl Block {
    /// Where the bytes are that a backslash escapes.
    #[inline]
    pub fn escaped_bytes(&self) -> impl Iterator<Item = usize> {
        bits(self.escaped).map(|at| self.start + at)
    }

    #[inline]
    fn places(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        self.lanes.iter().rev().fold(0, |mask, lanes| mask << 16 | u64::from(test(*lanes).to_bitmask()))
    }

    #[inline]
    fn places_of(&self, byte: u8) -> u64 {
        self.places(|lanes| lanes.simd_eq(u8x16::splat(byte)))
    }

    /// Whether a string may hold all that this block of `bytes` holds.
    fn is_fit_for_a_string(&self, bytes: &[u8]) -> bool {
        let controls = self.places(|lanes| lanes.saturating_sub(u8x16::splat(0x1f)).simd_eq(u8x16::splat(0)));
        let usual = self.places(|lanes| lanes.simd_eq(u8x16::splat(b'n')) | lanes.simd_eq(u8x16::splat(b'"')));
        let is_escape = |at| match bytes.get(self.start + at..).unwrap_or_default() {
            [b'u', digits @ ..] => digits.first_chunk::<4>().is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit)),
            rest => matches!(rest, [b'\\' | b'/' | b'b' | b'f' | b'r' | b't', ..]),
        };
        controls == 0 && bits(self.escaped & !usual).all(is_escape)
    }
}

/// The length of the string that `inside` goes on with, up to its closing quote.
pub fn string_length(inside: &[u8]) -> Option<usize> {
    let first = memchr::memchr(b'"', inside)?;
    if first.checked_sub(1).and_then(|before| inside.get(before)) != Some(&b'\\') {
        return Some(first);
    }
    blocks(inside).find_map(|block| Some(block.start + bits(block.quotes).next()?))
}

/// Whether `raw` is JSON, as serde_json judges it.
pub fn check(raw: &str) -> Result<(), serde_json::Error> {
    let parse = |json: &str| serde_json::from_str::<IgnoredAny>(json).map(drop);
    // An error is looked for again, for its true position.
    if raw.len() >= SHORTEST_HOLLOWED && parse(&hollowed(raw)).is_ok() { Ok(()) } else { parse(raw) }
}

/// `raw` with its long strings emptied, but for those that may be malformed.
fn hollowed(raw: &str) -> Cow<'_, str> {
    let (mut hollow, mut copied, mut in_string, mut fit_from) = (String::new(), 0, false, None);
    for block in blocks(raw.as_bytes()) {
        let is_fit = block.is_fit_for_a_string(raw.as_bytes());
        fit_from = fit_from.filter(|_| is_fit);
        let Some(end) = bits(block.quotes).next().map(|first| block.start + first) else { continue };
        if let Some(start) = fit_from.filter(|start| end - start > BLOCK) {
            hollow += raw.get(copied..start).unwrap_or_default();
            copied = end;
        }
        in_string ^= block.quotes.count_ones() % 2 == 1;
        fit_from = (in_string && is_fit).then(|| block.start + BLOCK - block.quotes.leading_zeros() as usize);
    }
    if copied == 0 { raw.into() } else { (hollow + raw.get(copied..).unwrap_or_default()).into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Mostly the inside of a string, with runs of backslashes across the ends of blocks.
    const INSIDE: &str = r#"([a é]{0,70}|(\\\\){0,40}|\\[nrt"/bf]|\\u[0-9a-fA-F]{4}){0,12}"#;
    const FLAW: &str = r#"|||\\|"|\\x|\\é|\\u12|\\u12g4|\t|\x00|\x1f|","|":"|\x7f"#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn hollowing_changes_no_verdict(strings in prop::collection::vec((INSIDE, FLAW, INSIDE), 1..3), gap in "[ \t]{0,70}") {
            let strings: Vec<_> = strings.iter().map(|(before, flaw, after)| format!("\"{before}{flaw}{after}\"")).collect();
            let json = format!("[{gap}{}]", strings.join(","));
            let is_json = |json: &str| serde_json::from_str::<IgnoredAny>(json).is_ok();
            prop_assert_eq!(is_json(&hollowed(&json)), is_json(&json));
        }

        #[test]
        fn a_string_ends_at_its_first_bare_quote(inside in INSIDE, after in INSIDE) {
            prop_assert_eq!(string_length(format!("{inside}\",\"{after}\"").as_bytes()), Some(inside.len()));
            prop_assert_eq!(string_length(inside.as_bytes()), None);
        }
    }

    #[test]
    fn a_long_string_is_emptied_and_an_error_keeps_its_place() {
        let long = r#"A \"line\" of \u00e9 \\\n"#.repeat(500);
        assert_eq!(hollowed(&format!(r#"{{"a":"{long}","b":1}}"#)), r#"{"a":"","b":1}"#);
        assert_eq!(check(&format!(r#"["{long}"?"#)).unwrap_err().column(), long.len() + 4);
    }
}
