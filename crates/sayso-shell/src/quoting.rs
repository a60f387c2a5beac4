//! Notes which part of the command line is being read, so that a question can quote it.

use std::ops::Range;

use sayso_action::Quote;

/// More than is shown, so that a secret which begins in the part that is shown can still be recognised.
const LONGEST: usize = 5 << 10;

#[derive(Default)]
pub struct Quoting {
    command: String,
    line_ends: Vec<usize>,
    /// The innermost pipeline of the command line itself. What a script does is put down to the words that run it.
    pub current: Option<Range<usize>>,
}

impl Quoting {
    pub fn of(command: &str) -> Self {
        let line_ends = command.match_indices('\n').map(|(at, _)| at).collect();
        Self { command: command.to_owned(), line_ends, current: None }
    }

    pub fn quote(&self) -> Option<Quote> {
        let place = self.current.clone()?;
        let line = 1 + self.line_ends.partition_point(|&end| end < place.start);
        let text = self.command.get(place)?;
        Some(Quote { line, text: text.get(..text.floor_char_boundary(LONGEST))?.to_owned() })
    }
}
