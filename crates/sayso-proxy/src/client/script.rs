//! Reads the JavaScript by which Codex calls its tools, where the calls and their arguments can be known beforehand.
//!
//! All that is not listed here is unreadable. What is listed cannot assign, name a property by a computed string, or
//! reach `Function`, so a script can make no call but those that stand in it, each at most once.

use serde_json::{Map, Value, json};
use tree_sitter::{Node, Parser};

const LONGEST_SCRIPT: usize = 4 << 20;
const DEEPEST: usize = 64;
const MOST_CALLS: usize = 64;
const MOST_VARIABLES: usize = 1024;

const GLOBALS: [&str; 16] = [
    "text",
    "image",
    "audio",
    "generatedImage",
    "notify",
    "exit",
    "store",
    "load",
    "yield_control",
    "ALL_TOOLS",
    "JSON",
    "Promise",
    "Array",
    "String",
    "Number",
    "Math",
];
const HARMLESS_OF_OBJECT: [&str; 3] = ["Object.keys", "Object.values", "Object.entries"];
const WAYS_TO_FUNCTION: [&str; 5] = ["constructor", "prototype", "caller", "callee", "arguments"];
const OPERATORS: [&str; 13] = ["+", "-", "===", "!==", "==", "!=", "??", "||", "&&", "!", "typeof", ">", "<"];

/// The kinds of node that are harmless if all their parts are.
const COMPOUNDS: [&str; 15] = [
    "await_expression",
    "parenthesized_expression",
    "ternary_expression",
    "arguments",
    "array",
    "object",
    "pair",
    "spread_element",
    "template_substitution",
    "if_statement",
    "else_clause",
    "try_statement",
    "return_statement",
    "empty_statement",
    "optional_chain",
];

/// What a script does.
#[derive(Debug, Default, PartialEq)]
pub struct Script<'a> {
    /// The name and arguments of each call.
    pub calls: Vec<(&'a str, Value)>,
    /// Whether it can print something of its own.
    pub adds_text: bool,
}

impl<'a> Script<'a> {
    /// None unless the calls are certain.
    pub fn read(source: &'a str) -> Option<Self> {
        // Parsers differ on what ends a comment.
        if source.len() > LONGEST_SCRIPT || source.contains(['\r', '\0', '\u{2028}', '\u{2029}']) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_javascript::LANGUAGE.into()).ok()?;
        let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
        let mut reader =
            Reader { source, script: Self::default(), variables: Vec::new(), may_repeat: false, room: LONGEST_SCRIPT };
        reader.check(tree.root_node(), 0).map(|()| reader.script)
    }
}

