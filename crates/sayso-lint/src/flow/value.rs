//! What is known of a value: which text it may hold, and enough of its shape to tell its fields apart.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::sites::Spans;
use crate::syntax::Span;
use crate::{Role, Source};

/// The field that stands for any item of a list.
pub const ITEM: &str = "[]";
/// The field that stands for all those not listed.
pub const REST: &str = "*";

// Past these sizes a value loses its shape, never its taint.
const MAX_DEPTH: u8 = 4;
const MAX_FIELDS: usize = 48;
const MAX_LITERALS: usize = 16;

/// What stands between untrusted text and the role around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Bare,
    /// Tool output that may or may not be a tool result block already.
    Unsure,
    /// Inside `wrap_untrusted`.
    Fenced,
    /// Inside a tool result or document block.
    Native,
}

#[derive(Clone, Copy)]
pub struct Taint {
    pub source: Source,
    pub cover: Cover,
    pub origin: Span,
    /// It went into a function that was not followed, so the result's fields may not hold it.
    pub presumed: bool,
}

/// How much of a model's request for a tool a value is.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    #[default]
    None,
    Call,
    Arguments,
}

/// A `{name}` in a prompt template.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot<'a> {
    pub name: &'a str,
    pub role: Role,
    pub place: Spans,
}

pub type Fields<'a> = BTreeMap<&'a str, Value<'a>>;

/// The default is a constant that holds no text.
#[derive(Clone, Default)]
pub struct Value<'a> {
    /// Of the value and all that it contains; one for each source and cover.
    pub taints: Vec<Taint>,
    /// The first part that could not be followed.
    pub unknown: Option<Span>,
    /// The string literals that it may be, or be made of.
    pub literals: Vec<&'a str>,
    pub slots: Vec<Slot<'a>>,
    pub request: Request,
    /// It is the name of a role, given to a message that this condition showed to be a tool's result.
    pub relabels: Option<Span>,
    pub is_text: bool,
    /// It is what a model answered.
    pub is_answer: bool,
    /// It may be another string than its literals, though a harmless one.
    pub varies: bool,
    /// It is or holds whole messages, which were judged where they were built.
    pub has_messages: bool,
    /// It is a message in this role, or the list of blocks in one.
    pub role: Option<Role>,
    /// The dotted name of the import or constructor that it came from.
    pub api: Option<Rc<str>>,
    /// The path that a variable was read from, such as `message.content`.
    pub read_from: Option<Rc<str>>,
    pub(super) fields: Option<Rc<Fields<'a>>>,
    pub(super) depth: u8,
}

impl<'a> Value<'a> {
    pub fn unknown(span: Span) -> Self {
        Self { unknown: Some(span), ..Self::default() }
    }

    pub fn answer(span: Span) -> Self {
        Self { is_answer: true, ..Self::unknown(span) }
    }

    pub fn literal(text: &'a str) -> Self {
        Self { literals: vec![text], is_text: true, ..Self::default() }
    }

    pub fn tainted(source: Source, cover: Cover, origin: Span) -> Self {
        Self { taints: vec![Taint { source, cover, origin, presumed: false }], ..Self::default() }
    }

    pub fn imported(api: &str, span: Span) -> Self {
        Self { api: Some(api.into()), ..Self::unknown(span) }
    }

    pub fn record(fields: Fields<'a>) -> Self {
        let mut whole = Self::all(fields.values().map(Self::contents));
        // A list of tool calls is still a request for tools; a record that holds one somewhere is not.
        whole.request = fields.get(ITEM).map(|item| item.request).unwrap_or_default();
        whole.set_fields(fields);
        whole
    }

    /// A list of any number of `item`.
    pub fn list(item: Self) -> Self {
        // An API takes blocks in a list, so tool output that is not known to be a string may be a result block.
        let may_be_block = !item.is_text && item.fields.is_none();
        let list = Self::record(Fields::from([(ITEM, item)]));
        if may_be_block { list.unsure() } else { list }
    }

    pub fn all(values: impl IntoIterator<Item = Self>) -> Self {
        values.into_iter().reduce(|whole, value| whole.join(&value)).unwrap_or_default()
    }

    /// A value that may be either, or holds both.
    pub fn join(mut self, other: &Self) -> Self {
        self.role = match (self.role, other.role) {
            (mine, theirs) if mine == theirs => mine,
            (role, None) if other.is_nothing() => role,
            (None, role) if self.is_nothing() => role,
            _ => None,
        };
        let same_shape = match (&self.fields, &other.fields) {
            (Some(mine), Some(theirs)) => Rc::ptr_eq(mine, theirs),
            (mine, theirs) => mine.is_none() && theirs.is_none(),
        };
        if !same_shape {
            let keys = self.keys().chain(other.keys()).chain([REST]).collect::<std::collections::BTreeSet<_>>();
            let joined = keys.into_iter().filter_map(|key| match (self.counterpart(key), other.counterpart(key)) {
                (Some(mine), Some(theirs)) => Some((key, mine.join(&theirs))),
                (mine, theirs) => Some((key, mine.or(theirs)?)),
            });
            self.set_fields(joined.collect());
        }
        for taint in &other.taints {
            self.add(*taint);
        }
        extend_distinct(&mut self.literals, &other.literals);
        extend_distinct(&mut self.slots, &other.slots);
        self.unknown = self.unknown.or(other.unknown);
        self.request = self.request.max(other.request);
        self.relabels = self.relabels.or(other.relabels);
        self.is_text |= other.is_text;
        self.varies |= other.varies;
        self.has_messages |= other.has_messages;
        self.is_answer |= other.is_answer;
        self.api = self.api.or_else(|| other.api.clone());
        self.read_from = self.read_from.filter(|path| other.read_from.as_ref() == Some(path));
        self
    }

