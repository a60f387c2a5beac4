//! Reads the JavaScript by which Codex calls its tools, where it is no more than calls with literal arguments.

use sayso::json;
use serde_json::{Value, json};

/// With these words, variables and [`PUNCTUATION`], a script can neither loop nor build a string or a function.
const WORDS: [&str; 12] =
    ["const", "let", "await", "text", "image", "Promise", "all", "allSettled", "JSON", "stringify", "output", "value"];
const PUNCTUATION: &str = "(),;=.]";

/// The name and arguments of each call that `source` makes. None unless that is certain.
pub fn calls(source: &str) -> Option<Vec<(&str, Value)>> {
    let mut rest = source.trim_start();
    if rest.starts_with("// @exec:") {
        rest = rest.split_once(['\n', '\r', '\u{2028}', '\u{2029}'])?.1;
    }
    let (mut calls, mut variables, mut previous, mut declaring) = (Vec::new(), Vec::new(), "", false);
    while let Some(token) = next_token(&mut rest) {
        match token {
            "tools" if !declaring && previous != "." => {
                let (dot, name, open) = (next_token(&mut rest)?, next_token(&mut rest)?, next_token(&mut rest)?);
                (dot == "." && is_name(name) && open == "(").then_some(())?;
                calls.push((name, arguments(&mut rest)?));
            }
            "const" | "let" => declaring = true,
            "=" if declaring => declaring = false,
            "[" if matches!(previous, "(" | "const") => {}
            "tools" | "=" => return None,
            name if declaring && is_name(name) && matches!(previous, "const" | "let" | "[" | ",") => {
                variables.push(name)
            }
            _ if declaring && !matches!(token, "," | "]") => return None,
            name if WORDS.contains(&name) || (variables.contains(&name) && previous != ".") => {}
            mark if PUNCTUATION.contains(mark) => {}
            _ => return None,
        }
        previous = token;
    }
    (!calls.is_empty()).then_some(calls)
}

/// A JSON value whose keys may be bare, up to the call's closing bracket.
fn arguments(rest: &mut &str) -> Option<Value> {
    let mut literal = String::new();
    loop {
        match next_token(rest)? {
            ")" => break,
            // A string in JSON's syntax means the same in JavaScript.
            "\"" => {
                let mut escaped = false;
                let end = rest.find(|next| {
                    let ends = !escaped && next == '"';
                    escaped = !escaped && next == '\\';
                    ends
                })?;
                literal.extend(["\"", rest.get(..=end)?]);
                *rest = rest.get(end + 1..)?;
            }
            key if is_name(key) && rest.trim_start().starts_with(':') => literal.extend(["\"", key, "\""]),
            other => literal.extend([other]),
        }
    }
    match json::parse_strict(if literal.is_empty() { "{}" } else { &literal }).ok()? {
        Value::String(text) => Some(json!({"input": text})),
        value => Some(value).filter(|value| value.is_object() && !value.to_string().contains("__proto__")),
    }
}

fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start();
    let word = text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len());
    let token;
    (token, *rest) = text.split_at(word.max(text.chars().next()?.len_utf8()));
    Some(token)
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literal_calls_are_read() {
        let source = r#"const [a, b] = await Promise.all([tools.exec_command({cmd: "echo \") \\", login: false}),
            tools.apply_patch("*** Begin")]); text(a.output); text(JSON.stringify(b));"#;
        let expected = [
            ("exec_command", json!({"cmd": "echo \") \\", "login": false})),
            ("apply_patch", json!({"input": "*** Begin"})),
        ];
        assert_eq!(calls(source).unwrap(), expected);
    }

    #[test]
    fn anything_computed_is_not() {
        for rest in [
            "await tools.exec_command({cmd: r.output})",
            r#"await tools.exec_command({cmd: "ls" + "x"})"#,
            r#"await tools.exec_command({cmd: "ls", cmd: "rm"})"#,
            "await tools.exec_command({cmd: `ls`})",
            "const t = tools",
            "text[r.output](r.output)",
            "eval(r.output)",
            "const constructor = r; text.constructor(r.output)()",
            "let x\neval\nconst y = r; eval(r.output)",
            "for (;;) tools.pay({})",
        ] {
            assert_eq!(calls(&format!(r#"const r = await tools.exec_command({{cmd: "ls"}}); {rest}"#)), None, "{rest}");
        }
    }
}
