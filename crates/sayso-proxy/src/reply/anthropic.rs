//! Anthropic Messages.
//!
//! Calls that stand side by side are judged together, so that refusals can go before those that run. Reasoning that
//! follows a change is dropped: its signature covers what the model wrote, not what the client will send back.

use std::collections::BTreeMap;

use sayso::envelope::Provider;
use sayso::envelope::wire::text_at;
use sayso::json;
use serde_json::{Value, json};

use super::prose::Prose;
use super::thought::{Thought, is_signed};
use super::{Event, Format, Judge, Ruling, decide, has_room, number_at, set};
use crate::failure::Failure;

const PROVIDER: Provider = Provider::Anthropic;

#[derive(Default)]
pub struct Message {
    id: String,
    /// The results that a provider which keeps the history will expect for the refused calls.
    owed: Vec<Value>,
    /// The blocks under way, by the provider's index: their new index and their state.
    open: BTreeMap<u64, (u64, Open)>,
    held: Vec<Held>,
    blocks_sent: u64,
    edited: bool,
    has_allowed: bool,
    has_refused: bool,
}

enum Open {
    Text(Prose),
    Thinking(Thought),
    Other,
}

impl Open {
    /// Sends what was held of the text of the block at `index`.
    fn finish(&mut self, index: u64, judge: &dyn Judge, out: &mut String) {
        let (key, rest) = match self {
            Self::Text(prose) => ("text", prose.finish(judge)),
            Self::Thinking(thought) => ("thinking", thought.finish(judge)),
            Self::Other => return,
        };
        if !rest.is_empty() {
            let delta = json!({"type": format!("{key}_delta"), key: rest});
            Event::new(json!({"type": "content_block_delta", "index": index, "delta": delta})).send(out);
        }
    }
}

struct Held {
    index: u64,
    block: Value,
    input: String,
    events: Vec<Event>,
    is_whole: bool,
}

impl Format for Message {
    fn whole(&mut self, message: &mut Value, judge: &mut dyn Judge) -> Result<(), Failure> {
        let is_over = ends_turn(message);
        text_at(message, "id").clone_into(&mut self.id);
        let Some(content) = message.get_mut("content").and_then(Value::as_array_mut) else { return Ok(()) };
        let mut first_call = None;
        for mut block in std::mem::take(content) {
            if PROVIDER.call_in(&mut block).is_some() {
                let at = first_call.get_or_insert(content.len());
                if let Ruling::Refuse(note) = self.decide(&mut block, true, judge) {
                    content.insert(*at, json!({"type": "text", "text": note}));
                    *at += 1;
                } else {
                    content.push(block);
                }
            } else if self.admits(&block, judge)? {
                first_call = None;
                if text_at(&block, "type") == "thinking" {
                    Thought::filter_whole(&mut block, judge);
                } else if let Some(Value::String(text)) = block.get_mut("text") {
                    let shown = Prose::of(text, judge);
                    self.edited |= std::mem::replace(text, shown) != *text;
                }
                content.push(block);
            }
        }
        if is_over && let Some(text) = judge.closing() {
            content.push(json!({"type": "text", "text": text}));
        }
        self.blocks_sent = content.len() as u64;
        self.mend_stop_reason(message);
        self.keep(judge)
    }

    fn event(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        match event.kind() {
            "message_start" => {
                event.edit(|data| data.get_mut("message").map(|message| self.whole(message, judge))).transpose()?;
            }
            "content_block_start" => return self.start(event, judge, out),
            "content_block_delta" | "content_block_stop" => {
                self.go_on(event, judge, out);
                return Ok(());
            }
            "message_delta" | "message_stop" => {
                self.release(judge, out);
                self.keep(judge)?;
                if event.data.get("delta").is_some_and(ends_turn)
                    && let Some(text) = judge.closing()
                {
                    self.end(judge, out)?;
                    self.send_own(&text, out);
                }
                event.edit(|data| data.get_mut("delta").map(|delta| self.mend_stop_reason(delta)));
            }
            _ => {}
        }
        event.send(out);
        Ok(())
    }

    fn end(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        for (index, mut open) in std::mem::take(&mut self.open).into_values() {
            open.finish(index, judge, out);
        }
        Ok(())
    }
}

impl Message {
    fn decide(&mut self, block: &mut Value, is_whole: bool, judge: &mut dyn Judge) -> Ruling {
        let ruling = decide(PROVIDER, block, is_whole, judge);
        self.edited |= ruling != Ruling::Allow;
        if let Ruling::Refuse(note) = &ruling {
            let result =
                json!({"type": "tool_result", "tool_use_id": block.get("id"), "content": note, "is_error": true});
            self.owed.push(json!({"role": "user", "content": [result]}));
        }
        *(if matches!(ruling, Ruling::Refuse(_)) { &mut self.has_refused } else { &mut self.has_allowed }) = true;
        ruling
    }

    fn keep(&mut self, judge: &mut dyn Judge) -> Result<(), Failure> {
        judge.keeps(&self.id, None)?;
        self.owed.drain(..).try_for_each(|result| judge.keeps(&self.id, Some(result)))
    }

