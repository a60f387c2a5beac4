//! One word as Bash reads it: quotes, escapes and expansions.

use std::ops::Range;

use tree_sitter::Node;

use super::statements::Source;
use super::{Change, DEEPEST, Parsed, Part, Statement, Unreadable, Word, parse_at, tree};

/// How many closing brackets are tried as the end of a substitution that the tree does not show.
const MOST_GUESSES: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Bare,
    /// Bare, but blanks and operators are text, as after `${name:-`.
    Operand,
    DoubleQuotes,
    /// Only `$`, backticks and backslashes are special.
    Document,
}

pub(super) struct Lexer<'a> {
    rest: &'a str,
    /// The tree around the text, and the offset in it at which the text ends.
    parsed: Option<(Source<'a>, Node<'a>, usize)>,
    depth: usize,
    parts: Word,
}

impl<'a> Lexer<'a> {
    pub fn new(source: Source<'a>, around: Node<'a>, range: Range<usize>, depth: usize) -> Self {
        let parsed = Some((source, around, range.end));
        Self { rest: source.text.get(range).unwrap_or_default(), parsed, depth, parts: Vec::new() }
    }

    /// The body of a here-document, or any text of which only the substitutions matter.
    pub fn document(text: &str, depth: usize) -> Parsed<Word> {
        Lexer { rest: text, parsed: None, depth: depth + 1, parts: Vec::new() }.whole(Context::Document)
    }