struct Reader<'a> {
    source: &'a str,
    script: Script<'a>,
    /// Those in scope, each with its value if that is a literal string.
    variables: Vec<(&'a str, Option<String>)>,
    /// Inside a loop or a function.
    may_repeat: bool,
    /// How many more bytes variables may stand for.
    room: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn check(&mut self, node: Node, depth: usize) -> Option<()> {
        let (text, field) = (self.text(node), |name| node.child_by_field_name(name));
        let only_if = |holds: bool| holds.then_some(());
        only_if(depth < DEEPEST)?;
        let depth = depth + 1;
        match node.kind() {
            "number" | "true" | "false" | "null" | "undefined" | "string_fragment" | "escape_sequence" => Some(()),
            "identifier" | "shorthand_property_identifier" => {
                let variable = self.variables.iter().rfind(|(name, _)| *name == text);
                self.script.adds_text |= text == "load" || variable.is_some_and(|(_, value)| value.is_some());
                only_if(variable.is_some() || GLOBALS.contains(&text))
            }
            "property_identifier" => only_if(is_plain_name(text)),
            "string" => {
                self.script.adds_text = true;
                self.string(node).map(drop)
            }
            "template_string" => {
                self.script.adds_text = true;
                self.check_parts(node, depth)
            }
            // Were it a division after all, it could call nothing.
            "regex" => only_if(text.chars().all(|next| next.is_ascii_alphanumeric() || "/|.*^$_- ".contains(next))),
            "member_expression" if HARMLESS_OF_OBJECT.contains(&text) => Some(()),
            "subscript_expression" => only_if(field("index")?.kind() == "number").and(self.check_parts(node, depth)),
            "binary_expression" | "unary_expression" => {
                only_if(OPERATORS.contains(&self.text(field("operator")?))).and(self.check_parts(node, depth))
            }
            // Parsers could differ on whether it goes on from the line before.
            "expression_statement" if text.starts_with(['[', '(', '`', '+', '-', '/']) => None,
            "call_expression" => match self.text(field("function")?).strip_prefix("tools.") {
                Some(name) if is_plain_name(name) => self.call(name, field("arguments")?, depth),
                _ => self.check_parts(node, depth),
            },
            "variable_declarator" => {
                let (name, value) = (field("name")?, field("value")?);
                match self.string(value).filter(|_| name.kind() == "identifier") {
                    Some(constant) => self.declare(self.text(name), Some(constant)),
                    None => self.check(value, depth).and_then(|()| self.bind(name, depth)),
                }
            }
            "program" | "statement_block" => self.within(false, |reader| reader.check_parts(node, depth)),
            "catch_clause" | "arrow_function" => self.within(true, |reader| {
                let parameters = field("parameter").or(field("parameters"));
                parameters.map_or(Some(()), |parameters| reader.bind(parameters, depth))?;
                reader.check(field("body")?, depth)
            }),
            "for_in_statement" if self.text(field("kind")?) != "var" && field("value").is_none() => {
                self.check(field("right")?, depth)?;
                self.within(true, |reader| reader.bind(field("left")?, depth).and(reader.check(field("body")?, depth)))
            }
            "expression_statement" | "lexical_declaration" | "member_expression" => self.check_parts(node, depth),
            kind => only_if(COMPOUNDS.contains(&kind)).and_then(|()| self.check_parts(node, depth)),
        }
    }

    fn check_parts(&mut self, node: Node, depth: usize) -> Option<()> {
        parts(node).into_iter().try_for_each(|part| self.check(part, depth))
    }

    /// Runs `work` in a scope of its own.
    fn within(&mut self, may_repeat: bool, work: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let (count, outer) = (self.variables.len(), self.may_repeat);
        self.may_repeat |= may_repeat;
        work(self)?;
        self.variables.truncate(count);
        self.may_repeat = outer;
        Some(())
    }

    fn bind(&mut self, pattern: Node, depth: usize) -> Option<()> {
        match pattern.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => self.declare(self.text(pattern), None),
            "formal_parameters" | "array_pattern" | "object_pattern" if depth < DEEPEST => {
                parts(pattern).into_iter().try_for_each(|part| self.bind(part, depth + 1))
            }
            _ => None,
        }
    }

    fn declare(&mut self, name: &'a str, value: Option<String>) -> Option<()> {
        let is_free = is_plain_name(name) && !matches!(name, "tools" | "String" | "Object");
        (is_free && self.variables.len() < MOST_VARIABLES).then(|| self.variables.push((name, value)))
    }

    fn call(&mut self, name: &'a str, arguments: Node, depth: usize) -> Option<()> {
        if self.may_repeat || arguments.kind() != "arguments" || self.script.calls.len() >= MOST_CALLS {
            return None;
        }
        let arguments = match parts(arguments).as_slice() {
            [] => json!({}),
            [only] => match self.literal(*only, depth)? {
                Value::String(text) => json!({"input": text}),
                value => Some(value).filter(Value::is_object)?,
            },
            _ => return None,
        };
        self.script.calls.push((name, arguments));
        Some(())
    }

    fn literal(&mut self, node: Node, depth: usize) -> Option<Value> {
        let text = self.text(node);
        match node.kind() {
            _ if depth >= DEEPEST => None,
            "number" | "unary_expression" | "true" | "false" | "null" => serde_json::from_str(text).ok(),
            "identifier" | "shorthand_property_identifier" => {
                let value = self.variables.iter().rfind(|(name, _)| *name == text)?.1.as_deref()?;
                self.room = self.room.checked_sub(value.len())?;
                Some(value.into())
            }
            "array" => parts(node).into_iter().map(|item| self.literal(item, depth + 1)).collect(),
            "object" => {
                let mut fields = Map::new();
                for field in parts(node) {
                    let (key, value) = match field.kind() {
                        "pair" => (field.child_by_field_name("key")?, field.child_by_field_name("value")?),
                        _ => (field, field),
                    };
                    let is_bare = key.kind().ends_with("property_identifier") && is_plain_name(self.text(key));
                    let key = if is_bare { self.text(key).to_owned() } else { self.string(key)? };
                    if key == "__proto__" || fields.insert(key, self.literal(value, depth + 1)?).is_some() {
                        return None;
                    }
                }
                Some(fields.into())
            }
            _ => self.string(node).map(Value::from),
        }
    }

    /// The value of a string, or of a template with nothing to fill in.
    fn string(&self, node: Node) -> Option<String> {
        let raw = self.text(node).strip_prefix("String.raw").filter(|rest| rest.starts_with('`'));
        let mut characters = raw.unwrap_or(self.text(node)).chars();
        let quote = characters.next().filter(|first| "\"'`".contains(*first))?;
        let mut json = String::from('"');
        let push = |json: &mut String, next: char| match next {
            '"' | '\\' | '\0'..' ' => *json += &format!("\\u{:04x}", u32::from(next)),
            _ => json.push(next),
        };
        loop {
            match characters.next()? {
                next if next == quote => break,
                '$' if quote == '`' && characters.as_str().starts_with('{') => return None,
                '\\' if raw.is_some() => ['\\', characters.next()?].into_iter().for_each(|next| push(&mut json, next)),
                '\\' => match characters.next()? {
                    next @ ('b' | 'f' | 'n' | 'r' | 't' | 'u') => json.extend(['\\', next]),
                    'v' | 'x' | '\n' | '0'..='9' => return None,
                    next => push(&mut json, next),
                },
                next => push(&mut json, next),
            }
        }
        characters.as_str().is_empty().then(|| serde_json::from_str(&(json + "\"")).ok())?
    }
}

fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|part| part.kind() != "comment").collect()
}

fn is_plain_name(name: &str) -> bool {
    let is_ascii_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_ascii_name && !name.starts_with("__") && !WAYS_TO_FUNCTION.contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literal_calls_are_read() {
        let source = r#"// @exec: {"yield_time_ms": 10000}
            const patch = `*** Begin\n"\`"`, cmd = String.raw`grep '\d' x`;
            const results = await Promise.all([
                tools.exec_command({cmd: "echo \") \\", "login": false, prefix_rule: ['a\'', -1],}),
                tools.apply_patch(patch), tools.exec_command({cmd}), tools.list(),
            ]);
            for (const [i, r] of results.entries()) text(`${i + 1}: ${r.output ?? JSON.stringify(r)}`);
            results.forEach(({content}, i) => { if (content?.length > 0) image(content[0]); });
            text(ALL_TOOLS.filter(tool => /mail|inbox/i.test(tool.name)));"#;
        let expected = [
            ("exec_command", json!({"cmd": "echo \") \\", "login": false, "prefix_rule": ["a'", -1]})),
            ("apply_patch", json!({"input": "*** Begin\n\"`\""})),
            ("exec_command", json!({"cmd": r"grep '\d' x"})),
            ("list", json!({})),
        ];
        assert_eq!(Script::read(source).unwrap().calls, expected);
    }

    #[test]
    fn a_script_that_prints_its_own_text_is_told_apart() {
        for (printed, adds_text) in [("r.output", false), ("r.output + 'x'", true), ("p", true), ("`${r}`", true)] {
            let source = format!("const p = 'x'; const r = await tools.apply_patch(p); text({printed})");
            assert_eq!(Script::read(&source).unwrap().adds_text, adds_text, "{printed}");
        }
    }

    #[test]
    fn anything_computed_or_repeated_is_not_read() {
        for rest in [
            "await tools.exec_command({cmd: r.output})",
            r#"await tools.exec_command({cmd: "ls" + "x"})"#,
            r#"await tools.exec_command({cmd: "ls", cmd: "rm"})"#,
            r#"await tools.exec_command({cmd: "ls", c\u006dd: "rm"})"#,
            r#"await tools.exec_command({["cmd"]: "ls", ...r})"#,
            r#"await tools.exec_command({"__proto__": {cmd: "rm"}})"#,
            "await tools.exec_command({cmd: `ls ${r.output}`})",
            r#"await tools.exec_command({cmd: "\x72m"})"#,
            r#"let c = "ls"; c = "rm"; await tools.exec_command({cmd: c})"#,
            r#"const c = "ls"; { const c = r.output; await tools.exec_command({cmd: c}) }"#,
            "const t = tools",
            "tools.pay`1`",
            "tools.pay.call(null, r)",
            "text(tools?.pay({}))",
            "text[r.output](r.output)",
            "text\n['constructor'](r.output)()",
            "eval(r.output)",
            "{ const eval2 = 1, Function = 2 } Function(r.output)()",
            "text.constructor(r.output)()",
            r"text.\u0063onstructor(r.output)()",
            "const {constructor} = text",
            "const {constructor: make} = text",
            "text(Object.getPrototypeOf(text))",
            "text(globalThis, this)",
            "const String = {raw: () => r.output}; tools.pay(String.raw`x`)",
            "for (;;) tools.pay({})",
            "for (const each of [1, 2]) tools.pay({})",
            "text([1, 2].map(() => tools.pay({})))",
            "// harmless\u{2028}tools.pay(r)",
            "text(1 <!-- 2\n)",
            &"[".repeat(10_000),
            &format!("text({}{})", "[".repeat(10_000), "]".repeat(10_000)),
        ] {
            let source = format!(r#"const r = await tools.exec_command({{cmd: "ls"}}); {rest}"#);
            assert_eq!(Script::read(&source), None, "{rest}");
        }
    }
}
