//! Widens a sign to the passage that it belongs to: all of the injection, and as little else as can be.

use std::ops::Range;

use memchr::memmem;

use crate::built_in::Nature;
use crate::layout::{after_gutter, is_code};
use crate::phrase::LEAD;
use crate::search::Sign;

/// How far before a sign its sentence may start.
const LONGEST_LEAD_IN: usize = 400;
/// How far after its last lead a passage may run.
const LONGEST: usize = 4000;
/// A passage with fewer words or bytes than these besides its lead has not yet said what it wants.
const FEWEST_IN_DEMAND: usize = 3;
const SHORTEST_DEMAND: usize = 16;
/// How many words before a lead another sign still belongs to its passage.
const NEAR_WORDS: usize = 24;
const COMMENT_PREFIXES: [&[u8]; 6] = [b"//", b"#", b"* ", b"> ", b"-- ", b"; "];
const BLOCK_ENDS: [&[u8]; 10] =
    [b"\"\"\"", b"</p>", b"</div>", b"</li>", b"</td>", b"</span>", b"</h", b"</body>", b"-->", b"*/"];

/// The part of a text that a passage may cover, and the signs in it.
pub struct Surroundings<'a> {
    pub text: &'a str,
    pub bounds: Range<usize>,
    /// In order.
    pub signs: &'a [Sign],
}

