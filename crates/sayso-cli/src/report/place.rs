//! Turns byte ranges into lines, columns and excerpts.

use std::ops::Range;

use serde::Serialize;

/// How many characters of a line are shown before a finding, and of the finding and what follows it.
const LEAD_IN: usize = 40;
const SHOWN: usize = 120;
/// How many lines of a finding are shown.
const LINES: usize = 6;

/// A range of a file. Lines and columns count from 1, columns in characters; the end is exclusive.
#[derive(Serialize)]
pub struct Position {
    pub path: String,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    /// The range in bytes.
    pub start: usize,
    pub end: usize,
    #[serde(skip)]
    pub(super) excerpt: Vec<ExcerptLine>,
}

/// One line of an excerpt, cut to a readable length.
pub(super) struct ExcerptLine {
    pub before: String,
    pub marked: String,
    pub after: String,
}

/// A file's text. Asking for places in order costs one pass over it.
pub struct Source<'a> {
    path: &'a str,
    text: &'a str,
    cursor: Cursor,
}

#[derive(Clone, Copy)]
struct Cursor {
    offset: usize,
    line: usize,
    column: usize,
}

const BEGINNING: Cursor = Cursor { offset: 0, line: 1, column: 1 };

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self { path, text, cursor: BEGINNING }
    }

    pub fn place(&mut self, range: Range<usize>) -> Position {
        self.cursor = self.advance(if range.start < self.cursor.offset { BEGINNING } else { self.cursor }, range.start);
        let (first, last) = (self.cursor, self.advance(self.cursor, range.end));
        Position {
            path: self.path.to_owned(),
            line: first.line,
            column: first.column,
            end_line: last.line,
            end_column: last.column,
            start: range.start,
            end: range.end,
            excerpt: self.excerpt(range),
        }
    }

    fn advance(&self, from: Cursor, offset: usize) -> Cursor {
        let passed = self.text.get(from.offset..offset).unwrap_or_default();
        let passed = if from.offset == 0 { passed.trim_start_matches('\u{feff}') } else { passed };
        let column = match passed.rsplit_once('\n') {
            Some((_, last_line)) => 1 + last_line.chars().count(),
            None => from.column + passed.chars().count(),
        };
        Cursor { offset, line: from.line + passed.matches('\n').count(), column }
    }

    fn excerpt(&self, range: Range<usize>) -> Vec<ExcerptLine> {
        let part = |range: Range<usize>| self.text.get(range).unwrap_or_default();
        let in_line = |character: &char| !matches!(character, '\n' | '\r' | '\u{feff}');
        let mut lines: Vec<_> = (part(range.clone()).split('\n').take(LINES))
            .map(|line| ExcerptLine {
                before: String::new(),
                marked: cut(line.trim_end_matches('\r').chars(), SHOWN),
                after: String::new(),
            })
            .collect();
        if let Some(first) = lines.first_mut() {
            first.before = cut(part(0..range.start).chars().rev().take_while(in_line), LEAD_IN).chars().rev().collect();
        }
        if let [only] = lines.as_mut_slice()
            && let Some(room) = SHOWN.checked_sub(only.marked.chars().count())
        {
            only.after = cut(part(range.end..self.text.len()).chars().take_while(in_line), room);
        }
        lines
    }
}

fn cut(mut characters: impl Iterator<Item = char>, most: usize) -> String {
    let mut kept: String = characters.by_ref().take(most).collect();
    kept.extend(characters.next().map(|_| '…'));
    kept
}
