//! OpenAI Chat Completions. A streamed call is joined here and sent as one piece, so what is judged is what runs.

use std::collections::BTreeMap;

use sayso::envelope::Provider;
use sayso::envelope::wire::{list, text_at, texts};
use serde_json::{Value, json};

use super::chat_reasoning::Reasoning;
use super::prose::Prose;
use super::{Event, Format, Judge, Ruling, decide, has_room, items_at, number_at, set, take};
use crate::failure::Failure;

#[derive(Default)]
pub struct Completion {
    choices: BTreeMap<u64, Choice>,
    /// A chunk's fields, for making more.
    frame: Value,
}

#[derive(Default)]
struct Choice {
    prose: Prose,
    reasoning: Reasoning,
    calls: Vec<Value>,
    /// The old `function_call`.
    function: Option<Value>,
    calls_sent: usize,
    has_allowed: bool,
}

impl Format for Completion {
    fn whole(&mut self, completion: &mut Value, judge: &mut dyn Judge) -> Result<(), Failure> {
        for given in items_at(completion, "/choices") {
            let Some(message) = given.get_mut("message") else { continue };
            let mut choice = Choice::default();
            if message.pointer("/tool_calls/0").is_some() || message.get("tool_calls").is_some_and(Value::is_object) {
                choice.calls = take(message, "tool_calls").iter_mut().flat_map(list).map(Value::take).collect();
            }
            choice.function = take(message, "function_call");
            Reasoning::filter_whole(message, judge);
            match message.get_mut("content") {
                Some(Value::String(text)) => *text = choice.prose.push(text, judge),
                parts => parts.into_iter().flat_map(texts).for_each(|text| *text = Prose::of(text, judge)),
            }
            let refused = choice.release(message, true, judge);
            choice.mend_finish_reason(given, refused);
        }
        Ok(())
    }

    fn event(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        if self.frame.is_null() && event.data.pointer("/choices/0").is_some() {
            self.frame = event.data.clone();
            take(&mut self.frame, "usage");
        }
        let (mut has_calls, mut has_more) = (false, event.data.get("usage").is_some_and(|usage| !usage.is_null()));
        event.edit(|chunk| {
            for given in items_at(chunk, "/choices") {
                let index = number_at(given, "index");
                let choice = self.choices.entry(index).or_default();
                // Some servers repeat the message so far beside each delta.
                take(given, "message");
                if let Some(delta) = given.get_mut("delta") {
                    has_calls |= choice.hold_calls(delta)?;
                    choice.reasoning.filter(delta, judge);
                    // Clients close the reasoning when the answer begins.
                    if delta.get_mut("content").into_iter().flat_map(texts).any(|text| !text.is_empty()) {
                        choice.reasoning.finish(delta, judge);
                    }
                    for text in delta.get_mut("content").into_iter().flat_map(texts) {
                        *text = choice.prose.push(text, judge);
                    }
                }
                if !text_at(given, "finish_reason").is_empty() {
                    let mut delta = given.get("delta").filter(|delta| delta.is_object()).cloned().unwrap_or(json!({}));
                    let (before, is_whole) = (delta.clone(), text_at(given, "finish_reason") != "length");
                    let refused = choice.release(&mut delta, is_whole, judge);
                    choice.mend_finish_reason(given, refused);
                    if delta != before {
                        send(&self.frame, index, choice.numbered(delta), out);
                        set(given, "delta", json!({}));
                    }
                    has_more = true;
                }
                has_more |= given.get("delta").is_some_and(|delta| *delta != json!({}));
            }
            Ok::<_, Failure>(())
        })?;
        if has_more || !has_calls {
            event.send(out);
        }
        Ok(())
    }

    fn end(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        for (index, choice) in &mut self.choices {
            let mut delta = json!({});
            // Without a finish reason, a call is whole only if its arguments show it.
            let is_whole =
                choice.calls.iter().all(|call| call.pointer("/function/arguments").is_some_and(|text| text != ""));
            choice.release(&mut delta, is_whole, judge);
            if delta != json!({}) {
                send(&self.frame, *index, choice.numbered(delta), out);
            }
        }
        Ok(())
    }
}

