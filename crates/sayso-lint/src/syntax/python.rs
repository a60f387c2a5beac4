//! Lowers Python.

use tree_sitter::Node;

use super::lower::{Lowering, assign, at, candidates, equals, fields, negated, nothing, parts, positional, repeatable};
use super::tree::{Expr, Field, Function, Kind, Parameter, RECEIVER};

pub fn lower<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    match node.kind() {
        "identifier" if l.text(node) == "cls" => Kind::Name(RECEIVER),
        "identifier" => Kind::Name(l.text(node)),
        "string" => string(l, node),
        "concatenated_string" => Kind::Template(l.children(node)),
        "attribute" => {
            Kind::Member(Box::new(l.field(node, "object")), l.field_text(node, "attribute").unwrap_or_default())
        }
        "subscript" => match (l.field(node, "value"), node.child_by_field_name("subscript")) {
            (base, Some(index)) if index.kind() != "slice" => {
                let index = l.expr(index);
                l.subscript(base, index)
            }
            (base, _) => Kind::Combine(vec![base]),
        },
        "call" => call(l, node),
        "dictionary" => Kind::Record(parts(node).into_iter().map(|entry| field(l, entry)).collect()),
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
            Kind::List(l.children(node))
        }
        "pair" => Kind::Or(l.children(node)),
        "list_splat" | "dictionary_splat" | "list_splat_pattern" | "dictionary_splat_pattern" => {
            Kind::Spread(Box::new(l.first(node)))
        }
        "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
            comprehension(l, node)
        }
        "parenthesized_expression" | "await" | "expression_statement" | "as_pattern_target" | "decorator" => {
            l.first(node).kind
        }
        "binary_operator" => match l.field_text(node, "operator") {
            Some("+" | "%" | "|") => Kind::Combine(l.operands(node)),
            _ => Kind::Inert(l.operands(node)),
        },
        "boolean_operator" if l.field_text(node, "operator") == Some("and") => Kind::And(l.operands(node)),
        "boolean_operator" => Kind::Or(l.operands(node)),
        "not_operator" => Kind::Not(Box::new(l.first(node))),
        "comparison_operator" => comparison(l, node),
        "conditional_expression" => match <[Expr; 3]>::try_from(l.children(node)) {
            Ok([then, condition, otherwise]) => Kind::If(vec![(condition, then)], Some(Box::new(otherwise))),
            Err(pieces) => Kind::Or(pieces),
        },
        "assignment" => match l.optional(node, "right") {
            Some(value) => assign(l.field(node, "left"), value, false),
            None => nothing(),
        },
        "augmented_assignment" => l.augmented(node),
        "named_expression" => assign(l.field(node, "name"), l.field(node, "value"), false),
        "as_pattern" => assign(l.field(node, "alias"), l.first(node), false),
        "block" | "else_clause" | "finally_clause" | "except_clause" | "with_statement" | "ERROR" => {
            Kind::Block(l.children(node))
        }
        "if_statement" => branches(l, node),
        "match_statement" => cases(l, node),
        "for_statement" | "while_statement" => repetition(l, node),
        "try_statement" => attempt(l, node),
        "function_definition" | "lambda" => function(l, node, Vec::new()),
        "decorated_definition" => match node.child_by_field_name("definition") {
            Some(definition) if definition.kind() == "function_definition" => {
                let decorators = l.all(parts(node).into_iter().filter(|part| part.kind() == "decorator").collect());
                function(l, definition, decorators)
            }
            _ => Kind::Inert(l.children(node)),
        },
        "return_statement" => Kind::Return(Box::new(l.first(node))),
        "yield" => Kind::Yield(Box::new(l.first(node))),
        "raise_statement" => Kind::Throw(Box::new(l.first(node))),
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "import_statement" | "import_from_statement" => imports(l, node),
        "type" => nothing(),
        _ => Kind::Inert(l.children(node)),
    }
}

