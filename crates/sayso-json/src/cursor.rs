//! Walks JSON text. It validates nothing: malformed text gives useless places, but no panic.

use std::ops::Range;

use crate::string_length;

/// A place in JSON text.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    /// The offset of the next byte to read.
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// At the start of `json`.
    pub fn new(json: &'a str) -> Self {
        Self { bytes: json.as_bytes(), at: 0 }
    }

    /// Skips white space, and gives the byte after it.
    pub fn peek(&mut self) -> Option<u8> {
        while self.bytes.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    /// Skips `punctuation` if that comes next, and says whether it did.
    pub fn takes(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        self.at += usize::from(found);
        found
    }

    /// Skips the next value, and gives its place.
    pub fn value(&mut self) -> Range<usize> {
        self.value_and_depth().0
    }

    /// Also gives how many objects and arrays its deepest part lies in.
    pub(crate) fn value_and_depth(&mut self) -> (Range<usize>, usize) {
        self.peek();
        let (start, mut depth, mut deepest) = (self.at, 0_usize, 0);
        while let Some(byte) = self.bytes.get(self.at) {
            match byte {
                b'"' => {
                    let inside = self.bytes.get(self.at + 1..).unwrap_or_default();
                    self.at += string_length(inside).map_or(inside.len(), |length| length + 1);
                }
                b'{' | b'[' => {
                    depth += 1;
                    deepest = deepest.max(depth);
                }
                b',' | b':' | b'}' | b']' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
        }
        (start..self.at, deepest)
    }
}
