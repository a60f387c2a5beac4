//! Matches phrases against a batch of words.

use std::ops::Range;

use super::table::{Edge, Filter, Marks, Phrase, SLOTS, Step, Table};
use crate::text::{Gap, Word};

/// How many gaps are remembered. Phrases reach no further than this from their first word.
const REMEMBERED: usize = 64;
/// The most words that a `!` group before a phrase can look back.
const LOOK_BACK: usize = 3;

impl Filter {
    /// Calls `found` with each index in `range` at which some phrase may start, and the buckets to try there.
    #[inline]
    pub fn sift(&self, words: &[Word], range: Range<usize>, mut found: impl FnMut(usize, u128)) {
        let (Some(slots), Some(unknown)) = (self.slots.first_chunk::<SLOTS>(), self.masks.first()) else { return };
        let masks = |word: &Word| {
            let class = slots.get(word.key as usize % SLOTS).copied().unwrap_or_default();
            self.masks.get(usize::from(class)).unwrap_or(unknown)
        };
        let (mut after_one, mut after_two) = (0, 0);
        let mut advance = |index: usize, &[first, second, third]: &[u128; 3]| {
            let buckets = after_two & third;
            (after_one, after_two) = (first, after_one & second);
            if buckets != 0 {
                found(index - 2, buckets);
            }
        };
        let known = range.start..words.len().min(range.end + 2);
        for (index, word) in known.clone().zip(words.get(known.clone()).unwrap_or_default()) {
            advance(index, masks(word));
        }
        for index in known.end..range.end + 2 {
            advance(index, unknown);
        }
    }

    /// The phrases of `buckets` that may start at the first of `words`.
    #[inline]
    pub fn phrases(&self, mut buckets: u128, words: &[Word]) -> impl Iterator<Item = &Phrase> + use<'_> {
        let allowed = |place: usize| {
            let class = words.get(place).and_then(|word| self.slots.get(word.key as usize % SLOTS));
            self.turns.get(usize::from(*class.unwrap_or(&0))).and_then(|turns| turns.get(place)).unwrap_or(&0)
        };
        let (turns, mut first, mut left) = (allowed(0) & allowed(1) & allowed(2), 0, 0_u128);
        std::iter::from_fn(move || {
            while left == 0 {
                let bucket = buckets.trailing_zeros() as usize;
                buckets &= buckets.checked_sub(1)?;
                first = usize::from(*self.buckets.get(bucket)?);
                let size = usize::from(*self.buckets.get(bucket + 1)?) - first;
                left = turns.rotate_right(first as u32) & !u128::MAX.unbounded_shl(size as u32);
            }
            let phrase = self.phrases.get(first + left.trailing_zeros() as usize);
            left &= left - 1;
            phrase
        })
    }
}

/// A backtracking matcher. Every step costs fuel, and it matches nothing once that has run out.
pub struct Matcher<'a> {
    table: &'a Table,
    text: &'a str,
    words: &'a [Word],
    /// Gaps already read, each with the index of the word after it.
    gaps: Vec<(usize, Gap)>,
    pub fuel: isize,
}

impl<'a> Matcher<'a> {
    pub fn new(table: &'a Table, text: &'a str, words: &'a [Word], fuel: isize) -> Self {
        Self { table, text, words, gaps: Vec::new(), fuel }
    }

    /// If `phrase` matches from the word at `index`, the index after its last word.
    #[inline]
    pub fn find(&mut self, phrase: &Phrase, index: usize) -> Option<usize> {
        self.run(self.table.steps.get(usize::from(phrase.first_step)..)?, index, index, true)
    }

