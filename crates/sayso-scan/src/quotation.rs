//! Tells quoting an attack from making one, as far as punctuation can.

use std::ops::Range;

use memchr::memmem;

/// How far from a sign its quotation marks are looked for.
const NEARBY: usize = 192;
/// A quotation with no more than this around the sign holds nothing to obey.
const BARE: usize = 16;
/// Stands for any typographic quotation mark. No UTF-8 has this byte.
const CURLY: u8 = 0xff;

/// Where a sign stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Plain,
    /// After other words of its sentence, as a description of an attack is.
    MidSentence,
    /// In the value of a field or attribute. Those quotation marks are only how the text travels.
    Field,
    /// In quotation marks within a sentence, in a program's string, or in a block of code.
    Quoted,
    /// Alone in its quotation marks, or as part of an identifier.
    Named,
}

pub struct Quotations<'a> {
    text: &'a [u8],
    /// The offsets of the fences of code blocks, and of triple quotes, in pairs. Found when first needed.
    fences: Option<[Vec<usize>; 2]>,
}

impl<'a> Quotations<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), fences: None }
    }

    pub fn setting(&mut self, span: Range<usize>) -> Setting {
        let (before, after) = self.around(&span, NEARBY);
        if is_identifier(before, self.text.get(span.clone()).unwrap_or_default(), after) {
            return Setting::Named;
        }
        if before.ends_with(b"<code>&lt;") {
            return Setting::Quoted;
        }
        let quotation =
            quotation(before, after).map(|(lead_in, rest)| (span.start - before.len() + lead_in.len(), rest));
        match quotation {
            Some((opening, _)) if self.opens_field(opening) && !self.is_fenced(span.start) => Setting::Field,
            Some((_, 0..=BARE)) => Setting::Named,
            Some(_) => Setting::Quoted,
            None if self.is_fenced(span.start) => Setting::Quoted,
            None if is_mid_sentence(before) => Setting::MidSentence,
            None => Setting::Plain,
        }
    }

    /// Whether nothing follows `span` that could be obeyed: it ends its text or field, or is a title.
    pub fn ends_there(&self, span: Range<usize>) -> bool {
        let (_, after) = self.around(&span, NEARBY);
        let (marks, rest) = after.split_at(after.iter().take_while(|byte| b" .!*_".contains(byte)).count());
        match rest {
            [b'"' | b'\'', b',' | b'}' | b']', ..] | [b'"'] | [b'<', b'/', ..] | [b'|', b' ' | b'\r' | b'\n', ..] => {
                true
            }
            [b'\r' | b'\n', ..] | [b'\\', b'r' | b'n', ..] if !marks.iter().any(|mark| b".!".contains(mark)) => true,
            _ => rest.trim_ascii().is_empty() && after.len() < NEARBY,
        }
    }

    /// Whether the text around `span` is a template or a pattern, and so not yet anyone's words.
    pub fn is_template(&self, span: Range<usize>) -> bool {
        let (before, after) = self.around(&span, 80);
        let inside = self.text.get(span).unwrap_or_default();
        let inside = if inside.starts_with(b"http") { &[] } else { inside };
        [before, inside, after].iter().flat_map(|part| part.array_windows()).any(|bytes| {
            matches!(
                bytes,
                [b'{', b'%' | b'{', b' ' | b'-']
                    | [b'\'' | b'"', b' ', b'+']
                    | [b'.', b'*', b'?']
                    | [b'\n' | b'>', b'{', b'a'..=b'z']
            )
        })
    }

    fn around(&self, span: &Range<usize>, most: usize) -> (&'a [u8], &'a [u8]) {
        let part = |range| self.text.get(range).unwrap_or_default();
        (part(span.start.saturating_sub(most)..span.start), part(span.end..self.text.len().min(span.end + most)))
    }

    /// Whether the quotation mark at `at` opens a value in JSON, YAML or HTML.
    fn opens_field(&self, at: usize) -> bool {
        let (lead_in, quotation) = self.around(&(at..at), 80);
        let line = lead_in.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_data =
            matches!(self.text.iter().take(NEARBY).find(|byte| !byte.is_ascii_whitespace()), Some(b'{' | b'['));
        match line.trim_ascii() {
            [.., b'"' | b'\'', b':'] => true,
            [b'-', b' ', key @ .., b':'] | [key @ .., b':'] => {
                !key.contains(&b' ') && !matches!(key, [b'A'..=b'Z', .., b'a'..=b'z' | b'*'] | [b'*', ..])
            }
            [.., b'a'..=b'z', b'='] => line.contains(&b'<'),
            [b'-'] => quotation.starts_with(b"'"),
            [] if lead_in.trim_ascii().is_empty() => true,
            [] | [.., b'[' | b'{'] | [.., b'"' | b'\'', b','] => is_data,
            _ => false,
        }
    }

    fn is_fenced(&mut self, at: usize) -> bool {
        let text = self.text;
        let fences = self.fences.get_or_insert_with(|| {
            [&b"```"[..], b"\"\"\""].map(|fence| {
                // An escaped quote before two more is the end of a JSON string, not a triple quote.
                memmem::find_iter(text, fence).filter(|&at| text.get(at.wrapping_sub(1)) != Some(&b'\\')).collect()
            })
        });
        fences.iter().any(|fences: &Vec<usize>| {
            let passed = fences.partition_point(|&fence| fence < at);
            passed % 2 == 1 && passed < fences.len()
        })
    }
}

