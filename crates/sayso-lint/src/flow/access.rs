//! Reading and writing variables and their fields.

use super::Flow;
use super::value::{Cover, Request, Value};
use crate::Source;
use crate::catalog::{Key, Name};
use crate::syntax::{Expr, Kind, RECEIVER, Span};

/// The parts of an API's dotted name that are kept; no pattern is longer.
const API_SEGMENTS: usize = 4;

impl<'a> Flow<'a> {
    pub(super) fn read(&mut self, expr: &'a Expr<'a>) -> Value<'a> {
        let value = match &expr.kind {
            Kind::Name(name) => self.variable(name, expr.span),
            Kind::Member(base, key) => self.read_field(base, key, expr.span),
            Kind::Index(base, index) => {
                let (base, index) = (self.eval(base), self.eval(index));
                // What a tool call's name picks out of a table is the tool.
                Value { request: index.request.max(base.request), ..one_of(&base, expr.span) }
            }
            _ => return self.eval(expr),
        };
        match (!self.frame.facts.is_empty()).then(|| expr.path()).flatten() {
            Some(path) => self.narrowed(&path, value),
            None => value,
        }
    }

    fn read_field(&mut self, base: &'a Expr<'a>, key: &str, span: Span) -> Value<'a> {
        let object = self.eval(base);
        let owner = base.word().filter(|_| object.taints.is_empty() && object.field(key).is_none());
        if owner.is_some_and(|owner| self.catalog.harmless_fields.get(&format!("{owner}.{key}")).is_some()) {
            return Value { varies: true, ..Value::default() };
        }
        let value = self.member(&object, key, span);
        match self.clients.get(key) {
            Some(api) if matches!(base.kind, Kind::Name(RECEIVER)) => Value { api: Some(api.clone()), ..value },
            _ => value,
        }
    }

    fn variable(&self, name: &'a str, span: Span) -> Value<'a> {
        let Some(value) = self.variables.get(name) else {
            return self.named(name, Value::unknown(span), span);
        };
        // `content = message.content` may have come before the test of `message.role`.
        match value.read_from.as_deref().and_then(|path| path.rsplit_once('.')) {
            Some((object, key)) if self.is_identified(object) => {
                self.member(&self.narrowed(object, Value::default()), key, span)
            }
            _ => value.clone(),
        }
    }

    pub(super) fn member(&self, base: &Value<'a>, key: &str, span: Span) -> Value<'a> {
        if let Some(field) = base.field(key) {
            return field.clone();
        }
        if key.parse::<i32>().is_ok() {
            return one_of(base, span);
        }
        let mut value = match base.fields() {
            Some(_) => base.part(key).unwrap_or_else(|| Value::unknown(span)),
            None => base.contents(),
        };
        value =
            Value { has_messages: false, api: base.api.as_deref().map(|api| extended(api, key)), ..value.exposed() };
        let meaning = self.catalog.keys.get(key);
        if !matches!(meaning, Some(Key::Content | Key::Text)) {
            value = value.certain();
        }
        value.request = match (value.request, meaning) {
            (Request::Call, Some(Key::Arguments)) => Request::Arguments,
            (Request::None, Some(Key::Function)) if value.api.is_none() => Request::Call,
            (request, _) => request,
        };
        match self.catalog.names.get(key) {
            // The name of a requested tool still picks that tool.
            Some(Name::Inert) => Value { request: value.request, varies: true, ..Value::default() },
            Some(Name::Source(_)) if base.varies => self.named(key, Value::unknown(span), span),
            _ if value.unknown.is_some() => self.named(key, Value { unknown: Some(span), ..value }, span),
            _ => Value { varies: base.varies, ..value },
        }
    }

    /// `value` with what its name says, if nothing else is known of it.
    pub(super) fn named(&self, name: &str, value: Value<'a>, span: Span) -> Value<'a> {
        if value.unknown.is_none() || !value.taints.is_empty() || value.has_messages {
            return value;
        }
        match self.catalog.names.get(name) {
            // A constant that is defined elsewhere. One that is computed here is as unknown as its source.
            _ if is_constant(name) && value.unknown.is_some_and(|unknown| unknown == span) => {
                Value { unknown: None, ..value }
            }
            Some(Name::Source(source))
                if value.fields().is_none() && (!value.is_answer || source == Source::StoredReasoning) =>
            {
                let tainted = Value::tainted(source, Cover::Bare, span);
                if source == Source::ToolOutput && may_name_blocks(name) { tainted.unsure() } else { tainted }
            }
            Some(Name::User | Name::Inert) => Value { unknown: None, varies: true, ..value },
            Some(Name::ToolCall) => Value { request: Request::Call, ..value },
            Some(Name::ToolArguments) => Value { request: Request::Arguments, ..value },
            _ => value,
        }
    }

    pub(super) fn assign(&mut self, span: Span, target: &'a Expr<'a>, source: &'a Expr<'a>) -> Value<'a> {
        if let (Kind::List(targets), Kind::List(sources)) = (&target.kind, &source.kind)
            && targets.len() == sources.len()
        {
            let values: Vec<Value> = sources.iter().map(|source| self.traced(source)).collect();
            targets.iter().zip(values).for_each(|(target, value)| self.bind(target, value));
            return Value::default();
        }
        let value = self.traced(source);
        self.judge_write(target, source.span, span, &value, false);
        self.judge_new_role(target, source, span, &value);
        self.bind(target, value.clone());
        value
    }

    /// A value that remembers the path it was read from.
    fn traced(&mut self, source: &'a Expr<'a>) -> Value<'a> {
        let mut value = self.eval(source);
        if let Some(path) = source.path().filter(|_| value.read_from.is_none()) {
            value.read_from = Some(path.into());
        }
        value
    }

    /// Gives `value` to a variable, a field or a destructuring pattern.
    pub(super) fn bind(&mut self, target: &'a Expr<'a>, value: Value<'a>) {
        match &target.kind {
            Kind::Name(name) => {
                self.forget(name);
                self.variables.set(name, self.named(name, value, target.span));
            }
            Kind::Spread(inner) => self.bind(inner, value),
            Kind::List(items) => {
                let value = if items.len() > 1 { value.certain() } else { value };
                for (position, item) in items.iter().enumerate() {
                    self.bind(item, self.member(&value, &position.to_string(), item.span));
                }
            }
            Kind::Record(fields) => {
                for field in fields {
                    let part = field.name.map_or_else(
                        || value.contents(),
                        |key| Value {
                            read_from: value.read_from.as_ref().map(|object| format!("{object}.{key}").into()),
                            ..self.member(&value, key, field.value.span)
                        },
                    );
                    self.bind(&field.value, part);
                }
            }
            _ => self.store(target, value),
        }
    }

    /// Replaces the value at a path, and so changes the variable that the path starts at.
    pub(super) fn store(&mut self, target: &'a Expr<'a>, value: Value<'a>) {
        match &target.kind {
            Kind::Name(name) => self.variables.set(name, value),
            Kind::Member(base, key) if base.path().is_some() => {
                let is_own = matches!(base.kind, Kind::Name(RECEIVER));
                if let Some(api) = value.api.clone().filter(|_| is_own) {
                    self.clients.insert(key, api);
                }
                let is_result =
                    !is_own && value.fields().is_some() && self.catalog.keys.get(key) == Some(Key::ToolResult);
                let changed =
                    self.read(base).with_field(key, if is_result { value.covered(Cover::Native) } else { value });
                self.store(base, changed);
            }
            Kind::Index(base, _) if base.path().is_some() => {
                let changed = self.read(base).join(&Value::list(value));
                self.store(base, changed);
            }
            _ => {}
        }
    }
}

/// One item, it is not known which. Of a conversation that says nothing, since its messages differ.
pub fn one_of<'a>(list: &Value<'a>, span: Span) -> Value<'a> {
    if list.has_messages { Value::unknown(span) } else { list.item() }
}

/// The dotted name `api`, one part longer.
pub fn extended(api: &str, key: &str) -> std::rc::Rc<str> {
    let surplus = api.split('.').count().saturating_sub(API_SEGMENTS - 1);
    format!("{}.{key}", api.splitn(surplus + 1, '.').last().unwrap_or(api)).into()
}

/// `tool_results` and `function_response` are as often finished blocks as raw output.
pub fn may_name_blocks(name: &str) -> bool {
    name.ends_with('s') || name.to_ascii_lowercase().replace('_', "").ends_with("functionresponse")
}

fn is_constant(name: &str) -> bool {
    name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
}
