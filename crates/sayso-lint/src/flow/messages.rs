//! Recognises messages and blocks, and judges what goes into them.

use super::Flow;
use super::calls::Argument;
use super::value::{Cover, Fields, REST, Request, Slot, Value};
use crate::catalog::{Gives, Key, Sink, Tag};
use crate::sites::Spans;
use crate::syntax::{Expr, Field, Kind, Span};
use crate::{Role, Source};

impl<'a> Flow<'a> {
    pub(super) fn record(&mut self, span: Span, fields: &'a [Field<'a>]) -> Value<'a> {
        self.record_with_fields(span, fields).0
    }

    fn record_with_fields(&mut self, span: Span, fields: &'a [Field<'a>]) -> (Value<'a>, Vec<Argument<'a>>) {
        let fields: Vec<Argument> = fields.iter().map(|field| self.field(field)).collect();
        self.judge_instructions(&fields);
        (self.message(span, &fields).unwrap_or_else(|| self.assemble(span, &fields)), fields)
    }

    /// Evaluates a record's field or a call's argument.
    pub(super) fn field(&mut self, field: &'a Field<'a>) -> Argument<'a> {
        let expr = &field.value;
        let (value, options) = match &expr.kind {
            Kind::Record(fields) => self.record_with_fields(expr.span, fields),
            _ => (self.eval(expr), Vec::new()),
        };
        Argument { name: field.name, expr, value, options }
    }

    /// Judges fields such as `system_instruction`, which give their role wherever they stand.
    pub(super) fn judge_instructions(&mut self, fields: &[Argument<'a>]) {
        for Argument { name, expr, value, .. } in fields {
            if self.key(*name) == Some(Key::Instruction) {
                self.judge(Role::System, self.place(expr.span, expr.span), value);
            }
        }
    }

    /// Evaluates an item of a list, where `("system", text)` is a message.
    pub(super) fn listed(&mut self, item: &'a Expr<'a>) -> Value<'a> {
        if let Kind::List(pair) = &item.kind
            && let [Expr { kind: Kind::Text(role), .. }, content] = pair.as_slice()
            && let Some(Tag::Role(role)) = self.catalog.tags.get(role)
            && !matches!(content.kind, Kind::Text(word) if self.catalog.tags.get(word).is_some())
        {
            let value = self.eval(content);
            return self.template(role, self.place(content.span, item.span), &value);
        }
        self.eval(item)
    }

    /// The value of a record that is not a message: a content block, or plain data.
    pub(super) fn assemble(&self, span: Span, fields: &[Argument<'a>]) -> Value<'a> {
        let record = self.plain_record(fields);
        let has_key = |key| fields.iter().any(|field| self.key(field.name) == Some(key));
        let tag = named(fields, "type").and_then(|kind| self.tags_of(kind.expr, &kind.value).first().copied());
        match tag {
            Some(Tag::ToolResult) => tool_result(record, span),
            None if has_key(Key::ToolResult) && fields.len() <= 2 => tool_result(record, span),
            Some(Tag::Document) => record.covered(Cover::Native),
            Some(Tag::Media) => Value::default(),
            None if has_key(Key::Media) => Value::default(),
            _ => record,
        }
    }

    fn plain_record(&self, fields: &[Argument<'a>]) -> Value<'a> {
        let mut record = Fields::new();
        for Argument { name, expr, value, .. } in fields {
            match (name, value.fields()) {
                (Some(name), _) if self.key(Some(name)) == Some(Key::Text) => {
                    record.insert(name, value.stringified());
                }
                (Some(name), _) => {
                    record.insert(name, Value { relabels: None, ..value.clone() });
                }
                (None, Some(spread)) if matches!(expr.kind, Kind::Spread(_)) => record.extend(spread.clone()),
                (None, _) => {
                    let rest = record.remove(REST).unwrap_or_default().join(&value.contents());
                    record.insert(REST, rest);
                }
            }
        }
        Value::record(record)
    }

    /// Judges a record or a call that has a role and content, and gives its value.
    pub(super) fn message(&mut self, span: Span, fields: &[Argument<'a>]) -> Option<Value<'a>> {
        let content = fields.iter().find(|field| matches!(self.key(field.name), Some(Key::Content | Key::Text)))?;
        let place = self.place(content.expr.span, span);
        let (tags, role_span) = match named(fields, "role") {
            Some(role) => (self.tags_of(role.expr, &role.value), role.expr.span),
            // `{...message, content}` keeps the role, and LangChain also writes `type: "human"`.
            None => (vec![Tag::Role(self.implied_role(fields)?)], span),
        };
        let role = tags.iter().filter_map(|tag| if let Tag::Role(role) = tag { Some(*role) } else { None }).max();
        let relabels = named(fields, "role").and_then(|role| role.value.relabels);
        let is_result = tags.contains(&Tag::ToolResult);
        match role {
            Some(role) if tags.iter().all(|tag| matches!(tag, Tag::Role(_))) => {
                self.judge(role, place, &content.value);
                self.hold(content, role);
            }
            Some(role)
                if let Some(condition) = relabels
                    && content.value.unknown.is_some()
                    && !content.value.is_list() =>
            {
                self.sites.at(place).wrong(Source::ToolOutput, role, condition);
            }
            // Which of several roles goes with which text is not followed.
            _ if role.is_some() || tags.is_empty() || tags.contains(&Tag::Unseen) => {
                let site = self.sites.at(place);
                if content.value.unknown.is_some() || !content.value.taints.is_empty() {
                    site.unjudged(None, role_span);
                }
            }
            _ => {}
        }
        let mut message = self.plain_record(fields).covered(Cover::Native);
        if is_result && role.is_none() {
            message = tool_result(message, span);
        } else if role.is_some() {
            // Bare text has been reported here, and need not be again wherever the message goes.
            message.taints =
                content.value.taints.iter().filter(|taint| taint.cover == Cover::Native).copied().collect();
        }
        Some(Value { has_messages: true, role: role.filter(|_| tags.len() == 1), ..message })
    }

    fn implied_role(&self, fields: &[Argument<'a>]) -> Option<Role> {
        if named(fields, "type").is_some_and(|kind| kind.value.literals == ["human"]) {
            return Some(Role::User);
        }
        fields.iter().filter(|field| matches!(field.expr.kind, Kind::Spread(_))).find_map(|field| {
            let tag = || self.catalog.tags.get(field.value.field("role")?.literals.first()?);
            field.value.role.or_else(|| if let Tag::Role(role) = tag()? { Some(role) } else { None })
        })
    }

    /// Marks a list of blocks as a message's content, since it may still be added to.
    fn hold(&mut self, content: &Argument<'a>, role: Role) {
        if content.value.is_list() && matches!(content.expr.kind, Kind::Name(_)) {
            self.store(content.expr, Value { role: Some(role), ..content.value.clone() });
        }
    }

    /// Judges the arguments that `sinks` put into a role. Gives the call's value if there are any.
    pub(super) fn judge_arguments(
        &mut self,
        sinks: &[&Sink],
        span: Span,
        arguments: &[Argument<'a>],
    ) -> Option<Value<'a>> {
        let mut built = None;
        for sink in sinks {
            for (position, argument) in arguments.iter().enumerate() {
                let is_options = matches!(argument.expr.kind, Kind::Record(_)) && argument.name.is_none();
                let is_only = arguments.len() == 1 && argument.options.len() <= 1;
                for argument in if is_options { argument.options.as_slice() } else { std::slice::from_ref(argument) } {
                    let key = argument.name.map_or_else(|| position.to_string(), str::to_owned);
                    let Some(role) = sink.role_of(&key).filter(|_| !matches!(argument.expr.kind, Kind::Spread(_)))
                    else {
                        continue;
                    };
                    let place = self.place(argument.expr.span, if is_only { span } else { argument.expr.span });
                    self.judge(role, place, &argument.value);
                    built = Some(match sink.gives {
                        Gives::Answer => Value::answer(span),
                        Gives::Message => Value { has_messages: true, role: Some(role), ..Value::default() },
                        Gives::Template => self.template(role, place, &argument.value),
                    });
                }
                // Options that were put together earlier: `create(**request)`.
                if !is_options && argument.name.is_none() && argument.value.field("role").is_none() {
                    for (key, value) in argument.value.fields().into_iter().flatten() {
                        if let Some(role) = sink.role_of(key).filter(|_| key.parse::<u8>().is_err()) {
                            self.judge(role, self.place(argument.expr.span, span), value);
                        }
                    }
                }
            }
        }
        built
    }

    /// Judges text that is assigned or appended to `target`, if that is the content of a message.
    pub(super) fn judge_write(
        &mut self,
        target: &'a Expr<'a>,
        content: Span,
        whole: Span,
        value: &Value<'a>,
        is_append: bool,
    ) {
        let role = match &target.kind {
            Kind::Name(name) if is_append => {
                self.variables.get(name).filter(|list| list.is_list() && !list.has_messages).and_then(|list| list.role)
            }
            Kind::Member(base, key) if base.path().is_some() => match self.key(Some(key)) {
                Some(Key::Content | Key::Text) => self.read(base).role,
                Some(Key::Instruction) => Some(Role::System),
                _ => None,
            },
            _ => None,
        };
        if let Some(role) = role {
            self.judge(role, self.place(content, whole), value);
        }
    }

    /// Judges `message.role = "user"`, which moves the message's content.
    pub(super) fn judge_new_role(
        &mut self,
        target: &'a Expr<'a>,
        source: &'a Expr<'a>,
        whole: Span,
        value: &Value<'a>,
    ) {
        if let Kind::Member(message, "role") = &target.kind
            && let [Tag::Role(role)] = self.tags_of(source, value).as_slice()
        {
            let message = self.read(message);
            let content = self.member(&message, "content", target.span);
            self.judge(*role, self.place(whole, whole), &content);
        }
    }

    /// Judges a prompt template, and gives a message that remembers its slots.
    fn template(&mut self, role: Role, place: Spans, text: &Value<'a>) -> Value<'a> {
        self.judge(role, place, text);
        let names = text.literals.iter().flat_map(|literal| slot_names(literal));
        let slots: Vec<Slot> = names.map(|name| Slot { name, role, place }).collect();
        for slot in &slots {
            // `{input}` is where LangChain puts the user's words.
            if slot.name != "input" {
                self.judge(role, place, &self.named(slot.name, Value::unknown(place.content), place.content).exposed());
            }
        }
        Value { slots, has_messages: true, ..Value::default() }
    }

    pub(super) fn fill_from_arguments(&mut self, slots: &[Slot<'a>], arguments: &[Argument<'a>]) {
        self.fill(slots, |name| {
            named(arguments, name).map(|keyword| &keyword.value).or_else(|| arguments.first()?.value.field(name))
        });
    }

    /// Judges the values that go into a template's slots.
    pub(super) fn fill<'v>(&mut self, slots: &[Slot<'a>], value_of: impl Fn(&str) -> Option<&'v Value<'a>>)
    where
        'a: 'v,
    {
        for slot in slots {
            if let Some(value) = value_of(slot.name) {
                self.judge(slot.role, slot.place, &value.stringified());
            }
        }
    }

    fn judge(&mut self, role: Role, place: Spans, content: &Value<'a>) {
        // Whole messages were judged where they were built.
        if content.has_messages && content.taints.iter().all(|taint| taint.cover == Cover::Native) {
            return;
        }
        let site = self.sites.at(place);
        for taint in &content.taints {
            let is_document = matches!(taint.source, Source::FetchedText | Source::RetrievedText);
            match (role, taint.cover) {
                (Role::User, Cover::Native) => {}
                (Role::User, Cover::Fenced) if is_document => {}
                (Role::User, Cover::Unsure) => site.unjudged(Some(role), taint.origin),
                _ => site.wrong(taint.source, role, taint.origin),
            }
        }
        if let Some(origin) = content.unknown {
            site.unjudged(Some(role), origin);
        }
    }

    /// The tags that a `role` or `type` field may have; none if it cannot be told.
    fn tags_of(&self, expr: &Expr<'a>, value: &Value<'a>) -> Vec<Tag> {
        if value.literals.is_empty() {
            let spelled = expr.word().and_then(|word| self.catalog.tags.get(word));
            return spelled.or(is_enum_member(expr).then_some(Tag::Other)).into_iter().collect();
        }
        let spelled = value.literals.iter().map(|word| self.catalog.tags.get(word).unwrap_or(Tag::Other));
        spelled.chain((value.varies || value.unknown.is_some()).then_some(Tag::Unseen)).collect()
    }

    fn key(&self, name: Option<&str>) -> Option<Key> {
        self.catalog.keys.get(name?)
    }

    fn place(&self, content: Span, message: Span) -> Spans {
        Spans { content, message, statement: self.statement }
    }
}

fn named<'f, 'a>(fields: &'f [Argument<'a>], name: &str) -> Option<&'f Argument<'a>> {
    fields.iter().find(|field| field.name == Some(name))
}

/// Whatever a tool result holds is tool output, in its right place.
fn tool_result(record: Value, span: Span) -> Value {
    let taints = Value::tainted(Source::ToolOutput, Cover::Native, span).taints;
    let record = record.indexed("content", Value::tainted(Source::ToolOutput, Cover::Bare, span));
    Value { taints, unknown: None, request: Request::None, ..record }
}

/// `Role.user`, as opposed to `message.role`.
fn is_enum_member(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Member(class, _) if class.word().is_some_and(|name| name.starts_with(char::is_uppercase)))
}

/// The `{name}` slots of a template. Doubled braces are literal.
fn slot_names(template: &str) -> impl Iterator<Item = &str> {
    let openings = template.split("{{").flat_map(|piece| piece.split('{').skip(1));
    openings
        .filter_map(|rest| Some(rest.split_once('}')?.0))
        .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}
