//! OpenAI Responses. A refused call becomes a message in the same place, in each event that repeats it.

use std::collections::{BTreeMap, HashMap};

use sayso::envelope::Provider;
use sayso::envelope::wire::text_at;
use serde_json::{Value, json};

use super::prose::{Kind, Prose};
use super::{Event, Format, Judge, Ruling, decide_copy, has_room, items_at, number_at, set};
use crate::failure::Failure;

const PROVIDER: Provider = Provider::OpenAiResponses;

/// How the id begins of a message that stands in a refused call's place.
pub const NOTE_ID: &str = "msg_sayso_";

/// The events that spell out a client's call, apart from its item.
const CALL_EVENTS: [&str; 4] =
    ["response.function_call", "response.custom_tool_call", "response.shell_call_command", "response.apply_patch_call"];

/// The texts that clients show: how their events' names begin, the type of their parts, and their kind. Reasoning returns to
/// the provider by its id or encrypted, so its text may change.
const TEXTS: [(&str, &str, Kind); 3] = [
    ("response.output_text.", "output_text", Kind::Answer),
    ("response.reasoning_summary_text.", "summary_text", Kind::Reasoning),
    ("response.reasoning_text.", "reasoning_text", Kind::Reasoning),
];

/// The index of a text's item, and its own index in the item's content or summary.
type Place = (u64, u64, Option<u64>);

#[derive(Default)]
pub struct Response {
    id: String,
    /// The texts under way, each with its first event.
    open: BTreeMap<Place, (Value, Prose)>,
    /// What each finished text became, so that its copies agree.
    texts: HashMap<(Kind, String), String>,
    /// The event that announced the call under way, and all since.
    held: Vec<Event>,
    streamed: Twins,
    sequence: u64,
    /// One past the highest index of an item in the stream.
    items_seen: u64,
    /// The item that sayso has added to the final response, until its events are sent.
    closing: Option<Value>,
}

/// Tells calls under the same ids apart by their order, which is the same in the events and in the response.
#[derive(Default)]
struct Twins(HashMap<String, usize>);

impl Twins {
    fn name(&mut self, item: &Value) -> String {
        let ids = format!("{:?}", ["id", "call_id"].map(|key| text_at(item, key)));
        format!("{ids} {}", self.0.entry(ids.clone()).and_modify(|count| *count += 1).or_default())
    }
}

impl Format for Response {
    fn whole(&mut self, response: &mut Value, judge: &mut dyn Judge) -> Result<(), Failure> {
        if !text_at(response, "id").is_empty() {
            text_at(response, "id").clone_into(&mut self.id);
            judge.keeps(&self.id, None)?;
        }
        if matches!(text_at(response, "status"), "queued" | "in_progress")
            && let Some(Value::Array(items)) = response.get_mut("output")
        {
            items.retain_mut(|item| PROVIDER.call_in(item).is_none());
        }
        let mut twins = Twins::default();
        for item in items_at(response, "/output") {
            self.finish_item(item, &mut twins, judge)?;
        }
        if let Some(Value::String(text)) = response.get_mut("output_text") {
            *text = Prose::of(text, judge);
        }
        if matches!(text_at(response, "status"), "completed" | "incomplete")
            && let Some(closing) = judge.closing()
        {
            let item = own_message(&self.id, &closing);
            response
                .get_mut("output")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|items| items.push(item.clone()));
            if let Some(Value::String(text)) = response.get_mut("output_text") {
                *text += &closing;
            }
            self.closing = Some(item);
        }
        Ok(())
    }

    fn event(&mut self, mut event: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        let in_summary = event.data.get("summary_index").and_then(Value::as_u64);
        let place = (number_at(&event.data, "output_index"), number_at(&event.data, "content_index"), in_summary);
        if event.data.get("item").is_some() {
            self.items_seen = self.items_seen.max(place.0.saturating_add(1));
        }
        let is_call = event.data.get("item").cloned().is_some_and(|mut item| PROVIDER.call_in(&mut item).is_some());
        let ends_call = is_call && event.kind() == "response.output_item.done";
        if event.data.get("response").is_some() {
            self.end(judge, out)?;
        } else if ends_call && self.held.first().is_none_or(|first| is_of_item(&event, first)) {
            return self.release(event, judge, out);
        } else if is_call || !self.held.is_empty() {
            if is_call {
                // Two events hold each call's item.
                has_room(self.held.iter().filter(|event| event.data.get("item").is_some()).count() / 2)?;
            }
            // Items must reach the client in order, so all wait for the first call.
            self.held.push(event);
            return Ok(());
        }
        let text = TEXTS.iter().find_map(|(start, _, kind)| Some((event.kind().strip_prefix(start)?, *kind)));
        match (event.kind(), text) {
            (name, _) if CALL_EVENTS.iter().any(|start| name.starts_with(start)) => return Ok(()),
            (_, Some(("delta", kind))) => {
                let (_, prose) = self.open.entry(place).or_insert_with(|| (event.data.clone(), Prose::new(kind)));
                let shown = prose.push(text_at(&event.data, "delta"), judge);
                event.edit(|data| set(data, "delta", shown));
            }
            (name, text) => {
                let (is_done, is_item) = (name.ends_with(".done"), name == "response.output_item.done");
                let whole_text = text.filter(|(step, _)| *step == "done").map(|(_, kind)| kind);
                if is_done {
                    self.finish_texts(|own| own == place || (is_item && own.0 == place.0), judge, out);
                }
                event.edit(|data| {
                    if let Some(kind) = whole_text {
                        self.filter_text(data, kind, judge);
                    }
                    data.get_mut("part").into_iter().for_each(|part| self.filter_part(part, judge));
                    data.get_mut("item")
                        .map(|item| self.finish_item(item, &mut Twins::default(), judge))
                        .transpose()?;
                    data.get_mut("response").map(|response| self.whole(response, judge)).transpose()
                })?;
            }
        }
        if let Some(item) = self.closing.take() {
            let done = json!({"type": "response.output_item.done", "output_index": self.items_seen, "sequence_number": 0, "item": item});
            events_of(&item, &done).into_iter().chain([Event::new(done)]).for_each(|event| self.send(event, out));
        }
        self.send(event, out);
        Ok(())
    }

    fn end(&mut self, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        // A call that never ended is left to the copy in the final response.
        while !self.held.is_empty() {
            let held = std::mem::take(&mut self.held);
            let Some((first, rest)) = held.split_first() else { break };
            rest.iter()
                .filter(|event| !is_of_item(event, first))
                .try_for_each(|event| self.event(event.clone(), judge, out))?;
        }
        self.finish_texts(|_| true, judge, out);
        Ok(())
    }
}

