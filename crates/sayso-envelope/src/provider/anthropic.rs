//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Body, Format, Provider, Reply, arguments_object, object, remove_field, text_at};
use crate::tools::from_mcp;
use crate::turns::{Item, ToolResult, Turn};
use crate::{Error, Image, ToolUse};

const PROVIDER: Provider = Provider::Anthropic;

pub(super) struct Messages;

impl Format for Messages {
    fn write(&self, turns: Vec<Turn<'_>>) -> Result<Body, Error> {
        let (mut system, mut messages) = (Vec::new(), Vec::new());
        for turn in turns {
            let (role, content): (_, Vec<Value>) = match turn {
                Turn::Instruction(instruction) => {
                    system.push(text(instruction));
                    continue;
                }
                Turn::User(items) => ("user", items.into_iter().map(item).collect()),
                Turn::Replay(native) => ("assistant", native.items.clone()),
                Turn::Model { text: said, calls } => {
                    let said = (!said.is_empty()).then(|| text(said));
                    ("assistant", said.into_iter().chain(calls.iter().map(tool_use)).collect())
                }
                Turn::Results(results) => ("user", results.into_iter().map(tool_result).collect()),
            };
            messages.push(object([("role", role.into()), ("content", content.into())]));
        }
        let system = (!system.is_empty()).then(|| ("system".to_owned(), system.into()));
        Ok(system.into_iter().chain([("messages".to_owned(), messages.into())]).collect())
    }

    fn write_tools(&self, tools: &[Value]) -> Value {
        tools.iter().map(|tool| from_mcp(tool, "input_schema").map_or_else(|| tool.clone(), Value::Object)).collect()
    }

    fn read_reply(&self, mut response: Value) -> Result<Reply, Error> {
        let mut reply = Reply { items: PROVIDER.take_list(&mut response, "/content")?, ..Reply::default() };
        for block in &mut reply.items {
            remove_field(block, "parsed_output");
            match text_at(block, "type") {
                "text" => reply.text.push_str(text_at(block, "text")),
                "tool_use" => reply.calls.push(ToolUse {
                    id: PROVIDER.call_field(block, "id")?,
                    name: PROVIDER.call_field(block, "name")?,
                    arguments: block.get("input").cloned().unwrap_or_else(|| json!({})),
                }),
                "thinking" | "redacted_thinking" => {}
                _ => reply.used_hosted_tool = true,
            }
        }
        Ok(reply)
    }
}

fn text(text: String) -> Value {
    object([("type", "text".into()), ("text", text.into())])
}

fn image(image: &Image) -> Value {
    let source = match image {
        Image::Inline { media_type, data } => json!({"type": "base64", "media_type": media_type, "data": data}),
        Image::Url(url) => json!({"type": "url", "url": url}),
    };
    object([("type", "image".into()), ("source", source)])
}

fn item(item: Item<'_>) -> Value {
    match item {
        Item::Text(words) => text(words),
        Item::Image(picture) => image(picture),
    }
}

fn tool_use(call: &ToolUse) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
}

fn tool_result(result: ToolResult<'_>) -> Value {
    object([
        ("type", "tool_result".into()),
        ("tool_use_id", result.id.into()),
        ("is_error", result.is_error.into()),
        ("content", [text(result.text)].into_iter().chain(result.images.into_iter().map(image)).collect()),
    ])
}
