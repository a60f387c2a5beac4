//! Finds and replaces values in JSON text, leaving every other byte as it was.
//!
//! The text must already have been validated. Other text gives useless answers, but no panic.

use std::borrow::Cow;
use std::ops::Range;

/// One member of an object, by its place in the text.
pub struct Member<'a> {
    pub key: Cow<'a, str>,
    pub value: Range<usize>,
    start: usize,
}

/// The members of `json`, in order; none unless it is an object.
pub fn members(json: &str) -> impl Iterator<Item = Member<'_>> {
    let bytes = json.as_bytes();
    let mut at = inside(bytes, b'{');
    std::iter::from_fn(move || {
        let start = next_token(bytes, at?);
        let (key, value_start) = key_at(json, start)?;
        let end = skip(bytes, value_start).0;
        at = Some(end);
        Some(Member { key, value: value_start..end, start })
    })
}

/// The items of `json`; none unless it is an array.
pub fn items(json: &str) -> impl Iterator<Item = &str> {
    let bytes = json.as_bytes();
    let mut at = inside(bytes, b'[');
    std::iter::from_fn(move || {
        let start = next_token(bytes, at?);
        let end = skip(bytes, start).0;
        at = Some(end);
        json.get(start..end).filter(|item| !item.is_empty())
    })
}

/// The value that a path of keys leads to.
pub fn get<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, key| json.get(members(json).find(|member| member.key == *key)?.value))
}

/// The text of a JSON string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str::<String>(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `json` with `value` at `path`. Objects on the way are made as needed.
pub fn set(json: &str, path: &[&str], value: &str) -> String {
    let Some((key, rest)) = path.split_first() else { return value.to_owned() };
    let mut last = None;
    for member in members(json) {
        if member.key == *key {
            let old = json.get(member.value.clone()).unwrap_or_default();
            return splice(json, member.value, &set(old, rest, value));
        }
        last = Some(member.value.end);
    }
    let member = format!("{}:{}", quote(key), set("{}", rest, value));
    match last {
        Some(end) => splice(json, end..end, &format!(",{member}")),
        None => format!("{{{member}}}"),
    }
}

/// `json` without the member at `path`.
pub fn remove(json: &str, path: &[&str]) -> String {
    let Some((key, rest)) = path.split_first() else { return json.to_owned() };
    let mut previous_end = None;
    for member in members(json) {
        if member.key != *key {
            previous_end = Some(member.value.end);
        } else if rest.is_empty() {
            let first = || member.start..next_token(json.as_bytes(), member.value.end);
            return splice(json, previous_end.map_or_else(first, |end| end..member.value.end), "");
        } else {
            let old = json.get(member.value.clone()).unwrap_or_default();
            return splice(json, member.value, &remove(old, rest));
        }
    }
    json.to_owned()
}

/// `json` with the bytes in `range` replaced.
pub fn splice(json: &str, range: Range<usize>, new: &str) -> String {
    [json.get(..range.start).unwrap_or_default(), new, json.get(range.end..).unwrap_or_default()].concat()
}

/// The members of an object and of the objects directly in it, found in one pass.
#[derive(Default)]
pub struct Layout {
    pub members: Vec<(String, Range<usize>, Layout)>,
    /// How many objects and arrays the deepest value lies in.
    pub depth: usize,
}

impl Layout {
    pub fn of(json: &str) -> Self {
        Self::read(json, next_token(json.as_bytes(), 0), 2).0
    }

    /// Also returns where the value ends.
    fn read(json: &str, start: usize, levels: usize) -> (Self, usize) {
        let bytes = json.as_bytes();
        if levels == 0 || bytes.get(start) != Some(&b'{') {
            let (end, depth) = skip(bytes, start);
            return (Self { members: Vec::new(), depth }, end);
        }
        let (mut layout, mut at) = (Self { members: Vec::new(), depth: 1 }, next_token(bytes, start + 1));
        while let Some((key, value_start)) = key_at(json, at) {
            let (inner, end) = Self::read(json, value_start, levels - 1);
            layout.depth = layout.depth.max(inner.depth + 1);
            layout.members.push((key.into_owned(), value_start..end, inner));
            at = next_token(bytes, end);
        }
        (layout, at + 1)
    }
}

