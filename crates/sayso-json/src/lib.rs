//! Reading JSON that an attacker may have written.
//!
//! serde_json parses and validates. This is sayso's one scanner of its own: it finds where values are without building them, so
//! that a large message is inspected quickly and passed on with the bytes that it came in.

mod blocks;
mod cursor;
pub mod raw;
mod strict;
mod unescape;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

pub use self::blocks::check;
use self::blocks::string_length;
pub use self::cursor::Cursor;
pub use self::strict::parse_strict;
use self::unescape::unescape;

/// Every string and key of `raw`, in order: the bytes it occupies, quotes included, and its text.
///
/// Half a surrogate pair reads as a replacement character. From a malformed string on, the rest is one text.
pub fn strings(raw: &str) -> Vec<(Range<usize>, Cow<'_, str>)> {
    each_string(raw).collect()
}

/// Like [`strings`], one at a time.
pub fn each_string(raw: &str) -> impl Iterator<Item = (Range<usize>, Cow<'_, str>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', raw.as_bytes().get(at..)?)?;
        let rest = raw.get(start..)?;
        let inside = rest.get(1..)?;
        let (length, text) = match memchr::memchr2(b'"', b'\\', inside.as_bytes()) {
            Some(end) if inside.as_bytes().get(end) == Some(&b'"') => (end + 2, Cow::Borrowed(inside.get(..end)?)),
            _ => unescape(inside).map_or((rest.len(), rest.into()), |(length, text)| (length + 2, text.into())),
        };
        at = start + length;
        Some((start..at, text))
    })
}

/// The bytes between the quotes of every string and key of `raw`, in order.
pub fn string_insides(raw: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (raw.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', bytes.get(at..)?)? + 1;
        let end = start + string_length(bytes.get(start..)?)?;
        at = end + 1;
        Some(start..end)
    })
}

/// `raw` with a replacement character for each half of a surrogate pair, which JavaScript leaves when it cuts a text.
pub fn mended(raw: &str) -> String {
    let (mut mended, mut at) = (String::new(), 0);
    for (span, text) in each_string(raw).filter(|(_, text)| text.contains(char::REPLACEMENT_CHARACTER)) {
        mended.extend([raw.get(at..span.start).unwrap_or_default(), &Value::from(text).to_string()]);
        at = span.end;
    }
    mended + raw.get(at..).unwrap_or_default()
}

/// `value` with the keys of every object sorted and no white space: equal values give equal text.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}
