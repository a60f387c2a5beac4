//! Filters a reply, whole or streamed: text passes as it comes, and a call only once it is whole and allowed.

mod anthropic;
mod chat;
mod chat_reasoning;
mod events;
mod gemini;
mod prose;
mod replay;
mod responses;
#[cfg(test)]
mod tests;
mod thought;

use sayso::envelope::Provider;
use sayso::envelope::wire::Call;
use sayso::json;
use serde_json::Value;

use self::events::{Event, Events};
pub use self::replay::{REPLAYED_ID, Replay};
pub use self::responses::NOTE_ID;
pub use self::thought::{CARRIES_ORIGINAL, restore_reasoning};
use crate::failure::Failure;

/// The most calls that are held at once.
const MOST_CALLS: usize = 256;

/// What the filters ask of the Guard.
pub trait Judge {
    /// `copy_of` names the call's item, where a format repeats calls. One that is not whole is refused.
    fn decide(&mut self, call: Call<'_>, copy_of: &str, is_whole: bool) -> Ruling;

    fn vouches(&self, url: &str) -> bool;

    /// `text` with its handles filled in, where there is quarantine.
    fn fill(&self, text: &str) -> Option<String>;

    /// Learns what a tool at the provider returned.
    fn observe(&mut self, hosted: &Value) -> Result<(), Failure>;

    /// Learns the response's id, and an output that the provider will expect for a call that was taken out.
    fn keeps(&mut self, response: &str, owed: Option<Value>) -> Result<(), Failure>;

    /// Learns of text that the model wrote.
    fn overhear(&self, _text: &str) {}

    /// Learns how the provider wrote the call that was just refused.
    fn took_out(&mut self, _piece: &Value) {}

    /// sayso's own text to end the reply with, if any. It is given once, when all calls have been decided.
    fn closing(&mut self) -> Option<String> {
        None
    }
}

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Allow,
    /// Allowed, with its arguments changed.
    Filled,
    /// With the words to put in its place.
    Refuse(String),
}

/// One API's replies.
trait Format: Send {
    fn whole(&mut self, reply: &mut Value, judge: &mut dyn Judge) -> Result<(), Failure>;

    fn event(&mut self, event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure>;

    /// The stream is over, or about to say so.
    fn end(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure>;
}

fn format(provider: Provider) -> Box<dyn Format> {
    match provider {
        Provider::Anthropic => Box::<anthropic::Message>::default(),
        Provider::OpenAiChat => Box::<chat::Completion>::default(),
        Provider::OpenAiResponses => Box::<responses::Response>::default(),
        Provider::Gemini => Box::<gemini::Candidates>::default(),
    }
}

/// The reply to send in place of `body`, if anything in it changes.
pub fn whole(provider: Provider, body: &[u8], judge: &mut dyn Judge) -> Result<Option<String>, Failure> {
    let original = json::parse_strict(str::from_utf8(body).map_err(unreadable)?).map_err(unreadable)?;
    let mut reply = original.clone();
    format(provider).whole(&mut reply, judge)?;
    Ok((reply != original).then(|| reply.to_string()))
}

/// Filters a stream. What comes out does not depend on how the bytes were split.
pub struct Filter {
    provider: Provider,
    events: Events,
    format: Box<dyn Format>,
    room: usize,
}

impl Filter {
    pub fn new(provider: Provider, most_bytes: usize) -> Self {
        Self { provider, events: Events::new(), format: format(provider), room: most_bytes }
    }

    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// What the provider's SDKs pass over between two events. Gemini's know no comments.
    pub fn keep_alive(&self) -> &'static str {
        match self.provider {
            Provider::Anthropic => "event: ping\ndata: {\"type\": \"ping\"}\n\n",
            Provider::OpenAiChat | Provider::OpenAiResponses => ": waiting\n\n",
            Provider::Gemini => "\n\n",
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.room =
            self.room.checked_sub(bytes.len()).ok_or_else(|| unreadable("it is over proxy.max_message_bytes"))?;
        self.events.push(bytes);
        Ok(())
    }

    /// Filters the next event into `out`, and says whether a whole one had been fed.
    pub fn advance(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<bool, Failure> {
        let Some(event) = self.events.next()? else { return Ok(false) };
        *out += &self.events.bare_error()?;
        self.take(event, judge, out).map(|()| true)
    }

    pub fn finish(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        // Some clients read what follows the last blank line as an event.
        self.events.push(b"\n\n");
        while self.advance(judge, out)? {}
        *out += &self.events.bare_error()?;
        self.format.end(judge, out)
    }

    fn take(&mut self, event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        if event.is_last {
            self.format.end(judge, out)?;
        }
        if event.data.is_null() {
            // A client would try to parse an event with no data.
            if event.is_last {
                event.send(out);
            }
            return Ok(());
        }
        self.format.event(event, judge, out)
    }
}

fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::of_upstream(format_args!("the provider's reply cannot be inspected: {why}"))
}

/// Fails if a filter that holds `count` calls is to take no more.
fn has_room(count: usize) -> Result<(), Failure> {
    (count < MOST_CALLS).then_some(()).ok_or_else(|| unreadable(format_args!("it has over {MOST_CALLS} calls")))
}

/// Judges the call in `piece`, which a filter has taken for one.
fn decide(provider: Provider, piece: &mut Value, is_whole: bool, judge: &mut dyn Judge) -> Ruling {
    decide_copy(provider, piece, "", is_whole, judge)
}

fn decide_copy(provider: Provider, piece: &mut Value, copy_of: &str, is_whole: bool, judge: &mut dyn Judge) -> Ruling {
    let Some(call) = provider.call_in(piece) else {
        return Ruling::Refuse("sayso refused a call that it could not read, and it did not run.".into());
    };
    let ruling = judge.decide(call, copy_of, is_whole);
    if matches!(ruling, Ruling::Refuse(_)) {
        judge.took_out(piece);
    }
    ruling
}

/// Sets a field of what should be an object.
fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(key.into(), value.into());
    }
}

/// Takes a field out, unless it is missing or null.
fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.get(key).filter(|value| !value.is_null())?;
    object.as_object_mut()?.shift_remove(key)
}

fn number_at(object: &Value, key: &str) -> u64 {
    object.get(key).and_then(Value::as_u64).unwrap_or(0)
}

/// The items of the list at `pointer`.
fn items_at<'a>(object: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    object.pointer_mut(pointer).map(sayso::envelope::wire::list).unwrap_or_default()
}
