//! Findings as a SARIF 2.1.0 log.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Diagnostic, Position, Tool};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(tool: &Tool<'_>, diagnostics: &[Diagnostic]) -> Value {
    let rules = tool.rules.iter().map(|(id, explanation)| json!({"id": id, "shortDescription": {"text": explanation}}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": tool.name, "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules)}},
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(diagnostics.iter().map(result)),
        }],
    })
}

fn result(diagnostic: &Diagnostic) -> Value {
    let related = diagnostic.related.iter().enumerate().map(|(id, related)| {
        json!({"id": id, "message": message(&related.message), "physicalLocation": location(&related.place)})
    });
    let text = match &diagnostic.help {
        Some(help) => format!("{}\n{help}", diagnostic.message),
        None => diagnostic.message.clone(),
    };
    json!({
        "ruleId": diagnostic.rule,
        "level": diagnostic.level,
        "message": message(&text),
        "locations": [{"physicalLocation": location(&diagnostic.place)}],
        "relatedLocations": Value::from_iter(related),
        "partialFingerprints": Value::from_iter(diagnostic.fingerprint.as_deref().map(|print| ("sayso/v1", print))),
    })
}

/// Square brackets would make a link of untrusted text.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn location(place: &Position) -> Value {
    json!({
        "artifactLocation": {"uri": uri(&place.path.replace(std::path::MAIN_SEPARATOR, "/"))},
        "region": {
            "startLine": place.line,
            "startColumn": place.column,
            "endLine": place.end_line,
            "endColumn": place.end_column,
        },
    })
}

/// A relative path stays relative, as code scanning wants it.
fn uri(path: &str) -> String {
    let path = path.strip_prefix("//?/").unwrap_or(path);
    let (start, rest) = match path.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => (format!("file:///{drive}:/"), rest),
        _ if path.starts_with("//") && cfg!(windows) => ("file:".to_owned(), path),
        _ if path.starts_with('/') => ("file://".to_owned(), path),
        _ => (String::new(), path),
    };
    format!("{start}{}", utf8_percent_encode(rest, ESCAPED_IN_PATH))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_absolute_path_becomes_a_file_uri_on_every_system() {
        let uris = ["C:/my work/a.py", "//?/C:/a.py", "/work/a.py", "src/a:b.py"].map(super::uri);
        assert_eq!(uris, ["file:///C:/my%20work/a.py", "file:///C:/a.py", "file:///work/a.py", "src/a%3Ab.py"]);
    }
}
