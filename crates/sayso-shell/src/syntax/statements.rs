//! From tree-sitter's nodes to statements.

use std::ops::Range;
use std::rc::Rc;

use tree_sitter::{Node, Tree};

use super::heredocs::{Document, Lifted, PLACEHOLDER};
use super::words::Lexer;
use super::{Assignment, Change, DEEPEST, Join, Parsed, Part, Redirect, Statement, Unreadable, Word};

/// A text that has been parsed, and the here-documents that were taken out of it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub documents: &'a [Document<'a>],
    /// Set if the text is the command line itself.
    pub command_line: Option<&'a Lifted<'a>>,
}

/// One command of a chain, with the operator before it.
struct Link<'t> {
    operator: &'static str,
    command: Option<Node<'t>>,
    redirects: Vec<Node<'t>>,
}

impl<'a> Source<'a> {
    pub fn program(self, tree: &Tree, depth: usize) -> Parsed<Statement> {
        let root = tree.root_node();
        let outside = [self.slice(0..root.start_byte())?, self.slice(root.end_byte()..self.text.len())?];
        if root.has_error() || !outside.into_iter().all(|gap| is_blank(gap, true)) {
            return Err(Unreadable);
        }
        self.sequence(&self.children(root, true)?, depth)
    }

    /// The statements inside `$(…)`, `<(…)` or `>(…)`.
    pub fn substitution(self, node: Node<'_>, depth: usize) -> Parsed<Statement> {
        match self.children(node, true)?.as_slice() {
            // `$(<file)`
            [_, only, _] if only.kind() == "file_redirect" => {
                let cat = vec![Part::Text { text: "cat".to_owned(), quoted: true }];
                let command = Statement::Simple { assignments: Vec::new(), words: vec![cat] };
                Ok(Statement::Redirected(command.into(), self.redirects(&[*only], &mut Vec::new(), depth + 1)?))
            }
            children => self.sequence(children, depth + 1),
        }
    }