impl Response {
    /// Filters an item in place. A call gets its ruling.
    fn finish_item(&mut self, item: &mut Value, twins: &mut Twins, judge: &mut dyn Judge) -> Result<Ruling, Failure> {
        if PROVIDER.call_in(item).is_none() {
            match text_at(item, "type") {
                "message" | "reasoning" => {
                    for list in ["/content", "/summary"] {
                        items_at(item, list).iter_mut().for_each(|part| self.filter_part(part, judge));
                    }
                }
                kind if kind.ends_with("_call") && kind != "image_generation_call" => judge.observe(item)?,
                _ => {}
            }
            return Ok(Ruling::Allow);
        }
        let (name, is_whole) = (twins.name(item), text_at(item, "status") != "incomplete");
        let ruling = decide_copy(PROVIDER, item, &name, is_whole, judge);
        if let Ruling::Refuse(note) = &ruling {
            judge.keeps(&self.id, output_for(item, note))?;
            let id = [text_at(item, "id"), text_at(item, "call_id")].into_iter().find(|id| !id.is_empty());
            *item = own_message(id.unwrap_or_default(), note);
        }
        Ok(ruling)
    }

    fn filter_part(&mut self, part: &mut Value, judge: &dyn Judge) {
        if let Some((.., kind)) = TEXTS.iter().find(|(_, name, _)| *name == text_at(part, "type")) {
            self.filter_text(part, *kind, judge);
        }
    }

    fn filter_text(&mut self, holder: &mut Value, kind: Kind, judge: &dyn Judge) {
        if let Some(Value::String(text)) = holder.get_mut("text") {
            let known = self.texts.entry((kind, text.clone()));
            text.clone_from(known.or_insert_with_key(|(_, text)| Prose::new(kind).whole(text, judge)));
        }
    }

    fn finish_texts(&mut self, is_over: impl Fn(Place) -> bool, judge: &dyn Judge, out: &mut String) {
        let over: Vec<_> = self.open.extract_if(.., |place, _| is_over(*place)).collect();
        for (_, (mut delta, mut prose)) in over {
            let rest = prose.finish(judge);
            if !rest.is_empty() {
                set(&mut delta, "delta", rest);
                self.send(Event::new(delta), out);
            }
        }
    }

    /// Judges the call that `done` ends. Its events are written anew from the item, so that no copy can differ.
    fn release(&mut self, mut done: Event, judge: &mut dyn Judge, out: &mut String) -> Result<(), Failure> {
        let (own, others): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.held).into_iter().partition(|event| is_of_item(event, &done));
        let mut twins = std::mem::take(&mut self.streamed);
        let ruling =
            done.edit(|data| data.get_mut("item").map(|item| self.finish_item(item, &mut twins, judge))).transpose()?;
        self.streamed = twins;
        let item = done.data.get("item").cloned().unwrap_or_default();
        let events =
            if ruling == Some(Ruling::Allow) && agree(&own, &item) { own } else { events_of(&item, &done.data) };
        events.into_iter().chain([done]).for_each(|event| self.send(event, out));
        others.into_iter().try_for_each(|event| self.event(event, judge, out))
    }

    /// Keeps sequence numbers rising.
    fn send(&mut self, mut event: Event, out: &mut String) {
        if let Some(number) = event.data.get("sequence_number").and_then(Value::as_u64) {
            if number < self.sequence {
                event.edit(|data| set(data, "sequence_number", self.sequence));
            }
            self.sequence = self.sequence.max(number).saturating_add(1);
        }
        event.send(out);
    }
}