    pub fn word(mut self) -> Parsed<Word> {
        if let Some(rest) = self.rest.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            self.rest = rest;
            self.parts.push(Part::Home);
        }
        self.whole(Context::Bare)
    }

    /// The parts of several words on one line.
    pub fn words(mut self) -> Parsed<Word> {
        loop {
            self.read(Context::Bare)?;
            match self.rest.strip_prefix([' ', '\t']) {
                Some(rest) => self.rest = rest,
                None => return self.whole(Context::Bare),
            }
        }
    }

    fn whole(mut self, context: Context) -> Parsed<Word> {
        self.read(context)?;
        if self.rest.is_empty() { Ok(self.parts) } else { Err(Unreadable) }
    }

    /// Reads up to the end of the text or the first character that ends `context`.
    fn read(&mut self, context: Context) -> Parsed<()> {
        if self.depth > DEEPEST {
            return Err(Unreadable);
        }
        let quoted = matches!(context, Context::DoubleQuotes | Context::Document);
        while let Some(first) = self.rest.chars().next() {
            let tail = self.rest.strip_prefix(first).ok_or(Unreadable)?;
            match first {
                '"' if context == Context::DoubleQuotes => break,
                '<' | '>' if !quoted && tail.starts_with('(') => {
                    let of = self.substitution()?;
                    self.parts.push(Part::Process { of, consumes: first == '>' });
                }
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' if context == Context::Bare => break,
                '\\' => self.escape(tail, context),
                '$' => self.dollar(tail, quoted)?,
                '`' => self.backticks(tail, quoted)?,
                '\'' if !quoted => {
                    let (text, rest) = tail.split_once('\'').ok_or(Unreadable)?;
                    self.text(text, true, rest);
                }
                '"' if !quoted => {
                    self.text("", true, tail);
                    self.read(Context::DoubleQuotes)?;
                    self.rest = self.rest.strip_prefix('"').ok_or(Unreadable)?;
                }
                _ => self.text(first.encode_utf8(&mut [0; 4]), quoted, tail),
            }
        }
        Ok(())
    }

    fn text(&mut self, more: &str, is_quoted: bool, rest: &'a str) {
        self.rest = rest;
        match self.parts.last_mut() {
            Some(Part::Text { text, quoted }) if *quoted == is_quoted => *text += more,
            _ => self.parts.push(Part::Text { text: more.to_owned(), quoted: is_quoted }),
        }
    }

    fn escape(&mut self, tail: &'a str, context: Context) {
        let (escaped, rest) = tail.split_at(tail.ceil_char_boundary(1));
        match (escaped, context) {
            ("\n", _) => self.rest = rest,
            ("$" | "`" | "\\", _) | ("\"", Context::DoubleQuotes) | (_, Context::Bare | Context::Operand) => {
                self.text(escaped, true, rest);
            }
            _ => self.text("\\", true, tail),
        }
    }

    fn dollar(&mut self, tail: &'a str, quoted: bool) -> Parsed<()> {
        let (name, after_name) = split_name(tail, 1);
        // Bash joins lines before it reads a name.
        if after_name.starts_with("\\\n") {
            return Err(Unreadable);
        }
        let part = match tail.chars().next() {
            Some('(') if tail.starts_with("((") => {
                let (inside, rest) = enclosed(tail, '(', ')')?;
                // `$((a); b)` runs a subshell.
                if !enclosed(inside, '(', ')')?.1.is_empty() {
                    return Err(Unreadable);
                }
                self.rest = rest;
                Part::Arithmetic(Self::document(inside, self.depth)?)
            }
            Some('(') => Part::Output { of: self.substitution()?, quoted },
            Some('{') => {
                let (inside, rest) = enclosed(tail, '{', '}')?;
                self.rest = rest;
                self.parameter(inside, quoted)?
            }
            Some('[') => return Err(Unreadable),
            Some('\'') if !quoted => return self.ansi_c(tail),
            first if name.is_empty() => {
                // `$"…"` is a string to be translated.
                self.text(if first == Some('"') && !quoted { "" } else { "$" }, quoted, tail);
                return Ok(());
            }
            _ => {
                self.rest = after_name;
                Part::Variable { name: name.to_owned(), change: Change::None, quoted }
            }
        };
        self.parts.push(part);
        Ok(())
    }

    /// What stands between `${` and `}`.
    fn parameter(&self, inside: &str, quoted: bool) -> Parsed<Part> {
        if inside.len() > 1 && inside.starts_with('#') {
            return Ok(Part::Arithmetic(Self::document(inside, self.depth)?));
        }
        let (name, operation) = split_name(inside, usize::MAX);
        // `${ list; }` and `${name@P}` run commands, and a quote could hide the closing brace.
        let unbalanced = ['\'', '"'].into_iter().any(|quote| operation.matches(quote).count() % 2 == 1);
        if name.is_empty() || operation.ends_with("@P") || unbalanced {
            return Err(Unreadable);
        }
        let operand = |rest| {
            let lexer = Lexer { rest, parsed: None, depth: self.depth + 1, parts: Vec::new() };
            lexer.whole(if quoted && !rest.starts_with('"') { Context::Document } else { Context::Operand })
        };
        let defaulted = operation.strip_prefix(':').unwrap_or(operation).strip_prefix(['-', '=']);
        let pattern = operation.trim_start_matches(['#', '%']);
        let change = match (operation, defaulted) {
            ("" | "[@]" | "[*]", _) => Change::None,
            (_, Some(default)) => Change::Default {
                default: operand(default)?,
                assigns: operation.trim_start_matches(':').starts_with('='),
            },
            _ if let Some(word) = operation.strip_prefix(':').unwrap_or(operation).strip_prefix('+') => {
                Change::Alternative(operand(word)?)
            }
            _ if pattern.len() < operation.len() => {
                let (from_end, longest) = (operation.starts_with('%'), operation.len() - pattern.len() > 1);
                Change::Trim { pattern: operand(pattern)?, from_end, longest }
            }
            _ if operation.contains("<(") || operation.contains(">(") => return Err(Unreadable),
            _ => Change::Other(Self::document(operation, self.depth)?),
        };
        Ok(Part::Variable { name: name.to_owned(), change, quoted })
    }

    /// `$'…'`
    fn ansi_c(&mut self, tail: &'a str) -> Parsed<()> {
        let body = tail.strip_prefix('\'').ok_or(Unreadable)?;
        let mut escaped = false;
        let closes = |c: char| {
            let was_escaped = std::mem::replace(&mut escaped, false);
            escaped = c == '\\' && !was_escaped;
            c == '\'' && !was_escaped
        };
        let (inside, rest) = body.split_once(closes).ok_or(Unreadable)?;
        self.text(&crate::text::unescape(inside), true, rest);
        Ok(())
    }

    fn backticks(&mut self, tail: &'a str, quoted: bool) -> Parsed<()> {
        let (mut command, mut characters) = (String::new(), tail.chars());
        loop {
            match characters.next().ok_or(Unreadable)? {
                '`' => break,
                '\\' => match characters.next().ok_or(Unreadable)? {
                    escaped @ ('`' | '\\' | '$') => command.push(escaped),
                    '"' if quoted => command.push('"'),
                    other => command.extend(['\\', other]),
                },
                other => command.push(other),
            }
        }
        self.rest = characters.as_str();
        self.parts.push(Part::Output { of: parse_at(&command, self.depth + 1, false)?, quoted });
        Ok(())
    }

    /// Reads the `$(…)`, `<(…)` or `>(…)` that the rest starts with.
    fn substitution(&mut self) -> Parsed<Statement> {
        if let Some((source, around, end)) = self.parsed
            && let Some(node) = substitution_at(around, end - self.rest.len())
        {
            self.rest = source.text.get(node.end_byte()..end).ok_or(Unreadable)?;
            return source.substitution(node, self.depth);
        }
        for (close, _) in self.rest.match_indices(')').take(MOST_GUESSES) {
            let (candidate, rest) = self.rest.split_at(close + 1);
            let text = format!(": {candidate}");
            let tree = tree(&text)?;
            let node = substitution_at(tree.root_node(), 2).filter(|node| node.end_byte() == text.len());
            if let Some(node) = node.filter(|_| !tree.root_node().has_error()) {
                self.rest = rest;
                return Source { text: &text, documents: &[], command_line: None }.substitution(node, self.depth);
            }
        }
        Err(Unreadable)
    }
}

/// In a string, the grammar counts the blanks before `$(` as part of it.
fn substitution_at(around: Node<'_>, start: usize) -> Option<Node<'_>> {
    let opening = around.descendant_for_byte_range(start, start + 2).filter(|node| node.end_byte() == start + 2)?;
    opening
        .parent()
        .filter(|node| node.kind().ends_with("_substitution") && matches!(opening.kind(), "$(" | "<(" | ">("))
}

/// A variable's name at the start of `text`, and the rest.
fn split_name(text: &str, most_digits: usize) -> (&str, &str) {
    let run = |part: fn(&u8) -> bool| text.bytes().take_while(part).count();
    text.split_at(match text.bytes().next() {
        Some(b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-') => 1,
        Some(b'0'..=b'9') => run(u8::is_ascii_digit).min(most_digits),
        _ => run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
    })
}

/// What stands between the bracket that starts `text` and its partner, and the rest.
fn enclosed(text: &str, open: char, close: char) -> Parsed<(&str, &str)> {
    let mut depth = 1;
    let is_partner = |c: char| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    };
    text.strip_prefix(open).and_then(|inside| inside.split_once(is_partner)).ok_or(Unreadable)
}
