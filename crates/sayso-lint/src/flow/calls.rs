//! What a call returns, and what it does to its receiver.

use super::Flow;
use super::access::{extended, may_name_blocks, one_of};
use super::value::{Cover, Fields, Request, Value};
use crate::Source;
use crate::catalog::Call;
use crate::syntax::{Expr, Field, Function, Kind, RECEIVER, Span};

/// An argument or a record's field, with its value.
pub struct Argument<'a> {
    pub name: Option<&'a str>,
    pub expr: &'a Expr<'a>,
    pub value: Value<'a>,
    /// The fields, if it is written as a record: JavaScript's keyword arguments.
    pub options: Vec<Argument<'a>>,
}

struct Invocation<'a> {
    span: Span,
    callee: &'a Expr<'a>,
    /// What is called: the receiver of a method, or else the function itself.
    subject: Value<'a>,
    /// The callee's name by where it was imported or constructed.
    api: Option<std::rc::Rc<str>>,
    arguments: Vec<Argument<'a>>,
}

impl<'a> Invocation<'a> {
    fn receiver(&self) -> Option<&'a Expr<'a>> {
        match &self.callee.kind {
            Kind::Member(receiver, _) => Some(receiver),
            _ => None,
        }
    }

    /// The arguments' values, without `self`: passing an object does not print all its fields.
    fn given(&self) -> impl Iterator<Item = Value<'a>> {
        let arguments = self.arguments.iter().filter(|argument| !matches!(argument.expr.kind, Kind::Name(RECEIVER)));
        arguments.map(|argument| argument.value.clone())
    }

    /// The receiver, unless it is a module such as `json`, and the arguments.
    fn inputs(&self) -> impl Iterator<Item = Value<'a>> {
        const NAMESPACES: [&str; 12] = [
            "JSON", "Object", "Array", "Promise", "json", "yaml", "re", "textwrap", "copy", "asyncio", "Part", RECEIVER,
        ];
        let is_data = self.receiver().is_some_and(|receiver| !receiver.word().is_some_and(|w| NAMESPACES.contains(&w)));
        is_data.then(|| self.subject.clone()).into_iter().chain(self.given())
    }

    fn is_constructor(&self) -> bool {
        self.callee.word().is_some_and(|name| name.starts_with(char::is_uppercase))
    }

    fn has_tool_arguments(&self) -> bool {
        let mut arguments = self.arguments.iter().flat_map(|argument| argument.options.iter().chain([argument]));
        arguments.any(|argument| argument.value.request == Request::Arguments)
    }

    fn has_url(&self) -> bool {
        self.arguments.iter().take(2).any(|argument| {
            let named = argument.name.or(argument.expr.word()).is_some_and(|n| n.to_ascii_lowercase().ends_with("url"));
            named || argument.value.literals.iter().any(|text| text.starts_with("http"))
        })
    }
}