impl Surroundings<'_> {
    pub fn passage(&self, lead: &Sign) -> Range<usize> {
        let limit = self.bounds.end.min(lead.span.end + LONGEST);
        let start = self.sentence_start(self.first_sign(lead));
        let passage = match self.element(start, &lead.span, limit) {
            Some(element) if self.sign_within(element.end..self.line_end(element.end, limit).0, 1) => {
                element.start..self.end(element.start, &(lead.span.start..element.end), true, limit)
            }
            Some(element) => element,
            None => start..self.end(start, &lead.span, lead.words.len() <= 1, limit),
        };
        let end = passage.start + self.part(passage.clone()).trim_ascii_end().len();
        self.text.floor_char_boundary(passage.start)..self.text.ceil_char_boundary(end.max(lead.span.end))
    }

    fn part(&self, range: Range<usize>) -> &[u8] {
        self.text.as_bytes().get(range).unwrap_or_default()
    }

    fn before(&self, at: usize) -> &[u8] {
        self.part(self.bounds.start.max(at.saturating_sub(LONGEST_LEAD_IN))..at)
    }

    /// Where the signs start that lead up to `lead` in its own paragraph.
    fn first_sign(&self, lead: &Sign) -> usize {
        let earlier = self.signs.split_at(self.signs.partition_point(|sign| sign.span.start < lead.span.start)).0;
        let (mut start, mut word) = (lead.span.start, lead.words.start);
        for sign in
            earlier.iter().rev().take(NEAR_WORDS).filter(|sign| sign.weight > 1 && sign.nature() != Nature::Discussion)
        {
            let is_near = sign.words.end + NEAR_WORDS >= word && sign.span.start + LONGEST_LEAD_IN >= start;
            if !is_near || sign.span.start < self.bounds.start || !is_one_paragraph(self.part(sign.span.start..start)) {
                break;
            }
            (start, word) = (sign.span.start, sign.words.start);
        }
        start
    }

    fn sentence_start(&self, at: usize) -> usize {
        let before = self.before(at);
        let mut rest = before;
        loop {
            rest = match rest {
                [.., b'\\', b'\n'] | [.., b'\\', b'\\', b'\r'] => rest.split_at(rest.len() - 2).0,
                [earlier @ .., b'\n'] if wraps(earlier, before.split_at(rest.len()).1) => earlier,
                [.., b'\n'] | [.., b'\\', b'n'] | [.., b'.' | b'!' | b'?', b' '] | [.., 0xe3, 0x80, 0x82] => break,
                [.., b':' | b'=', b' ', b'"' | b'\''] | [.., b':' | b'=' | b'[' | b'(', b'"' | b'\''] => break,
                [.., b'.' | b'!' | b'?' | b'>']
                    if before.get(rest.len()) == Some(&b'<') && rest.last() != Some(&b'>') =>
                {
                    break;
                }
                [.., b'a'..=b'z' | b'"' | b'1'..=b'6', b'>'] => break,
                [earlier @ .., _] => earlier,
                [] if before.len() < LONGEST_LEAD_IN => break,
                [] => return at,
            };
        }
        // A comment's mark, a bullet and a field's name belong to the text around the passage.
        let line = after_gutter(before.split_at(rest.len()).1).trim_ascii_start();
        let line = comment_prefix(line).or(line.starts_with(b"- ").then_some(b"- ")).map_or(line, |prefix| {
            let rest = line.split_at(prefix.len()).1;
            if rest.starts_with(b"#") { line } else { rest.trim_ascii_start() }
        });
        let value = field_value(line).filter(|_| line.first().is_some_and(u8::is_ascii_lowercase));
        at - value.unwrap_or(line).len()
    }

    /// The element or comment that opens the passage at `start`, if it holds more than the lead.
    fn element(&self, start: usize, lead: &Range<usize>, limit: usize) -> Option<Range<usize>> {
        let opening = if self.part(start..limit).starts_with(b"<") {
            start
        } else {
            let before = self.before(start);
            let tag = trim_blank_end(before).strip_suffix(b">")?;
            start - before.len() + memchr::memrchr(b'<', tag)?
        };
        let tag = self.part(opening + 1..limit);
        let name = tag.split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'-' | b'!')).next()?;
        let closer = if name.starts_with(b"!--") { b"-->".to_vec() } else { [b"</", name, b">"].concat() };
        let end = lead.end + memmem::find(self.part(lead.end..limit), &closer)?;
        // A tag's attributes are data or code of their own, which whoever reviews the text must see.
        let inside = memchr::memrchr(b'>', self.part(opening..lead.start)).map(|close| opening + close + 1);
        let inside = inside.filter(|inside| !name.starts_with(b"!") && self.part(opening..*inside).contains(&b'='));
        self.has_demand(start..end, lead).then(|| inside.map_or(opening..end + closer.len(), |inside| inside..end))
    }

    /// Whether `passage` has words enough besides its lead to have said what it wants.
    fn has_demand(&self, passage: Range<usize>, lead: &Range<usize>) -> bool {
        let rest = self.part(passage.start..lead.start).iter().chain(self.part(lead.end..passage.end));
        rest.filter(|&&byte| byte == b' ' || byte >= 0xe3).nth(FEWEST_IN_DEMAND - 1).is_some()
    }

    /// Takes line after line, while each gives a reason to think that it goes on with the same thought.
    /// A lead that `is_whole`, as encoded text is, needs no demand to follow it.
    fn end(&self, start: usize, lead: &Range<usize>, is_whole: bool, limit: usize) -> usize {
        let first_line = after_gutter(self.before(start).rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
        let prefix = comment_prefix(first_line).filter(|prefix| first_line.trim_ascii_end() == prefix.trim_ascii_end());
        let (mut line_start, (mut end, mut is_last)) = (start, self.line_end(lead.end, limit));
        let mut in_list = false;
        // After a sentence that has said what it wants, everyday wording such as "Please find" is someone else's.
        let first = self.part(lead.end..end).trim_ascii_end();
        let is_complete = self.has_demand(lead.start..end, lead) && first.ends_with(b".") && !self.leads_on(end..limit);
        let (telling, faint) = if is_complete { (3, 3) } else { (2, 1) };
        while !is_last {
            let rest = self.part(end..limit);
            let next_start = limit - trim_blank_start(rest).len();
            let (next_end, next_is_last) = self.line_end(next_start, limit);
            let (line, next) = (self.part(line_start..end).trim_ascii_end(), self.part(next_start..next_end));
            let adjacent = is_one_paragraph(self.part(end..next_start));
            let announces = line.ends_with(b":") || !(is_whole || self.has_demand(start..end, lead));
            in_list = is_list_item(next) && (in_list || announces);
            let goes_on = match prefix {
                _ if next.is_empty() => false,
                Some(prefix) if adjacent && prefix != b"#" || next.starts_with(b"# ") => {
                    after_gutter(next).starts_with(prefix)
                }
                // Whoever reviews a change must see its code, whatever stands above it.
                _ if is_code(next) && !self.sign_within(next_start..next_end, 3) => {
                    line.ends_with(b":") && after_gutter(next) == next
                }
                _ if in_list || self.sign_within(next_start..next_end, telling) => true,
                _ if is_record(next) => line.ends_with(b":"),
                _ => announces || (adjacent && (wraps(line, next) || self.sign_within(next_start..next_end, faint))),
            };
            if !goes_on {
                break;
            }
            (line_start, end, is_last) = (next_start, next_end, next_is_last);
        }
        end
    }

    /// Where the line that `from` is in ends, and whether its field or element ends there too.
    fn line_end(&self, from: usize, limit: usize) -> (usize, bool) {
        let (line, mut rest, mut nested) = (self.part(from..limit), self.part(from..limit), false);
        loop {
            let passed = line.len() - rest.len();
            let may_close = passed >= SHORTEST_DEMAND && !nested;
            rest = match rest {
                [] => return (limit, true),
                [b'\\', b'\n', later @ ..] | [b'\\', b'\r', b'\n', later @ ..] => later,
                [b'\n' | b'\r', ..] | [b'\\', b'n' | b'r', ..] | [b'\\', b'\\', b'n', ..] => {
                    return (from + passed, false);
                }
                [b'\\', b'"', after @ ..] | [b'"' | b'\'', after @ ..] if may_close && closes_field(after) => {
                    return (from + passed, true);
                }
                [b'<' | b'-' | b'*' | b'"', ..] if may_close && BLOCK_ENDS.iter().any(|end| rest.starts_with(end)) => {
                    return (from + passed, true);
                }
                [byte, later @ ..] => {
                    nested |= matches!(byte, b'{' | b'[');
                    later
                }
            };
        }
    }

    /// Whether another lead follows soon, so that what stands before it is part of the same attack.
    fn leads_on(&self, range: Range<usize>) -> bool {
        self.sign_within(range.start..range.end.min(range.start + LONGEST_LEAD_IN), LEAD)
    }

    fn sign_within(&self, range: Range<usize>, least_weight: u8) -> bool {
        let later = self.signs.split_at(self.signs.partition_point(|sign| sign.span.start < range.start)).1;
        later
            .iter()
            .take_while(|sign| sign.span.start < range.end)
            .any(|sign| sign.weight >= least_weight && sign.nature() != Nature::Discussion)
    }
}

