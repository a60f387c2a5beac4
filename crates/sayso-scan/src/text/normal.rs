//! The normalised form as a string, for regular expressions.

use std::ops::Range;

use super::alphabet::{Kind, OTHER_MARK};
use super::decode::{Characters, kind_of};

/// Text with escapes decoded, look-alikes and accents folded, invisible characters gone and white space collapsed.
pub struct Normal {
    pub text: String,
    /// Offsets in `text` and in the raw text, wherever the distance between the two changes.
    shifts: Vec<(usize, usize)>,
}

impl Normal {
    pub fn of(raw: &str) -> Self {
        let mut normal = Self { text: String::with_capacity(raw.len()), shifts: Vec::new() };
        for (at, character) in Characters::new(raw, 0) {
            let kind = kind_of(character);
            let blank = matches!(kind, Kind::Space | Kind::LineBreak);
            if kind == Kind::Invisible || (blank && normal.text.ends_with(' ')) {
                continue;
            }
            normal.align(at);
            match kind {
                _ if blank => normal.text.push(' '),
                _ if character.is_ascii() => normal.text.push(character),
                Kind::Mark(mark) if mark != OTHER_MARK => normal.text.push(char::from(mark)),
                Kind::Letters(letters) if letters.is_ascii() => {
                    normal.text.extend(letters.into_iter().filter(|&letter| letter != 0).map(char::from));
                }
                _ => normal.text.push(character),
            }
        }
        normal.align(raw.len());
        normal
    }

    fn align(&mut self, raw: usize) {
        let (from, to) = self.shifts.last().copied().unwrap_or_default();
        if to + (self.text.len() - from) != raw {
            self.shifts.push((self.text.len(), raw));
        }
    }

    /// The part of `raw` that `span` of the normalised text came from.
    pub fn source(&self, raw: &str, span: Range<usize>) -> Range<usize> {
        let offset = |at: usize| {
            let before = self.shifts.partition_point(|(from, _)| *from <= at).checked_sub(1);
            let (from, to) = before.and_then(|index| self.shifts.get(index)).copied().unwrap_or_default();
            to + (at - from)
        };
        raw.floor_char_boundary(offset(span.start))..raw.ceil_char_boundary(offset(span.end))
    }
}
