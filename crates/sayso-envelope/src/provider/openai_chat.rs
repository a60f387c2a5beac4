//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Body, Format, Provider, Reply, arguments_object, object, parse_arguments, remove_field, text_at};
use crate::tools::from_mcp;
use crate::turns::{Item, Turn};
use crate::{Error, ToolUse};

const PROVIDER: Provider = Provider::OpenAiChat;

pub(super) struct ChatCompletions;

impl Format for ChatCompletions {
    fn write(&self, turns: Vec<Turn<'_>>) -> Result<Body, Error> {
        let mut messages = Vec::new();
        let mut turns = turns.into_iter().peekable();
        while let Some(turn) = turns.next() {
            match turn {
                // Servers that copy this API know no `developer` role, and many take a single system message.
                Turn::Instruction(mut text) => {
                    while let Some(Turn::Instruction(more)) = turns.next_if(|next| matches!(next, Turn::Instruction(_)))
                    {
                        text = format!("{text}\n\n{more}");
                    }
                    messages.push(object([("role", "system".into()), ("content", text.into())]));
                }
                Turn::User(items) => {
                    messages
                        .push(object([("role", "user".into()), ("content", items.into_iter().map(item).collect())]));
                }
                Turn::Replay(native) => messages.extend(native.items.iter().cloned()),
                Turn::Model { text, calls: [] } => messages.push(json!({"role": "assistant", "content": text})),
                Turn::Model { text, calls } => messages.push(object([
                    ("role", "assistant".into()),
                    ("content", (!text.is_empty()).then_some(text).into()),
                    ("tool_calls", calls.iter().map(tool_call).collect()),
                ])),
                Turn::Results(results) => {
                    for result in results {
                        if !result.images.is_empty() {
                            return Err(PROVIDER.unsupported("an image in a tool result; openai-responses can"));
                        }
                        messages.push(object([
                            ("role", "tool".into()),
                            ("tool_call_id", result.id.into()),
                            ("content", result.text.into()),
                        ]));
                    }
                }
            }
        }
        Ok(Body::from_iter([("messages".into(), messages.into())]))
    }

    fn write_tools(&self, tools: &[Value]) -> Value {
        let wrap = |function| json!({"type": "function", "function": function});
        tools.iter().map(|tool| from_mcp(tool, "parameters").map_or_else(|| tool.clone(), wrap)).collect()
    }

    fn read_reply(&self, mut response: Value) -> Result<Reply, Error> {
        let mut message = response.pointer_mut("/choices/0/message").map(Value::take).unwrap_or(response);
        if text_at(&message, "role") != "assistant" {
            return Err(PROVIDER.not_a_reply("it has no assistant message"));
        }
        if message.get("function_call").is_some_and(Value::is_object) {
            return Err(PROVIDER.unsupported("a call with no id; offer `tools` in place of `functions`"));
        }
        let mut reply = Reply {
            text: [text_at(&message, "content"), text_at(&message, "refusal")].concat(),
            used_hosted_tool: message.pointer("/annotations/0").is_some(),
            ..Reply::default()
        };
        for call in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
            reply.calls.push(read_call(call)?);
        }
        if reply.calls.is_empty() {
            remove_field(&mut message, "tool_calls");
        }
        remove_field(&mut message, "annotations");
        remove_field(&mut message, "parsed");
        if let Some(audio) = message.get_mut("audio").filter(|audio| audio.is_object()) {
            *audio = json!({"id": text_at(audio, "id")});
        }
        reply.items.push(message);
        Ok(reply)
    }
}

fn read_call(call: &mut Value) -> Result<ToolUse, Error> {
    let id = PROVIDER.call_field(call, "id")?;
    remove_field(call, "index");
    if let Some(custom) = call.get("custom").filter(|custom| custom.is_object()) {
        return Ok(ToolUse {
            id,
            name: PROVIDER.call_field(custom, "name")?,
            arguments: text_at(custom, "input").into(),
        });
    }
    let function = call.get_mut("function").ok_or_else(|| PROVIDER.not_a_reply("a call has no function"))?;
    remove_field(function, "parsed_arguments");
    let arguments = parse_arguments(&PROVIDER.call_field(function, "arguments")?);
    Ok(ToolUse { id, name: PROVIDER.call_field(function, "name")?, arguments })
}

fn item(item: Item<'_>) -> Value {
    match item {
        Item::Text(text) => object([("type", "text".into()), ("text", text.into())]),
        Item::Image(image) => json!({"type": "image_url", "image_url": {"url": image.to_url()}}),
    }
}

fn tool_call(call: &ToolUse) -> Value {
    let arguments = arguments_object(call).to_string();
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}
