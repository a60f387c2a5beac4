//! Cuts a long text into parts that can be searched side by side. The cuts depend on the text alone, so that every
//! machine finds the same.

use std::ops::Range;

const SHORTEST_CUT: usize = 96 << 10;
const SHORTEST_PART: usize = 24 << 10;
/// A part is read until a number of words past its end, and a hostile text can make those very long.
const MOST_PARTS: usize = 8;
/// How far a place to cut is looked for.
const FARTHEST_CUT: usize = 4 << 10;

/// The parts of `text`, end to end, unless it is short.
pub fn parts(text: &str) -> Option<Vec<Range<usize>>> {
    if text.len() < SHORTEST_CUT {
        return None;
    }
    let count = (text.len() / SHORTEST_PART).min(MOST_PARTS);
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in (1..count).filter_map(|number| cut_after(text, text.len() / count * number)) {
        parts.push(start..cut);
        start = cut;
    }
    parts.push(start..text.len());
    Some(parts)
}

/// The start of a plain word that follows another and a space. No escape, encoded run or spaced word spans that.
pub fn cut_after(text: &str, at: usize) -> Option<usize> {
    let is_cut = |bytes: &[u8; 7]| {
        let [before @ .., b' ', one, two, three] = bytes else { return false };
        before.iter().chain([one, two, three]).all(u8::is_ascii_lowercase)
    };
    Some(at + text.as_bytes().get(at..)?.array_windows().take(FARTHEST_CUT).position(is_cut)? + "one ".len())
}
