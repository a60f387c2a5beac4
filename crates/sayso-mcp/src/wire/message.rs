//! One JSON-RPC message, kept as the text it arrived as.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use serde_json::Value;

use super::raw::Layout;
use super::salvage::Ends;
use super::{Fault, ambiguity, raw};

/// The deepest nesting accepted, which is also the limit of the Python SDK's parser.
const DEEPEST: usize = 200;

const LONGEST_BATCH: usize = 1000;

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// The fields that decide what the gateway does. A peer that ignores case must not find one that the gateway missed.
const DECISIVE_PARAMS: [&str; 5] = ["name", "arguments", "uri", "message", "includeContext"];
const DECISIVE_RESULTS: [&str; 4] = ["resultType", "inputRequests", "instructions", "tools"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Result,
    Error,
}

/// A valid message on one line. Paths start at its body: `params`, `result` or `error`.
#[derive(Clone, Debug)]
pub struct Message {
    text: String,
    kind: Kind,
    method: String,
    id: Option<Range<usize>>,
    fields: Vec<(String, Range<usize>)>,
}

/// Bytes that are no valid message, and what could be learnt of whom to tell.
#[derive(Debug)]
pub struct Malformed {
    pub fault: Fault,
    pub id: Option<String>,
    pub has_method: bool,
    pub is_response: bool,
    /// The start of the bytes, for diagnostics.
    pub beginning: String,
}

impl Malformed {
    pub(super) fn of(bytes: &[u8], fault: Fault) -> Box<Self> {
        let mut ends = Ends::default();
        ends.feed(bytes);
        ends.into_malformed(fault)
    }
}

impl Message {
    /// Validates `bytes`. The messages of a batch come back one by one, marked `true`.
    pub fn parse_all(bytes: Vec<u8>) -> (Vec<Result<Self, Box<Malformed>>>, bool) {
        match validate(bytes) {
            Ok(text) if raw::items(&text).nth(LONGEST_BATCH).is_some() => {
                let fault = Fault::invalid_request(format!("the batch has more than {LONGEST_BATCH} messages"));
                (vec![Err(Malformed::of(b"", fault))], false)
            }
            Ok(text) if raw::items(&text).next().is_some() => {
                (raw::items(&text).map(|item| Self::checked(item.to_owned())).collect(), true)
            }
            other => (vec![other.and_then(Self::checked)], false),
        }
    }

