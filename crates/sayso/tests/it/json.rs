use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso::json::{parse_strict, strings};
use serde_json::Value;

fn values() -> impl Strategy<Value = Value> {
    let text = || r#"(["\\/:,\n\u{1}]|\PC){0,40}"#;
    let leaf = prop_oneof![any::<i64>().prop_map(Value::from), text().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn texts_of(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_of).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| [vec![key.as_str()], texts_of(field)]).flatten().collect()
        }
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn both_readers_agree_with_serde(value in values()) {
        let raw = format!("{value:#}");
        prop_assert_eq!(&parse_strict(&raw).unwrap(), &value);
        let found = strings(&raw);
        prop_assert_eq!(found.iter().map(|(_, text)| text.as_ref()).collect::<Vec<_>>(), texts_of(&value));
        for (place, text) in found {
            prop_assert_eq!(serde_json::from_str::<String>(raw.get(place).unwrap()).unwrap(), text);
        }
    }
}

#[test]
fn ambiguous_and_deep_json_is_refused() {
    for raw in [r#"{"to":1,"to":2}"#, r#"[{"a":{"to":1,"t\u006f":2}}]"#, "{} {}", &"[".repeat(100_000)] {
        assert!(parse_strict(raw).is_err());
    }
}

#[test]
fn odd_strings_hide_nothing() {
    let texts = |raw| strings(raw).into_iter().map(|(_, text)| text.replace('\u{fffd}', "")).collect::<Vec<_>>();
    assert_eq!(texts(r#"["a\ud800b", "\udc00\ud800\n", "c"]"#), ["ab", "\n", "c"]);
    assert_eq!(texts(r#"["\ud83d\uDE00\ud83d\u0041\u00e9\/\b\f\r\t\\"]"#), ["😀Aé/\u{8}\u{c}\r\t\\"]);
    assert_eq!(texts(r#"["a", "b\x", "c"]"#), ["a", r#""b\x", "c"]"#]);
}
