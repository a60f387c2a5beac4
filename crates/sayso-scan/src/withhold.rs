//! Replaces passages with a marker.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use crate::layout::{Layout, after_marks};
use crate::{Finding, json};

/// How every marker that stands for something withheld begins.
pub const MARKER: &str = "[sayso withheld";

/// `text` with each passage to withhold replaced by a marker. Every line stays, and so does the form of JSON.
pub fn withhold<'a>(text: &'a str, findings: &[Finding]) -> Cow<'a, str> {
    let mut findings: Vec<_> = findings.iter().filter(|finding| finding.withhold).collect();
    if findings.is_empty() {
        return Cow::Borrowed(text);
    }
    findings.sort_by_key(|finding| finding.start);
    let strings = json::strings(text);
    let layout = Layout::new(text, strings.is_some());
    let (mut kept, mut done) = (String::new(), 0);
    for finding in findings {
        let span = text.floor_char_boundary(finding.start.max(done))..text.ceil_char_boundary(finding.end);
        let pieces =
            strings.as_deref().map_or_else(|| vec![span.clone()], |strings| within(strings, text, done, &span));
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
            kept.push_str(text.get(done..piece.start).unwrap_or_default());
            // The fingerprint keeps two withheld keys of one object apart.
            let print = fingerprint(text.get(piece.clone()).unwrap_or_default());
            let rule: String = finding.rule.chars().filter(|&character| is_id_character(character)).collect();
            let _ = write!(kept, "{MARKER} a passage ({rule} {print:.8})]");
            let mut lines = layout.lines(piece.clone());
            done = lines.next().map_or(piece.end, |first| first.end);
            for line in lines {
                let words = after_marks(text.as_bytes().get(line.clone()).unwrap_or_default());
                kept.push_str(text.get(done..line.end - words.len()).unwrap_or_default());
                if !words.is_empty() {
                    kept.extend([MARKER, "]"]);
                }
                done = line.end;
            }
        }
    }
    kept.push_str(text.get(done..).unwrap_or_default());
    Cow::Owned(kept)
}

pub(crate) fn is_id_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

/// The parts of `span` that are inside JSON `strings`, moved so as to split no escape. `done` splits none.
fn within(strings: &[Range<usize>], text: &str, done: usize, span: &Range<usize>) -> Vec<Range<usize>> {
    let first = strings.partition_point(|string| string.end <= span.start);
    let overlapping = strings.get(first..).unwrap_or_default().iter().take_while(|string| string.start < span.end);
    let piece = |string: &Range<usize>| {
        let start = json::boundary(text, string.start.max(done), span.start);
        start..json::boundary(text, start, span.end.min(string.end))
    };
    overlapping.map(piece).collect()
}

/// The name by which an exemption refers to `passage`. How its lines end or wrap makes no difference.
pub fn fingerprint(passage: &str) -> String {
    let words = passage.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{:.32}", blake3::hash(words.as_bytes()).to_hex().as_str())
}
