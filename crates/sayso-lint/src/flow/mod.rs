//! Follows values through a lowered file, in the order in which the code would run, and judges each message on the way.

mod access;
mod calls;
mod control;
mod facts;
mod functions;
mod messages;
mod value;
mod variables;

use std::collections::HashMap;
use std::rc::Rc;

use control::Exit;
use facts::Fact;
use functions::Functions;
use value::{Request, Value};
use variables::Variables;

use crate::catalog::Catalog;
use crate::sites::Sites;
use crate::syntax::{Expr, Kind, Module};

pub fn follow<'a>(module: &'a Module<'a>, catalog: &'a Catalog) -> Sites {
    let mut flow = Flow {
        catalog,
        sites: Sites::default(),
        variables: Variables::new(),
        functions: Functions::new(module),
        clients: HashMap::new(),
        frame: Frame::default(),
        statement: 0,
        in_loop: false,
    };
    for statement in &module.statements {
        flow.run_statement(statement);
        flow.frame.ended = false;
    }
    flow.check_top_level_functions();
    flow.sites
}

struct Flow<'a> {
    catalog: &'a Catalog,
    sites: Sites,
    variables: Variables<'a>,
    functions: Functions<'a>,
    /// The API behind each field of `self`, which one method sets up and others use.
    clients: HashMap<&'a str, Rc<str>>,
    frame: Frame<'a>,
    /// Where the current statement starts.
    statement: usize,
    in_loop: bool,
}

/// The state of the function that is being followed.
#[derive(Default)]
struct Frame<'a> {
    /// What the conditions around this point have shown.
    facts: Vec<Fact>,
    /// The loops and switches around this point.
    exits: Vec<Exit<'a>>,
    returned: Option<Value<'a>>,
    /// This path has returned, thrown or jumped.
    ended: bool,
}

impl<'a> Flow<'a> {
    fn eval(&mut self, expr: &'a Expr<'a>) -> Value<'a> {
        match &expr.kind {
            Kind::Text(text) => Value { relabels: self.relabelled_by(text), ..Value::literal(text) },
            Kind::Import(path) => Value::imported(&path.join("."), expr.span),
            Kind::Name(_) | Kind::Member(..) | Kind::Index(..) => self.read(expr),
            Kind::Call(callee, arguments) => self.call(expr.span, callee, arguments),
            Kind::Record(fields) => self.record(expr.span, fields),
            Kind::List(items) => self.list(items),
            Kind::Spread(inner) => self.eval(inner),
            Kind::Template(parts) => Value { request: Request::None, ..Value::all(self.eval_all(parts)).stringified() },
            Kind::Combine(operands) => self.combine(operands),
            Kind::Or(operands) => Value::all(self.eval_all(operands)),
            Kind::And(operands) => self.conjunction(operands),
            Kind::Inert(parts) => self.discard(parts),
            Kind::Not(inner) => self.discard([&**inner]),
            Kind::Equals(subject, others) | Kind::Instance(subject, others) => {
                self.discard(others.iter().chain([&**subject]))
            }
            Kind::Assign { target, value, .. } => self.assign(expr.span, target, value),
            Kind::Block(statements) => self.block(statements),
            Kind::If(arms, otherwise) => self.branch(arms, otherwise.as_deref()),
            Kind::Loop { each, body } => self.repeat(each.as_deref(), body),
            Kind::Switch(body) => self.switch(body),
            Kind::Try(body, handlers) => self.attempt(body, handlers),
            Kind::Function(function) => self.define(function, expr.span),
            Kind::Return(value) => self.give_back(value, false),
            Kind::Yield(value) => self.give_back(value, true),
            Kind::Throw(error) => {
                self.eval(error);
                self.frame.ended = true;
                Value::default()
            }
            Kind::Break => self.jump(true),
            Kind::Continue => self.jump(false),
        }
    }

    fn eval_all(&mut self, exprs: &'a [Expr<'a>]) -> Vec<Value<'a>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn discard(&mut self, exprs: impl IntoIterator<Item = &'a Expr<'a>>) -> Value<'a> {
        for expr in exprs {
            self.eval(expr);
        }
        Value::default()
    }

    fn combine(&mut self, operands: &'a [Expr<'a>]) -> Value<'a> {
        let values = self.eval_all(operands);
        if values.iter().any(|value| value.is_text) && !values.iter().any(Value::is_list) {
            return Value::all(values.iter().map(Value::stringified));
        }
        // In `{"context": retriever} | prompt`, the record fills the template.
        let whole = Value::all(values);
        if let Some(fields) = whole.fields() {
            self.fill(&whole.slots, |name| fields.get(name));
        }
        whole
    }

    fn list(&mut self, items: &'a [Expr<'a>]) -> Value<'a> {
        const POSITIONS: [&str; 4] = ["0", "1", "2", "3"];
        let values: Vec<Value> = items.iter().map(|item| self.listed(item)).collect();
        let pieces = items.iter().zip(&values).map(|(item, value)| match item.kind {
            Kind::Spread(_) => value.clone(),
            _ => Value::list(value.clone()),
        });
        let list = Value::list(Value::default()).join(&Value::all(pieces));
        let placed = items.iter().zip(values).take_while(|(item, _)| !matches!(item.kind, Kind::Spread(_)));
        POSITIONS.into_iter().zip(placed).fold(list, |list, (position, (_, value))| list.indexed(position, value))
    }
}
