//! Code that the model wrote and runs directly. It is harmless only if all that it uses is listed.

mod javascript;
mod python;

use tree_sitter::{Language, Node, Parser};

use super::text::{derived, is_known, is_listed};
use super::walk::Scope;
use super::{Reader, harmless};

/// Longer code is never harmless, which also bounds the parser's time.
const LONGEST: usize = 32 << 10;

/// What harmless code does besides computing and printing.
#[derive(Default)]
struct Uses {
    reads: Vec<String>,
    writes: Vec<String>,
    /// Python modules that it loads and does not use.
    imports: Vec<String>,
}

impl Reader<'_> {
    /// Code that stands in the command, or is fed to `program`.
    pub fn inline_code(&mut self, program: &str, code: &str, scope: &Scope) {
        self.code(code, code, scope);
        if !self.is_confined() && !self.is_harmless_code(program, code, scope) {
            self.doubt("It runs code that sayso cannot check.");
        }
    }

    /// `language` is the name of the interpreter, or a file's extension. The files that the code uses are reported.
    pub fn is_harmless_code(&mut self, language: &str, code: &str, scope: &Scope) -> bool {
        let uses = match language.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            _ if !is_known(code) || code.len() > LONGEST => None,
            "python" | "pypy" | "py" | "timeit" | "uv" => python::uses(code),
            "node" | "nodejs" | "tsx" | "bun" | "js" | "mjs" | "cjs" => javascript::uses(code),
            "perl" => is_plain_substitution(code).then(Uses::default),
            "gdb" | "lldb" => is_debugger_command(code).then(Uses::default),
            _ => None,
        };
        let Some(uses) = uses else { return false };
        uses.reads.iter().for_each(|file| drop(self.read(file, scope)));
        uses.writes.iter().for_each(|file| self.write(file, &derived([]), false, scope));
        uses.imports.iter().all(|module| self.written_text(&self.path(&format!("{module}.py"), scope)).is_none())
    }
}

/// Every node of the syntax tree; none if the code does not parse.
fn check_nodes(language: &Language, code: &str, check: impl FnOnce(&[Node<'_>]) -> Option<Uses>) -> Option<Uses> {
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let tree = parser.parse(code, None).filter(|tree| !tree.root_node().has_error())?;
    let (mut nodes, mut left) = (Vec::new(), vec![(tree.root_node(), 0)]);
    while let Some((node, depth)) = left.pop() {
        // Finding a node's parent takes a step for each level.
        require(depth < 64)?;
        left.extend(node.named_children(&mut node.walk()).map(|child| (child, depth + 1)));
        nodes.push(node);
    }
    check(&nodes)
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn text<'a>(node: Node<'_>, code: &'a str) -> &'a str {
    code.get(node.byte_range()).unwrap_or_default()
}

/// The parent of `node`, if that is a `kind` and has it as its `field`.
fn parent_as<'a>(node: Node<'a>, kind: &str, field: &str) -> Option<Node<'a>> {
    node.parent().filter(|parent| parent.kind() == kind && parent.child_by_field_name(field) == Some(node))
}

/// The arguments, if `function` is called where it stands.
fn arguments_of<'a>(function: Node<'a>, call: &str) -> Option<Vec<Node<'a>>> {
    let arguments = parent_as(function, call, "function")?.child_by_field_name("arguments")?;
    Some(arguments.named_children(&mut arguments.walk()).collect())
}

/// The value of a string that has no prefix, escape or placeholder.
fn plain_string<'a>(node: Node<'_>, code: &'a str) -> Option<&'a str> {
    let inside = text(node, code).strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    (node.kind() == "string" && !inside.contains(['\\', '"', '\''])).then_some(inside)
}

/// Perl's `s/a/b/g`, without the flag `e` and without anything in which Perl would run code.
fn is_plain_substitution(code: &str) -> bool {
    let code = code.replace("\\\\", "");
    let Some(delimiter) = code.strip_prefix('s').and_then(|rest| rest.chars().next()).filter(|c| "/|#,!".contains(*c))
    else {
        return false;
    };
    let code = code.replace(&format!("\\{delimiter}"), "");
    let parts: Vec<&str> = code.trim_end_matches([';', ' ']).split(delimiter).collect();
    let interpolates = |part: &str| {
        let is_variable = |(at, _): (usize, &str)| {
            let (before, after) = (part.split_at(at).0, part.split_at(at + 1).1);
            !before.ends_with('\\') && !after.is_empty() && !after.starts_with(|c: char| c.is_ascii_digit() || c == '&')
        };
        part.match_indices(['$', '@']).any(is_variable) || ["?{", "*{", "\\c"].iter().any(|sign| part.contains(sign))
            // `$1[…]` and `$1{…}` are subscripts, which hold expressions.
            || part.split('$').skip(1).any(|after| {
                after.trim_start_matches(|c: char| c.is_ascii_digit() || "&->".contains(c)).starts_with(['[', '{'])
            })
    };
    matches!(parts[..], ["s", pattern, replacement, flags]
        if !interpolates(pattern) && !interpolates(replacement) && flags.chars().all(|flag| "gims".contains(flag)))
}

fn is_debugger_command(code: &str) -> bool {
    let mut words = code.split(' ');
    words.next().is_some_and(|command| harmless::has("[debugger commands]", command))
        && words.all(|word| word.chars().all(|c| c.is_ascii_alphanumeric() || "_:.".contains(c)))
        && (!code.contains(" apply") || is_listed("bt backtrace", code.trim_start_matches("thread apply all ")))
}
