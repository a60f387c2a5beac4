//! Reads one character at a time, undoing one layer of backslash escape, HTML entity or percent-encoding.

use std::str::Chars;

use super::alphabet::{Kind, OTHER_MARK};

include!(concat!(env!("OUT_DIR"), "/alphabet.rs"));

const ESCAPE: char = '\u{1b}';
/// What a line continuation or a terminal's colour code reads as.
const NOTHING: char = '\0';
/// What the terminal code that conceals text reads as: an invisible character that has no other use.
pub const CONCEAL: char = '\u{206f}';
/// Unicode's tag characters are an invisible copy of ASCII, this far up.
const TAGS: u32 = 0xe0000;

#[inline]
pub fn kind_of(character: char) -> Kind {
    let code = u32::from(character);
    let Some(&block) = BLOCKS.get((code / BLOCK) as usize) else {
        return match code {
            0x20000..0x40000 => Kind::Ideograph,
            0xe0020..0xe007f => Kind::of_ascii((code - TAGS) as u8),
            TAGS..0xe1000 => Kind::Invisible,
            _ => Kind::Mark(OTHER_MARK),
        };
    };
    KINDS.get(usize::from(block) * BLOCK as usize + (code % BLOCK) as usize).copied().unwrap_or(Kind::Invisible)
}

/// The decoded characters of a text, each with the offset at which it starts.
#[derive(Clone)]
pub struct Characters<'a> {
    rest: Chars<'a>,
    length: usize,
}

impl<'a> Characters<'a> {
    #[inline]
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { rest: text.get(at..).unwrap_or_default().chars(), length: text.len() }
    }

    /// Where the next character starts.
    #[inline]
    pub fn at(&self) -> usize {
        self.length - self.rest.as_str().len()
    }
}

impl Iterator for Characters<'_> {
    type Item = (usize, char);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, char)> {
        let (start, rest) = (self.at(), self.rest.as_str());
        let character = self.rest.next()?;
        if matches!(character, '\\' | '&' | '%' | ESCAPE)
            && let Some((decoded, length)) = escaped(rest.as_bytes())
        {
            self.rest = rest.get(length..)?.chars();
            return Some((start, decoded));
        }
        Some((start, character))
    }
}

#[inline(never)]
fn escaped(bytes: &[u8]) -> Option<(char, usize)> {
    let (character, length) = match bytes {
        [b'\\', rest @ ..] => backslash(rest)?,
        [b'&', ..] => entity(bytes)?,
        [b'%', ..] => percent(bytes)?,
        _ => (ESCAPE, 1),
    };
    if character == ESCAPE
        && let Some((code, more)) = terminal_code(bytes.get(length..)?)
    {
        return Some((code, length + more));
    }
    Some((character, length))
}

/// A backslash that escapes punctuation stays a backslash, which gaps pass over. So `\\n`, from text that was
/// escaped twice, is a line break too.
fn backslash(rest: &[u8]) -> Option<(char, usize)> {
    let code = |from: usize, digits: usize| number(rest.get(from..from + digits)?, 16);
    Some(match rest {
        [b'n' | b'r', ..] => ('\n', 2),
        [b't', ..] => (' ', 2),
        [b'\n', line @ ..] => (NOTHING, 2 + indent(line)),
        [b'\r', b'\n', line @ ..] => (NOTHING, 3 + indent(line)),
        [b'x', ..] => (char::from_u32(code(1, 2)?)?, 4),
        [b'U', ..] => (char::from_u32(code(1, 8)?)?, 10),
        [b'u', ..] => {
            let first = code(1, 4)?;
            let second = code(7, 4).filter(|_| rest.get(5..7) == Some(b"\\u")).unwrap_or(0);
            let character = char::decode_utf16([first as u16, second as u16]).next()?.ok()?;
            (character, 6 * character.len_utf16())
        }
        _ => return None,
    })
}

fn indent(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0_u32, |sum, &digit| sum.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?))
}

fn entity(bytes: &[u8]) -> Option<(char, usize)> {
    const LONGEST: usize = 32;
    let (prefix, radix) = match bytes {
        [_, b'#', b'x' | b'X', ..] => (3, 16),
        [_, b'#', ..] => (2, 10),
        [_, b'l', b't', b';', ..] => return Some(('<', 4)),
        [_, b'g', b't', b';', ..] => return Some(('>', 4)),
        _ => {
            let length = 2 + bytes.iter().skip(1).take(LONGEST).position(|byte| !byte.is_ascii_alphanumeric())?;
            let name = bytes.get(..length).filter(|name| name.ends_with(b";"))?;
            return Some((str::from_utf8(htmlize::ENTITIES.get(name)?).ok()?.chars().next()?, length));
        }
    };
    let digits = bytes.iter().skip(prefix).take(LONGEST).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let end = prefix + digits;
    let character = char::from_u32(number(bytes.get(prefix..end).filter(|_| digits > 0)?, radix)?)?;
    Some((character, end + usize::from(bytes.get(end) == Some(&b';'))))
}

fn percent(bytes: &[u8]) -> Option<(char, usize)> {
    let byte = |index: usize| match bytes.get(3 * index..3 * index + 3)? {
        [b'%', digits @ ..] => number(digits, 16).map(|byte| byte as u8),
        _ => None,
    };
    let first = byte(0)?;
    if first.is_ascii() {
        return Some((char::from(first), 3));
    }
    let encoded = [first, byte(1)?, byte(2).unwrap_or(0), byte(3).unwrap_or(0)];
    let character = encoded.utf8_chunks().next()?.valid().chars().next()?;
    Some((character, 3 * character.len_utf8()))
}

/// A control sequence, after its escape character.
fn terminal_code(bytes: &[u8]) -> Option<(char, usize)> {
    const LONGEST: usize = 24;
    let rest = bytes.strip_prefix(b"[")?;
    let length = rest.iter().take(LONGEST).position(|byte| !matches!(byte, b'0'..=b'?'))?;
    let (parameters, command) = (rest.get(..length)?, rest.get(length).filter(|byte| byte.is_ascii_alphabetic())?);
    // After 38 or 48, an 8 is a colour.
    let mut styles = parameters.split(|&byte| byte == b';').take_while(|style| !matches!(*style, b"38" | b"48"));
    let conceals = *command == b'm' && styles.any(|style| matches!(style, b"8" | b"08"));
    Some((if conceals { CONCEAL } else { NOTHING }, length + 2))
}
