//! Splits ASCII into words sixteen bytes at a time, and hands any word with something odd in it to `plain`.

use std::ops::Range;

use wide::u8x16;

use super::alphabet::{STAND_INS, Spelling};
use super::plain::{Word, Words};

const LANES: usize = 16;
const BLOCK: usize = 64;
const PAGE: usize = 8 * BLOCK;
/// A word that starts in a page is keyed from the next sixteen bytes, which may lie past it.
const FOLDED: usize = PAGE + LANES;
/// Folding a byte looks at its neighbours.
const RAW: usize = 1 + FOLDED + 1;

/// A stretch of text with letters folded, separators zero, and bytes that need decoding 0xff.
struct Page {
    folded: [u8; FOLDED],
    /// A bit for each byte that is not a separator.
    in_word: [u64; PAGE / BLOCK],
}

impl Words<'_> {
    /// Reads on until there are `enough` words, or somewhat more, or the text ends.
    pub fn read(&mut self, enough: usize) {
        let bytes = self.text.as_bytes();
        self.words.reserve(enough.min((bytes.len() - self.at) / 4 + 4));
        let mut page = Page { folded: [0; FOLDED], in_word: [0; PAGE / BLOCK] };
        while !self.is_finished() && self.words.len() < enough {
            let (base, length) = (self.at, PAGE.min(bytes.len() - self.at));
            match base.checked_sub(1).and_then(|before| bytes.get(before..)?.first_chunk()) {
                Some(raw) => page.fold(raw, length),
                None => page.fold(&padded(bytes, base), length),
            }
            self.read_page(&page, base, length, enough);
        }
    }

    fn read_page(&mut self, page: &Page, base: usize, length: usize, enough: usize) {
        while let Some(odd_word) = page.read(base, self.at - base..length, &mut self.words) {
            self.at = odd_word;
            self.read_plainly(enough);
            if self.at >= base + length || self.words.len() >= enough {
                return;
            }
        }
        self.at = self.words.last().map_or(0, Word::end).max(base + length);
    }
}

/// The bytes around a page at either end of the text, with spaces where there are none.
fn padded(bytes: &[u8], base: usize) -> [u8; RAW] {
    let mut raw = [b' '; RAW];
    let known = bytes.get(base.saturating_sub(1)..).unwrap_or_default();
    let room = raw.get_mut(usize::from(base == 0)..).unwrap_or_default();
    for (to, from) in room.iter_mut().zip(known) {
        *to = *from;
    }
    raw
}

impl Page {
    fn fold(&mut self, raw: &[u8; RAW], length: usize) {
        self.in_word = [0; PAGE / BLOCK];
        for (index, lanes) in self.folded.as_chunks_mut().0.iter_mut().take(length / LANES + 1).enumerate() {
            let at = index * LANES;
            let folded = fold(load(raw, at), load(raw, at + 1), load(raw, at + 2));
            *lanes = folded.to_array();
            if let Some(bits) = self.in_word.get_mut(at / BLOCK) {
                *bits |= u64::from(!separators(folded)) << (at % BLOCK);
            }
        }
    }

    /// Adds the words that start in `range`, up to the first odd one, whose offset in the text it returns.
    #[inline]
    fn read(&self, base: usize, range: Range<usize>, words: &mut Vec<Word>) -> Option<usize> {
        let (mut unread, mut carry) = (u64::MAX << (range.start % BLOCK), 0);
        for block in range.start / BLOCK..range.end.div_ceil(BLOCK) {
            let in_word = self.in_word.get(block)? & unread;
            let mut starts = in_word & !(in_word << 1 | carry);
            (unread, carry) = (u64::MAX, in_word >> (BLOCK - 1));
            while starts != 0 {
                let start = (block * BLOCK + starts.trailing_zeros() as usize) % PAGE;
                starts &= starts - 1;
                let Some((length, key)) = self.word(start) else { return Some(base + start) };
                words.push(Word { start: base + start, length, key });
            }
        }
        None
    }

