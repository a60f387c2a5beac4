use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn rewritten(format: Format, text: &str, wanted: Value) -> String {
    Document::parse(format, text).unwrap().rewrite(&wanted).unwrap()
}

#[test]
fn toml_keeps_its_mark_comments_and_line_ends() {
    let text = "\u{feff}# mine\r\na = 'x'  # why\nlist = [\r\n\t\"b\", # second\r\n]\r\n";
    assert_eq!(
        rewritten(Format::Toml, text, json!({"a": "y", "list": ["a", "b"]})),
        "\u{feff}# mine\r\na = \"y\"  # why\r\nlist = [\r\n\t\"a\",\r\n\t\"b\", # second\r\n]\r\n"
    );
}

#[test]
fn json_keeps_its_mark_comments_and_line_ends() {
    let text = "\u{feff}{\r\n\t// mine\r\n\t\"a\": [1.50, \"\\u00e9\"], /* why */\r\n}";
    assert_eq!(
        rewritten(Format::Json, text, json!({"a": [0, 1.5, "é"], "b": true})),
        "\u{feff}{\r\n\t// mine\r\n\t\"a\": [0, 1.50, \"\\u00e9\"], /* why */\r\n\t\"b\": true,\r\n}"
    );
}

#[test]
fn comments_outlive_their_keys() {
    assert_eq!(
        rewritten(Format::Toml, "# above\nurl = 'a#b' # beside\n", json!({"command": "c"})),
        "# above\n# beside\ncommand = \"c\"\n"
    );
    assert_eq!(
        rewritten(Format::Json, "{\n  \"a\": 1,\n  \"url\": [/* in */] // beside\n}", json!({"a": 1, "command": "c"})),
        "{\n  \"a\": 1,\n  /* in */\n  // beside\n  \"command\": \"c\"\n}"
    );
}

#[test]
fn a_repeated_key_is_not_guessed_at() {
    let document = Document::parse(Format::Json, r#"{"a": {"x": 1}, "a": {"x": 2}}"#).unwrap();
    assert!(document.rewrite(&json!({"a": {"x": 3}})).unwrap_err().contains("twice"));
}

fn settings() -> impl Strategy<Value = Value> {
    let object =
        |inner: BoxedStrategy<Value>| prop::collection::btree_map("[ab .]", inner, 0..4).prop_map(|it| json!(it));
    let leaf = prop_oneof!["[a\"\\\\\n#é]{0,2}".prop_map(Value::from), (0..3).prop_map(Value::from)];
    let value = leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 600, failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_can_be_edited_into_any_other(old in settings(), new in settings()) {
        let texts = [
            (Format::Json, old.to_string()),
            (Format::Json, format!("{old:#}")),
            (Format::Toml, ::toml::to_string_pretty(&old).unwrap()),
        ];
        for (format, text) in texts {
            prop_assert!(Document::parse(format, &text).unwrap().rewrite(&new).is_ok(), "{text}");
        }
    }
}
