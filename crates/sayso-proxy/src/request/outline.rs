//! Finds the members of a request and the items of its history, without building them.

use std::borrow::Cow;
use std::ops::Range;

use sayso::json::{self, Cursor};
use serde_json::Value;

use crate::buffer::Buffer;
use crate::failure::Failure;

/// Each member and item costs more to hold than the few bytes that it may take to send.
const MOST_MEMBERS: usize = 256;
const MOST_ITEMS: usize = 100_000;

/// The members of a request, as JSON text.
pub struct Outline<'a>(Vec<(String, Cow<'a, str>)>);

impl<'a> Outline<'a> {
    /// `history` is given where the value of `history_key` starts, and returns its length.
    pub fn read(
        text: &'a str,
        history_key: &str,
        mut history: impl FnMut(usize) -> Result<usize, Failure>,
    ) -> Result<Self, Failure> {
        let mut cursor = Cursor::new(text);
        let mut members: Vec<(String, Cow<'a, str>)> = Vec::new();
        expect(&mut cursor, b'{')?;
        while !cursor.takes(b'}') {
            if !members.is_empty() {
                expect(&mut cursor, b',')?;
            }
            let key: String = serde_json::from_str(part(text, cursor.value())).map_err(malformed)?;
            if members.len() >= MOST_MEMBERS || members.iter().any(|(own, _)| *own == key) {
                return Err(malformed(format_args!("a key is repeated, or there are over {MOST_MEMBERS}")));
            }
            expect(&mut cursor, b':')?;
            let span = if key == history_key {
                cursor.peek();
                let start = cursor.at;
                cursor.at += history(start)?;
                start..cursor.at
            } else {
                let span = cursor.value();
                json::check(part(text, span.clone())).map_err(malformed)?;
                span
            };
            members.push((key, part(text, span).into()));
        }
        if cursor.peek().is_some() {
            return Err(malformed("text follows the object"));
        }
        Ok(Self(members))
    }

    /// A member's JSON, unless it is null.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, json)| own == key && json != "null").map(|(_, json)| &**json)
    }

    /// Null if the member is missing.
    pub fn value(&self, key: &str) -> Result<Value, Failure> {
        self.get(key).map_or(Ok(Value::Null), parse)
    }

    pub fn set(&mut self, key: &str, json: String) {
        match self.0.iter_mut().find(|(own, _)| own == key) {
            Some((_, own)) => *own = json.into(),
            None => self.0.push((key.into(), json.into())),
        }
    }

    /// The request, if any member was set or there is a new `history`: its key and its items. Each byte is copied once.
    pub fn edited(&self, history: Option<(&str, &[&str])>) -> Option<Buffer> {
        if history.is_none() && self.0.iter().all(|(_, json)| matches!(json, Cow::Borrowed(_))) {
            return None;
        }
        let (history_key, items) = history.unzip();
        let items = items.unwrap_or_default();
        let others = || self.0.iter().filter(|(key, _)| Some(&**key) != history_key);
        let lengths = others().map(|(key, json)| key.len() + json.len()).chain(items.iter().map(|json| json.len()));
        let mut text = Buffer::with_room(lengths.map(|length| length + 4).sum::<usize>() + 32);
        let mut member = |key: &str, json: &mut dyn Iterator<Item = &str>| {
            text.0.push(if text.0.is_empty() { b'{' } else { b',' });
            text.0.extend_from_slice(format!("{}:", Value::from(key)).as_bytes());
            json.for_each(|piece| text.0.extend_from_slice(piece.as_bytes()));
        };
        others().for_each(|(key, json)| member(key, &mut std::iter::once(&**json)));
        if let Some(key) = history_key {
            let parted = items.iter().flat_map(|json| [",", json]).skip(1);
            member(key, &mut ["["].into_iter().chain(parted).chain(["]"]));
        }
        text.0.push(b'}');
        Some(text)
    }
}

/// The items of the history that `text` starts with, after the `count` that end at `known`; and the history's length.
/// An item is not known to be JSON until it is parsed.
pub fn items(text: &str, count: usize, known: Option<usize>) -> Result<(Vec<Range<usize>>, usize), Failure> {
    let mut cursor = Cursor::new(text);
    if !cursor.takes(b'[') {
        let lone = cursor.value();
        return Ok((known.is_none().then_some(lone).into_iter().collect(), cursor.at));
    }
    cursor.at = known.unwrap_or(cursor.at);
    let mut spans = Vec::new();
    while !cursor.takes(b']') {
        if known.is_some() || !spans.is_empty() {
            expect(&mut cursor, b',')?;
        }
        if count + spans.len() >= MOST_ITEMS {
            return Err(malformed(format_args!("its history has over {MOST_ITEMS} items")));
        }
        spans.push(cursor.value());
    }
    Ok((spans, cursor.at))
}

pub fn parse(raw: &str) -> Result<Value, Failure> {
    // A JavaScript client that cuts a result short can leave half a character, which must not end the conversation.
    json::parse_strict(raw)
        .or_else(|_| json::check(raw).and_then(|()| json::parse_strict(&json::mended(raw))))
        .map_err(malformed)
}

pub fn part(text: &str, span: Range<usize>) -> &str {
    text.get(span).unwrap_or_default()
}

pub fn malformed(why: impl std::fmt::Display) -> Failure {
    Failure::of_request(format_args!("the request is not a JSON object that can be inspected: {why}"))
}

fn expect(cursor: &mut Cursor<'_>, punctuation: u8) -> Result<(), Failure> {
    let found = cursor.takes(punctuation).then_some(());
    found.ok_or_else(|| malformed(format_args!("expected `{}` at byte {}", char::from(punctuation), cursor.at)))
}