/// A message of sayso's own, named after what it stands for.
fn own_message(id: &str, text: &str) -> Value {
    let id: String = NOTE_ID.chars().chain(id.chars()).take(64).collect();
    let content = [json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})];
    json!({"id": id, "type": "message", "role": "assistant", "status": "completed", "content": content})
}

fn is_of_item(event: &Event, other: &Event) -> bool {
    let id = |event: &Event| event.data.pointer("/item/id").or(event.data.get("item_id")).cloned();
    match (event.data.get("output_index"), other.data.get("output_index")) {
        (Some(own), Some(others)) => own == others,
        _ => id(event) == id(other) && event.kind().starts_with("response."),
    }
}

/// The field that a call's deltas build, and how their events' names begin.
fn spelled(item: &Value) -> Option<(&'static str, &'static str)> {
    match text_at(item, "type") {
        "function_call" => Some(("arguments", "response.function_call_arguments")),
        "custom_tool_call" => Some(("input", "response.custom_tool_call_input")),
        _ => None,
    }
}

/// Whether a client that builds the call from `events` gets `item`.
fn agree(events: &[Event], item: &Value) -> bool {
    let (Some((key, _)), Some((added, rest))) = (spelled(item), events.split_first()) else { return false };
    let Some(first) = added.data.get("item") else { return false };
    let deltas: String = rest.iter().map(|event| text_at(&event.data, "delta")).collect();
    let repeats = |event: &Event| {
        event.data.get("item").is_none()
            && [key, "name"].iter().all(|key| event.data.get(key).is_none_or(|own| Some(own) == item.get(key)))
    };
    ["type", "name", "namespace", "call_id"].iter().all(|key| first.get(key) == item.get(key))
        && text_at(first, key).is_empty()
        && deltas == text_at(item, key)
        && rest.iter().all(repeats)
}

/// The events that lead up to `done`, for a call or a note.
fn events_of(item: &Value, done: &Value) -> Vec<Event> {
    let event = |kind: &str, mut fields: Value| {
        set(&mut fields, "type", kind);
        set(&mut fields, "output_index", number_at(done, "output_index"));
        set(&mut fields, "sequence_number", 0);
        Event::new(fields)
    };
    let added = |key: &str, empty: Value| {
        let mut item = item.clone();
        set(&mut item, key, empty);
        event("response.output_item.added", json!({"item": item}))
    };
    let id = item.get("id");
    match (spelled(item), item.pointer("/content/0")) {
        (Some((key, name)), _) => vec![
            added(key, "".into()),
            event(&format!("{name}.delta"), json!({"item_id": id, "delta": item.get(key)})),
            event(&format!("{name}.done"), json!({"item_id": id, "name": item.get("name"), key: item.get(key)})),
        ],
        (None, Some(part)) => {
            let (text, empty) = (part.get("text"), json!({"type": "output_text", "text": "", "annotations": []}));
            vec![
                added("content", json!([])),
                event("response.content_part.added", json!({"item_id": id, "content_index": 0, "part": empty})),
                event(
                    "response.output_text.delta",
                    json!({"item_id": id, "content_index": 0, "delta": text, "logprobs": []}),
                ),
                event(
                    "response.output_text.done",
                    json!({"item_id": id, "content_index": 0, "text": text, "logprobs": []}),
                ),
                event("response.content_part.done", json!({"item_id": id, "content_index": 0, "part": part})),
            ]
        }
        (None, None) => vec![event("response.output_item.added", json!({"item": item}))],
    }
}

/// The input item that tells the provider that `call` did not run. A computer call's must be a screenshot.
fn output_for(call: &Value, note: &str) -> Option<Value> {
    let (kind, id) = (text_at(call, "type"), call.get("call_id"));
    let output = format!("{kind}_output");
    Some(match kind {
        "function_call" | "custom_tool_call" => json!({"type": output, "call_id": id, "output": note}),
        "local_shell_call" => json!({"type": output, "id": id, "call_id": id, "output": note}),
        "apply_patch_call" => json!({"type": output, "call_id": id, "status": "failed", "output": note}),
        "shell_call" => {
            let failed = json!({"stdout": "", "stderr": note, "outcome": {"type": "exit", "exit_code": 1}});
            json!({"type": output, "call_id": id, "output": [failed]})
        }
        "mcp_approval_request" => {
            json!({"type": "mcp_approval_response", "approval_request_id": call.get("id"), "approve": false, "reason": note})
        }
        _ => return None,
    })
}