    fn slice(self, range: Range<usize>) -> Parsed<&'a str> {
        self.text.get(range).ok_or(Unreadable)
    }

    /// A node's children without comments. Only blanks may lie between them, and line breaks only if `spans_lines`.
    fn children<'t>(self, node: Node<'t>, spans_lines: bool) -> Parsed<Vec<Node<'t>>> {
        let (mut children, mut end) = (Vec::new(), node.start_byte());
        for child in node.children(&mut node.walk()) {
            let before = self.slice(0..child.start_byte())?.trim_end_matches("\\\n");
            let starts_word = before.is_empty() || before.ends_with([' ', '\t', '\n', ';', '&', '|', '(']);
            let is_escaped = before.strip_suffix([' ', '\t', ';', '&', '|', '(']).is_some_and(|it| it.ends_with('\\'));
            if !is_blank(self.slice(end..child.start_byte())?, spans_lines) {
                return Err(Unreadable);
            }
            match child.kind() {
                "comment" if !starts_word || is_escaped => return Err(Unreadable),
                "comment" => {}
                _ => children.push(child),
            }
            end = child.end_byte();
        }
        if is_blank(self.slice(end..node.end_byte())?, true) { Ok(children) } else { Err(Unreadable) }
    }

    /// The statements among `nodes`, passing over keywords and separators.
    fn sequence(self, nodes: &[Node<'_>], depth: usize) -> Parsed<Statement> {
        let mut statements = Vec::new();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_named()) {
            let statement = self.chain(*node, depth + 1)?;
            let in_background = nodes.get(index + 1).is_some_and(|next| next.kind() == "&");
            statements.push(if in_background { Statement::Subshell(statement.into()) } else { statement });
        }
        Ok(Statement::Sequence(statements))
    }

    /// The grammar hangs a redirection on the whole chain before it, so the chain is flattened and grouped anew.
    fn chain(self, node: Node<'_>, depth: usize) -> Parsed<Statement> {
        let (mut links, mut operator, mut pending) = (Vec::<Link<'_>>::new(), Some(""), vec![node]);
        while let Some(node) = pending.pop() {
            match node.kind() {
                "list" | "pipeline" => pending.extend(self.children(node, true)?.into_iter().rev()),
                "redirected_statement" => pending.extend(self.children(node, false)?.into_iter().rev()),
                "&&" => operator = Some("&&"),
                "||" => operator = Some("||"),
                "|" | "|&" => operator = Some("|"),
                kind => {
                    let is_redirect = kind.ends_with("_redirect");
                    match operator.take() {
                        Some(operator) => links.push(Link { operator, command: None, redirects: Vec::new() }),
                        None if is_redirect => {}
                        None => return Err(Unreadable),
                    }
                    let link = links.last_mut().ok_or(Unreadable)?;
                    if is_redirect { link.redirects.push(node) } else { link.command = Some(node) }
                }
            }
        }
        let mut pipelines = links.chunk_by(|_, next| next.operator == "|").map(|links| {
            let mut commands = links.iter().map(|link| self.link(link, depth)).collect::<Parsed<Vec<_>>>()?;
            let pipeline = if commands.len() == 1 { commands.remove(0) } else { Statement::Pipeline(commands) };
            let is_and = links.first().is_some_and(|link| link.operator == "&&");
            Ok((if is_and { Join::And } else { Join::Or }, self.placed(pipeline, links)))
        });
        let (_, first) = pipelines.next().ok_or(Unreadable)??;
        let rest = pipelines.collect::<Parsed<Vec<_>>>()?;
        Ok(if rest.is_empty() { first } else { Statement::Chain(first.into(), rest) })
    }

    fn placed(self, pipeline: Statement, links: &[Link<'_>]) -> Statement {
        let nodes = || links.iter().flat_map(|link| link.command.iter().chain(&link.redirects));
        match (self.command_line, nodes().map(Node::start_byte).min(), nodes().map(Node::end_byte).max()) {
            (Some(line), Some(start), Some(end)) => {
                Statement::Placed(line.original(start)..line.original(end), pipeline.into())
            }
            _ => pipeline,
        }
    }

    fn link(self, link: &Link<'_>, depth: usize) -> Parsed<Statement> {
        if depth > DEEPEST {
            return Err(Unreadable);
        }
        let (mut redirects, mut assignments, mut words) = (Vec::new(), Vec::new(), Vec::new());
        let compound = match link.command.map(|node| (node, node.kind())) {
            Some((node, "negated_command")) => {
                let command = self.children(node, false)?.last().copied();
                let inner = Link { operator: "", command, redirects: link.redirects.clone() };
                return Ok(Statement::Not(self.link(&inner, depth + 1)?.into()));
            }
            Some((node, "variable_assignment")) => {
                assignments.push(node);
                None
            }
            Some((node, kind @ ("command" | "variable_assignments" | "declaration_command" | "unset_command"))) => {
                for child in self.children(node, false)? {
                    match child.kind() {
                        "variable_assignment" if words.is_empty() || kind == "declaration_command" => {
                            assignments.push(child);
                        }
                        "file_redirect" | "herestring_redirect" => redirects.push(child),
                        // `time (make)`
                        "subshell" => {
                            let timed = self.slice(node.start_byte()..child.start_byte())?.trim() == "time";
                            let inner = Link { operator: "", command: Some(child), redirects: link.redirects.clone() };
                            return if timed { self.link(&inner, depth + 1) } else { Err(Unreadable) };
                        }
                        _ => words.push(child),
                    }
                }
                None
            }
            Some((node, _)) => Some(self.compound(node, depth)?),
            None => None,
        };
        redirects.extend(&link.redirects);
        let redirects = self.redirects(&redirects, &mut words, depth)?;
        let statement = match compound {
            Some(compound) if words.is_empty() => compound,
            Some(_) => return Err(Unreadable),
            None => Statement::Simple {
                assignments: assignments.into_iter().map(|node| self.assignment(node, depth)).collect::<Parsed<_>>()?,
                words: self.words(&mut words, depth)?,
            },
        };
        Ok(if redirects.is_empty() { statement } else { Statement::Redirected(statement.into(), redirects) })
    }

    fn compound(self, node: Node<'_>, depth: usize) -> Parsed<Statement> {
        let text = self.slice(node.byte_range())?;
        if node.kind() == "test_command" || (node.kind() == "compound_statement" && text.starts_with("((")) {
            return self.expression(node, depth);
        }
        let children = self.children(node, true)?;
        let between = |after: &str, before: &[&str]| -> Vec<Node<'_>> {
            let rest = children.iter().skip_while(|child| child.kind() != after).skip(1);
            rest.take_while(|child| !before.contains(&child.kind())).copied().collect()
        };
        let field = |name| node.child_by_field_name(name).ok_or(Unreadable);
        let body = || Ok(Box::new(self.chain(field("body")?, depth + 1)?));
        let first = children.first().ok_or(Unreadable)?.kind();
        Ok(match node.kind() {
            "compound_statement" | "do_group" | "else_clause" => self.sequence(&children, depth)?,
            "subshell" => Statement::Subshell(self.sequence(&children, depth)?.into()),
            "while_statement" => {
                let condition = Box::new(self.sequence(&between(first, &["do_group"]), depth)?);
                Statement::While(if first == "until" { Statement::Not(condition).into() } else { condition }, body()?)
            }
            "c_style_for_statement" => {
                let head = self.slice(node.start_byte()..field("body")?.start_byte())?;
                let counter = head.split('=').next().and_then(|it| it.trim_end().rsplit(['(', ' ']).next());
                let values = vec![vec![Part::Arithmetic(Lexer::document(head, depth)?)]];
                Statement::For { variable: counter.unwrap_or_default().to_owned(), values, body: body()? }
            }
            "for_statement" => {
                let mut values = self.words(&mut between("in", &[";", "\n", "do_group"]), depth)?;
                if values.is_empty() {
                    values.push(vec![Part::Variable { name: "@".to_owned(), change: Change::None, quoted: true }]);
                }
                let variable = self.slice(field("variable")?.byte_range())?.to_owned();
                Statement::For { variable, values, body: body()? }
            }
            "if_statement" | "elif_clause" => {
                let condition = self.sequence(&between(first, &["then"]), depth)?;
                let then = self.sequence(&between("then", &["elif_clause", "else_clause"]), depth)?;
                let (mut branches, mut otherwise) = (vec![(condition, then)], Statement::Sequence(Vec::new()));
                for clause in children.iter().filter(|child| child.kind().ends_with("_clause")) {
                    match self.compound(*clause, depth + 1)? {
                        Statement::Branches(more, _) => branches.extend(more),
                        last => otherwise = last,
                    }
                }
                Statement::Branches(branches, otherwise.into())
            }
            "case_statement" => {
                let subject = Lexer::document(self.slice(field("value")?.byte_range())?, depth)?;
                let mut branches = vec![(Statement::Expression(subject), Statement::Sequence(Vec::new()))];
                for item in children.iter().filter(|child| child.kind() == "case_item") {
                    let children = self.children(*item, true)?;
                    let close = children.iter().position(|child| child.kind() == ")").ok_or(Unreadable)?;
                    let (head, arm) = children.split_at(close);
                    let patterns = self.slice(item.start_byte()..head.last().ok_or(Unreadable)?.end_byte())?;
                    branches
                        .push((Statement::Expression(Lexer::document(patterns, depth)?), self.sequence(arm, depth)?));
                }
                Statement::Branches(branches, Statement::Sequence(Vec::new()).into())
            }
            "function_definition" => {
                let redirects = node.child_by_field_name("redirect").into_iter().collect();
                let body = self.link(&Link { operator: "", command: Some(field("body")?), redirects }, depth + 1)?;
                Statement::Function(self.slice(field("name")?.byte_range())?.to_owned(), Rc::new(body))
            }
            _ => return Err(Unreadable),
        })
    }

    /// Quotes are ignored, since Bash evaluates even a quoted subscript in arithmetic.
    fn expression(self, node: Node<'_>, depth: usize) -> Parsed<Statement> {
        let text = self.slice(node.byte_range())?;
        if text.starts_with('[') && !text.starts_with("[[") {
            // `[` is an ordinary command, in which an operator would start another.
            return Ok(Statement::Expression(Lexer::new(self, node, node.byte_range(), depth).words()?));
        }
        if text.contains("<(") || text.contains(">(") || text.matches("]]").count() > 1 + text.matches(":]]").count() {
            return Err(Unreadable);
        }
        let parts = Lexer::document(text, depth)?;
        let compares_numbers =
            [" -eq ", " -ne ", " -lt ", " -le ", " -gt ", " -ge "].iter().any(|it| text.contains(it));
        Ok(Statement::Expression(if text.starts_with("((") || compares_numbers {
            vec![Part::Arithmetic(parts)]
        } else {
            parts
        }))
    }

    fn assignment(self, node: Node<'_>, depth: usize) -> Parsed<Assignment> {
        let (name, _) = self.slice(node.byte_range())?.split_once('=').ok_or(Unreadable)?;
        let value = node.child_by_field_name("value");
        let is_array = value.is_some_and(|value| value.kind() == "array");
        let mut values = match value {
            Some(array) if is_array => {
                self.words(&mut self.children(array, true)?.into_iter().filter(Node::is_named).collect(), depth)?
            }
            _ => vec![Lexer::new(self, node, node.start_byte() + name.len() + 1..node.end_byte(), depth).word()?],
        };
        let (plain, subscript) = name.split_at(name.find(['[', '+']).unwrap_or(name.len()));
        if subscript.len() > 1 {
            values.push(vec![Part::Arithmetic(Lexer::document(subscript, depth)?)]);
        }
        Ok(Assignment { name: plain.to_owned(), values, is_array, is_partial: !subscript.is_empty() })
    }

    /// The grammar takes words after a redirection for more destinations. They go to `arguments`.
    fn redirects<'t>(self, nodes: &[Node<'t>], arguments: &mut Vec<Node<'t>>, depth: usize) -> Parsed<Vec<Redirect>> {
        let mut redirects = Vec::new();
        for node in nodes {
            let children = self.children(*node, false)?;
            let at = children.iter().position(|child| child.kind() != "file_descriptor").ok_or(Unreadable)?;
            let (descriptor, rest) = children.split_at(at);
            let (operator, operands) = rest.split_first().ok_or(Unreadable)?;
            let operator = operator.kind();
            let first = operands.chunk_by(|left, right| self.report_files(left, right)).next().unwrap_or_default();
            let (destination, more) = operands.split_at(if operator.ends_with("&-") { 0 } else { first.len() });
            arguments.extend(more);
            let (Some(start), Some(end)) = (destination.first(), destination.last()) else { continue };
            let range = start.start_byte()..end.end_byte();
            let text = self.slice(range.clone())?;
            let word = || Lexer::new(self, *node, range.clone(), depth).word();
            redirects.push(match (operator, text.strip_prefix(PLACEHOLDER)) {
                ("<", Some(number)) => {
                    let document =
                        number.parse().ok().and_then(|it: usize| self.documents.get(it)).ok_or(Unreadable)?;
                    Redirect::Feed(match document.expands {
                        true => Lexer::document(&document.body(), depth)?,
                        false => vec![Part::Text { text: document.body(), quoted: true }],
                    })
                }
                ("<<<", _) => Redirect::Feed(word()?),
                (">&", _) if text != "1" && text.bytes().all(|byte| byte.is_ascii_digit()) => {
                    let to = vec![Part::Text { text: "/dev/stderr".to_owned(), quoted: true }];
                    Redirect::Write { to, appends: true, is_stdout: false }
                }
                ("<&" | ">&", _) if text.bytes().all(|byte| byte.is_ascii_digit()) => continue,
                ("<" | "<&", _) => Redirect::Read(word()?),
                (">" | ">>" | "&>" | "&>>" | ">&" | ">|", _) => {
                    let descriptor = descriptor.first().map(|node| self.slice(node.byte_range())).transpose()?;
                    let is_stdout = matches!(descriptor, None | Some("1"));
                    Redirect::Write { to: word()?, appends: operator.ends_with(">>"), is_stdout }
                }
                _ => return Err(Unreadable),
            });
        }
        Ok(redirects)
    }

    /// Nodes that touch are one word, whatever the grammar made of them.
    fn words(self, nodes: &mut Vec<Node<'_>>, depth: usize) -> Parsed<Vec<Word>> {
        nodes.sort_by_key(Node::start_byte);
        let word = |nodes: &[Node<'_>]| {
            let (first, last) = nodes.first().zip(nodes.last()).ok_or(Unreadable)?;
            let around = if nodes.len() == 1 { *first } else { first.parent().ok_or(Unreadable)? };
            Lexer::new(self, around, first.start_byte()..last.end_byte(), depth).word()
        };
        nodes.chunk_by(|left, right| self.report_files(left, right)).map(word).collect()
    }

    fn report_files(self, left: &Node<'_>, right: &Node<'_>) -> bool {
        self.text.get(left.end_byte()..right.start_byte()).is_some_and(|gap| gap.split("\\\n").all(str::is_empty))
    }
}

fn is_blank(gap: &str, may_break: bool) -> bool {
    gap.split("\\\n").flat_map(str::chars).all(|c| c == ' ' || c == '\t' || (may_break && c == '\n'))
}
