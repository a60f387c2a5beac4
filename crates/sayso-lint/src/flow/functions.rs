//! Function bodies: checked where they stand, and followed from calls in the same file.

use std::collections::HashMap;

use super::calls::Argument;
use super::value::{Cover, Request, Value};
use super::variables::Layer;
use super::{Flow, Frame};
use crate::syntax::{Expr, Function, Kind, Module, RECEIVER, Span};

/// How many calls deep a value is followed.
const MAX_CALL_DEPTH: usize = 3;
/// Calls are followed until the bodies read add up to this many times the file, which keeps the work linear.
const BUDGET_PER_BYTE: usize = 16;
const MIN_BUDGET: usize = 1 << 20;

pub struct Functions<'a> {
    /// By whether it is a method, and its name. `None` where two share both.
    by_name: HashMap<(bool, &'a str), Option<&'a Function<'a>>>,
    /// What each returns when its arguments hold nothing of note, by where its body is.
    plain_results: HashMap<usize, Value<'a>>,
    /// Functions outside any other, which wait until the module's constants are known.
    top_level: Vec<&'a Function<'a>>,
    nesting: usize,
    calls: Vec<usize>,
    budget: usize,
}

impl<'a> Functions<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        let mut by_name = HashMap::new();
        for function in &module.functions {
            let key = (function.is_method, function.name.unwrap_or_default());
            by_name.entry(key).and_modify(|known| *known = None).or_insert(Some(&**function));
        }
        let budget = MIN_BUDGET + module.source.len() * BUDGET_PER_BYTE;
        Self { by_name, plain_results: HashMap::new(), top_level: Vec::new(), nesting: 0, calls: Vec::new(), budget }
    }

    /// The function of this file that `callee` names.
    pub fn resolve(&self, callee: &Expr<'a>) -> Option<&'a Function<'a>> {
        let key = match &callee.kind {
            Kind::Name(name) => (false, *name),
            Kind::Member(base, name) if matches!(base.kind, Kind::Name(RECEIVER)) => (true, *name),
            _ => return None,
        };
        *self.by_name.get(&key)?
    }
}

impl<'a> Flow<'a> {
    pub(super) fn define(&mut self, function: &'a Function<'a>, span: Span) -> Value<'a> {
        if self.functions.nesting == 0 && self.variables.height() == 1 {
            self.functions.top_level.push(function);
        } else {
            self.check(function);
        }
        Value::unknown(span)
    }

    pub(super) fn check_top_level_functions(&mut self) {
        // Results that were worked out while the module ran did not see its later constants.
        self.functions.plain_results.clear();
        for function in std::mem::take(&mut self.functions.top_level) {
            self.check(function);
        }
    }

    fn check(&mut self, function: &'a Function<'a>) {
        self.discard(&function.decorators);
        self.run(function, |_, _| None);
    }

    /// Follows a function that is passed to a call, and whose first parameter gets `first`.
    pub(super) fn call_back(&mut self, function: &'a Function<'a>, first: Option<&Value<'a>>) -> Value<'a> {
        let (result, mut written) = self.run(function, |position, _| first.filter(|_| position == 0).cloned());
        let declared = function.parameters.iter().flat_map(|parameter| parameter.target.bound_names());
        for name in declared {
            written.remove(name);
        }
        written.retain(|name, _| self.variables.get(name).is_some());
        self.variables.merge(vec![written, Layer::new()]);
        result
    }

    /// What a function of this file returns for these arguments, unless that is too far or too costly to follow.
    pub(super) fn follow_call(&mut self, function: &'a Function<'a>, arguments: &[Argument<'a>]) -> Option<Value<'a>> {
        let body = function.body.span;
        let telling = |value: &Value| !value.taints.is_empty() || value.request != Request::None || value.has_messages;
        let plain = !arguments.iter().any(|argument| telling(&argument.value));
        if let Some(result) = self.functions.plain_results.get(&body.start).filter(|_| plain) {
            return Some(with_unknown_of(result.clone(), arguments));
        }
        if self.functions.calls.len() >= MAX_CALL_DEPTH || self.functions.calls.contains(&body.start) {
            return None;
        }
        self.functions.budget = self.functions.budget.checked_sub(body.end - body.start)?;

        self.functions.calls.push(body.start);
        let locals = self.variables.hide_locals();
        let (result, _) = self.run(function, |position, name| {
            let by_name = arguments.iter().find(|argument| argument.name.is_some() && argument.name == name);
            let by_position = || arguments.get(position).filter(|argument| argument.name.is_none());
            Some(
                by_name
                    .or_else(by_position)
                    .filter(|_| !plain)
                    .map(|argument| argument.value.clone())
                    .unwrap_or_default(),
            )
        });
        self.variables.restore(locals);
        self.functions.calls.pop();

        if !plain {
            return Some(result);
        }
        self.functions.plain_results.insert(body.start, result.clone());
        Some(with_unknown_of(result, arguments))
    }

    /// Follows a body in a frame of its own. Gives what it returns and what it wrote.
    fn run(
        &mut self,
        function: &'a Function<'a>,
        argument: impl Fn(usize, Option<&str>) -> Option<Value<'a>>,
    ) -> (Value<'a>, Layer<'a>) {
        let caller = std::mem::take(&mut self.frame);
        self.functions.nesting += 1;
        self.variables.push();
        for (position, parameter) in function.parameters.iter().enumerate() {
            let target = &parameter.target;
            let value = argument(position, target.word())
                .or_else(|| self.annotated(parameter.annotation?, target.span))
                .unwrap_or_else(|| Value::unknown(target.span));
            self.bind(target, Value { read_from: None, ..value });
        }
        self.run_statement(&function.body);
        let written = self.variables.pop();
        self.functions.nesting -= 1;
        let Frame { returned, .. } = std::mem::replace(&mut self.frame, caller);
        (Value { read_from: None, ..returned.unwrap_or_default() }, written)
    }

    /// What a type annotation says of a parameter, if it names one class, alone or in a container.
    fn annotated(&self, annotation: &str, span: Span) -> Option<Value<'a>> {
        const WRAPPERS: [&str; 9] = ["", "list", "List", "Sequence", "Array", "Optional", "None", "undefined", "null"];
        let words = annotation.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        let mut classes = words.filter(|word| !WRAPPERS.contains(word));
        // `Tool` is a definition, though the role of that name is a result.
        let class = classes.next().filter(|class| classes.next().is_none() && !class.ends_with("Tool"))?;
        if ["bool", "boolean", "int", "float", "number"].contains(&class) {
            return Some(Value::default());
        }
        Self::tagged(self.catalog.tags.get(class)?, span)
    }
}

/// A result that was worked out for constant arguments, for a call whose arguments may not be.
fn with_unknown_of<'a>(result: Value<'a>, arguments: &[Argument<'a>]) -> Value<'a> {
    match arguments.iter().find_map(|argument| argument.value.unknown) {
        Some(span) if !result.taints.iter().any(|taint| taint.cover != Cover::Bare) => {
            result.join(&Value::unknown(span))
        }
        _ => result,
    }
}
