//! Finds the strings of a text that is JSON, so that withholding leaves it JSON.

use std::ops::Range;

use serde::de::IgnoredAny;

/// The insides of the strings of `text`, if it is a JSON object, array or string, or several in a row.
pub fn strings(text: &str) -> Option<Vec<Range<usize>>> {
    let json = text.trim_start_matches('\u{feff}').trim_start();
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    if !json.starts_with(['{', '[', '"']) || values.any(|value| value.is_err()) {
        return None;
    }
    Some(sayso_json::string_insides(text).collect())
}

/// The offset at or after `wanted` that splits no escape, given an earlier one in the same string.
pub fn boundary(text: &str, mut known: usize, wanted: usize) -> usize {
    while known < wanted {
        known += match text.as_bytes().get(known..).unwrap_or_default() {
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    known
}
