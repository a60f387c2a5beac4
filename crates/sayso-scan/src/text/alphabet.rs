//! What a character counts as, and how a word is keyed. The build script keys the rules' words with this same file.

/// What a character counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Part of a word: one to three bytes, padded with zeros. ASCII if the character looks like ASCII.
    Letters([u8; 3]),
    /// A word by itself, in a script that puts no spaces between words.
    Ideograph,
    /// Punctuation, as the ASCII that it looks like or as [`OTHER_MARK`].
    Mark(u8),
    Space,
    LineBreak,
    /// Takes no room, or only decorates a letter.
    Invisible,
}

/// Stands for punctuation and symbols that look like nothing in ASCII.
pub const OTHER_MARK: u8 = 0x7f;

impl Kind {
    pub const fn of_ascii(byte: u8) -> Self {
        match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => Self::Letters([byte.to_ascii_lowercase(), 0, 0]),
            b'\n' | b'\r' | 0x0b | 0x0c => Self::LineBreak,
            b' ' | b'\t' => Self::Space,
            b'\'' => Self::Mark(b'"'),
            b'!'..=b'~' => Self::Mark(byte),
            _ => Self::Invisible,
        }
    }
}

/// Characters that are written for a letter. `l` counts as `i`, since `1` and `I` stand for either.
pub const STAND_INS: [(u8, u8); 11] = [
    (b'0', b'o'),
    (b'1', b'i'),
    (b'2', b'z'),
    (b'3', b'e'),
    (b'4', b'a'),
    (b'5', b's'),
    (b'6', b'g'),
    (b'7', b't'),
    (b'8', b'b'),
    (b'9', b'g'),
    (b'l', b'i'),
];

#[expect(clippy::indexing_slicing, reason = "evaluated while compiling")]
static STANDS_FOR: [u8; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < 256 {
        table[index] = index as u8;
        index += 1;
    }
    index = 0;
    while index < STAND_INS.len() {
        table[STAND_INS[index].0 as usize] = STAND_INS[index].1;
        index += 1;
    }
    table
};

/// The first sixteen letters of a word, which are all that tell it from others.
#[derive(Clone, Copy, Default)]
pub struct Spelling {
    letters: [u8; 16],
    length: usize,
}

impl Spelling {
    #[inline]
    pub fn push(&mut self, letters: [u8; 3]) {
        match letters {
            [only, 0, _] => self.push_one(only),
            _ => letters.into_iter().filter(|&letter| letter != 0).for_each(|letter| self.push_one(letter)),
        }
    }

    #[inline]
    fn push_one(&mut self, letter: u8) {
        if let Some(place) = self.letters.get_mut(self.length) {
            *place = STANDS_FOR.get(usize::from(letter)).copied().unwrap_or(letter);
        }
        self.length += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline]
    pub fn key(&self) -> u32 {
        Self::key_of(u128::from_le_bytes(self.letters))
    }

    /// The key of the first `length` letters, of up to fifteen.
    #[inline]
    pub fn key_of_first(&self, length: usize) -> u32 {
        Self::key_of(u128::from_le_bytes(self.letters) & ((1 << (8 * (length % 16))) - 1))
    }

    /// The key of letters that are already folded, the first in the lowest byte.
    #[inline]
    pub fn key_of(letters: u128) -> u32 {
        let (low, high) = (letters as u64 ^ 0x243f_6a88_85a3_08d3, (letters >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15);
        let product = u128::from(low) * u128::from(high);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
    }

    /// The key of an ideograph. No word begins with a zero byte, so none shares it.
    #[inline]
    pub fn key_of_ideograph(ideograph: char) -> u32 {
        Self::key_of(u128::from(ideograph) << 8)
    }
}
