//! Server-sent events, each with the bytes that it came in.

use sayso::envelope::wire::text_at;
use sayso::json;
use serde_json::Value;

use super::unreadable;
use crate::failure::Failure;

/// Cuts a stream after each blank line.
#[derive(Default)]
pub struct Events {
    bytes: Vec<u8>,
    /// Where the event under way starts, where its last line does, and how far that has been searched.
    start: usize,
    line: usize,
    searched: usize,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        (self.line, self.searched, self.start) = (self.line - self.start, self.searched - self.start, 0);
        self.bytes.extend_from_slice(bytes);
    }

    pub fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let unsearched = self.bytes.get(self.searched..)?;
            self.searched += memchr::memchr2(b'\n', b'\r', unsearched).unwrap_or(unsearched.len());
            let is_blank = self.searched == self.line;
            self.searched += match self.bytes.get(self.searched..)? {
                [] | [b'\r'] => return None,
                [b'\r', b'\n', ..] => 2,
                _ => 1,
            };
            self.line = self.searched;
            if is_blank {
                return Some(self.bytes.get(std::mem::replace(&mut self.start, self.line)..self.line)?.to_vec());
            }
        }
    }

    /// What follows the last blank line. Some clients read it as an event.
    pub fn rest(&mut self) -> Vec<u8> {
        std::mem::take(self).bytes_from_start()
    }

    fn bytes_from_start(mut self) -> Vec<u8> {
        self.bytes.split_off(self.start)
    }
}

#[derive(Clone)]
pub struct Event {
    /// None once the event is edited.
    raw: Option<String>,
    name: String,
    /// Null for a comment, and for the mark that ends a stream.
    pub data: Value,
    pub is_last: bool,
}

impl Event {
    pub fn read(raw: Vec<u8>) -> Result<Self, Failure> {
        let raw = String::from_utf8(raw).map_err(unreadable)?;
        let (mut name, mut data) = ("", Vec::new());
        for line in raw.trim_start_matches('\u{feff}').split(['\n', '\r']) {
            match line.split_once(':').unwrap_or((line, "")) {
                ("event", value) => name = value.trim(),
                ("data", value) => data.push(value.trim_start()),
                ("" | "id" | "retry", _) => {}
                // Gemini reports an error so, and its SDKs would read any other bare JSON too.
                _ if json::parse_strict(&raw).is_ok_and(|bare| is_only_error(&bare)) => break,
                _ => return Err(unreadable("it is not an event stream")),
            }
        }
        let data = data.join("\n");
        let is_last = data.trim() == "[DONE]";
        let data = if is_last || data.trim().is_empty() {
            Value::Null
        } else {
            json::parse_strict(&data).map_err(unreadable)?
        };
        Ok(Self { name: name.to_owned(), data, is_last, raw: Some(raw) })
    }

    /// An event of sayso's own, named after its type if it has one.
    pub fn new(data: Value) -> Self {
        Self { raw: None, name: text_at(&data, "type").to_owned(), data, is_last: false }
    }

    pub fn kind(&self) -> &str {
        Some(text_at(&self.data, "type")).filter(|kind| !kind.is_empty()).unwrap_or(&self.name)
    }

    /// Lets `change` work on the data. If it changes nothing, the event keeps its bytes.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> T {
        let before = self.data.clone();
        let outcome = change(&mut self.data);
        self.raw.take_if(|_| self.data != before);
        outcome
    }

    pub fn send(self, out: &mut String) {
        match (self.raw, self.name.as_str()) {
            (Some(raw), _) => *out += &raw,
            (None, "") => *out += &format!("data: {}\n\n", self.data),
            (None, name) => *out += &format!("event: {name}\ndata: {}\n\n", self.data),
        }
    }
}

fn is_only_error(bare: &Value) -> bool {
    bare.as_object().is_some_and(|fields| fields.keys().eq(["error"]))
}