    /// The text that the value holds, without its shape or identity.
    pub fn contents(&self) -> Self {
        Self {
            taints: self.taints.clone(),
            unknown: self.unknown,
            slots: self.slots.clone(),
            request: self.request,
            has_messages: self.has_messages,
            ..Self::default()
        }
    }

    /// The value turned into a string, which no block survives.
    pub fn stringified(&self) -> Self {
        let text = Self { literals: self.literals.clone(), is_text: true, has_messages: false, ..self.contents() };
        text.exposed()
    }

    /// The value taken out of its block.
    pub fn exposed(self) -> Self {
        self.recovered(|taint| if taint.cover == Cover::Fenced { Cover::Fenced } else { Cover::Bare })
    }

    pub fn unsure(self) -> Self {
        self.recovered(|taint| match (taint.source, taint.cover) {
            (Source::ToolOutput, Cover::Bare) => Cover::Unsure,
            (_, cover) => cover,
        })
    }

    /// The value inside a cover, which makes it safe whatever it is.
    pub fn covered(self, cover: Cover) -> Self {
        Self { unknown: None, request: Request::None, ..self.recovered(|_| cover) }
    }

    /// What a function that is not followed presumably returns, given this value.
    pub fn presumed(mut self) -> Self {
        self.taints.iter_mut().for_each(|taint| taint.presumed = true);
        self
    }

    /// The value without what it was only presumed to hold.
    pub fn certain(mut self) -> Self {
        self.taints.retain(|taint| !taint.presumed);
        self
    }

    /// The value without the text of one source.
    pub fn without(&self, source: Source) -> Self {
        let mut rest = self.clone();
        if self.taints.iter().any(|taint| taint.source == source) {
            rest.taints.retain(|taint| taint.source != source);
            if let Some(fields) = self.fields() {
                rest.set_fields(fields.iter().map(|(key, field)| (*key, field.without(source))).collect());
            }
        }
        rest
    }

    pub fn fields(&self) -> Option<&Fields<'a>> {
        self.fields.as_deref()
    }

    pub fn field(&self, key: &str) -> Option<&Self> {
        self.fields()?.get(key)
    }

    pub fn is_list(&self) -> bool {
        self.field(ITEM).is_some()
    }

    /// The field `key`, or what stands for it.
    pub fn part(&self, key: &str) -> Option<Self> {
        let Some(fields) = self.fields() else {
            let holds_something = self.unknown.is_some() || !self.taints.is_empty() || self.request != Request::None;
            return holds_something.then(|| self.contents());
        };
        let any_item = || key.parse::<i32>().ok().and_then(|_| fields.get(ITEM));
        fields.get(key).or_else(any_item).or_else(|| fields.get(REST)).cloned()
    }

    /// Any item of a list, or any field of a record.
    pub fn item(&self) -> Self {
        match self.fields() {
            Some(fields) => fields.get(ITEM).cloned().unwrap_or_else(|| Self::all(fields.values().cloned())),
            None => self.contents(),
        }
    }

    /// The value after `key` is set.
    pub fn with_field(mut self, key: &'a str, value: Self) -> Self {
        let mut fields = self.fields().cloned().unwrap_or_else(|| Fields::from([(REST, self.contents())]));
        let (added, role) = (Self { request: Request::None, ..value.contents() }, self.role);
        fields.insert(key, value);
        self.fields = None;
        let mut whole = Self { role, read_from: self.read_from.clone(), ..self.join(&added) };
        whole.set_fields(fields);
        whole
    }

    /// The value with one more field that does not count as its contents, such as a list's position.
    pub fn indexed(mut self, key: &'a str, value: Self) -> Self {
        let mut fields = self.fields().cloned().unwrap_or_default();
        fields.insert(key, value);
        self.set_fields(fields);
        self
    }

    /// What a join pairs with another value's field `key`. A record's other text is not taken to be under that key.
    fn counterpart(&self, key: &str) -> Option<Self> {
        let part = self.part(key)?;
        let is_guess =
            self.fields().is_some_and(|fields| !fields.contains_key(key)) && key.starts_with(char::is_alphabetic);
        Some(if is_guess { Self { unknown: part.unknown, ..Self::default() } } else { part })
    }

    fn is_nothing(&self) -> bool {
        self.unknown.is_none() && self.taints.is_empty() && self.fields.is_none() && !self.has_messages
    }

    fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.fields().into_iter().flat_map(|fields| fields.keys().copied())
    }

    fn set_fields(&mut self, mut fields: Fields<'a>) {
        if fields.len() > MAX_FIELDS {
            (self.fields, self.depth) = (None, 0);
            return;
        }
        for field in fields.values_mut().filter(|field| field.depth >= MAX_DEPTH) {
            (field.fields, field.depth) = (None, 0);
        }
        self.depth = 1 + fields.values().map(|field| field.depth).max().unwrap_or(0);
        self.fields = Some(Rc::new(fields));
    }

    fn recovered(mut self, cover: impl Fn(&Taint) -> Cover) -> Self {
        for taint in std::mem::take(&mut self.taints) {
            self.add(Taint { cover: cover(&taint), ..taint });
        }
        self
    }

    fn add(&mut self, taint: Taint) {
        match self.taints.iter_mut().find(|held| (held.source, held.cover) == (taint.source, taint.cover)) {
            Some(held) if held.presumed && !taint.presumed => *held = taint,
            Some(_) => {}
            None => self.taints.push(taint),
        }
    }
}

fn extend_distinct<T: Copy + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if list.len() < MAX_LITERALS && !list.contains(item) {
            list.push(*item);
        }
    }
}
