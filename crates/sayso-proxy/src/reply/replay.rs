//! A reply made of the calls that the user has just confirmed. Asked again, the model might not repeat them exactly.

use sayso::envelope::Provider;
use serde_json::{Value, json};

use super::{Event, set, take};

/// How the id begins of a call's item that the provider does not know.
pub const REPLAYED_ID: &str = "fc_sayso_";

/// Gemini documents this for calls that its model did not sign.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Replay {
    pub provider: Provider,
    pub id: String,
    pub model: Value,
    /// Each as the provider wrote it.
    pub calls: Vec<Value>,
}

impl Replay {
    pub fn whole(&self) -> Value {
        let Self { id, model, calls, .. } = self;
        let now = sayso::Timestamp::now().as_second();
        match self.provider {
            Provider::Anthropic => json!({
                "id": id, "type": "message", "role": "assistant", "model": model, "content": calls,
                "stop_reason": "tool_use", "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
            }),
            Provider::OpenAiChat => {
                let (key, calls) = self.chat_calls(false);
                let message = json!({"role": "assistant", "content": null, key: calls});
                json!({
                    "id": id, "object": "chat.completion", "created": now, "model": model,
                    "choices": [{"index": 0, "message": message, "finish_reason": key}],
                    "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
                })
            }
            Provider::OpenAiResponses => json!({
                "id": id, "object": "response", "created_at": now, "model": model, "status": "completed",
                "output": calls, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
                "usage": {
                    "input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
                    "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
                },
            }),
            Provider::Gemini => {
                let mut parts = calls.clone();
                if let Some(first) = parts.first_mut().filter(|first| first.get("thoughtSignature").is_none()) {
                    set(first, "thoughtSignature", NO_SIGNATURE);
                }
                json!({
                    "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
                    "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
                })
            }
        }
    }

    /// The least that the filter needs. It spells each call out in the events that clients expect.
    pub fn stream(&self) -> String {
        let (whole, mut events) = (self.whole(), Vec::new());
        let with = |fields: Value| {
            let mut changed = whole.clone();
            fields.as_object().into_iter().flatten().for_each(|(key, value)| set(&mut changed, key, value.clone()));
            changed
        };
        match self.provider {
            Provider::Anthropic => {
                events.push(
                    json!({"type": "message_start", "message": with(json!({"content": [], "stop_reason": null}))}),
                );
                for (index, call) in self.calls.iter().enumerate() {
                    events.push(json!({"type": "content_block_start", "index": index, "content_block": call}));
                    events.push(json!({"type": "content_block_stop", "index": index}));
                }
                let delta = json!({"stop_reason": "tool_use", "stop_sequence": null});
                events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 0}}));
                events.push(json!({"type": "message_stop"}));
            }
            Provider::OpenAiChat => {
                let (key, calls) = self.chat_calls(true);
                for (delta, finish) in [(json!({"role": "assistant", key: calls}), None), (json!({}), Some(key))] {
                    let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
                    events.push(with(json!({"object": "chat.completion.chunk", "choices": choices})));
                }
            }
            Provider::OpenAiResponses => {
                let begun = with(json!({"status": "in_progress", "output": []}));
                events.push(json!({"type": "response.created", "response": begun}));
                for (index, call) in self.calls.iter().enumerate() {
                    events.push(json!({"type": "response.output_item.done", "output_index": index, "item": call}));
                }
                events.push(json!({"type": "response.completed", "response": whole}));
                events.iter_mut().for_each(|event| set(event, "sequence_number", 0));
            }
            Provider::Gemini => events.push(whole),
        }
        let mut stream = String::new();
        events.into_iter().for_each(|event| Event::new(event).send(&mut stream));
        stream + if self.provider == Provider::OpenAiChat { "data: [DONE]\n\n" } else { "" }
    }

    /// The field of a message that holds the calls, which is also the reason that it ends; and its value.
    fn chat_calls(&self, is_numbered: bool) -> (&'static str, Value) {
        if let Some(old_style) = self.calls.first().filter(|call| call.get("name").is_some()) {
            return ("function_call", old_style.clone());
        }
        let mut calls = self.calls.clone();
        for (index, call) in calls.iter_mut().enumerate() {
            take(call, "index");
            if is_numbered {
                set(call, "index", index);
            }
        }
        ("tool_calls", calls.into())
    }
}
