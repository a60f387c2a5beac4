//! The one way by which a server's message becomes fit for the client.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use sayso::{Conversation, Observed, Outcome, Sender};
use serde_json::Value;

use super::backend::Backend;
use super::exchange::Exchange;
use super::{Session, input, quarantine, schema, tasks};
use crate::wire::{Fault, Kind, Message, raw};

/// The call that a message completes.
#[derive(Clone, Copy)]
pub struct Completes<'a> {
    pub call_id: &'a str,
    pub output_schema: Option<&'a Value>,
}

/// Scans every string of `message`, and withholds what the scanner finds. A clean message keeps its bytes.
pub fn screen(
    session: &Session,
    conversation: &Conversation,
    backend: &Backend,
    message: Message,
    completes: Option<Completes<'_>>,
) -> Result<Message, Fault> {
    let screening = Screening::begin(session, conversation, backend, message, completes)?;
    let edited = changed(conversation.observe_json(screening.sender(), screening.message.text())?);
    screening.finish(edited)
}

/// Like [`screen`], for the reply to `exchange`'s call.
pub async fn screen_result(
    exchange: &Exchange,
    conversation: &Conversation,
    backend: &Backend,
    message: Message,
    completes: Option<Completes<'_>>,
) -> Result<Message, Fault> {
    if !exchange.is_batched() {
        return screen(&exchange.session, conversation, backend, message, completes);
    }
    let screening = Screening::begin(&exchange.session, conversation, backend, message, completes)?;
    let observing = conversation.observe_json_batched(screening.sender(), screening.message.text());
    let edited = changed(exchange.recording(observing).await?);
    screening.finish(edited)
}

fn changed(observed: Observed<'_>) -> Option<Message> {
    match observed.text {
        Cow::Owned(text) => Some(Message::outline(text)),
        Cow::Borrowed(_) => None,
    }
}

/// A message whose encoded parts have been scanned, and whose strings are next.
struct Screening<'a> {
    conversation: &'a Conversation,
    server: &'a str,
    message: Message,
    completes: Option<Completes<'a>>,
    /// Where the result is. A finished task holds what the call would have returned.
    within: &'static [&'static str],
    /// It holds data that the scanner cannot read.
    opaque: bool,
}

impl<'a> Screening<'a> {
    fn begin(
        session: &Session,
        conversation: &'a Conversation,
        backend: &'a Backend,
        message: Message,
        completes: Option<Completes<'a>>,
    ) -> Result<Self, Fault> {
        let (server, mut message) = (backend.name(), tasks::qualify(session, backend, message));
        let within: &[&str] = if message.get(&["taskId"]).is_some() { &["result"] } else { &[] };
        let mut opaque = false;
        for path in ["content", "contents", "messages"].map(|key| [within, &[key]].concat()) {
            if let Some(blocks) = message.get(&path).filter(|blocks| may_hold_data(blocks)) {
                let (edited, has_opaque) = screen_blobs(conversation, server, blocks)?;
                opaque |= has_opaque;
                if let Some(edited) = edited {
                    message = message.with(&path, edited);
                }
            }
        }
        Ok(Self { conversation, server, message, completes, within, opaque })
    }

    fn sender(&self) -> Sender<'_> {
        let structured = self.message.get(&[self.within, &["structuredContent"]].concat());
        Sender { server: Some(self.server), call_id: self.completes.map(|call| call.call_id), structured }
    }

    fn finish(self, edited: Option<Message>) -> Result<Message, Fault> {
        let Self { conversation, server, mut message, completes, within, opaque } = self;
        let path = |key| [within, &[key]].concat();
        if let Some(edited) = edited {
            let (schema, structured) =
                (completes.and_then(|call| call.output_schema), message.get(&path("structuredContent")));
            message = match (schema, edited.get(&path("structuredContent"))) {
                (Some(schema), Some(new)) if Some(new) != structured => {
                    schema::keep_valid(edited, within, schema, structured)
                }
                _ => edited,
            };
        }

        let failed = message.kind() == Kind::Error || message.get(&path("isError")) == Some("true");
        let outcome = [(opaque, Outcome::NotInspected), (failed, Outcome::Failed)].into_iter().find(|(is, _)| *is);
        if let (Some(call), Some((_, outcome))) = (completes, outcome) {
            conversation.settle(call.call_id, outcome)?;
        }
        if let Some(call) = completes {
            message = quarantine::conceal(conversation, call.call_id, message, within, call.output_schema)?;
        }
        input::restrain(server, message)
    }
}

/// Quicker than walking the blocks. One of those words may have its letters escaped, at six bytes each.
fn may_hold_data(blocks: &str) -> bool {
    let mut short = sayso::json::string_insides(blocks).filter(|place| place.len() <= 6 * "image".len());
    short
        .any(|place| blocks.get(place).is_some_and(|it| matches!(it, "blob" | "image" | "audio") || it.contains("\\u")))
}

/// Scans the text that `blocks` hold in base64, which hosts decode. Returns them if that changed any, and whether
/// some are pictures, sound or other data that the scanner cannot read.
fn screen_blobs(conversation: &Conversation, server: &str, blocks: &str) -> Result<(Option<String>, bool), Fault> {
    let (mut edited, mut changed, mut opaque) = (Vec::new(), false, false);
    for block in raw::items(blocks) {
        let (blob, is_media) = find_blob(block, 0);
        opaque |= is_media;
        let Some((path, encoded)) = blob else {
            edited.push(Cow::Borrowed(block));
            continue;
        };
        let bytes = raw::string(encoded).and_then(|encoded| BASE64.decode(encoded.replace(['\r', '\n'], "")).ok());
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        opaque |= text.is_none();
        let quoted = raw::quote(&text.unwrap_or_default());
        let from = Sender { server: Some(server), ..Sender::default() };
        edited.push(match conversation.observe_json(from, &quoted)?.text {
            Cow::Borrowed(_) => Cow::Borrowed(block),
            Cow::Owned(safe) => {
                changed = true;
                let encoded = BASE64.encode(raw::string(&safe).unwrap_or_default().as_bytes());
                raw::set(block, &path, &raw::quote(&encoded)).into()
            }
        });
    }
    Ok((changed.then(|| format!("[{}]", edited.join(","))), opaque))
}

/// The path and JSON of the blob in a resource, a content block or a prompt's message; and whether it is media.
fn find_blob(block: &str, depth: usize) -> (Option<(Vec<&'static str>, &str)>, bool) {
    let mut is_media = false;
    for member in raw::members(block) {
        let json = block.get(member.value).unwrap_or_default();
        match ["blob", "resource", "content"].into_iter().find(|key| *key == member.key) {
            Some(key @ "blob") => return (Some((vec![key], json)), false),
            Some(key) if depth < 2 => {
                let (blob, is_media) = find_blob(json, depth + 1);
                return (blob.map(|(path, json)| ([&[key], &*path].concat(), json)), is_media);
            }
            _ => is_media |= member.key == "type" && matches!(json, "\"image\"" | "\"audio\""),
        }
    }
    (None, is_media)
}
