//! The model's reasoning, whose links are defused as an answer's are.
//!
//! A provider takes signed reasoning back only as the model wrote it. So where the text changes, the original travels
//! inside the signature, which clients do not show. Any replica can then put it back, and nothing is stored.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sayso::envelope::wire::text_at;
use serde_json::Value;

use super::prose::{Kind, Prose};
use super::{Judge, set};

/// Begins such a signature. The original and the provider's own signature follow, with a dot between them.
pub const CARRIES_ORIGINAL: &str = "sayso-original.";

/// Where a piece of reasoning has its text: in Anthropic's blocks, and in OpenRouter's `reasoning_details`.
const TEXT_KEYS: [&str; 3] = ["thinking", "text", "summary"];

/// One block of reasoning, which may come in pieces and end with a signature.
pub struct Thought {
    prose: Prose,
    written: String,
}

impl Thought {
    pub fn new() -> Self {
        Self { prose: Prose::new(Kind::Reasoning), written: String::new() }
    }

    /// Filters a block that comes whole.
    pub fn filter_whole(block: &mut Value, judge: &dyn Judge) {
        let mut thought = Self::new();
        thought.filter(block, judge);
        let rest = thought.finish(judge);
        text_in(block).into_iter().for_each(|text| *text += &rest);
        thought.sign(block);
    }

    /// Leaves in the next `piece` the text that may be shown now.
    pub fn filter(&mut self, piece: &mut Value, judge: &dyn Judge) {
        if let Some(text) = text_in(piece) {
            self.written += text;
            *text = self.prose.push(text, judge);
        }
    }

    /// The text that was held.
    pub fn finish(&mut self, judge: &dyn Judge) -> String {
        self.prose.finish(judge)
    }

    /// Adds the original to the signature in `piece`, if there is one and the finished text differs.
    pub fn sign(&self, piece: &mut Value) {
        if self.prose.edited && is_signed(piece) {
            let signature =
                [CARRIES_ORIGINAL, &BASE64.encode(&self.written), ".", text_at(piece, "signature")].concat();
            set(piece, "signature", signature);
        }
    }
}

pub fn is_signed(piece: &Value) -> bool {
    !text_at(piece, "signature").is_empty()
}

pub fn text_in(piece: &mut Value) -> Option<&mut String> {
    let key = TEXT_KEYS.into_iter().find(|key| piece.get(key).is_some_and(Value::is_string))?;
    let Value::String(text) = piece.get_mut(key)? else { return None };
    Some(text)
}

/// Puts back the reasoning of a `message` in a history as the model wrote it. Says whether any had been changed.
pub fn restore_reasoning(message: &mut Value) -> bool {
    let mut has_changed = false;
    for key in ["content", "reasoning_details"] {
        for block in message.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
            has_changed |= restore(block).is_some();
        }
    }
    has_changed
}

fn restore(block: &mut Value) -> Option<()> {
    let (original, signature) = text_at(block, "signature").strip_prefix(CARRIES_ORIGINAL)?.split_once('.')?;
    let (original, signature) = (String::from_utf8(BASE64.decode(original).ok()?).ok()?, signature.to_owned());
    *text_in(block)? = original;
    set(block, "signature", signature);
    Some(())
}
