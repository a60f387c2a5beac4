//! Looks at sixty-four bytes at once, so that most text is passed over unread.

use wide::u8x16;

/// A block repeats the last sixteen bytes of the one before, so that no short stretch falls between two.
const STRIDE: usize = 48;

/// Some bytes of a text. Each mask has a bit for each byte.
pub struct Block {
    base: usize,
    letters: u64,
    digits: u64,
}

impl Block {
    /// Where sixteen letters begin, or ten letters and digits. Every token has such a stretch.
    #[inline]
    pub fn random_stretches(&self) -> u64 {
        // Each bit says that so many letters and digits begin there.
        let two = (self.letters | self.digits) & (self.letters | self.digits) >> 1;
        let four = two & two >> 2;
        let eight = four & four >> 4;
        let near_digit = [1, 2, 4, 2].into_iter().fold(self.digits, |near, shift| near | near >> shift);
        let stretches = (eight & eight >> 8) | (eight & two >> 8 & near_digit);
        stretches & !(stretches << 1)
    }

    /// Where three letters or digits begin a word, short of the part that the next block repeats.
    #[inline]
    pub fn word_starts(&self) -> u64 {
        let in_word = self.letters | self.digits;
        in_word & !(in_word << 1) & in_word >> 1 & in_word >> 2 & ((1 << STRIDE) - 1)
    }

    /// The offset in the text of each bit of `mask`.
    #[inline]
    pub fn offsets(&self, mut mask: u64) -> impl Iterator<Item = usize> + use<> {
        let base = self.base;
        std::iter::from_fn(move || {
            let offset = base + mask.trailing_zeros() as usize;
            mask &= mask.checked_sub(1)?;
            Some(offset)
        })
    }
}

#[inline]
pub fn each_block(bytes: &[u8], mut visit: impl FnMut(Block)) {
    let mut padded = [0; 64];
    for base in (0..bytes.len()).step_by(STRIDE) {
        let rest = bytes.split_at(base).1;
        let block = match rest.first_chunk::<64>() {
            Some(block) => block,
            None => {
                padded.fill(0);
                padded.split_at_mut(rest.len()).0.copy_from_slice(rest);
                &padded
            }
        };
        let (mut letters, mut digits) = (0, 0);
        for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
            let lanes = u8x16::from_array(*lanes);
            letters |= within(lanes | u8x16::splat(0x20), b'a', b'z') << (16 * index);
            digits |= within(lanes, b'0', b'9') << (16 * index);
        }
        visit(Block { base, letters, digits });
    }
}

#[inline]
fn within(lanes: u8x16, first: u8, last: u8) -> u64 {
    let above = (lanes - u8x16::splat(first)).saturating_sub(u8x16::splat(last - first));
    u64::from(above.simd_eq(u8x16::splat(0)).to_bitmask() as u16)
}