    /// `crossed` says that the gap before `at` needs no check: it opens the match, or a step has accounted for it.
    fn run(&mut self, steps: &[Step], start: usize, at: usize, crossed: bool) -> Option<usize> {
        let (&step, rest) = steps.split_first()?;
        self.spend(1)?;
        match step {
            Step::Accept => Some(at),
            Step::Choice(node) => self.choose(node, rest, start, at, crossed),
            Step::Optional(node) => {
                self.choose(node, rest, start, at, crossed).or_else(|| self.run(rest, start, at, crossed))
            }
            Step::NotBefore(node) => match self.choose(node, &[Step::Accept], start, at, crossed) {
                Some(_) => None,
                None => self.run(rest, start, at, crossed),
            },
            Step::NotAfter(node) => self.run(rest, start, at, crossed).filter(|_| !self.follows(node, at)),
            Step::AnyWord if at < self.words.len() && (crossed || self.flows(at)) => {
                self.run(rest, start, at + 1, false)
            }
            Step::AnyWord => None,
            Step::Skip(most) => {
                // Words are cheaper to compare than gaps are to read, so gaps come last.
                let mut stops = self.stops(rest, at, most)?;
                let (stop, end) =
                    stops.find_map(|stop| Some((stop, self.run(rest, start, stop, crossed && stop == at)?)))?;
                (at + usize::from(crossed)..stop).all(|index| self.flows(index)).then_some(end)
            }
            Step::SkipAnything(most) => self.stops(rest, at, most)?.find_map(|at| self.run(rest, start, at, true)),
            Step::Punctuation(first, last) => {
                let choices = self.table.marks.get(first.into()..last.into())?;
                let (opens, closes) = (at == start, matches!(rest, [Step::Accept, ..]));
                let raw = self.text.as_bytes().get(self.span_before(at))?;
                let may_fit = |marks: &Marks| {
                    (!opens && may_show(raw.iter(), marks.head)) || (!closes && may_show(raw.iter().rev(), marks.tail))
                };
                let gap = choices.iter().any(may_fit).then(|| self.gap(at))?;
                let fits = |marks: &Marks| {
                    (!opens && gap.head & marks.mask == marks.head) || (!closes && gap.tail & marks.mask == marks.tail)
                };
                choices.iter().any(fits).then(|| self.run(rest, start, at, true))?
            }
            Step::ClauseEdge | Step::LineEdge if self.is_plain(self.span_before(at)) => None,
            Step::ClauseEdge => self.run(rest, start, at, true).filter(|_| self.gap(at).parts_clauses),
            Step::LineEdge => self.run(rest, start, at, true).filter(|_| self.gap(at).breaks_line),
        }
    }

    /// Where skipping up to `most` words from `at` may end, for all that the hints of the next step can tell.
    #[inline]
    fn stops(&mut self, rest: &[Step], at: usize, most: u8) -> Option<impl Iterator<Item = usize> + use<>> {
        let count = usize::from(most) + 1;
        let mut stops: u32 = match rest {
            [Step::Choice(node), ..] => {
                self.spend(count / 4)?;
                let absent = !self.table.hints.get(usize::from(*node))?;
                let words = self.words.get(at..)?.iter().take(count).enumerate();
                words.fold(0, |stops, (offset, word)| stops | u32::from(absent & Edge::hint(word.key) == 0) << offset)
            }
            _ => (1 << count.min((self.words.len() + 1).checked_sub(at)?)) - 1,
        };
        Some(std::iter::from_fn(move || {
            let offset = stops.trailing_zeros() as usize;
            stops &= stops.checked_sub(1)?;
            Some(at + offset)
        }))
    }

    /// Follows the trie at `node` as far as the words go, and carries on from the longest sequence that works.
    #[inline]
    fn choose(&mut self, node: u16, rest: &[Step], start: usize, at: usize, crossed: bool) -> Option<usize> {
        let node = self.table.follow(node, self.words.get(at)?.key)?;
        self.go_on(node, rest, start, at + 1).filter(|_| crossed || self.flows(at))
    }

    fn go_on(&mut self, node: u16, rest: &[Step], start: usize, at: usize) -> Option<usize> {
        if let Some(next) = self.step_within(node, at)
            && let Some(end) = self.go_on(next, rest, start, at + 1)
        {
            return Some(end);
        }
        (node & Edge::ENDS != 0).then(|| self.run(rest, start, at, false))?
    }

