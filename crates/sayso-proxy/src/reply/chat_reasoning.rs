//! The reasoning beside a message of Chat Completions. The API has no place for it, so each server has added its own.

use std::collections::BTreeMap;

use sayso::envelope::wire::{list, texts};
use serde_json::{Value, json};

use super::prose::{Kind, Prose};
use super::thought::{Thought, is_signed, text_in};
use super::{Judge, set, take};

/// The fields beside `content` whose text clients show.
const TEXTS: [&str; 3] = ["reasoning_content", "reasoning", "refusal"];

/// OpenRouter's list of blocks, which may be signed.
const DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub struct Reasoning {
    texts: BTreeMap<&'static str, Prose>,
    among_parts: Option<Prose>,
    /// The block of the details that is under way, and its last piece.
    detail: Option<(Thought, Value)>,
}

impl Reasoning {
    /// Filters a message that comes whole.
    pub fn filter_whole(message: &mut Value, judge: &dyn Judge) {
        for key in TEXTS {
            if let Some(Value::String(text)) = message.get_mut(key) {
                *text = Prose::new(Kind::Reasoning).whole(text, judge);
            }
        }
        for text in among_parts(message) {
            *text = Prose::new(Kind::Reasoning).whole(text, judge);
        }
        for block in message.get_mut(DETAILS).and_then(Value::as_array_mut).into_iter().flatten() {
            Thought::filter_whole(block, judge);
        }
    }

    /// Leaves in `delta` what may be shown now.
    pub fn filter(&mut self, delta: &mut Value, judge: &dyn Judge) {
        for key in TEXTS {
            if let Some(Value::String(text)) = delta.get_mut(key) {
                *text = self.texts.entry(key).or_insert_with(|| Prose::new(Kind::Reasoning)).push(text, judge);
            }
        }
        for text in among_parts(delta) {
            *text = self.among_parts.get_or_insert_with(|| Prose::new(Kind::Reasoning)).push(text, judge);
        }
        if let Some(Value::Array(pieces)) = delta.get_mut(DETAILS) {
            for piece in std::mem::take(pieces) {
                self.filter_detail(piece, pieces, judge);
            }
        }
    }

    /// Adds all that was held to `delta`.
    pub fn finish(&mut self, delta: &mut Value, judge: &dyn Judge) {
        for (key, prose) in &mut self.texts {
            let rest = prose.finish(judge);
            match delta.get_mut(key) {
                _ if rest.is_empty() => {}
                Some(Value::String(text)) => *text += &rest,
                _ => set(delta, key, rest),
            }
        }
        if let Some(rest) = self.among_parts.as_mut().map(|prose| prose.finish(judge)).filter(|rest| !rest.is_empty()) {
            add_among_parts(delta, &rest);
        }
        match (self.rest_of_detail(judge), delta.get_mut(DETAILS)) {
            (None, _) => {}
            (Some(rest), Some(Value::Array(pieces))) => pieces.push(rest),
            (Some(rest), _) => set(delta, DETAILS, [rest]),
        }
    }

    fn filter_detail(&mut self, mut piece: Value, pieces: &mut Vec<Value>, judge: &dyn Judge) {
        let is_other_block = |last: &Value| ["type", "index"].iter().any(|key| last.get(key) != piece.get(key));
        if self.detail.as_ref().is_some_and(|(_, last)| is_other_block(last)) {
            pieces.extend(self.rest_of_detail(judge));
            self.detail = None;
        }
        let (thought, last) = self.detail.get_or_insert_with(|| (Thought::new(), piece.clone()));
        thought.filter(&mut piece, judge);
        if is_signed(&piece) {
            match text_in(&mut piece) {
                Some(text) => *text += &thought.finish(judge),
                None => pieces.extend(rest_like(last, thought.finish(judge))),
            }
            thought.sign(&mut piece);
            self.detail = None;
        } else if text_in(&mut piece).is_some() {
            last.clone_from(&piece);
        }
        pieces.push(piece);
    }

    fn rest_of_detail(&mut self, judge: &dyn Judge) -> Option<Value> {
        let (thought, last) = self.detail.as_mut()?;
        rest_like(last, thought.finish(judge))
    }
}

/// Mistral has its reasoning among the parts of the content.
fn among_parts(message: &mut Value) -> impl Iterator<Item = &mut String> {
    let parts = message.get_mut("content").into_iter().flat_map(list);
    parts.filter_map(|part| part.get_mut("thinking")).flat_map(texts)
}

/// Puts `reasoning` after any other in `delta`, and before its answer.
fn add_among_parts(delta: &mut Value, reasoning: &str) {
    let mut parts = match take(delta, "content") {
        Some(Value::Array(parts)) => parts,
        Some(Value::String(answer)) => vec![json!({"type": "text", "text": answer})],
        _ => Vec::new(),
    };
    let place = parts.iter().take_while(|part| part.get("thinking").is_some()).count();
    parts.insert(place, json!({"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}));
    set(delta, "content", parts);
}

/// A piece like `last` that holds the `rest` of its block's text, if there is any.
fn rest_like(last: &Value, rest: String) -> Option<Value> {
    let mut piece = (!rest.is_empty()).then(|| last.clone())?;
    *text_in(&mut piece)? = rest;
    Some(piece)
}