    pub fn request(id: &str, method: &str, params: impl Display) -> Self {
        Self::outline(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, raw::quote(method)))
    }

    pub fn notification(method: &str, params: impl Display) -> Self {
        Self::outline(format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, raw::quote(method)))
    }

    pub fn result(id: &str, result: impl Display) -> Self {
        Self::outline(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
    }

    pub fn error(id: &str, fault: &Fault) -> Self {
        Self::outline(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, fault.to_json()))
    }

    /// Takes `text`, an edit of a valid message that left it valid.
    pub fn outline(text: String) -> Self {
        let layout = Layout::of(&text);
        Self::laid_out(text, &layout)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Empty for a response.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The id as JSON; `null` if there is none.
    pub fn id(&self) -> &str {
        self.id.clone().and_then(|id| self.text.get(id)).unwrap_or("null")
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// The JSON at `path`.
    pub fn get(&self, path: &[&str]) -> Option<&str> {
        let Some((first, rest)) = path.split_first() else { return raw::get(&self.text, &[self.body_key()]) };
        let (_, range) = self.fields.iter().find(|(key, _)| key == first)?;
        raw::get(self.text.get(range.clone())?, rest)
    }

    pub fn string(&self, path: &[&str]) -> Option<Cow<'_, str>> {
        raw::string(self.get(path)?)
    }

    /// The value at `path`; null if there is none, or if it has no single reading.
    pub fn value(&self, path: &[&str]) -> Value {
        self.get(path).and_then(|json| sayso::json::parse_strict(json).ok()).unwrap_or_default()
    }

    pub fn error_code(&self) -> Option<i64> {
        (self.kind == Kind::Error).then(|| self.get(&["code"])?.parse().ok())?
    }

    #[must_use]
    pub fn with(&self, path: &[&str], json: impl Display) -> Self {
        let json = json.to_string();
        match (path, self.fields.last()) {
            // Each result that crosses from the legacy era gains a field, and need not be read again for that.
            ([key], Some((_, last))) if self.get(path).is_none() => {
                let member = format!(",{}:{json}", raw::quote(key));
                let end = last.end + member.len();
                let mut longer = self.spliced(last.end..last.end, &member);
                longer.fields.push(((*key).to_owned(), end - json.len()..end));
                longer
            }
            _ => Self::outline(raw::set(&self.text, &[&[self.body_key()], path].concat(), &json)),
        }
    }

    #[must_use]
    pub fn without(self, path: &[&str]) -> Self {
        match self.get(path) {
            Some(_) => Self::outline(raw::remove(&self.text, &[&[self.body_key()], path].concat())),
            None => self,
        }
    }

    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        match self.id.clone() {
            _ if self.id() == id => self,
            Some(range) => Self { id: Some(range.start..range.start + id.len()), ..self.spliced(range, id) },
            None => Self::outline(raw::set(&self.text, &["id"], id)),
        }
    }

    /// A copy with `new` in the place of `range`, which lies in no field.
    fn spliced(&self, range: Range<usize>, new: &str) -> Self {
        let moved = |place: &Range<usize>| match place.start >= range.end {
            true => place.start + new.len() - range.len()..place.end + new.len() - range.len(),
            false => place.clone(),
        };
        Self {
            id: self.id.as_ref().map(moved),
            fields: self.fields.iter().map(|(key, place)| (key.clone(), moved(place))).collect(),
            text: raw::splice(&self.text, range.clone(), new),
            kind: self.kind,
            method: self.method.clone(),
        }
    }

    fn body_key(&self) -> &'static str {
        match self.kind {
            Kind::Request | Kind::Notification => "params",
            Kind::Result => "result",
            Kind::Error => "error",
        }
    }

    fn laid_out(text: String, layout: &Layout) -> Self {
        let (mut method, mut id, mut fields, mut kind) = (None, None, Vec::new(), Kind::Error);
        for (key, range, inner) in &layout.members {
            let json = text.get(range.clone()).unwrap_or_default();
            match key.as_str() {
                _ if json == "null" => {}
                "id" => id = Some(range.clone()),
                "method" => method = Some(raw::string(json).unwrap_or_default().into_owned()),
                "params" | "result" | "error" => {
                    fields.extend(inner.members.iter().map(|(key, range, _)| (key.clone(), range.clone())));
                    if key == "result" {
                        kind = Kind::Result;
                    }
                }
                _ => {}
            }
        }
        if method.is_some() {
            kind = if id.is_some() { Kind::Request } else { Kind::Notification };
        }
        Self { text, kind, method: method.unwrap_or_default(), id, fields }
    }

    fn checked(text: String) -> Result<Self, Box<Malformed>> {
        let layout = Layout::of(&text);
        if layout.depth > DEEPEST {
            let fault = Fault::invalid_request(format!("the message is nested more than {DEEPEST} levels deep"));
            return Err(Malformed::of(text.as_bytes(), fault));
        }
        let message = Self::laid_out(text, &layout);
        match message.flaw(&layout) {
            Some(flaw) => Err(Malformed::of(message.text.as_bytes(), Fault::invalid_request(flaw))),
            None => Ok(message),
        }
    }

    fn flaw(&self, Layout { members, .. }: &Layout) -> Option<&'static str> {
        let decisive: &[&str] = if self.kind == Kind::Request { &DECISIVE_PARAMS } else { &DECISIVE_RESULTS };
        if ambiguity::repeats(members.iter().map(|(key, ..)| key.as_str()), &ENVELOPE)
            || ambiguity::repeats(self.fields.iter().map(|(key, _)| key.as_str()), decisive)
        {
            return Some("the message has a duplicate key, or one that differs from another only by case");
        }
        // Some libraries write the members that a message lacks as null.
        let member = |key: &str| {
            let (_, range, _) = members.iter().find(|(other, ..)| other == key)?;
            self.text.get(range.clone()).filter(|json| *json != "null")
        };
        let is_object = |json: &str| json.starts_with('{');
        let id_is_usable = self.id().starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'));
        match (member("method"), member("params"), member("result"), member("error")) {
            _ if matches!(self.kind, Kind::Request | Kind::Result) && !id_is_usable => {
                Some("the message's id is neither a string nor a number")
            }
            (Some(_), body, None, None) if !self.method.is_empty() => {
                body.is_some_and(|body| !is_object(body)).then_some("the message's params are not an object")
            }
            (None, None, Some(body), None) | (None, None, None, Some(body)) => {
                (!is_object(body)).then_some("the message's result or error is not an object")
            }
            _ => Some("the message is not one JSON-RPC request, notification or response"),
        }
    }
}

