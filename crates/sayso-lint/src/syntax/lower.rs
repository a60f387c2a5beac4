//! What the languages' lowerings have in common.

use std::rc::Rc;

use tree_sitter::Node;

use super::tree::{Expr, Field, Function, Kind, Span};
use crate::{Error, MAX_NESTING};

pub struct Lowering<'a> {
    source: &'a str,
    language: fn(&mut Self, Node) -> Kind<'a>,
    functions: Vec<Rc<Function<'a>>>,
    depth: usize,
    too_deep_at: Option<usize>,
}

impl<'a> Lowering<'a> {
    pub fn new(source: &'a str, language: fn(&mut Self, Node) -> Kind<'a>) -> Self {
        Self { source, language, functions: Vec::new(), depth: 0, too_deep_at: None }
    }

    /// The named functions, if all of the file was lowered.
    pub fn finish(self) -> Result<Vec<Rc<Function<'a>>>, Error> {
        self.too_deep_at.map_or(Ok(self.functions), |line| Err(Error::TooDeep { line }))
    }

    /// All recursion passes through here, which bounds the depth of the tree.
    pub fn expr(&mut self, node: Node) -> Expr<'a> {
        if !self.fits(1, node) {
            return at(node, nothing());
        }
        self.depth += 1;
        let kind = (self.language)(self, node);
        self.depth -= 1;
        at(node, kind)
    }

    /// Whether `levels` more levels of nesting are within the limit. The file is refused if not.
    pub fn fits(&mut self, levels: usize, node: Node) -> bool {
        if self.depth + levels > MAX_NESTING {
            self.too_deep_at.get_or_insert(node.start_position().row + 1);
        }
        self.too_deep_at.is_none()
    }

    pub fn text(&self, node: Node) -> &'a str {
        span(node).text(self.source)
    }

    pub fn between(&self, first: Node, last: Node) -> &'a str {
        Span { start: first.end_byte(), end: last.start_byte() }.text(self.source)
    }

    pub fn field_text(&self, node: Node, name: &str) -> Option<&'a str> {
        node.child_by_field_name(name).map(|child| self.text(child))
    }

    pub fn optional(&mut self, node: Node, name: &str) -> Option<Expr<'a>> {
        node.child_by_field_name(name).map(|child| self.expr(child))
    }

    pub fn field(&mut self, node: Node, name: &str) -> Expr<'a> {
        self.optional(node, name).unwrap_or_else(|| at(node, nothing()))
    }

    pub fn first(&mut self, node: Node) -> Expr<'a> {
        parts(node).first().map_or_else(|| at(node, nothing()), |child| self.expr(*child))
    }

    pub fn all(&mut self, nodes: Vec<Node>) -> Vec<Expr<'a>> {
        nodes.into_iter().map(|node| self.expr(node)).collect()
    }

    pub fn children(&mut self, node: Node) -> Vec<Expr<'a>> {
        self.all(parts(node))
    }

    /// The operands of a run of one operator, which the grammars nest to the left however long it is.
    pub fn operands(&mut self, node: Node) -> Vec<Expr<'a>> {
        let operator = self.field_text(node, "operator");
        let mut operands = Vec::new();
        let mut rest = Some(node);
        while let Some(link) = rest.filter(|n| n.kind() == node.kind() && self.field_text(*n, "operator") == operator) {
            operands.extend(link.child_by_field_name("right"));
            rest = link.child_by_field_name("left");
        }
        operands.extend(rest);
        operands.reverse();
        self.all(operands)
    }

    /// `base[index]`: a member if the index is a literal.
    pub fn subscript(&self, base: Expr<'a>, index: Expr<'a>) -> Kind<'a> {
        let written = index.span.text(self.source);
        match index.kind {
            Kind::Text(key) => Kind::Member(Box::new(base), key),
            _ if written.parse::<i32>().is_ok() => Kind::Member(Box::new(base), written),
            _ => Kind::Index(Box::new(base), Box::new(index)),
        }
    }

    /// `left += right` and its like.
    pub fn augmented(&mut self, node: Node) -> Kind<'a> {
        let target = self.field(node, "left");
        let value = Kind::Combine(vec![repeatable(&target), self.field(node, "right")]);
        assign(target, at(node, value), false)
    }

    pub fn function(&mut self, function: Function<'a>) -> Kind<'a> {
        let function = Rc::new(function);
        if function.name.is_some() {
            self.functions.push(Rc::clone(&function));
        }
        Kind::Function(function)
    }
}

pub fn span(node: Node) -> Span {
    Span { start: node.start_byte(), end: node.end_byte() }
}

pub fn at<'a>(node: Node, kind: Kind<'a>) -> Expr<'a> {
    Expr { span: span(node), kind }
}

pub fn nothing<'a>() -> Kind<'a> {
    Kind::Inert(Vec::new())
}

/// A node's named children, without comments.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.is_error() || !child.is_extra()).collect()
}

pub fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).filter(Node::is_named).collect()
}

pub fn assign<'a>(target: Expr<'a>, value: Expr<'a>, declares: bool) -> Kind<'a> {
    Kind::Assign { target: Box::new(target), value: Box::new(value), declares }
}

/// A copy of a variable, a field or a getter's call. Other code is left out, since copies of copies would multiply.
pub fn repeatable<'a>(expr: &Expr<'a>) -> Expr<'a> {
    let is_simple = match &expr.kind {
        Kind::Call(getter, arguments) => arguments.is_empty() && getter.path().is_some(),
        _ => expr.path().is_some(),
    };
    if is_simple { expr.clone() } else { Expr { span: expr.span, kind: Kind::Name("") } }
}

pub fn positional(value: Expr) -> Field {
    Field { name: None, value }
}

/// `subject == candidate`, whichever side the literal is on.
pub fn equals<'a>(left: Expr<'a>, right: Expr<'a>) -> Kind<'a> {
    let (subject, candidate) = if matches!(left.kind, Kind::Text(_)) { (right, left) } else { (left, right) };
    Kind::Equals(Box::new(subject), vec![candidate])
}

pub fn negated<'a>(node: Node, test: Kind<'a>) -> Kind<'a> {
    Kind::Not(Box::new(at(node, test)))
}

/// The items of a literal list, or the expression alone.
pub fn candidates(expr: Expr) -> Vec<Expr> {
    match expr.kind {
        Kind::List(items) | Kind::Combine(items) => items,
        _ => vec![expr],
    }
}
