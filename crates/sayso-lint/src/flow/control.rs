//! Blocks, branches, loops and jumps.

use super::Flow;
use super::value::Value;
use super::variables::Layer;
use crate::syntax::{Expr, Kind};

/// How often an outermost loop is followed, so that what one round stores reaches the start of later ones.
const ROUNDS: usize = 3;

/// A loop or switch, and the paths that jumped out of its body.
pub struct Exit<'a> {
    height: usize,
    is_loop: bool,
    paths: Vec<Layer<'a>>,
}

impl<'a> Flow<'a> {
    pub(super) fn run_statement(&mut self, statement: &'a Expr<'a>) {
        let outer = std::mem::replace(&mut self.statement, statement.span.start);
        self.eval(statement);
        self.statement = outer;
    }

    pub(super) fn block(&mut self, statements: &'a [Expr<'a>]) -> Value<'a> {
        let shadowed = self.variables.shadowed(statements.iter().flat_map(declared).collect());
        let facts = self.frame.facts.len();
        // Code after a jump is still read: `finally` clauses and hoisted functions stand there.
        let mut ended = false;
        for statement in statements {
            self.run_statement(statement);
            ended |= std::mem::take(&mut self.frame.ended);
        }
        self.frame.ended = ended;
        self.frame.facts.truncate(facts);
        for (name, value) in shadowed {
            self.variables.set(name, value);
        }
        Value::default()
    }

    /// Follows one of several paths. Gives its value, and what it wrote if it reaches its end.
    pub(super) fn path<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> (T, Option<Layer<'a>>) {
        let facts = self.frame.facts.len();
        self.variables.push();
        let value = follow(self);
        let written = self.variables.pop();
        self.frame.facts.truncate(facts);
        (value, (!std::mem::take(&mut self.frame.ended)).then_some(written))
    }

    fn merge(&mut self, paths: Vec<Layer<'a>>) {
        self.frame.ended = paths.is_empty();
        self.variables.merge(paths);
    }

    pub(super) fn branch(&mut self, arms: &'a [(Expr<'a>, Expr<'a>)], otherwise: Option<&'a Expr<'a>>) -> Value<'a> {
        let (mut values, mut paths) = (Vec::new(), Vec::new());
        // What the conditions of the leading arms rule out still holds afterwards, if those arms never come back.
        let mut lasting = self.frame.facts.len();
        for (condition, body) in arms {
            self.eval(condition);
            let (value, written) = self.path(|flow| {
                flow.assume(condition, true);
                flow.eval(body)
            });
            values.push(value);
            paths.extend(written);
            self.assume(condition, false);
            if paths.is_empty() {
                lasting = self.frame.facts.len();
            }
        }
        let (value, written) = self.path(|flow| otherwise.map(|body| flow.eval(body)));
        self.frame.facts.truncate(lasting);
        paths.extend(written);
        self.merge(paths);
        Value::all(values.into_iter().chain(value))
    }

    pub(super) fn conjunction(&mut self, operands: &'a [Expr<'a>]) -> Value<'a> {
        let facts = self.frame.facts.len();
        let mut last = Value::default();
        for operand in operands {
            last = self.eval(operand);
            self.assume(operand, true);
        }
        self.frame.facts.truncate(facts);
        last
    }

    pub(super) fn repeat(&mut self, each: Option<&'a (Expr<'a>, Expr<'a>)>, body: &'a Expr<'a>) -> Value<'a> {
        // Inner loops are repeated by the outermost one, which keeps the work linear in the depth.
        let nested = std::mem::replace(&mut self.in_loop, true);
        let item = each.map(|(target, items)| (target, self.eval(items).item()));
        let mut value = Value::default();
        for _ in 0..if nested { 1 } else { ROUNDS } {
            let mut paths;
            (value, paths) = self.leavable(true, |flow| {
                if let Some((target, item)) = &item {
                    flow.bind(target, item.clone());
                }
                flow.eval(body)
            });
            paths.push(Layer::new());
            self.merge(paths);
        }
        self.in_loop = nested;
        if matches!(body.kind, Kind::Loop { .. }) { value } else { Value::list(value) }
    }

    pub(super) fn switch(&mut self, body: &'a Expr<'a>) -> Value<'a> {
        let (value, paths) = self.leavable(false, |flow| flow.eval(body));
        self.merge(paths);
        value
    }

    fn leavable(&mut self, is_loop: bool, follow: impl FnOnce(&mut Self) -> Value<'a>) -> (Value<'a>, Vec<Layer<'a>>) {
        self.frame.exits.push(Exit { height: self.variables.height(), is_loop, paths: Vec::new() });
        let (value, written) = self.path(follow);
        let jumped = self.frame.exits.pop().into_iter().flat_map(|exit| exit.paths);
        (value, jumped.chain(written).collect())
    }

    pub(super) fn jump(&mut self, leaves_switch: bool) -> Value<'a> {
        if let Some(exit) = self.frame.exits.iter_mut().rfind(|exit| exit.is_loop || leaves_switch) {
            exit.paths.push(self.variables.written_since(exit.height));
        }
        self.frame.ended = true;
        Value::default()
    }

    pub(super) fn attempt(&mut self, body: &'a Expr<'a>, handlers: &'a [Expr<'a>]) -> Value<'a> {
        let (attempted, written) = self.path(|flow| {
            flow.eval(body);
            flow.variables.written_since(flow.variables.height() - 1)
        });
        let mut paths = Vec::from_iter(written);
        for handler in handlers {
            let (_, written) = self.path(|flow| {
                // A handler may start after any part of the body.
                flow.variables.merge(vec![attempted.clone(), Layer::new()]);
                flow.eval(handler)
            });
            paths.extend(written);
        }
        self.merge(paths);
        Value::default()
    }

    pub(super) fn give_back(&mut self, value: &'a Expr<'a>, yields: bool) -> Value<'a> {
        let value = self.eval(value);
        let value = if yields { Value::list(value) } else { value };
        self.frame.returned = Some(Value::all(self.frame.returned.take().into_iter().chain([value])));
        self.frame.ended = !yields;
        Value::default()
    }
}

/// The names that a statement declares for its block alone.
fn declared<'a>(statement: &Expr<'a>) -> Vec<&'a str> {
    match &statement.kind {
        Kind::Inert(declarations) => declarations.iter().flat_map(declared).collect(),
        Kind::Assign { target, declares: true, .. } => target.bound_names(),
        _ => Vec::new(),
    }
}