fn string<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let pieces = parts(node);
    if let (Some(open), Some(close), false) =
        (pieces.first(), pieces.last(), pieces.iter().any(|piece| piece.kind() == "interpolation"))
    {
        return Kind::Text(l.between(*open, *close));
    }
    let interpolations = pieces.into_iter().filter(|piece| piece.kind() == "interpolation");
    Kind::Template(interpolations.map(|piece| l.field(piece, "expression")).collect())
}

fn field<'a>(l: &mut Lowering<'a>, node: Node) -> Field<'a> {
    let name = match node.kind() {
        "keyword_argument" => l.field_text(node, "name"),
        "pair" => match l.field(node, "key").kind {
            Kind::Text(key) => Some(key),
            _ => None,
        },
        _ => return positional(l.expr(node)),
    };
    Field { name, value: l.field(node, "value") }
}

fn call<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let callee = l.field(node, "function");
    let arguments: Vec<Field> = match node.child_by_field_name("arguments") {
        Some(list) if list.kind() == "argument_list" => parts(list).into_iter().map(|part| field(l, part)).collect(),
        generator => generator.map(|only| positional(l.expr(only))).into_iter().collect(),
    };
    let key = |index: usize| match arguments.get(index)?.value.kind {
        Kind::Text(key) if key.chars().all(|c| c.is_alphanumeric() || c == '_') => Some(key),
        _ => None,
    };
    let (first_key, second_key, count) = (key(0), key(1), arguments.len());
    if matches!(callee.kind, Kind::Name("dict")) && arguments.iter().any(|argument| argument.name.is_some()) {
        return Kind::Record(arguments);
    }
    let mut values = arguments.into_iter();
    let mut next = || values.next().map_or_else(|| at(node, nothing()), |argument| argument.value);
    let (base, key) = match (callee.kind, first_key, second_key) {
        (Kind::Name("isinstance"), ..) => return Kind::Instance(Box::new(next()), candidates(next())),
        (Kind::Name("getattr"), _, Some(key)) => (Box::new(next()), key),
        (Kind::Member(base, "get"), Some(key), _) if count <= 2 => (base, key),
        (kind, ..) => return Kind::Call(Box::new(Expr { span: callee.span, kind }), values.collect()),
    };
    match values.nth(1).map(|default| default.value) {
        Some(default) if !matches!(default.kind, Kind::Text(_) | Kind::Inert(_)) => {
            Kind::Or(vec![at(node, Kind::Member(base, key)), default])
        }
        _ => Kind::Member(base, key),
    }
}

fn comparison<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let operator = node.child_by_field_name("operators").map(|operator| operator.kind());
    let [left, right] = match <[Expr; 2]>::try_from(l.children(node)) {
        Ok(pair) => pair,
        Err(chain) => return Kind::Inert(chain),
    };
    match operator {
        Some("==" | "is") => equals(left, right),
        Some("!=" | "is not") => negated(node, equals(left, right)),
        Some("in") => Kind::Equals(Box::new(left), candidates(right)),
        Some("not in") => negated(node, Kind::Equals(Box::new(left), candidates(right))),
        _ => Kind::Inert(vec![left, right]),
    }
}

fn comprehension<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let clauses = parts(node);
    if !l.fits(clauses.len(), node) {
        return nothing();
    }
    let mut body = l.field(node, "body");
    for clause in clauses.into_iter().skip(1).rev() {
        let kind = if clause.kind() == "for_in_clause" {
            let each = Some(Box::new((l.field(clause, "left"), l.field(clause, "right"))));
            Kind::Loop { each, body: Box::new(body) }
        } else {
            Kind::If(vec![(l.first(clause), body)], None)
        };
        body = at(node, kind);
    }
    body.kind
}

fn branches<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let mut arms = Vec::new();
    let mut otherwise = None;
    for clause in std::iter::once(node).chain(fields(node, "alternative")) {
        match l.optional(clause, "condition") {
            Some(condition) => arms.push((condition, l.field(clause, "consequence"))),
            None => otherwise = Some(Box::new(l.field(clause, "body"))),
        }
    }
    Kind::If(arms, otherwise)
}

