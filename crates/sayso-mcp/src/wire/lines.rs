//! Splits a byte stream into messages, holding no more than the limit.

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::salvage::Ends;
use super::{Fault, Malformed, Message};

const READ_AT_ONCE: usize = 64 * 1024;

/// The bytes of one message as they arrive. Past the limit, only what finds its id is kept.
pub struct Frame {
    limit: usize,
    bytes: Vec<u8>,
    overflow: Option<Ends>,
}

impl Frame {
    pub fn new(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), overflow: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.overflow.is_none() && self.bytes.len() + bytes.len() <= self.limit {
            self.bytes.extend_from_slice(bytes);
        } else {
            let ends = self.overflow.get_or_insert_default();
            ends.feed(&std::mem::take(&mut self.bytes));
            ends.feed(bytes);
        }
    }

    pub fn is_blank(&self) -> bool {
        self.overflow.is_none() && self.bytes.trim_ascii_start().is_empty()
    }

    pub fn is_oversized(&self) -> bool {
        self.overflow.is_some()
    }

    /// Whether the bytes so far are a whole JSON value.
    pub fn is_whole(&self) -> bool {
        serde_json::from_slice::<serde::de::IgnoredAny>(&self.bytes).is_ok()
    }

    /// The messages, and whether they came as a batch.
    pub fn parse(self) -> (Vec<Result<Message, Box<Malformed>>>, bool) {
        match self.overflow {
            Some(ends) => (vec![Err(ends.into_malformed(Fault::too_large(self.limit)))], false),
            None => Message::parse_all(self.bytes),
        }
    }
}

pub struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(READ_AT_ONCE, reader), limit }
    }

    /// The next line that is not blank; none once the stream has ended or failed.
    pub async fn next(&mut self) -> Option<Frame> {
        let mut frame = Frame::new(self.limit);
        loop {
            let available = self.reader.fill_buf().await.unwrap_or_default();
            if available.is_empty() {
                return (!frame.is_blank()).then_some(frame);
            }
            let end = memchr::memchr(b'\n', available);
            let taken = end.map_or(available.len(), |end| end + 1);
            frame.push(available.get(..end.unwrap_or(taken)).unwrap_or_default());
            self.reader.consume(taken);
            if end.is_some() && !frame.is_blank() {
                return Some(frame);
            }
        }
    }
}
