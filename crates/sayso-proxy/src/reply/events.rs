//! Server-sent events. Each is framed anew on its way out, so a client cannot read the stream otherwise than sayso did.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::mpsc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::stream::{BoxStream, poll_fn};
use futures_util::{FutureExt, StreamExt};
use sayso::envelope::wire::text_at;
use sayso::json;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::unreadable;
use crate::failure::Failure;

/// Takes a stream's bytes, and gives its events.
pub struct Events {
    waiting: VecDeque<Bytes>,
    input: mpsc::Sender<Bytes>,
    parser: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// What the parser has taken since [`bare_error`](Self::bare_error) last looked.
    taken: Vec<u8>,
}

impl Events {
    pub fn new() -> Self {
        let (input, lines) = mpsc::channel();
        let lines = poll_fn(move |_| {
            lines.try_recv().map_or(Poll::Pending, |line| Poll::Ready(Some(Ok::<_, Infallible>(line))))
        });
        Self { waiting: VecDeque::new(), input, parser: SseByteStream::new(lines).boxed(), taken: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.waiting.push_back(Bytes::copy_from_slice(bytes));
    }

    /// The parser gets one line at a time, so that what it passes over is known.
    pub fn next(&mut self) -> Result<Option<Event>, Failure> {
        while let Some(bytes) = self.waiting.front_mut() {
            let line = bytes.split_to(memchr::memchr2(b'\n', b'\r', bytes).map_or(bytes.len(), |end| end + 1));
            self.waiting.pop_front_if(|bytes| bytes.is_empty());
            self.taken.extend_from_slice(&line);
            self.input.send(line).map_err(unreadable)?;
            if let Some(event) = self.parser.next().now_or_never().flatten() {
                return Event::read(event.map_err(unreadable)?).map(Some);
            }
        }
        Ok(None)
    }

    /// The lines that the parser has passed over, if they are an error in bare JSON, as Gemini reports one. Any others fail the
    /// stream: they may be an error too, or something that a client would read.
    pub fn bare_error(&mut self) -> Result<String, Failure> {
        let taken = String::from_utf8(std::mem::take(&mut self.taken)).map_err(unreadable)?;
        let is_stray = |line: &&str| !matches!(line.split(':').next(), Some("" | "data" | "event" | "id" | "retry"));
        let stray: String = taken.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(is_stray).collect();
        match stray.trim() {
            "" => Ok(String::new()),
            bare if json::parse_strict(bare).is_ok_and(|bare| is_only_error(&bare)) => Ok(format!("{bare}\n\n")),
            _ => Err(unreadable("it is not an event stream")),
        }
    }
}

#[derive(Clone)]
pub struct Event {
    /// The data as the provider wrote it. None once it is edited.
    raw: Option<String>,
    name: String,
    /// Null for the mark that ends a stream.
    pub data: Value,
    pub is_last: bool,
}

impl Event {
    fn read(event: Sse) -> Result<Self, Failure> {
        let raw = event.data.unwrap_or_default();
        let is_last = raw.trim() == "[DONE]";
        let data = if is_last || raw.trim().is_empty() {
            Value::Null
        } else {
            json::parse_strict(&raw).map_err(unreadable)?
        };
        let raw = if raw.contains('\n') { raw.replace('\n', " ") } else { raw };
        Ok(Self { name: event.event.unwrap_or_default().trim().to_owned(), data, is_last, raw: Some(raw) })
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
        if !self.name.is_empty() {
            out.extend(["event: ", &self.name, "\n"]);
        }
        out.extend(["data: ", &self.raw.unwrap_or_else(|| self.data.to_string()), "\n\n"]);
    }
}

fn is_only_error(bare: &Value) -> bool {
    bare.as_object().is_some_and(|fields| fields.keys().eq(["error"]))
}