impl<'a> Flow<'a> {
    pub(super) fn call(&mut self, span: Span, callee: &'a Expr<'a>, arguments: &'a [Field<'a>]) -> Value<'a> {
        let (subject, api) = match &callee.kind {
            Kind::Member(receiver, method) => {
                let receiver = self.eval(receiver);
                let api = receiver.api.as_deref().map(|api| extended(api, method));
                (receiver, api)
            }
            _ => {
                let function = self.eval(callee);
                let api = function.api.clone();
                (function, api)
            }
        };
        let written = written_name(callee);
        let names: Vec<&str> = api.as_deref().into_iter().chain([written.as_str()]).collect();
        let effect = self.catalog.calls.matching(&names).next().copied();
        let sinks: Vec<_> = self.catalog.sinks.matching(&names).collect();

        let first_parameter = match effect {
            Some(Call::Map | Call::Filter | Call::Pick) => Some(subject.item()),
            _ => (callee.word() == Some("then")).then(|| subject.clone()),
        };
        let arguments = arguments.iter().map(|field| self.argument(field, effect, first_parameter.as_ref())).collect();
        let call = Invocation { span, callee, subject, api, arguments };

        // A function of this file is followed to where it uses its instructions.
        if self.functions.resolve(callee).is_none() {
            self.judge_instructions(&call.arguments);
        }
        self.fill_from_arguments(&call.subject.slots, &call.arguments);
        let built = self.judge_arguments(&sinks, span, &call.arguments).or_else(|| self.message(span, &call.arguments));
        let result = built.unwrap_or_else(|| self.result(&call, effect));
        let api = call.api.clone().or_else(|| call.is_constructor().then(|| written.into()));
        Value { api: result.api.clone().or(api), read_from: None, ..result }
    }

    fn argument(&mut self, field: &'a Field<'a>, effect: Option<Call>, first: Option<&Value<'a>>) -> Argument<'a> {
        let expr = &field.value;
        let value = match &expr.kind {
            Kind::Function(function) if first.is_some() => self.call_back(function, first),
            _ if effect == Some(Call::Append) => self.listed(expr),
            _ => return self.field(field),
        };
        Argument { name: field.name, expr, value, options: Vec::new() }
    }

    fn result(&mut self, call: &Invocation<'a>, effect: Option<Call>) -> Value<'a> {
        let span = call.span;
        let given = || Value::all(call.given().map(|value| value.contents()));
        let local = self.functions.resolve(call.callee).filter(|_| call.api.is_none());
        match effect {
            // Whatever is fenced was thought untrusted by the author.
            Some(Call::Fence) if given().taints.is_empty() => {
                Value::tainted(Source::RetrievedText, Cover::Fenced, span).stringified()
            }
            Some(Call::Fence) => given().stringified().covered(Cover::Fenced),
            Some(Call::NativeResult) => Value {
                has_messages: call.callee.word().is_some_and(|name| name.contains("Message")),
                ..Value::tainted(Source::ToolOutput, Cover::Native, span)
            },
            Some(Call::NativeDocument) => given().covered(Cover::Native),
            _ if let Some(function) = local => self.local_result(call, function, effect),
            Some(Call::Inert | Call::User) => Value { varies: true, ..Value::default() },
            Some(Call::Append | Call::Extend) => self.grow(call, effect == Some(Call::Append)),
            Some(Call::Stringify) => Value::all(call.inputs().map(|input| input.stringified())),
            Some(Call::Copy) if call.callee.word() == Some("cast") => call.given().last().unwrap_or_default(),
            Some(Call::Copy) => Value::all(call.inputs()),
            Some(Call::Filter) => self.filtered(call).map_or_else(|| call.subject.clone(), Value::list),
            Some(Call::Pick) => {
                self.filtered(call).unwrap_or_else(|| one_of(&call.inputs().next().unwrap_or_default(), span))
            }
            Some(Call::Enumerate) => pairs([Value::default(), call.inputs().next().unwrap_or_default().item()]),
            Some(Call::Zip) => pairs(call.given().map(|list| list.item())),
            Some(Call::Map) => self.mapped(call),
            Some(Call::DocumentChain) => {
                let documents = Value::tainted(Source::RetrievedText, Cover::Bare, span);
                self.fill(&given().slots, |name| (name == "context").then_some(&documents));
                Value::unknown(span)
            }
            Some(Call::Model) => Value::answer(span),
            _ => self.opaque_result(call, effect),
        }
    }

    /// The result of a call whose body is not followed.
    fn opaque_result(&self, call: &Invocation<'a>, effect: Option<Call>) -> Value<'a> {
        let given = Value::all(call.given().map(|value| value.contents()));
        if let Some(source) = source_of(call, effect, &given) {
            return produced(call, source);
        }
        // A call that is given messages is a model's, or passes them on as they are.
        if given.has_messages {
            return Value { slots: given.slots, has_messages: call.is_constructor(), ..Value::answer(call.span) };
        }
        if call.is_constructor() && call.arguments.iter().any(|argument| argument.name.is_some()) {
            return self.assemble(call.span, &call.arguments);
        }
        let method = call.receiver().and(call.callee.word());
        let own = match method {
            // An object's method may return any of its fields, or none.
            Some(name) if call.subject.fields().is_some() && !matches!(name, "get" | "values") => {
                call.subject.part(name).unwrap_or_default().contents()
            }
            Some(_) => call.subject.contents().exposed(),
            None => Value::default(),
        };
        let result = own.join(&given.presumed());
        let result = if call.callee.word().is_some_and(names_blocks) { result.unsure() } else { result };
        Value { unknown: Some(call.span), has_messages: false, ..result }
    }

    fn local_result(&mut self, call: &Invocation<'a>, function: &'a Function<'a>, effect: Option<Call>) -> Value<'a> {
        let Some(result) = self.follow_call(function, &call.arguments) else {
            return self.opaque_result(call, effect);
        };
        let given = Value::all(call.given().map(|value| value.contents()));
        let is_tool = function.decorators.iter().any(|decorator| {
            let name = if let Kind::Call(callee, _) = &decorator.kind { callee.word() } else { decorator.word() };
            name.is_some_and(|name| self.catalog.tool_decorators.get(name).is_some())
        });
        // A body that wraps its result in a block or a message knows better than its name.
        let is_wrapped = result.has_messages || result.taints.iter().any(|taint| taint.cover != Cover::Bare);
        match is_tool.then_some(Source::ToolOutput).or_else(|| source_of(call, effect, &given)) {
            Some(source) if !is_wrapped => Value { is_text: result.is_text, ..produced(call, source) },
            _ if effect == Some(Call::Model) => Value::answer(call.span),
            _ => result,
        }
    }

    /// `list.append(item)` or `list.extend(items)`.
    fn grow(&mut self, call: &Invocation<'a>, by_item: bool) -> Value<'a> {
        let Some(receiver) = call.receiver().filter(|receiver| !matches!(receiver.kind, Kind::Name(RECEIVER))) else {
            return Value::unknown(call.span);
        };
        let added = Value::all(call.arguments.iter().map(|argument| match (&argument.expr.kind, argument.name) {
            (_, Some(name)) => Value::record(Fields::from([(name, argument.value.clone())])),
            (Kind::Spread(_), _) => argument.value.clone(),
            _ if by_item => Value::list(argument.value.clone()),
            _ => argument.value.clone(),
        }));
        if let Some(last) = call.arguments.last() {
            self.judge_write(receiver, last.expr.span, call.span, &added, true);
        }
        let grown = call.subject.clone().join(&added);
        self.store(receiver, Value { role: call.subject.role, api: call.subject.api.clone(), ..grown });
        Value::unknown(call.span)
    }

    /// An item that passes the predicate of `filter` or `find`.
    fn filtered(&mut self, call: &Invocation<'a>) -> Option<Value<'a>> {
        let Kind::Function(predicate) = &call.arguments.first()?.expr.kind else { return None };
        let Kind::Return(condition) = &predicate.body.kind else { return None };
        let item = predicate.parameters.first()?.target.path()?;
        let narrow = |flow: &mut Self| {
            flow.assume(condition, true);
            flow.narrowed(&item, call.subject.item())
        };
        Some(self.path(narrow).0)
    }

    fn mapped(&mut self, call: &Invocation<'a>) -> Value<'a> {
        let Some(mapper) = call.arguments.first() else { return Value::unknown(call.span) };
        let item = match (&mapper.expr.kind, self.functions.resolve(mapper.expr)) {
            (Kind::Function(_), _) => mapper.value.clone(),
            (_, Some(function))
                if let item =
                    (Argument { name: None, expr: mapper.expr, value: call.subject.item(), options: Vec::new() })
                    && let Some(result) = self.follow_call(function, &[item]) =>
            {
                result
            }
            _ => call.subject.contents().join(&Value::unknown(call.span)),
        };
        if call.callee.word() == Some("flatMap") && item.is_list() { item } else { Value::list(item) }
    }
}

/// The kind of untrusted text that a call brings in, by its name or by what it is given.
fn source_of(call: &Invocation, effect: Option<Call>, given: &Value) -> Option<Source> {
    let is_picked_tool = call.subject.request == Request::Call && call.receiver().is_none();
    let runs_request = match effect {
        Some(Call::Dispatch) => {
            call.has_tool_arguments()
                || call.subject.request == Request::Call
                || call.given().any(|value| value.request == Request::Call && !value.has_messages)
        }
        None => !call.is_constructor() && !given.has_messages && (is_picked_tool || call.has_tool_arguments()),
        _ => false,
    };
    match effect {
        // A request that carries messages goes to a model.
        Some(Call::Source(Source::FetchedText) | Call::Request) if given.has_messages => None,
        Some(Call::Source(source)) => Some(source),
        Some(Call::Request) => call.has_url().then_some(Source::FetchedText),
        _ => runs_request.then_some(Source::ToolOutput),
    }
}

fn produced<'a>(call: &Invocation<'a>, source: Source) -> Value<'a> {
    let text = Value::tainted(source, Cover::Bare, call.span);
    if call.callee.word().is_some_and(may_name_blocks) { text.unsure() } else { text }
}

/// Whether a function's name says that it makes content blocks.
fn names_blocks(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    ["block", "part", "toolresult", "functionresponse"].iter().any(|noun| name.trim_end_matches('s').ends_with(noun))
}

/// A list of tuples, as `zip` and `enumerate` give.
fn pairs<'a>(items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
    Value::list(Value::record(["0", "1", "2", "3"].into_iter().zip(items).collect()))
}

/// A callee as a dotted name, without the calls in it.
fn written_name(callee: &Expr) -> String {
    match &callee.kind {
        Kind::Name(name) => (*name).to_owned(),
        Kind::Member(base, key) => extended(&written_name(base), key).to_string(),
        Kind::Index(base, _) => extended(&written_name(base), "@").to_string(),
        Kind::Call(inner, _) => written_name(inner),
        _ => "?".to_owned(),
    }
}