impl Choice {
    fn hold_calls(&mut self, delta: &mut Value) -> Result<bool, Failure> {
        let (mut fragments, function) = (take(delta, "tool_calls"), take(delta, "function_call"));
        let had_any = fragments.is_some() || function.is_some();
        for fragment in fragments.iter_mut().flat_map(list).map(Value::take) {
            // Some servers number no call, or every call 0, and only ids tell them apart.
            let (index, id) = (fragment.get("index"), text_at(&fragment, "id"));
            let same_place = self.calls.iter_mut().rfind(|call| index.is_none() || call.get("index") == index);
            match same_place.filter(|call| id.is_empty() || ["", id].contains(&text_at(call, "id"))) {
                Some(call) => join(call, fragment),
                None => has_room(self.calls.len()).map(|()| self.calls.push(fragment))?,
            }
        }
        if let Some(fragment) = function {
            join(self.function.get_or_insert(json!({})), fragment);
        }
        Ok(had_any)
    }

    /// Adds all that was held to `message`, and says whether a call was refused.
    fn release(&mut self, message: &mut Value, is_whole: bool, judge: &mut dyn Judge) -> bool {
        self.reasoning.finish(message, judge);
        let (mut text, mut refused) = (self.prose.finish(judge), false);
        let mut stays = |call: &mut Value| match decide(Provider::OpenAiChat, call, is_whole, judge) {
            Ruling::Refuse(note) => {
                let gap = if refused || !self.prose.shown().is_empty() { "\n\n" } else { "" };
                text.extend([gap, &note]);
                refused = true;
                false
            }
            _ => true,
        };
        let mut calls = std::mem::take(&mut self.calls);
        // Gemini signs the first call of a turn, and wants the first that it is sent back to be signed.
        let signature = calls.first().and_then(|first| first.get("extra_content")).cloned();
        calls.retain_mut(&mut stays);
        if let Some((first, signature)) =
            calls.first_mut().filter(|first| first.get("extra_content").is_none()).zip(signature)
        {
            set(first, "extra_content", signature);
        }
        let function = self.function.take().and_then(|mut call| stays(&mut call).then_some(call));
        self.has_allowed |= !calls.is_empty() || function.is_some();
        text.extend(judge.closing());
        match message.get_mut("content") {
            _ if text.is_empty() => {}
            Some(Value::String(own)) => *own += &text,
            Some(Value::Array(parts)) => parts.push(json!({"type": "text", "text": text})),
            _ => set(message, "content", text),
        }
        if !calls.is_empty() {
            set(message, "tool_calls", calls);
        }
        function.into_iter().for_each(|call| set(message, "function_call", call));
        refused
    }

    fn mend_finish_reason(&self, given: &mut Value, refused: bool) {
        if refused && !self.has_allowed && matches!(text_at(given, "finish_reason"), "tool_calls" | "function_call") {
            set(given, "finish_reason", "stop");
        }
    }

    /// A call sent later gets a later index, so it can never add to one that was judged.
    fn numbered(&mut self, mut delta: Value) -> Value {
        for call in items_at(&mut delta, "/tool_calls") {
            set(call, "index", self.calls_sent);
            self.calls_sent += 1;
        }
        delta
    }
}

fn join(call: &mut Value, fragment: Value) {
    let (Value::Object(fields), Value::Object(more)) = (call, fragment) else { return };
    for (key, value) in more {
        let grows = matches!(key.as_str(), "arguments" | "input" | "name");
        let is_name = key == "name";
        match (fields.entry(key).or_insert(Value::Null), value) {
            (Value::String(own), Value::String(more)) if grows && !(is_name && *own == more) => *own += &more,
            (own @ Value::Object(_), more) => join(own, more),
            (own, value) if own.is_null() || !(value.is_null() || value == "") => *own = value,
            _ => {}
        }
    }
}

fn send(frame: &Value, index: u64, delta: Value, out: &mut String) {
    let mut chunk = frame.clone();
    set(&mut chunk, "choices", json!([{"index": index, "delta": delta, "finish_reason": null}]));
    Event::new(chunk).send(out);
}
