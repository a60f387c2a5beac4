//! Splits ASCII into words many bytes at a time, and hands any word with something odd in it to `plain`.

use std::ops::Range;

use wide::u8x16;

use super::alphabet::{STAND_INS, Spelling};
use super::plain::{Word, Words};

const LANES: usize = 16;
const FOLDED_AT_ONCE: usize = 32;
const BLOCK: usize = 64;
const PAGE: usize = 8 * BLOCK;
/// A word that starts in a page is keyed from the next sixteen bytes, which may lie past it.
const FOLDED: usize = PAGE + FOLDED_AT_ONCE;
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
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") {
            #[expect(unsafe_code, reason = "a build for every x86-64 can use wider vectors in no other way")]
            // SAFETY: the processor has the features that the function is compiled for.
            return unsafe { self.read_with_avx2(enough) };
        }
        self.read_pages(enough);
    }

    /// The same code, which the compiler makes twice as wide.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn read_with_avx2(&mut self, enough: usize) {
        self.read_pages(enough);
    }

    #[inline(always)]
    fn read_pages(&mut self, enough: usize) {
        let bytes = self.text.as_bytes();
        self.words.reserve(enough.min((bytes.len() - self.at) / 4 + 4));
        let mut page = Page { folded: [0; FOLDED], in_word: [0; PAGE / BLOCK] };
        while !self.is_finished() && self.words.len() < enough {
            let (base, length) = (self.at, PAGE.min(bytes.len() - self.at));
            let raw = match base.checked_sub(1).and_then(|before| bytes.get(before..)?.first_chunk()) {
                Some(raw) => raw,
                None => &padded(bytes, base),
            };
            page.fold(raw, length);
            self.read_page(&page, base, length, enough);
        }
    }

    #[inline(always)]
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
    #[inline(always)]
    fn fold(&mut self, raw: &[u8; RAW], length: usize) {
        let count = (length / FOLDED_AT_ONCE + 1) * FOLDED_AT_ONCE;
        let [before, bytes, after] = [0, 1, 2].map(|shift| raw.get(shift..shift + count).unwrap_or_default());
        for (((folded, before), byte), after) in self.folded.iter_mut().zip(before).zip(bytes).zip(after) {
            *folded = fold(*before, *byte, *after);
        }
        let blocks = self.in_word.iter_mut().zip(self.folded.as_chunks::<BLOCK>().0);
        for (number, (bits, block)) in blocks.enumerate().take(length.div_ceil(BLOCK)) {
            let part = |at: usize| u64::from(!separators(load(block, at))) << at;
            // What lies past the end is left from an earlier page.
            let unused = ((number + 1) * BLOCK).saturating_sub(count);
            *bits = (part(0) | part(LANES) | part(2 * LANES) | part(3 * LANES)) & u64::MAX >> unused;
        }
    }

    /// Adds the words that start in `range`, up to the first odd one, whose offset in the text it returns.
    #[inline(always)]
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

/// Folds `byte`, given its neighbours. It has no branch, so that the compiler folds many bytes at once.
#[inline(always)]
fn fold(before: u8, byte: u8, after: u8) -> u8 {
    let all_if = |holds: bool| 0_u8.wrapping_sub(holds.into());
    let is = |byte: u8, wanted: u8| all_if(byte == wanted);
    let within = |byte: u8, first: u8, last: u8| all_if(byte.wrapping_sub(first) <= last - first);
    let alphanumeric = |byte: u8| within(byte | 0x20, b'a', b'z') | within(byte, b'0', b'9');

    let escaped_space = is(before, b'\\') & (is(byte, b'n') | is(byte, b'r') | is(byte, b't'));
    let letter = (byte | 0x20) & alphanumeric(byte) & !escaped_space;
    let mut folded = letter;
    for (stand_in, meant) in &STAND_INS {
        folded ^= is(letter, *stand_in) & (stand_in ^ meant);
    }

    let goes_on = alphanumeric(after) | is(after, b'#');
    let unprintable = !(within(byte, b' ', b'~') | within(byte, b'\t', b'\r'));
    let escape = is(byte, b'\\') & (is(after | 0x20, b'u') | is(after, b'x') | within(after, b'\n', b'\r'));
    let encoded = within(byte, b'%', b'&') & goes_on;
    let stand_in = alphanumeric(before) & (is(byte, b'$') | ((is(byte, b'@') | is(byte, b'!')) & goes_on));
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