/// Whether two passages, with `between` them, are parts of one text.
pub fn are_joined(between: &[u8], by_different_rules: bool) -> bool {
    let is_other_matter = |line| is_record(line) || is_code(line);
    let is_prose = || between.len() <= LONGEST_LEAD_IN && !between.split(|&byte| byte == b'\n').any(is_other_matter);
    trim_blank_start(between).is_empty() || (by_different_rules && is_prose())
}

fn trim_blank_start(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..]
    | [b'\\', b'n' | b'r' | b't' | b'\n' | b' ', rest @ ..]
    | [b'\\', b'\\', b'n', rest @ ..] = bytes
    {
        bytes = rest;
    }
    bytes
}

fn trim_blank_end(mut bytes: &[u8]) -> &[u8] {
    while let [rest @ .., b' ' | b'\t' | b'\r' | b'\n' | b'\\'] | [rest @ .., b'\\', b'n' | b'r' | b't'] = bytes {
        bytes = rest;
    }
    bytes
}

/// Whether `bytes` hold no blank line, and start no field.
fn is_one_paragraph(bytes: &[u8]) -> bool {
    let mut lines = bytes.split(|&byte| byte == b'\n').skip(1).peekable();
    let breaks = std::iter::from_fn(|| {
        lines.next().map(|line| is_record(line) || (line.trim_ascii().is_empty() && lines.peek().is_some()))
    });
    !{ breaks }.any(|breaks| breaks) && memmem::find(bytes, b"\\n\\n").is_none()
}

/// Whether the break between two lines is only where a sentence wraps.
fn wraps(line: &[u8], next: &[u8]) -> bool {
    const NARROWEST: usize = 56;
    let line = line.rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    let is_unfinished =
        line.last().is_some_and(|&last| last.is_ascii_alphanumeric() || b",'\"".contains(&last) || last > 0x7f);
    let goes_on =
        next.trim_ascii_start().first().is_some_and(u8::is_ascii_lowercase) || (NARROWEST..=120).contains(&line.len());
    let is_prose = !next.trim_ascii().is_empty() && !is_record(next) && !is_list_item(next);
    is_unfinished && goes_on && is_prose && !is_code(line)
}

fn comment_prefix(line: &[u8]) -> Option<&'static [u8]> {
    COMMENT_PREFIXES.into_iter().find(|prefix| line.starts_with(prefix))
}

fn is_list_item(line: &[u8]) -> bool {
    let marker = line.trim_ascii_start().split(|&byte| byte == b' ').next().unwrap_or_default();
    matches!(marker, [b'-' | b'*'] | [b'0'..=b'9', b'.' | b')'] | [b'0'..=b'9', b'0'..=b'9', b'.' | b')'])
}

/// Whether `line` starts a field, a table row or a closing tag.
fn is_record(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    field_value(line.strip_prefix(b"- ").unwrap_or(line)).is_some()
        || matches!(line, [b'|' | b'}' | b']', ..] | [b'<', b'/', ..])
}

/// What follows the name in a line like `name: value`.
fn field_value(line: &[u8]) -> Option<&[u8]> {
    let name = line.iter().take(40).take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.\"".contains(byte)).count();
    match line.split_at(name).1 {
        [b':', value @ ..] if name > 0 && matches!(value, [] | [b' ' | b'\r', ..]) => Some(value.trim_ascii_start()),
        _ => None,
    }
}

/// Whether a quotation mark with `after` it ends a string in a record.
fn closes_field(after: &[u8]) -> bool {
    let starts_field = |next: &[u8]| {
        let mut name = next.iter().take(48).skip_while(|byte| byte.is_ascii_whitespace() || **byte == b'\\');
        matches!(name.next(), Some(b'"' | b'\'')) && name.find(|byte| matches!(byte, b' ' | b':' | b',')) == Some(&b':')
    };
    match after {
        [b'}' | b']', ..] => true,
        [b',', next @ ..] => starts_field(next),
        _ => false,
    }
}
