//! Finds the id of a message that cannot be parsed or kept, so that its sender or its addressee can be told.

use serde_json::Value;

use super::{Fault, Malformed, raw};

/// How much of each end is kept.
const END: usize = 1024;
const SHOWN: usize = 200;

/// The two ends of any amount of supposed JSON. Libraries write the id first or last.
#[derive(Default)]
pub struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Ends {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(END - self.head.len()));
        self.tail.extend_from_slice(bytes.split_at(bytes.len().saturating_sub(END)).1);
        self.tail.drain(..self.tail.len().saturating_sub(END));
    }

    pub fn into_malformed(self, fault: Fault) -> Box<Malformed> {
        let (head, tail) = (String::from_utf8_lossy(&self.head), last_members(&String::from_utf8_lossy(&self.tail)));
        let has = |key| raw::get(&head, &[key]).or_else(|| raw::get(&tail, &[key])).is_some();
        let id_in = |json: &str| {
            // One that reaches the end of the head may have been cut short.
            let id = raw::members(json).find(|member| member.key == "id" && member.value.end < END)?;
            serde_json::from_str(json.get(id.value)?).ok().filter(|id: &Value| id.is_string() || id.is_number())
        };
        Box::new(Malformed {
            fault,
            id: id_in(&head).or_else(|| id_in(&tail)).map(|id| id.to_string()),
            has_method: has("method"),
            is_response: (has("result") || has("error")) && !has("method"),
            beginning: head.chars().take(SHOWN).collect(),
        })
    }
}

/// The longest run of whole members that ends the message, as an object.
fn last_members(tail: &str) -> String {
    let mut objects = tail.match_indices(',').filter_map(|(at, _)| Some(format!("{{{}", tail.get(at + 1..)?)));
    objects.find(|object| sayso::json::check(object).is_ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_found_at_either_end_and_never_inside() {
        let long = format!(r#"{{"text": "{}", "id": 5}}"#, r#"a, \"id\": 6}"#.repeat(500));
        let id = |message: String| {
            let mut ends = Ends::default();
            message.as_bytes().chunks(700).for_each(|chunk| ends.feed(chunk));
            ends.into_malformed(Fault::too_large(1)).id
        };
        assert_eq!(id(format!(r#"{{"jsonrpc": "2.0", "id": "a", "result": {long}}}"#)).as_deref(), Some(r#""a""#));
        assert_eq!(id(format!(r#"{{"result": {long}, "id": 7, "jsonrpc": "2.0"}}"#)).as_deref(), Some("7"));
        assert_eq!(id(format!(r#"{{"method": "notice", "params": {long}}}"#)), None);
        assert_eq!(id(r#"{"result": NaN, "id": 8}"#.to_owned()).as_deref(), Some("8"));
    }
}
