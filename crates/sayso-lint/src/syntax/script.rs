//! Lowers JavaScript and TypeScript, whose grammars share their node names.

use tree_sitter::Node;

use super::lower::{Lowering, assign, at, candidates, equals, fields, negated, nothing, parts, positional, repeatable};
use super::tree::{Expr, Field, Function, Kind, Parameter, RECEIVER};

const FUNCTIONS: [&str; 6] = [
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_definition",
];

pub fn lower<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    match node.kind() {
        "identifier" | "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            Kind::Name(l.text(node))
        }
        "this" => Kind::Name(RECEIVER),
        "string" | "template_string" => string(l, node),
        "member_expression" => {
            Kind::Member(Box::new(l.field(node, "object")), l.field_text(node, "property").unwrap_or_default())
        }
        "subscript_expression" => {
            let (base, index) = (l.field(node, "object"), l.field(node, "index"));
            l.subscript(base, index)
        }
        "call_expression" | "new_expression" => call(l, node),
        "object" | "object_pattern" => Kind::Record(parts(node).into_iter().map(|entry| field(l, entry)).collect()),
        "array" | "array_pattern" => Kind::List(l.children(node)),
        "spread_element" | "rest_pattern" => Kind::Spread(Box::new(l.first(node))),
        "parenthesized_expression"
        | "await_expression"
        | "expression_statement"
        | "as_expression"
        | "satisfies_expression"
        | "non_null_expression"
        | "assignment_pattern"
        | "object_assignment_pattern"
        | "template_substitution"
        | "else_clause"
        | "finally_clause" => l.first(node).kind,
        "type_assertion" => parts(node).last().map_or_else(nothing, |value| l.expr(*value).kind),
        "sequence_expression" => sequence(l, node),
        "binary_expression" => binary(l, node),
        "unary_expression" if l.field_text(node, "operator") == Some("!") => Kind::Not(Box::new(l.first(node))),
        "assignment_expression" => assign(l.field(node, "left"), l.field(node, "right"), false),
        "augmented_assignment_expression" => l.augmented(node),
        "lexical_declaration" | "variable_declaration" => {
            let scoped = node.kind() == "lexical_declaration";
            Kind::Inert(parts(node).into_iter().map(|declarator| declaration(l, declarator, scoped)).collect())
        }
        "statement_block" | "ERROR" => Kind::Block(l.children(node)),
        "if_statement" | "ternary_expression" => branches(l, node),
        "switch_statement" => cases(l, node),
        "for_in_statement" => {
            let each = Some(Box::new((l.field(node, "left"), l.field(node, "right"))));
            Kind::Loop { each, body: Box::new(l.field(node, "body")) }
        }
        "for_statement" | "while_statement" | "do_statement" => {
            Kind::Loop { each: None, body: Box::new(at(node, Kind::Block(l.children(node)))) }
        }
        "try_statement" => {
            let handler = node.child_by_field_name("handler").map(|handler| l.field(handler, "body"));
            let guarded = Kind::Try(Box::new(l.field(node, "body")), handler.into_iter().collect());
            Kind::Block(std::iter::once(at(node, guarded)).chain(l.optional(node, "finalizer")).collect())
        }
        kind if FUNCTIONS.contains(&kind) => function(l, node, l.field_text(node, "name")),
        "return_statement" => Kind::Return(Box::new(l.first(node))),
        "yield_expression" => Kind::Yield(Box::new(l.first(node))),
        "throw_statement" => Kind::Throw(Box::new(l.first(node))),
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "import_statement" => imports(l, node),
        "type_annotation" | "type_alias_declaration" | "interface_declaration" | "ambient_declaration" => nothing(),
        _ => Kind::Inert(l.children(node)),
    }
}

fn string<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let substitutions: Vec<Node> = parts(node).into_iter().filter(|n| n.kind() == "template_substitution").collect();
    if substitutions.is_empty() { Kind::Text(unquoted(l.text(node))) } else { Kind::Template(l.all(substitutions)) }
}

fn unquoted(literal: &str) -> &str {
    literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default()
}

fn field<'a>(l: &mut Lowering<'a>, node: Node) -> Field<'a> {
    let Some(key) = node.child_by_field_name("key") else {
        let value = l.expr(node);
        return Field { name: value.word(), value };
    };
    let name = match key.kind() {
        "string" => Some(unquoted(l.text(key))),
        "computed_property_name" => None,
        _ => Some(l.text(key)),
    };
    Field { name, value: l.field(node, "value") }
}

