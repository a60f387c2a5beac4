//! Takes one author's changes out of a value, and leaves another's.

use serde_json::{Map, Value};
use similar::TextMerge;

/// Comparing words is slow on a large file, and only programs write those.
const LARGEST_BY_WORDS: usize = 256 << 10;

/// `current`, without the changes that turned `original` into `written`. Where both changed a thing, `current` wins.
pub(crate) fn take_back(original: Option<&Value>, written: Option<&Value>, current: Option<&Value>) -> Option<Value> {
    if original == written {
        return current.cloned();
    }
    if current == written {
        return original.cloned();
    }
    let (no_fields, no_items) = (Map::new(), Vec::new());
    let (merged, is_empty) = match current? {
        Value::Object(current) => {
            let [original, written] = [original, written].map(|it| it.and_then(Value::as_object).unwrap_or(&no_fields));
            let keys = current.keys().chain(original.keys().filter(|key| !current.contains_key(*key)));
            let field =
                |key: &String| Some((key.clone(), take_back(original.get(key), written.get(key), current.get(key))?));
            let fields: Map<_, _> = keys.filter_map(field).collect();
            let is_empty = fields.is_empty();
            (Value::Object(fields), is_empty)
        }
        Value::Array(current) => {
            let [original, written] = [original, written].map(|it| it.and_then(Value::as_array).unwrap_or(&no_items));
            let kept = current.iter().filter(|item| original.contains(item) || !written.contains(item));
            let lost = original.iter().filter(|item| !written.contains(item) && !current.contains(item));
            let items: Vec<_> = kept.chain(lost).cloned().collect();
            let is_empty = items.is_empty();
            (Value::Array(items), is_empty)
        }
        other => (other.clone(), false),
    };
    (original.is_some() || !is_empty).then_some(merged)
}

/// The same for text. None where the changes overlap.
pub(crate) fn merge_text(original: &str, written: &str, current: &str) -> Option<String> {
    let by_lines = |[original, written, current]: [&str; 3]| {
        let merge = TextMerge::from_lines(written, current, original);
        (!merge.is_conflicted()).then(|| merge.to_string())
    };
    let texts = [original, written, current];
    by_lines(texts).or_else(|| {
        // Changes to neighbouring lines conflict, so each word is made a line. NUL stands in for the real line ends.
        let fits = texts.iter().all(|text| text.len() <= LARGEST_BY_WORDS && !text.contains('\0'));
        let spread = |text: &str| {
            text.replace('\n', "\0").split_inclusive(|it: char| !it.is_alphanumeric()).collect::<Vec<_>>().join("\n")
        };
        let words = fits.then(|| texts.map(spread))?;
        Some(by_lines(words.each_ref().map(String::as_str))?.replace('\n', "").replace('\0', "\n"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_edits_stay() {
        let original = json!({"list": [1], "moved": "a", "both": 1, "deleted": {"x": 1}});
        let written = json!({"list": [1, 2], "added": {"x": 1}, "both": 2, "deleted": {"x": 2}});
        let current = json!({"list": [0, 1, 2, 3], "added": {"x": 1, "mine": 1}, "both": 3, "new": 1});
        assert_eq!(
            take_back(Some(&original), Some(&written), Some(&current)),
            Some(json!({"list": [0, 1, 3], "added": {"mine": 1}, "both": 3, "new": 1, "moved": "a"}))
        );
    }
}
