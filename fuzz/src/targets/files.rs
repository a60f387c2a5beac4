//! Edits of other programs' settings, and the lint.

use sayso_lint::{Error, Language};
use serde_json::json;

use crate::document::{Document, Format};

pub fn setup(text: &str) {
    for format in [Format::Json, Format::Toml] {
        let Ok(document) = Document::parse(format, text) else { continue };
        if let (Format::Json, Ok(plain)) = (format, sayso::json::parse_strict(text)) {
            assert!(plain.as_object().unwrap().keys().eq(document.value.as_object().unwrap().keys()));
        }
        let mut wanted = document.value.clone();
        let fields = wanted.as_object_mut().unwrap();
        if let Some(first) = fields.values_mut().next() {
            match first {
                serde_json::Value::Array(items) => items.insert(0, json!("sayso")),
                serde_json::Value::Object(inner) => inner.retain(|key, _| key.len() % 2 == 0),
                other => *other = json!("a\"\n"),
            }
        }
        fields.insert("sayso".into(), json!({"command": "sayso", "args": ["mcp"]}));
        // An edit may be refused. One that is made can be read, and undone without a change of meaning.
        let Ok(edited) = document.rewrite(&wanted) else { continue };
        let edited = Document::parse(format, &edited).unwrap();
        assert_eq!(edited.value, wanted);
        if let Ok(undone) = edited.rewrite(&document.value) {
            assert_eq!(Document::parse(format, &undone).unwrap().value, document.value);
        }
    }
}

pub fn lint(source: &str) {
    for language in [Language::Python, Language::TypeScript] {
        match sayso_lint::lint(language, source) {
            Ok(outcome) => {
                let found = outcome.findings.iter().flat_map(|finding| [&finding.span, &finding.origin]);
                let unjudged = outcome.unjudged.iter().flat_map(|site| [&site.span, &site.origin]);
                assert!(found.chain(unjudged).all(|span| source.get(span.clone()).is_some()));
            }
            Err(error) => assert!(matches!(error, Error::TooDeep { .. }), "{error}"),
        }
    }
}
