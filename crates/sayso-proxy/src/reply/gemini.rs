//! Gemini `generateContent`. A whole reply is like a stream's one chunk, and each call comes in one part.

use std::collections::BTreeMap;

use sayso::envelope::Provider;
use sayso::envelope::wire::{list, text_at};
use serde_json::{Value, json};

use super::prose::{Kind, Prose};
use super::{Event, Format, Judge, Ruling, decide, items_at, number_at, set, take};
use crate::failure::Failure;

const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub struct Candidates(BTreeMap<u64, Candidate>);

#[derive(Default)]
struct Candidate {
    prose: Prose,
    /// The reasoning under way. A signature does not cover its text, which is only a summary.
    thought: Option<Prose>,
    /// The first call of a turn must be signed, so a refused one leaves its signature to the next.
    signature: Option<Value>,
    has_text: bool,
    /// The parts that follow belong to a call whose arguments come in pieces, which is refused.
    in_pieces: bool,
}

impl Format for Candidates {
    fn whole(&mut self, reply: &mut Value, judge: &mut dyn Judge) -> Result<(), Failure> {
        // Without `alt=sse`, a stream is a list of its chunks.
        let chunks = list(reply);
        let count = chunks.len();
        chunks.iter_mut().zip(1..).try_for_each(|(chunk, number)| self.chunk(chunk, number == count, judge).map(drop))
    }

    fn event(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        if event.edit(|chunk| self.chunk(chunk, false, judge))? {
            event.send(out);
        }
        Ok(())
    }

    fn end(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        for (index, candidate) in &mut self.0 {
            let mut parts = Vec::new();
            candidate.finish_text(&mut parts, judge);
            if !parts.is_empty() {
                Event::new(json!({"candidates": [{"index": index, "content": {"role": "model", "parts": parts}}]}))
                    .send(out);
            }
        }
        Ok(())
    }
}

impl Candidates {
    /// Says whether the chunk is still worth sending. SDKs drop a whole turn that has an empty chunk in it.
    fn chunk(&mut self, chunk: &mut Value, is_last: bool, judge: &mut dyn Judge) -> Result<bool, Failure> {
        let candidates = items_at(chunk, "/candidates");
        let mut has_news = candidates.is_empty();
        for given in candidates {
            if let Some(sources) = given.get("groundingMetadata") {
                judge.observe(sources)?;
            }
            let candidate = self.0.entry(number_at(given, "index")).or_default();
            let written: Vec<Value> = items_at(given, "/content/parts").iter_mut().map(Value::take).collect();
            let (had_parts, mut parts) = (!written.is_empty(), Vec::new());
            written.into_iter().for_each(|part| candidate.part(part, &mut parts, judge));
            if is_last || given.get("finishReason").is_some() {
                candidate.finish_text(&mut parts, judge);
                parts.extend(judge.closing().map(|text| json!({"text": text})));
                has_news = true;
            }
            has_news |= !parts.is_empty() || !had_parts || given.get("groundingMetadata").is_some();
            match given.get_mut("content") {
                _ if parts.is_empty() && !had_parts => {}
                Some(content) => set(content, "parts", parts),
                None => set(given, "content", json!({"role": "model", "parts": parts})),
            }
        }
        Ok(has_news)
    }
}

impl Candidate {
    fn part(&mut self, mut part: Value, parts: &mut Vec<Value>, judge: &mut dyn Judge) {
        let is_thought = part.get("thought") == Some(&Value::Bool(true));
        if !is_thought {
            self.finish_thought(parts, judge);
        }
        let function =
            ["functionCall", "function_call"].iter().find_map(|key| part.get(key).filter(|call| !call.is_null()));
        if let Some(function) = function {
            let goes_on = function.get("willContinue") == Some(&Value::Bool(true));
            let is_whole = !goes_on && function.get("partialArgs").is_none();
            if std::mem::replace(&mut self.in_pieces, goes_on) {
                return;
            }
            self.finish_text(parts, judge);
            let mut judged = part.clone();
            match decide(Provider::Gemini, &mut judged, is_whole, judge) {
                Ruling::Refuse(note) => {
                    self.signature = take(&mut part, SIGNATURE).or(self.signature.take());
                    let gap = if std::mem::replace(&mut self.has_text, true) { "\n\n" } else { "" };
                    return parts.push(json!({"text": format!("{gap}{note}")}));
                }
                Ruling::Filled => part = judged,
                Ruling::Allow => {}
            }
            if let Some(signature) = self.signature.take().filter(|_| part.get(SIGNATURE).is_none()) {
                set(&mut part, SIGNATURE, signature);
            }
        } else if !text_at(&part, "text").is_empty() {
            self.has_text |= !is_thought;
            let prose = if is_thought {
                self.thought.get_or_insert_with(|| Prose::new(Kind::Reasoning))
            } else {
                &mut self.prose
            };
            let shown = prose.push(text_at(&part, "text"), judge);
            if shown.is_empty() && part.get(SIGNATURE).is_none() {
                return;
            }
            set(&mut part, "text", shown);
        }
        parts.push(part);
    }

    fn finish_thought(&mut self, parts: &mut Vec<Value>, judge: &dyn Judge) {
        let rest = self.thought.as_mut().map(|thought| thought.finish(judge)).unwrap_or_default();
        let last = parts.last_mut().filter(|part| part.get("thought") == Some(&Value::Bool(true)));
        match last.and_then(|part| part.get_mut("text")) {
            _ if rest.is_empty() => {}
            Some(Value::String(text)) => *text += &rest,
            _ => parts.push(json!({"text": rest, "thought": true})),
        }
    }

    fn finish_text(&mut self, parts: &mut Vec<Value>, judge: &dyn Judge) {
        self.finish_thought(parts, judge);
        let rest = self.prose.finish(judge);
        let last = parts.last_mut().filter(|part| part.get("thought").is_none()).and_then(|part| part.get_mut("text"));
        match last {
            _ if rest.is_empty() => {}
            Some(Value::String(text)) => *text += &rest,
            _ => parts.push(json!({"text": rest})),
        }
    }
}