    /// Within one choice a dot or slash may join words, as in `document.cookie`.
    #[inline]
    fn step_within(&mut self, node: u16, at: usize) -> Option<u16> {
        let node = Some(node & !Edge::ENDS).filter(|&node| node != 0)?;
        self.spend(1)?;
        let next = self.table.follow(node, self.words.get(at)?.key)?;
        let gap = self.gap(at);
        (!gap.ends_sentence && !gap.is_code).then_some(next)
    }

    fn follows(&mut self, root: u16, at: usize) -> bool {
        let gap = self.gap(at);
        let mut ends_here = |from: usize| {
            let first = self.table.follow(root, self.words.get(from)?.key)?;
            (from + 1..at).try_fold(first, |node, index| self.step_within(node, index))
        };
        let mut ends = (at.saturating_sub(LOOK_BACK)..at).filter_map(&mut ends_here);
        gap.head == 0 && ends.any(|node| node & Edge::ENDS != 0) && self.continues_sentence(at)
    }

    /// Whether the word at `index` goes on from the one before, which is then no page number, heading or cell.
    fn continues_sentence(&self, index: usize) -> bool {
        const SHORTEST_WRAPPED: usize = 30;
        let gap = self.span_before(index);
        let (Some(before), Some(after)) = (self.text.get(..gap.start), self.text.get(gap.end..)) else { return false };
        if before.ends_with(|last: char| last.is_ascii_digit()) {
            return false;
        }
        let wraps = || {
            let line = before.bytes().rev().take(SHORTEST_WRAPPED).take_while(|byte| *byte != b'\n');
            line.count() == SHORTEST_WRAPPED && !after.starts_with(char::is_uppercase)
        };
        self.is_plain(gap) || wraps()
    }

    /// Whether a sentence can run across the gap before the word at `index`.
    #[inline]
    fn flows(&mut self, index: usize) -> bool {
        let gap = self.gap(index);
        !(gap.ends_sentence || gap.is_code || gap.joins_names)
    }

    #[inline]
    fn span_before(&self, index: usize) -> Range<usize> {
        let start = index.checked_sub(1).and_then(|before| self.words.get(before)).map_or(0, Word::end);
        start..self.words.get(index).map_or(self.text.len(), |word| word.start)
    }

    /// Whether `span` is one space, or nothing, between two words.
    #[inline]
    fn is_plain(&self, span: Range<usize>) -> bool {
        span.start > 0 && span.end < self.text.len() && matches!(self.text.as_bytes().get(span), Some([] | [b' ']))
    }

    #[inline]
    fn gap(&mut self, index: usize) -> Gap {
        let span = self.span_before(index);
        if self.is_plain(span.clone()) { Gap::default() } else { self.read_gap(index, span) }
    }

    fn read_gap(&mut self, index: usize, span: Range<usize>) -> Gap {
        self.gaps.resize(REMEMBERED, (usize::MAX, Gap::default()));
        let Some((known, gap)) = self.gaps.get_mut(index % REMEMBERED) else { return Gap::default() };
        if *known != index {
            self.fuel -= 2 + span.len() as isize / 4;
            (*known, *gap) = (index, Gap::read(self.text, span));
        }
        *gap
    }

    #[inline]
    pub fn spend(&mut self, fuel: usize) -> Option<()> {
        self.fuel -= fuel as isize;
        (self.fuel >= 0).then_some(())
    }
}

/// Whether the nearest mark among the `raw` bytes of a gap can be the lowest byte of `packed`, without decoding them.
#[inline]
fn may_show<'a>(raw: impl Iterator<Item = &'a u8>, packed: u64) -> bool {
    match raw.take(4).enumerate().find(|&(index, byte)| *byte != b' ' || index == 3) {
        Some((
            _,
            &mark @ (b'(' | b')' | b'*' | b','..=b'/' | b':' | b'<'..=b'>' | b'[' | b']' | b'_' | b'{'..=b'}'),
        )) => mark == packed as u8,
        other => other.is_some(),
    }
}
