//! Finds and replaces values in JSON text, leaving every other byte as it was.
//!
//! The text must already have been validated. Other text gives useless answers, but no panic.

use std::borrow::Cow;
use std::ops::Range;

use crate::Cursor;

/// One member of an object, by its place in the text.
pub struct Member<'a> {
    pub key: Cow<'a, str>,
    pub value: Range<usize>,
    start: usize,
}

/// The members of `json`, in order; none unless it is an object.
pub fn members(json: &str) -> impl Iterator<Item = Member<'_>> {
    let mut cursor = Cursor::new(json);
    let is_object = cursor.takes(b'{');
    std::iter::from_fn(move || {
        let (start, key) = is_object.then(|| next_key(json, &mut cursor))??;
        Some(Member { key, value: cursor.value(), start })
    })
}

/// The items of `json`; none unless it is an array.
pub fn items(json: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor::new(json);
    let is_array = cursor.takes(b'[');
    std::iter::from_fn(move || {
        cursor.takes(b',');
        json.get(is_array.then(|| cursor.value())?).filter(|item| !item.is_empty())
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
    let (mut all, mut previous_end) = (members(json), None);
    while let Some(member) = all.next() {
        if member.key != *key {
            previous_end = Some(member.value.end);
        } else if rest.is_empty() {
            let first = || member.start..all.next().map_or(member.value.end, |next| next.start);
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
        Self::read(json, &mut Cursor::new(json), 2)
    }

    fn read(json: &str, cursor: &mut Cursor<'_>, levels: usize) -> Self {
        if levels == 0 || !cursor.takes(b'{') {
            return Self { members: Vec::new(), depth: cursor.value_and_depth().1 };
        }
        let mut layout = Self { members: Vec::new(), depth: 1 };
        while let Some((_, key)) = next_key(json, cursor) {
            let start = cursor.at;
            let inner = Self::read(json, cursor, levels - 1);
            layout.depth = layout.depth.max(inner.depth + 1);
            layout.members.push((key.into_owned(), start..cursor.at, inner));
        }
        cursor.takes(b'}');
        layout
    }
}

/// Where an object's next member starts, and its key. It leaves the cursor at the value.
fn next_key<'a>(json: &'a str, cursor: &mut Cursor<'_>) -> Option<(usize, Cow<'a, str>)> {
    cursor.takes(b',');
    let place = (cursor.peek()? == b'"').then(|| cursor.value())?;
    let quoted = json.get(place.clone())?;
    cursor.takes(b':');
    cursor.peek();
    Some((place.start, string(quoted).unwrap_or(Cow::Borrowed(quoted))))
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
            prop_assert_eq!(layout.depth, Cursor::new(&json).value_and_depth().1);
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
