//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Body, Format, Provider, Reply, arguments_object, object, parse_arguments, remove_field, text_at};
use crate::tools::from_mcp;
use crate::turns::{Item, ToolResult, Turn};
use crate::{Error, Image, ToolUse};

const PROVIDER: Provider = Provider::OpenAiResponses;

pub(super) struct Responses;

impl Format for Responses {
    fn write(&self, turns: Vec<Turn<'_>>) -> Result<Body, Error> {
        let mut input = Vec::new();
        let mut last_reply: &[Value] = &[];
        for turn in turns {
            match turn {
                Turn::Instruction(text) => input.push(message("developer", text.into())),
                Turn::User(items) => input.push(message("user", items.into_iter().map(item).collect())),
                Turn::Replay(native) => {
                    last_reply = &native.items;
                    input.extend(native.items.iter().cloned());
                }
                Turn::Model { text, calls } => {
                    input.extend((!text.is_empty()).then(|| message("assistant", text.into())));
                    input.extend(calls.iter().map(function_call));
                }
                Turn::Results(results) => {
                    let free_text = last_reply.iter().filter(|item| text_at(item, "type") == "custom_tool_call");
                    let free_text: Vec<&str> = free_text.map(|call| text_at(call, "call_id")).collect();
                    input.extend(results.into_iter().map(|result| output(free_text.contains(&result.id), result)));
                }
            }
        }
        Ok(Body::from_iter([("input".into(), input.into())]))
    }

    fn write_tools(&self, tools: &[Value]) -> Value {
        // Strict mode would make every optional argument required.
        let complete = |mut function: Body| {
            function.extend([("type".into(), "function".into()), ("strict".into(), false.into())]);
            function.into()
        };
        tools.iter().map(|tool| from_mcp(tool, "parameters").map_or_else(|| tool.clone(), complete)).collect()
    }

    fn read_reply(&self, mut response: Value) -> Result<Reply, Error> {
        let mut reply = Reply { items: PROVIDER.take_list(&mut response, "/output")?, ..Reply::default() };
        for item in &mut reply.items {
            remove_field(item, "parsed_arguments");
            let arguments = match text_at(item, "type") {
                "function_call" => parse_arguments(&PROVIDER.call_field(item, "arguments")?),
                "custom_tool_call" => text_at(item, "input").into(),
                "computer_call" | "local_shell_call" | "apply_patch_call" | "mcp_approval_request" => {
                    return Err(PROVIDER.unsupported("the result of a built-in tool in a block; offer a function"));
                }
                "message" => {
                    for part in item.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
                        remove_field(part, "parsed");
                        reply.text.extend([text_at(part, "text"), text_at(part, "refusal")]);
                    }
                    continue;
                }
                "reasoning" => continue,
                _ => {
                    reply.used_hosted_tool = true;
                    continue;
                }
            };
            let (id, name) = (PROVIDER.call_field(item, "call_id")?, PROVIDER.call_field(item, "name")?);
            reply.calls.push(ToolUse { id, name, arguments });
        }
        Ok(reply)
    }
}

fn message(role: &str, content: Value) -> Value {
    object([("role", role.into()), ("content", content)])
}

fn input_text(text: String) -> Value {
    object([("type", "input_text".into()), ("text", text.into())])
}

fn input_image(image: &Image) -> Value {
    object([("type", "input_image".into()), ("image_url", image.to_url().into()), ("detail", "auto".into())])
}

fn item(item: Item<'_>) -> Value {
    match item {
        Item::Text(text) => input_text(text),
        Item::Image(image) => input_image(image),
    }
}

fn function_call(call: &ToolUse) -> Value {
    let arguments = arguments_object(call).to_string();
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
}

fn output(of_free_text_tool: bool, result: ToolResult<'_>) -> Value {
    let kind = if of_free_text_tool { "custom_tool_call_output" } else { "function_call_output" };
    let output = if result.images.is_empty() {
        result.text.into()
    } else {
        [input_text(result.text)].into_iter().chain(result.images.into_iter().map(input_image)).collect()
    };
    object([("type", kind.into()), ("call_id", result.id.into()), ("output", output)])
}
