//! What a condition shows: under `if message.role == "tool"`, `message` is a tool's result.

use super::Flow;
use super::value::{Cover, Request, Value};
use crate::Source;
use crate::catalog::Tag;
use crate::syntax::{Expr, Kind, Span};

/// Only so many of the latest facts are consulted, which keeps long chains of conditions linear.
const REMEMBERED: usize = 32;

pub struct Fact {
    path: String,
    tag: Tag,
    holds: bool,
    condition: Span,
}

impl<'a> Flow<'a> {
    /// Notes what follows from `condition` being true or false.
    pub(super) fn assume(&mut self, condition: &'a Expr<'a>, holds: bool) {
        let (path, words): (_, Vec<_>) = match &condition.kind {
            Kind::Not(inner) => return self.assume(inner, !holds),
            Kind::And(operands) if holds => return operands.iter().for_each(|operand| self.assume(operand, true)),
            Kind::Or(operands) if !holds => return operands.iter().for_each(|operand| self.assume(operand, false)),
            Kind::Equals(subject, candidates) => {
                (self.described_by(subject), candidates.iter().map(Expr::word).collect())
            }
            Kind::Instance(subject, classes) => (subject.path(), classes.iter().map(Expr::word).collect()),
            Kind::Call(callee, arguments) => match (guarded_class(callee), arguments.as_slice()) {
                (Some(class), [only]) => (only.value.path(), vec![Some(class)]),
                _ => return,
            },
            _ => return,
        };
        let Some(path) = path else { return };
        let mut tags: Vec<Option<Tag>> = words.into_iter().map(|word| self.catalog.tags.get(word?)).collect();
        if holds {
            // Of several candidates, untrusted text is the one that counts; a harmless tag counts only if all are.
            let untrusted = tags.iter().flatten().find(|tag| source_of(**tag).is_some()).copied();
            let harmless = tags.first().copied().flatten().filter(|_| tags.iter().all(Option::is_some));
            tags = vec![untrusted.or(harmless)];
        }
        let facts =
            tags.into_iter().flatten().map(|tag| Fact { path: path.clone(), tag, holds, condition: condition.span });
        self.frame.facts.extend(facts);
    }

    /// The path of the object whose kind `subject` tells: `message` for `message.role`, or for a variable that holds it.
    fn described_by(&self, subject: &Expr<'a>) -> Option<String> {
        let path = match &subject.kind {
            Kind::Name(name) => self.variables.get(name)?.read_from.as_deref()?.to_owned(),
            Kind::Call(method, arguments) if arguments.is_empty() => method.path()?,
            _ => subject.path()?,
        };
        let (object, key) = path.rsplit_once('.')?;
        self.catalog.discriminants.get(key).map(|()| object.to_owned())
    }

    /// `value`, read at `path`, as the facts in force show it to be.
    pub(super) fn narrowed(&self, path: &str, value: Value<'a>) -> Value<'a> {
        self.facts_on(path).fold(value, |value, fact| match (fact.holds, fact.tag) {
            (true, Tag::Role(role)) => Value { role: Some(role), has_messages: true, ..Value::default() },
            (true, Tag::Other) => value.without(Source::ToolOutput),
            (true, Tag::Media) => Value::default(),
            (true, tag) => Self::tagged(tag, fact.condition).unwrap_or(value),
            (false, tag) => source_of(tag).map_or_else(|| value.clone(), |source| value.without(source)),
        })
    }

    /// Whether a condition has shown what the object at `path` is.
    pub(super) fn is_identified(&self, path: &str) -> bool {
        self.facts_on(path)
            .any(|fact| fact.holds && (source_of(fact.tag).is_some() || matches!(fact.tag, Tag::Role(_))))
    }

    /// The condition that showed a message to be a tool's result, if `word` names a role to give it instead.
    pub(super) fn relabelled_by(&self, word: &str) -> Option<Span> {
        let mut latest = self.frame.facts.iter().rev().take(REMEMBERED);
        let fact = latest.find(|fact| fact.holds && fact.tag == Tag::ToolResult)?;
        matches!(self.catalog.tags.get(word), Some(Tag::Role(_))).then_some(fact.condition)
    }

    /// An object of which only its tag is known, if that says anything of its text.
    pub(super) fn tagged(tag: Tag, origin: Span) -> Option<Value<'a>> {
        match tag {
            Tag::Source(source) => Some(Value::tainted(source, Cover::Bare, origin)),
            Tag::ToolResult => Some(Value::tainted(Source::ToolOutput, Cover::Native, origin)),
            Tag::ToolCall => Some(Value { request: Request::Call, ..Value::unknown(origin) }),
            _ => None,
        }
    }

    /// Drops what was known of a variable that is assigned anew.
    pub(super) fn forget(&mut self, name: &str) {
        for fact in self.frame.facts.iter_mut().rev().take(REMEMBERED) {
            if fact.path.split('.').next() == Some(name) {
                fact.path.clear();
            }
        }
    }

    fn facts_on(&self, path: &str) -> impl Iterator<Item = &Fact> {
        let facts = &self.frame.facts;
        facts.iter().skip(facts.len().saturating_sub(REMEMBERED)).filter(move |fact| fact.path == path)
    }
}

fn source_of(tag: Tag) -> Option<Source> {
    match tag {
        Tag::Source(source) => Some(source),
        Tag::ToolResult => Some(Source::ToolOutput),
        _ => None,
    }
}

/// The class that a type guard tests for: `isToolMessage` or `ToolMessage.isInstance`.
fn guarded_class<'a>(callee: &Expr<'a>) -> Option<&'a str> {
    match &callee.kind {
        Kind::Member(class, "isInstance") => class.word(),
        _ => callee.word()?.strip_prefix("is"),
    }
}
