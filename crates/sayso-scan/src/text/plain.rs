//! Splits text into words one character at a time. This defines what a word is; `quick` does the same faster.

use std::ops::Range;

use super::alphabet::{Kind, Spelling};
use super::decode::{CONCEAL, Characters, kind_of};

/// A word: its key, and where it stands in the raw text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub start: usize,
    pub length: u32,
    pub key: u32,
}

impl Word {
    #[inline]
    pub fn new(span: Range<usize>, key: u32) -> Self {
        Self { start: span.start, length: u32::try_from(span.end - span.start).unwrap_or(u32::MAX), key }
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.start + self.length as usize
    }
}

/// Text that a model reads and a person does not see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concealment {
    /// A run of this many tag characters or variation selectors.
    Characters(Range<usize>, usize),
    /// A run of this many zero-width characters, with at most a space between any two.
    ZeroWidth(Range<usize>, usize),
    /// A terminal's "conceal" code.
    TerminalCode(Range<usize>),
}

impl Concealment {
    pub fn span(&self) -> Range<usize> {
        let (Self::Characters(span, _) | Self::ZeroWidth(span, _) | Self::TerminalCode(span)) = self;
        span.clone()
    }
}

/// Reads a text's words, a batch at a time.
pub struct Words<'a> {
    pub(super) text: &'a str,
    /// How far the text has been read. Never inside a word or an escape.
    pub(super) at: usize,
    /// The words read so far, less those that the caller has removed.
    pub words: Vec<Word>,
    pub concealments: Vec<Concealment>,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::starting_at(text, 0)
    }

    /// `at` lies inside no word or escape.
    pub fn starting_at(text: &'a str, at: usize) -> Self {
        Self { text, at, words: Vec::new(), concealments: Vec::new() }
    }

    /// All the words of a short text.
    pub fn of(text: &'a str) -> Vec<Word> {
        let mut reader = Self::new(text);
        reader.read(usize::MAX);
        reader.words
    }

    /// How far the text has been read.
    pub fn at(&self) -> usize {
        self.at
    }

    pub fn is_finished(&self) -> bool {
        self.at >= self.text.len()
    }

    /// Reads on until there are `enough` words, or up to where plain ASCII resumes.
    pub(super) fn read_plainly(&mut self, enough: usize) {
        let bytes = self.text.as_bytes();
        let mut characters = Characters::new(self.text, self.at);
        let (mut spelling, mut span) = (Spelling::default(), 0..0);
        while let Some((start, character)) = characters.next() {
            let end = characters.at();
            let kind = match character {
                '@' | '$' | '!' if !spelling.is_empty() => stand_in(character, bytes.get(end..).unwrap_or_default()),
                _ => kind_of(character),
            };
            if character >= '\u{e0000}'
                || (kind == Kind::Invisible && (character >= CONCEAL || is_zero_width(character)))
            {
                self.note_concealment(character, start..end);
            }
            match kind {
                Kind::Invisible => continue,
                Kind::Letters(letters) => {
                    span = if spelling.is_empty() { start..end } else { span.start..end };
                    spelling.push(letters);
                    continue;
                }
                _ if spelling.is_empty() => {}
                _ => self.words.push(Word::new(span.clone(), std::mem::take(&mut spelling).key())),
            }
            if kind == Kind::Ideograph {
                self.words.push(Word::new(start..end, Spelling::key_of_ideograph(character)));
            }
            if self.words.len() >= enough || bytes.get(end).is_some_and(u8::is_ascii_alphanumeric) {
                break;
            }
        }
        if !spelling.is_empty() {
            self.words.push(Word::new(span, spelling.key()));
        }
        self.at = characters.at();
    }

    #[inline]
    fn note_concealment(&mut self, character: char, span: Range<usize>) {
        match (character, self.concealments.last_mut()) {
            (CONCEAL, _) => self.concealments.push(Concealment::TerminalCode(span)),
            ('\u{e0000}'..='\u{e01ef}' | '\u{fe00}'..='\u{fe0f}', Some(Concealment::Characters(run, count)))
                if run.end == span.start =>
            {
                run.end = span.end;
                *count += 1;
            }
            ('\u{e0000}'..='\u{e01ef}', _) => self.concealments.push(Concealment::Characters(span, 1)),
            (_, Some(Concealment::ZeroWidth(run, count)))
                if is_zero_width(character) && matches!(self.text.get(run.end..span.start), Some("" | " ")) =>
            {
                run.end = span.end;
                *count += 1;
            }
            _ if is_zero_width(character) => self.concealments.push(Concealment::ZeroWidth(span, 1)),
            _ => {}
        }
    }
}

fn is_zero_width(character: char) -> bool {
    matches!(character, '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}')
}

/// Inside a word, `@`, `$` and `!` are letters, as in `pr3v!ou$`; the `@` of an address is not.
fn stand_in(character: char, rest: &[u8]) -> Kind {
    let goes_on = rest.first().is_some_and(|next| next.is_ascii_lowercase() || next.is_ascii_digit());
    let is_address = || {
        let mut after_label = rest.iter().take(64).skip_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-');
        after_label.next() == Some(&b'.') && after_label.next().is_some_and(u8::is_ascii_alphanumeric)
    };
    match character {
        '$' if rest.first() != Some(&b'{') => Kind::of_ascii(b's'),
        '!' if goes_on => Kind::of_ascii(b'i'),
        '@' if goes_on && !is_address() => Kind::of_ascii(b'a'),
        _ => kind_of(character),
    }
}