fn call<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let callee = l.optional(node, "constructor").unwrap_or_else(|| l.field(node, "function"));
    let arguments = match node.child_by_field_name("arguments") {
        Some(list) if list.kind() == "arguments" => l.children(list),
        template => l.all(template.into_iter().collect()),
    };
    match (callee.kind, arguments.as_slice()) {
        (Kind::Name("require"), [Expr { kind: Kind::Text(module), .. }]) => Kind::Import(vec![module_name(module)]),
        (Kind::Member(list, "includes"), [subject @ Expr { kind: Kind::Name(_) | Kind::Member(..), .. }])
            if matches!(list.kind, Kind::List(_)) =>
        {
            Kind::Equals(Box::new(subject.clone()), candidates(*list))
        }
        (kind, _) => {
            Kind::Call(Box::new(Expr { span: callee.span, kind }), arguments.into_iter().map(positional).collect())
        }
    }
}

/// Compilers write an imported function as `(0, module.name)`.
fn sequence<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    match parts(node).as_slice() {
        [zero, value] if zero.kind() == "number" => l.expr(*value).kind,
        _ => Kind::Inert(l.children(node)),
    }
}

fn binary<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    match l.field_text(node, "operator") {
        Some("+") => Kind::Combine(l.operands(node)),
        Some("&&") => Kind::And(l.operands(node)),
        Some("||" | "??") => Kind::Or(l.operands(node)),
        Some("==" | "===") => equals(l.field(node, "left"), l.field(node, "right")),
        Some("!=" | "!==") => negated(node, equals(l.field(node, "left"), l.field(node, "right"))),
        Some("instanceof") => Kind::Instance(Box::new(l.field(node, "left")), vec![l.field(node, "right")]),
        _ => Kind::Inert(l.operands(node)),
    }
}

fn declaration<'a>(l: &mut Lowering<'a>, node: Node, scoped: bool) -> Expr<'a> {
    let target = l.field(node, "name");
    let value = match node.child_by_field_name("value") {
        Some(value) if FUNCTIONS.contains(&value.kind()) => at(value, function(l, value, target.word())),
        _ => l.field(node, "value"),
    };
    at(node, assign(target, value, scoped))
}

/// A chain of `else if` becomes one list of arms, so that its length is not nesting.
fn branches<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let mut arms = Vec::new();
    let mut rest = Some(node);
    while let Some(link) = rest.filter(|link| link.kind() == node.kind()) {
        arms.push((l.field(link, "condition"), l.field(link, "consequence")));
        rest = link.child_by_field_name("alternative");
        if let Some(clause) = rest.filter(|clause| clause.kind() == "else_clause") {
            rest = parts(clause).first().copied();
        }
    }
    Kind::If(arms, rest.map(|otherwise| Box::new(l.expr(otherwise))))
}

fn cases<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let subject = l.field(node, "value");
    let (mut arms, mut labels, mut otherwise) = (Vec::new(), Vec::new(), None);
    for case in node.child_by_field_name("body").map(parts).unwrap_or_default() {
        let statements = l.all(fields(case, "body"));
        let label = l.optional(case, "value");
        if label.is_none() {
            otherwise = Some(Box::new(at(case, Kind::Block(statements))));
            continue;
        }
        labels.extend(label);
        if !statements.is_empty() {
            let test = Kind::Equals(Box::new(repeatable(&subject)), std::mem::take(&mut labels));
            arms.push((at(case, test), at(case, Kind::Block(statements))));
        }
    }
    Kind::Inert(vec![subject, at(node, Kind::Switch(Box::new(at(node, Kind::If(arms, otherwise)))))])
}

fn function<'a>(l: &mut Lowering<'a>, node: Node, name: Option<&'a str>) -> Kind<'a> {
    let listed = node.child_by_field_name("parameters").map(parts).unwrap_or_default();
    let parameters = listed.into_iter().chain(node.child_by_field_name("parameter")).map(|parameter| Parameter {
        target: l.expr(parameter.child_by_field_name("pattern").unwrap_or(parameter)),
        annotation: l.field_text(parameter, "type"),
    });
    let parameters = parameters.collect();
    let mut body = l.field(node, "body");
    if !matches!(body.kind, Kind::Block(_)) {
        body = at(node, Kind::Return(Box::new(body)));
    }
    let is_method = node.kind() == "method_definition";
    l.function(Function { name, is_method, decorators: Vec::new(), parameters, body })
}

fn imports<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let module = module_name(unquoted(l.field_text(node, "source").unwrap_or_default()));
    let clauses = parts(node).into_iter().filter(|part| part.kind() == "import_clause").flat_map(parts);
    let items = clauses.flat_map(|clause| if clause.kind() == "identifier" { vec![clause] } else { parts(clause) });
    let bindings = items.map(|item| {
        let name = l.field_text(item, "name").unwrap_or(l.text(item));
        let local = Kind::Name(l.field_text(item, "alias").unwrap_or(name));
        at(item, assign(at(item, local), at(item, Kind::Import(vec![module, name])), false))
    });
    Kind::Inert(bindings.collect())
}

/// `node:child_process` and `@scope/name` go by their last part.
fn module_name(specifier: &str) -> &str {
    specifier.rsplit([':', '/']).next().unwrap_or(specifier)
}