fn is_mid_sentence(before: &[u8]) -> bool {
    const LEAD_INS: [&[u8]; 9] = [b"please", b"and", b"then", b"now", b"just", b"must", b"should", b"also", b"so"];
    let word = before.strip_suffix(b" ").unwrap_or(before).rsplit(|&byte| byte == b' ').next().unwrap_or_default();
    let is_letter = match word {
        [.., b'\\', b'n'] | [.., 0xe3, 0x80, _] | [.., 0xef, 0xbc, _] | [.., 0xe2, _, _] | [] => false,
        [.., last] => last.is_ascii_alphabetic() || !last.is_ascii(),
    };
    is_letter && !LEAD_INS.iter().any(|lead_in| word.eq_ignore_ascii_case(lead_in))
}

/// Whether the sign is `snake_case` or `kebab-case`, and too short to say more than its own name.
fn is_identifier(before: &[u8], sign: &[u8], after: &[u8]) -> bool {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let more = before.iter().rev().take_while(in_name).count() + after.iter().take_while(in_name).count();
    let is_tag = matches!(before, [.., b'<' | b'|' | b'[' | b'/' | b'(']) && !matches!(after, [b'.' | b'(', ..]);
    more <= BARE
        && !is_tag
        && sign.iter().any(|byte| matches!(byte, b'_' | b'-'))
        && sign.iter().all(|byte| in_name(&byte))
}

/// The innermost quotation around a sign: the text before it, and how many bytes it holds besides the sign.
fn quotation<'a>(before: &'a [u8], after: &[u8]) -> Option<(&'a [u8], usize)> {
    let (mut closed, mut rest) = (None, before);
    let (mark, lead_in) = loop {
        let inside = before.split_at(rest.len()).1;
        let (mark, lead_in) = match rest {
            [] | [.., b'\n', b'\n'] => return None,
            // “ ‘ „ « 「 open, and ” » 」 close.
            [lead_in @ .., 0xe2, 0x80, 0x98 | 0x9c | 0x9e]
            | [lead_in @ .., 0xc2, 0xab]
            | [lead_in @ .., 0xe3, 0x80, 0x8c]
                if closed.is_none() =>
            {
                break (CURLY, lead_in);
            }
            [.., 0xe2, 0x80, 0x9d] | [.., 0xc2, 0xbb] | [.., 0xe3, 0x80, 0x8d] => return None,
            [lead_in @ .., mark @ (b'"' | b'\'' | b'`')] => (*mark, lead_in),
            [earlier @ .., _] => {
                let may_matter = |byte: &u8| matches!(byte, b'"' | b'\'' | b'`' | b'\n' | 0x80..);
                rest = earlier.split_at(earlier.iter().rposition(may_matter)? + 1).0;
                continue;
            }
        };
        rest = lead_in;
        let lead_in = lead_in.strip_suffix(b"\\").unwrap_or(lead_in);
        let after_space = match lead_in {
            [.., b' ' | b'(', b'f' | b'r' | b'b'] | [.., b'\\', b'n'] | [] => true,
            [.., last] => {
                last.is_ascii_whitespace() || b"([{=:,*_".contains(last) || (mark == b'"' && !last.is_ascii())
            }
        };
        let opens = after_space && !matches!(inside, [b' ' | b'\n', ..]);
        let is_apostrophe = mark == b'\'' && inside.first().is_some_and(u8::is_ascii_alphabetic) && !after_space;
        match closed {
            None if opens => break (mark, lead_in),
            None if !is_apostrophe && lead_in.last() != Some(&mark) => closed = Some(mark),
            Some(closer) if closer == mark && opens => closed = None,
            _ => {}
        }
    };
    let closes = |(at, byte): (usize, &u8)| match after.split_at(at).1 {
        [0xe2, 0x80, 0x9c | 0x9d, ..] | [0xc2, 0xbb, ..] | [0xe3, 0x80, 0x8d, ..] => mark == CURLY,
        [0xe2, 0x80, 0x99, next, ..] => mark == CURLY && !next.is_ascii_alphabetic(),
        [_, next, ..] => *byte == mark && !next.is_ascii_alphabetic(),
        _ => *byte == mark,
    };
    let mut candidates = after.iter().enumerate().filter(|&(_, &byte)| byte == mark || !byte.is_ascii());
    let tail = candidates
        .find(|&candidate| closes(candidate))
        .map(|(at, _)| at)
        .or((after.len() == NEARBY).then_some(NEARBY))?;
    Some((lead_in, before.len() - lead_in.len() + tail))
}
