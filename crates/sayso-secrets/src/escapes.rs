//! Secrets that are spelt with the escapes of URLs, JSON or HTML.
//!
//! Encoders differ in which characters they escape, so the text is decoded, and no secret is encoded.

use std::ops::Range;

/// A link inside a link is encoded twice, and may then be quoted in JSON or HTML.
const MOST_LAYERS: usize = 3;
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

type Spans = Vec<Range<usize>>;

/// What `find` finds in the words of `text` that have escapes, once those are undone. The spans are those of `text`.
pub fn behind_escapes(text: &str, find: impl Fn(&str) -> Spans) -> Spans {
    peel(text, &find, MOST_LAYERS)
}

fn peel(text: &str, find: &dyn Fn(&str) -> Spans, layers: usize) -> Spans {
    let decoded = Decoded::of(text);
    if decoded.text.is_empty() {
        return Vec::new();
    }
    let mut found = find(&decoded.text);
    if layers > 1 {
        found.extend(peel(&decoded.text, find, layers - 1));
    }
    found.into_iter().map(|span| decoded.source(span.start)..decoded.source(span.end)).collect()
}

/// The words of a text that have escapes, decoded, one on each line.
#[derive(Default)]
struct Decoded {
    text: String,
    /// Offsets here and in the source from which both run alike.
    anchors: Vec<(usize, usize)>,
}

impl Decoded {
    fn of(source: &str) -> Self {
        let (bytes, mut decoded) = (source.as_bytes(), Self::default());
        let part = |span: Range<usize>| source.get(span).unwrap_or_default();
        let ends_word = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'<' | b'>');
        // What is still to be copied of the word in hand.
        let mut word = 0..0;
        for at in memchr::memchr3_iter(b'%', b'\\', b'&', bytes) {
            let (before, rest) = bytes.split_at(at);
            let Some((character, length)) = escape(rest).filter(|_| at >= word.start) else { continue };
            if at >= word.end {
                decoded.text.extend([part(word), "\n"]);
                let start = before.iter().rposition(ends_word).map_or(0, |end| end + 1);
                word = start..at + rest.iter().position(ends_word).unwrap_or(rest.len());
                decoded.anchors.push((decoded.text.len(), start));
            }
            decoded.text += part(word.start..at);
            decoded.text.push(character);
            word.start = at + length;
            decoded.anchors.push((decoded.text.len(), word.start));
        }
        decoded.text += part(word);
        decoded
    }

    fn source(&self, offset: usize) -> usize {
        let passed = self.anchors.partition_point(|(here, _)| *here <= offset);
        self.anchors.get(passed.wrapping_sub(1)).map_or(0, |(here, there)| there + offset - here)
    }
}

/// `value` without its percent-encoding, as a URL's password reaches the server.
pub fn percent_decoded(value: &str) -> Option<String> {
    let decoded = Decoded::of(value).text;
    Some(decoded.trim_start().to_owned()).filter(|decoded| !decoded.is_empty() && value.contains('%'))
}

/// The character that the escape at the start of `bytes` stands for, and that escape's length.
#[inline]
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    match *bytes {
        [b'%', high, low, ..] => match byte_of(high, low)? {
            byte @ 0..0x80 => Some((byte.into(), 3)),
            _ => percent_encoded_character(bytes),
        },
        [b'\\', b'/', ..] => Some(('/', 2)),
        [b'\\', b'u', b'0', b'0', high, low, ..] => Some((byte_of(high, low)?.into(), 6)),
        [b'\\', b'x', high, low, ..] => Some((byte_of(high, low)?.into(), 4)),
        [b'&', b'#', ..] => numbered_entity(bytes),
        [b'&', ..] => {
            let (name, character) = ENTITIES.iter().find(|(name, _)| bytes.starts_with(name.as_bytes()))?;
            Some((*character, name.len()))
        }
        _ => None,
    }
}

fn byte_of(high: u8, low: u8) -> Option<u8> {
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

fn percent_encoded_character(bytes: &[u8]) -> Option<(char, usize)> {
    let mut utf8 = [0; 4];
    for (byte, escape) in utf8.iter_mut().zip(bytes.as_chunks().0) {
        let [b'%', high, low] = *escape else { break };
        *byte = byte_of(high, low).unwrap_or(0);
    }
    let character = utf8.utf8_chunks().next()?.valid().chars().next()?;
    Some((character, 3 * character.len_utf8()))
}

fn numbered_entity(bytes: &[u8]) -> Option<(char, usize)> {
    let end = bytes.iter().take("&#x00ff;".len()).position(|byte| *byte == b';')?;
    let digits = str::from_utf8(bytes.get(2..end)?).ok()?;
    let (digits, radix) = digits.strip_prefix(['x', 'X']).map_or((digits, 10), |digits| (digits, 16));
    Some((u8::from_str_radix(digits, radix).ok()?.into(), end + 1))
}