fn cases<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let mut arms = Vec::new();
    let subject = l.field(node, "subject");
    for clause in node.child_by_field_name("body").map(parts).unwrap_or_default() {
        let pattern = parts(clause).first().and_then(|pattern| parts(*pattern).first().copied());
        let test = pattern.map_or_else(nothing, |pattern| case_test(l, &subject, pattern));
        arms.push((at(clause, test), l.field(clause, "consequence")));
    }
    Kind::Inert(vec![subject, at(node, Kind::If(arms, None))])
}

/// What a `case` pattern says of the subject. Names that it captures stay unknown.
fn case_test<'a>(l: &mut Lowering<'a>, subject: &Expr<'a>, pattern: Node) -> Kind<'a> {
    let word = |l: &mut Lowering<'a>, node: Node| {
        at(node, Kind::Text(l.text(node).rsplit('.').next().unwrap_or_default().trim_matches(['"', '\''])))
    };
    let subject = Box::new(repeatable(subject));
    match pattern.kind() {
        "class_pattern" => Kind::Instance(subject, parts(pattern).first().map(|n| word(l, *n)).into_iter().collect()),
        "union_pattern" => Kind::Equals(subject, parts(pattern).into_iter().map(|n| word(l, n)).collect()),
        _ => Kind::Equals(subject, vec![word(l, pattern)]),
    }
}

fn repetition<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let each = l.optional(node, "left").map(|target| Box::new((target, l.field(node, "right"))));
    let body = l.optional(node, "condition").into_iter().chain([l.field(node, "body")]).collect();
    let repeated = Kind::Loop { each, body: Box::new(at(node, Kind::Block(body))) };
    let otherwise =
        l.optional(node, "alternative").map(|body| at(node, Kind::If(vec![(at(node, nothing()), body)], None)));
    Kind::Block(std::iter::once(at(node, repeated)).chain(otherwise).collect())
}

fn attempt<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let mut clauses = |kinds: &[&str]| l.all(parts(node).into_iter().filter(|n| kinds.contains(&n.kind())).collect());
    let body = at(node, Kind::Block(clauses(&["block", "else_clause"])));
    let guarded = at(node, Kind::Try(Box::new(body), clauses(&["except_clause"])));
    Kind::Block(std::iter::once(guarded).chain(clauses(&["finally_clause"])).collect())
}

fn function<'a>(l: &mut Lowering<'a>, node: Node, decorators: Vec<Expr<'a>>) -> Kind<'a> {
    let mut parameters = Vec::new();
    for parameter in node.child_by_field_name("parameters").map(parts).unwrap_or_default() {
        let target = match parameter.kind() {
            "keyword_separator" | "positional_separator" => continue,
            "typed_parameter" | "default_parameter" | "typed_default_parameter" => l.first(parameter),
            _ => l.expr(parameter),
        };
        parameters.push(Parameter { target, annotation: l.field_text(parameter, "type") });
    }
    let has_receiver = parameters.first().is_some_and(|first| matches!(first.target.kind, Kind::Name(RECEIVER)));
    if has_receiver {
        parameters.remove(0);
    }
    let is_method = has_receiver || decorators.iter().any(|decorator| decorator.word() == Some("staticmethod"));
    let mut body = l.field(node, "body");
    if node.kind() == "lambda" {
        body = at(node, Kind::Return(Box::new(body)));
    }
    l.function(Function { name: l.field_text(node, "name"), is_method, decorators, parameters, body })
}

fn imports<'a>(l: &mut Lowering<'a>, node: Node) -> Kind<'a> {
    let module = l.field_text(node, "module_name");
    let bindings = fields(node, "name").into_iter().map(|item| {
        let name = l.field_text(item, "name").unwrap_or(l.text(item));
        let alias = l.field_text(item, "alias");
        // `import a.b` binds `a`.
        let name = if alias.is_none() { name.split('.').next().unwrap_or(name) } else { name };
        let path = module.into_iter().chain([name]).flat_map(|dotted| dotted.split('.')).collect();
        at(item, assign(at(item, Kind::Name(alias.unwrap_or(name))), at(item, Kind::Import(path)), false))
    });
    Kind::Inert(bindings.collect())
}