    /// Whether a block that is no call stays.
    fn admits(&self, block: &Value, judge: &mut dyn Judge) -> Result<bool, Failure> {
        let kind = text_at(block, "type");
        if kind.ends_with("_tool_result") {
            judge.observe(block)?;
        }
        Ok(!(self.edited && kind.ends_with("thinking")))
    }

    fn mend_stop_reason(&self, holder: &mut Value) {
        if self.has_refused && !self.has_allowed && text_at(holder, "stop_reason") == "tool_use" {
            set(holder, "stop_reason", "end_turn");
        }
    }

    fn next_index(&mut self) -> u64 {
        self.blocks_sent += 1;
        self.blocks_sent - 1
    }

    fn send_own(&mut self, text: &str, out: &mut String) {
        let events = block_events(json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}));
        let index = self.next_index();
        events.into_iter().for_each(|event| send_at(index, event, out));
    }

    fn start(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        let index = number_at(&event.data, "index");
        let mut block = event.data.get("content_block").cloned().unwrap_or_default();
        if PROVIDER.call_in(&mut block).is_some() {
            has_room(self.held.len())?;
            self.held.push(Held { index, block, input: String::new(), events: vec![event], is_whole: false });
            return Ok(());
        }
        self.release(judge, out);
        if self.admits(&block, judge)? {
            let open = match text_at(&block, "type") {
                "text" => {
                    let mut prose = Prose::default();
                    let text = prose.push(text_at(&block, "text"), judge);
                    set(&mut block, "text", text);
                    Open::Text(prose)
                }
                // Some servers send the whole block at its start.
                "thinking" if is_signed(&block) => {
                    Thought::filter_whole(&mut block, judge);
                    Open::Thinking(Thought::new())
                }
                "thinking" => {
                    let mut thought = Thought::new();
                    thought.filter(&mut block, judge);
                    Open::Thinking(thought)
                }
                _ => Open::Other,
            };
            let new_index = self.next_index();
            event.edit(|data| set(data, "content_block", block));
            send_at(new_index, event, out);
            self.open.insert(index, (new_index, open));
        }
        Ok(())
    }

    /// An event for a block that is neither held nor open goes nowhere: it could add to a call already judged.
    fn go_on(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) {
        let (index, stops) = (number_at(&event.data, "index"), event.kind() == "content_block_stop");
        if let Some(held) = self.held.iter_mut().find(|held| held.index == index && !held.is_whole) {
            let delta = event.data.get("delta").filter(|delta| text_at(delta, "type") == "input_json_delta");
            if !stops && delta.is_none() {
                return;
            }
            held.input += delta.filter(|_| !stops).map_or("", |delta| text_at(delta, "partial_json"));
            held.is_whole = stops;
            return held.events.push(event);
        }
        let Some((new_index, open)) = self.open.get_mut(&index) else { return };
        if stops || event.data.get("delta").is_some_and(is_signed) {
            open.finish(*new_index, judge, out);
        }
        match open {
            Open::Text(prose) => {
                if let Some(Value::String(text)) = event.data.pointer("/delta/text") {
                    let shown = prose.push(text, judge);
                    event.edit(|data| data.get_mut("delta").map(|delta| set(delta, "text", shown)));
                }
                self.edited |= prose.edited;
            }
            Open::Thinking(thought) => event.edit(|data| {
                if let Some(delta) = data.get_mut("delta") {
                    thought.filter(delta, judge);
                    thought.sign(delta);
                }
            }),
            Open::Other => {}
        }
        send_at(*new_index, event, out);
        if stops {
            self.open.remove(&index);
        }
    }

    fn release(&mut self, judge: &mut dyn Judge, out: &mut String) {
        let mut allowed = Vec::new();
        for Held { mut block, input, events, mut is_whole, .. } in std::mem::take(&mut self.held) {
            // Clients differ on which counts where the start has arguments too.
            let mut is_plain = block.get("input").is_some_and(|input| *input == json!({}));
            if !input.trim().is_empty() {
                let parsed = json::parse_strict(&input).ok();
                is_whole &= parsed.is_some();
                set(&mut block, "input", parsed);
            }
            match self.decide(&mut block, is_whole, judge) {
                Ruling::Refuse(note) => {
                    self.send_own(&note, out);
                    continue;
                }
                ruling => is_plain &= ruling == Ruling::Allow,
            }
            allowed.push(if is_plain {
                events
            } else {
                let input = block.get("input").map(Value::to_string);
                set(&mut block, "input", json!({}));
                block_events(block, json!({"type": "input_json_delta", "partial_json": input}))
            });
        }
        for events in allowed {
            let index = self.next_index();
            events.into_iter().for_each(|event| send_at(index, event, out));
        }
    }
}

fn ends_turn(holder: &Value) -> bool {
    !matches!(text_at(holder, "stop_reason"), "" | "pause_turn")
}

fn block_events(block: Value, delta: Value) -> Vec<Event> {
    vec![
        Event::new(json!({"type": "content_block_start", "content_block": block})),
        Event::new(json!({"type": "content_block_delta", "delta": delta})),
        Event::new(json!({"type": "content_block_stop"})),
    ]
}

fn send_at(index: u64, mut event: Event, out: &mut String) {
    if event.data.get("index").is_none_or(|own| *own != index) {
        event.edit(|data| set(data, "index", index));
    }
    event.send(out);
}