/// The key at `start`, and where its value begins.
fn key_at(json: &str, start: usize) -> Option<(Cow<'_, str>, usize)> {
    let bytes = json.as_bytes();
    let end = (bytes.get(start) == Some(&b'"')).then(|| string_end(bytes, start))?;
    let quoted = json.get(start..end)?;
    Some((string(quoted).unwrap_or(Cow::Borrowed(quoted)), next_token(bytes, end)))
}

fn inside(bytes: &[u8], bracket: u8) -> Option<usize> {
    let start = next_token(bytes, 0);
    (bytes.get(start) == Some(&bracket)).then_some(start + 1)
}

fn next_token(bytes: &[u8], from: usize) -> usize {
    let rest = bytes.get(from..).unwrap_or_default();
    from + rest.iter().take_while(|byte| byte.is_ascii_whitespace() || matches!(byte, b',' | b':')).count()
}

fn string_end(bytes: &[u8], opening: usize) -> usize {
    let inside = bytes.get(opening + 1..).unwrap_or_default();
    sayso::json::string_length(inside).map_or(bytes.len(), |length| opening + length + 2)
}

/// Where the value at `start` ends, and how deep it is.
fn skip(bytes: &[u8], start: usize) -> (usize, usize) {
    let (mut at, mut depth, mut deepest) = (start, 0_usize, 0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at),
            b'{' | b'[' => {
                at += 1;
                depth += 1;
                deepest = deepest.max(depth);
            }
            b',' | b'}' | b']' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => break,
            b'}' | b']' => {
                at += 1;
                depth -= 1;
            }
            _ => at += 1,
        }
    }
    (at, deepest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Map, Value};

    use super::*;

    const AWKWARD: &str = r#"[ab"\\{}\[\],: é\n]{0,5}"#;

    fn object() -> impl Strategy<Value = Map<String, Value>> {
        let leaf = prop_oneof![Just(Value::Null), any::<i32>().prop_map(Value::from), AWKWARD.prop_map(Value::from)];
        let value = leaf.prop_recursive(3, 16, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(AWKWARD, inner, 0..4).prop_map(Value::from_iter),
            ]
        });
        prop::collection::btree_map(AWKWARD, value, 0..5).prop_map(Map::from_iter)
    }

    fn parsed(json: &str) -> Value {
        serde_json::from_str(json).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_a_full_parser(object in object(), pretty: bool, new_key in AWKWARD) {
            let json = if pretty { serde_json::to_string_pretty(&object) } else { serde_json::to_string(&object) }.unwrap();
            prop_assert_eq!(members(&json).count(), object.len());
            let layout = Layout::of(&json);
            prop_assert_eq!(layout.depth, skip(json.as_bytes(), 0).1);
            prop_assert!(layout.members.into_iter().map(|(_, place, _)| place).eq(members(&json).map(|member| member.value)));
            for key in object.keys().chain([&new_key]) {
                let found = get(&json, &[key]);
                prop_assert_eq!(found.map(parsed), object.get(key).cloned());
                if let Some(Value::Array(expected)) = object.get(key) {
                    prop_assert_eq!(&items(found.unwrap()).map(parsed).collect::<Vec<_>>(), expected);
                }
                let mut expected = object.clone();
                expected.insert(key.clone(), true.into());
                prop_assert_eq!(parsed(&set(&json, &[key], "true")), Value::from(expected.clone()));
                expected.remove(key);
                prop_assert_eq!(parsed(&remove(&json, &[key])), Value::from(expected));
            }
        }
    }

    #[test]
    fn edits_leave_other_bytes_alone() {
        let json = r#"{ "a" : 1.50, "b": {"c": "\u00e9"} }"#;
        assert_eq!(set(json, &["b", "d", "e"], "2"), r#"{ "a" : 1.50, "b": {"c": "\u00e9","d":{"e":2}} }"#);
        assert_eq!(Layout::of(json).depth, 2);
    }
}
