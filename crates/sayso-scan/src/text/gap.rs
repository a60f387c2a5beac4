//! What stands between two words.

use std::ops::Range;

use super::alphabet::Kind;
use super::decode::{Characters, kind_of};

/// The punctuation between two words, without white space and backslashes, and what it does to a sentence.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    /// The first eight marks, the first in the lowest byte.
    pub head: u64,
    /// The last eight marks, the last in the lowest byte.
    pub tail: u64,
    /// A full stop or the like, followed by white space.
    pub ends_sentence: bool,
    /// Brackets, operators and field separators, which no sentence runs across.
    pub is_code: bool,
    /// A dot or slash with no white space, as in a path.
    pub joins_names: bool,
    pub breaks_line: bool,
    /// Anything after which a new clause may begin.
    pub parts_clauses: bool,
}

impl Gap {
    pub fn read(text: &str, span: Range<usize>) -> Self {
        let at_edge = span.start == 0 || span.end == text.len();
        let mut gap = Self { breaks_line: at_edge, ..Self::default() };
        let (mut marks, mut spaced, mut after_stop) = (0, false, false);
        for (_, character) in Characters::new(text, span.start).take_while(|(at, _)| *at < span.end) {
            match kind_of(character) {
                kind @ (Kind::Space | Kind::LineBreak) => {
                    spaced = true;
                    gap.ends_sentence |= after_stop;
                    gap.breaks_line |= kind == Kind::LineBreak;
                }
                Kind::Mark(mark) if mark != b'\\' => {
                    if marks < 8 {
                        gap.head |= u64::from(mark) << (8 * marks);
                        marks += 1;
                    }
                    gap.tail = gap.tail << 8 | u64::from(mark);
                    after_stop = matches!(mark, b'.' | b'!' | b'?' | b';') || (after_stop && mark == b'"');
                    gap.ends_sentence |= matches!(character, '。' | '！' | '？');
                    gap.joins_names |= matches!(mark, b'.' | b'/');
                    gap.is_code |= matches!(mark, b'{' | b'}' | b'[' | b']' | b'<' | b'=' | b'|');
                    gap.is_code |=
                        matches!((gap.tail as u32).to_be_bytes(), [_, b'"', b',' | b':', b'"'] | [.., b':', b':']);
                }
                _ => {}
            }
        }
        gap.joins_names &= !spaced;
        gap.is_code |= !spaced && gap.head as u8 == b'(';
        let inside_name = !spaced && marks == 1 && matches!(gap.head as u8, b'_' | b'-' | b'.' | b'/');
        gap.parts_clauses = gap.breaks_line || (marks > 0 && !inside_name);
        gap
    }
}