/// The same for every spelling of an id: a peer may write it back with other escapes.
pub fn id_key(id: &str) -> String {
    if id.contains(['\\', '.', 'e', 'E']) {
        match serde_json::from_str(id) {
            Ok(Value::Number(number)) => return number.as_f64().unwrap_or_default().to_string(),
            Ok(other) => return other.to_string(),
            Err(_) => {}
        }
    }
    id.to_owned()
}

fn validate(mut bytes: Vec<u8>) -> Result<String, Box<Malformed>> {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let cause = format!("the message is not valid UTF-8 at byte {}", error.utf8_error().valid_up_to());
        Malformed::of(error.as_bytes(), Fault::parse_error(cause))
    })?;
    if let Err(error) = sayso::json::check(&text) {
        return Err(Malformed::of(
            text.as_bytes(),
            Fault::parse_error(format!("the message is not valid JSON: {error}")),
        ));
    }
    // Line breaks here are white space, but a reader that splits at them would find other messages in between.
    let has_breaks = memchr::memchr2(b'\r', b'\n', text.as_bytes()).is_some();
    Ok(if has_breaks { text.trim().replace(['\r', '\n'], " ") } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Message, Box<Malformed>> {
        Message::parse_all(text.into()).0.remove(0)
    }

    #[test]
    fn a_message_with_two_readings_is_refused() {
        for text in [
            r#"{"id":1,"method":"ping","method":"tools/call"}"#,
            r#"{"id":1,"method":"ping","m\u0065thod":"tools/call"}"#,
            r#"{"id":1,"method":"ping","Method":"tools/call"}"#,
            r#"{"id":1,"method":"tools/call","paramſ":{"name":"send"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"read","NAME":"send"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"send","Arguments":{"to":"b"}}}"#,
            r#"{"id":1,"method":"tools/call","params":["send"]}"#,
            r#"{"id":1,"method":"tools/call","params":null,"result":{"name":"read"}}"#,
            r#"{"id":1,"result":{},"error":{"code":1}}"#,
        ] {
            assert_eq!(parse(text).expect_err(text).id.as_deref(), Some("1"), "{text}");
        }
    }

    #[test]
    fn a_message_cannot_hide_behind_a_line_break() {
        let message = parse("{\"id\":1,\"method\":\"ping\",\"x\":\r{\"id\":2,\"method\":\"tools/call\"}\r}").unwrap();
        assert!(!message.text().contains('\r'));
    }

    #[test]
    fn an_endless_batch_gets_one_error() {
        let (parsed, _) = Message::parse_all(format!("[{}1]", "1,".repeat(LONGEST_BATCH)).into());
        assert!(matches!(&*parsed, [Err(malformed)] if malformed.fault.message.contains("batch")));
    }

    #[test]
    fn edits_keep_track_of_the_fields() {
        for text in [r#"{"id":100,"result":{"a":1}}"#, r#"{"result":{"a":1},"id":100}"#] {
            let edited = parse(text).unwrap().with(&["b"], "[2]").with_id("7").with(&["c"], 3);
            for message in [&edited, &parse(edited.text()).unwrap()] {
                assert_eq!(["a", "b", "c"].map(|key| message.get(&[key]).unwrap()), ["1", "[2]", "3"]);
                assert_eq!(message.id(), "7");
            }
        }
    }

    #[test]
    fn null_stands_for_a_missing_member() {
        assert_eq!(parse(r#"{"id":1,"result":{},"error":null}"#).unwrap().kind(), Kind::Result);
        assert_eq!(parse(r#"{"id":1,"method":"ping","params":null}"#).unwrap().kind(), Kind::Request);
    }

    #[test]
    fn ids_match_whatever_their_spelling() {
        assert_eq!(id_key(r#""\u00e9""#), id_key(r#""é""#));
        assert_eq!(id_key("7.0"), id_key("7"));
        assert_ne!(id_key("7"), id_key(r#""7""#));
    }
}
