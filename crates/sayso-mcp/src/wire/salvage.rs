//! Finds the id of a message that cannot be parsed or kept, so that its sender or its addressee can be told.

use serde_json::Value;

use super::{Fault, Malformed};

const LONGEST_MEMBER: usize = 512;
const BEGINNING: usize = 200;

/// Reads any amount of supposed JSON in constant memory. Libraries write the id first or last.
#[derive(Default)]
pub struct Outline {
    depth: usize,
    in_string: bool,
    escaped: bool,
    member: Vec<u8>,
    id: Option<String>,
    has_method: bool,
    has_outcome: bool,
    beginning: Vec<u8>,
}

impl Outline {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.beginning.extend(bytes.iter().take(BEGINNING - self.beginning.len()));
        for &byte in bytes {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else if byte == b'"' {
                self.in_string = true;
            } else if matches!(byte, b'{' | b'[') {
                self.depth += 1;
                continue;
            } else if matches!(byte, b'}' | b']' | b',') {
                if self.depth == 1 {
                    self.end_member();
                }
                self.depth = self.depth.saturating_sub(usize::from(byte != b','));
                continue;
            }
            if self.depth == 1 && self.member.len() < LONGEST_MEMBER {
                self.member.push(byte);
            }
        }
    }

    pub fn into_malformed(mut self, fault: Fault) -> Box<Malformed> {
        self.end_member();
        let beginning = String::from_utf8_lossy(&self.beginning).into_owned();
        Box::new(Malformed {
            fault,
            id: self.id,
            has_method: self.has_method,
            is_response: self.has_outcome && !self.has_method,
            beginning,
        })
    }

    fn end_member(&mut self) {
        let member = self.member.trim_ascii_start();
        self.has_method |= member.starts_with(br#""method""#);
        self.has_outcome |= member.starts_with(br#""result""#) || member.starts_with(br#""error""#);
        let json = member.strip_prefix(br#""id""#).and_then(|rest| rest.trim_ascii_start().strip_prefix(b":"));
        if let Some(Ok(id @ (Value::String(_) | Value::Number(_)))) = json.map(serde_json::from_slice) {
            self.id.get_or_insert_with(|| id.to_string());
        }
        self.member.clear();
    }
}
