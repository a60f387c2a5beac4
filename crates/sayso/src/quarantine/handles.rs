//! From text to handles, and back.

use serde_json::Value;

use crate::step::{Step, prefix};
use crate::{Conversation, Error, json};

/// How every handle begins. Hexadecimal digits follow.
pub const HANDLE_PREFIX: &str = "$sayso_";
const DIGITS: usize = 16;

/// A longer key, or one that is no plain name, is text that an outsider may have chosen.
const LONGEST_KEY: usize = 32;

/// The most text that filling may produce, since a short handle can be repeated.
const MOST_FILLED: usize = 64 << 20;

/// Unicode's invisible isolates, which mark filled-in text so that it is known again in a history.
const ISOLATES: [char; 2] = ['\u{2068}', '\u{2069}'];

impl Conversation {
    /// `text` as a handle; or if it is JSON, with a handle for each string. One text has one handle.
    pub fn conceal(&self, text: &str) -> Result<String, Error> {
        self.step(|step| match json::parse_strict(text) {
            Ok(data) if !data.is_string() => Ok(step.conceal(data, &is_plain_name, &|_| false)?.to_string()),
            _ => step.handle(text),
        })
    }

    /// `text` with each handle's text in its place. A handle that this conversation was not given is an error.
    pub fn fill(&self, text: &str) -> Result<String, Error> {
        replace_handles(text, |handle| self.text_of(handle)?.ok_or(Error::UnknownHandle))
    }

    /// The model's `answer` for the user: handles are filled in, and an unknown one stays as it is.
    ///
    /// Never send the result to the model, except through [`unfill_answer`](Self::unfill_answer).
    pub fn fill_answer(&self, answer: &str) -> Result<String, Error> {
        let [open, close] = ISOLATES;
        let isolated = |text: String| format!("{open}{}{close}", text.replace(ISOLATES, ""));
        replace_handles(answer, |handle| Ok(self.text_of(handle)?.map_or_else(|| handle.to_owned(), isolated)))
    }

    /// An answer that comes back as history, with handles again in place of what was filled in.
    pub fn unfill_answer(&self, answer: &str) -> Result<String, Error> {
        let [open, close] = ISOLATES;
        let mut parts = answer.split(open);
        let mut unfilled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (filled, rest) = part.split_once(close).unwrap_or((part, ""));
            unfilled.extend([&self.step(|step| step.handle(filled))?, rest]);
        }
        Ok(unfilled)
    }

    fn text_of(&self, handle: &str) -> Result<Option<String>, Error> {
        let text = self.guard().store().get(self.scope(), &[prefix::HANDLE, handle.as_bytes()].concat())?;
        Ok(text.map(|text| String::from_utf8_lossy(&text).into_owned()))
    }
}

impl Step<'_> {
    /// `value` with a handle for each key and string but those that stay.
    pub(super) fn conceal(
        &self,
        value: Value,
        key_stays: &dyn Fn(&str) -> bool,
        text_stays: &dyn Fn(&str) -> bool,
    ) -> Result<Value, Error> {
        let within = |value| self.conceal(value, key_stays, text_stays);
        let field =
            |(key, value): (String, _)| Ok((if key_stays(&key) { key } else { self.handle(&key)? }, within(value)?));
        match value {
            Value::String(text) if !text_stays(&text) => self.handle(&text).map(Value::from),
            Value::Array(items) => items.into_iter().map(within).collect(),
            Value::Object(fields) => fields.into_iter().map(field).collect(),
            other => Ok(other),
        }
    }

    fn handle(&self, text: &str) -> Result<String, Error> {
        if text.is_empty() {
            return Ok(String::new());
        }
        let scope = self.conversation.scope();
        let digest = self.guard.digest("handle", &[scope.as_bytes(), text.as_bytes()]);
        let handle = format!("{HANDLE_PREFIX}{}", hex::encode(digest.split_at(DIGITS / 2).0));
        self.store.put(scope, &[prefix::HANDLE, handle.as_bytes()].concat(), text.as_bytes(), None)?;
        Ok(handle)
    }
}

fn is_plain_name(key: &str) -> bool {
    key.len() <= LONGEST_KEY && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

/// What is put in is not searched again, so a handle inside untrusted text fetches nothing.
fn replace_handles(text: &str, replace: impl Fn(&str) -> Result<String, Error>) -> Result<String, Error> {
    let mut parts = text.split(HANDLE_PREFIX);
    let mut replaced = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) = part.split_at(part.bytes().take(DIGITS).take_while(u8::is_ascii_hexdigit).count());
        replaced.extend([&replace(&[HANDLE_PREFIX, digits].concat())?, rest]);
        if replaced.len() > MOST_FILLED {
            return Err(Error::TooLong { what: "the text of the handles", limit: MOST_FILLED });
        }
    }
    Ok(replaced)
}