    /// The length and key of the word at `start`, unless it needs decoding or runs off the page.
    #[inline(always)]
    fn word(&self, start: usize) -> Option<(u32, u32)> {
        let head = load(&self.folded, start);
        let length = plain_length(head)?;
        let key = Spelling::key_of(u128::from_le_bytes((head & load(&KEEP, LANES - length as usize)).to_array()));
        Some((if length < LANES as u32 { length } else { self.long_length(start)? }, key))
    }

    fn long_length(&self, start: usize) -> Option<u32> {
        for at in (start + LANES..=PAGE).step_by(LANES) {
            let length = plain_length(load(&self.folded, at))?;
            if length < LANES as u32 {
                return Some((at - start) as u32 + length);
            }
        }
        None
    }
}

/// Sixteen bytes of this, from the right place, keep the first few lanes of a vector.
static KEEP: [u8; 2 * LANES] =
    *b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

#[inline(always)]
fn load(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default())
}

#[inline(always)]
fn separators(folded: u8x16) -> u16 {
    folded.simd_eq(u8x16::splat(0)).to_bitmask() as u16
}

/// How many lanes come before the first separator, unless one of them needs decoding.
#[inline(always)]
fn plain_length(folded: u8x16) -> Option<u32> {
    let length = separators(folded).trailing_zeros();
    (folded.to_bitmask().trailing_zeros() >= length).then_some(length)
}

/// Folds `bytes`, given the same bytes shifted by one either way.
#[inline(always)]
fn fold(before: u8x16, bytes: u8x16, after: u8x16) -> u8x16 {
    let is = |lanes: u8x16, byte: u8| lanes.simd_eq(u8x16::splat(byte));
    let within = |lanes: u8x16, first: u8, last: u8| {
        is((lanes - u8x16::splat(first)).saturating_sub(u8x16::splat(last - first)), 0)
    };
    let lower = |lanes: u8x16| lanes | u8x16::splat(0x20);
    let alphanumeric = |lanes: u8x16| within(lower(lanes), b'a', b'z') | within(lanes, b'0', b'9');

    let escaped_space = is(before, b'\\') & (is(bytes, b'n') | is(bytes, b'r') | is(bytes, b't'));
    let letters = lower(bytes) & alphanumeric(bytes) & !escaped_space;
    let changes = |of_digits: bool| {
        let stand_ins = STAND_INS.into_iter().filter(|(stand_in, _)| stand_in.is_ascii_digit() == of_digits);
        stand_ins.fold(u8x16::splat(0), |all, (stand_in, letter)| {
            all | is(letters, stand_in) & u8x16::splat(stand_in ^ letter)
        })
    };
    let mut folded = letters ^ changes(false);
    if within(bytes, b'0', b'9').to_bitmask() != 0 {
        folded ^= changes(true);
    }

    let goes_on = alphanumeric(after) | is(after, b'#');
    let unprintable = !(within(bytes, b' ', b'~') | within(bytes, b'\t', b'\r'));
    let escape = is(bytes, b'\\') & (is(lower(after), b'u') | is(after, b'x') | within(after, b'\n', b'\r'));
    let encoded = within(bytes, b'%', b'&') & goes_on;
    let stand_in = alphanumeric(before) & (is(bytes, b'$') | ((is(bytes, b'@') | is(bytes, b'!')) & goes_on));
    folded | unprintable | escape | encoded | stand_in
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Words;
    use crate::testing::{awkward_text, seeded};

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn reads_the_same_words_as_the_plain_reader(text in awkward_text(), batch in 1_usize..200) {
            let (mut quick, mut plain) = (Words::new(&text), Words::new(&text));
            while !quick.is_finished() {
                quick.read(quick.words.len() + batch);
            }
            while !plain.is_finished() {
                plain.read_plainly(usize::MAX);
            }
            prop_assert_eq!(&quick.words, &plain.words);
            prop_assert_eq!(&quick.concealments, &plain.concealments);
            prop_assert!(quick.words.iter().all(|word| text.get(word.start..word.end()).is_some()));
        }
    }
}
