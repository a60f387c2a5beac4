//! Gemini `generateContent`.

use serde_json::{Value, json};

use super::{Body, Format, MADE_UP_ID, Provider, Reply, arguments_object, id_or_made_up, object, text_at};
use crate::tools::from_mcp;
use crate::turns::{Item, ToolResult, Turn};
use crate::{Error, Image, ToolUse};

const PROVIDER: Provider = Provider::Gemini;

/// The API wants a signature on the first call of a turn, and takes this one for a call that it did not write.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// Where a candidate shows that the provider searched, fetched or ran code.
const HOSTED_TOOL_TRACES: [&str; 4] =
    ["groundingMetadata", "grounding_metadata", "urlContextMetadata", "url_context_metadata"];
const HOSTED_TOOL_PARTS: [&str; 4] = ["codeExecutionResult", "code_execution_result", "toolResponse", "tool_response"];

pub(super) struct GenerateContent;

impl Format for GenerateContent {
    fn write(&self, turns: Vec<Turn<'_>>) -> Result<Body, Error> {
        let (mut system, mut contents) = (Vec::new(), Vec::new());
        for turn in turns {
            let (role, parts): (_, Vec<Value>) = match turn {
                Turn::Instruction(instruction) => {
                    system.push(text(instruction));
                    continue;
                }
                Turn::User(items) => ("user", items.into_iter().map(item).collect()),
                Turn::Replay(native) => ("model", native.items.clone()),
                Turn::Model { text: said, calls } => {
                    let said = (!said.is_empty()).then(|| text(said));
                    let calls = calls.iter().enumerate().map(|(index, call)| function_call(call, index == 0));
                    ("model", said.into_iter().chain(calls).collect())
                }
                Turn::Results(results) => ("user", results.into_iter().map(function_response).collect()),
            };
            contents.push(object([("role", role.into()), ("parts", parts.into())]));
        }
        let system = (!system.is_empty()).then(|| ("systemInstruction".to_owned(), object([("parts", system.into())])));
        Ok(system.into_iter().chain([("contents".to_owned(), contents.into())]).collect())
    }

    fn write_tools(&self, tools: &[Value]) -> Value {
        let (mut functions, mut others) = (Vec::new(), Vec::new());
        for tool in tools {
            match from_mcp(tool, "parametersJsonSchema") {
                Some(function) => functions.push(function.into()),
                None if tool.get("name").is_some() => functions.push(tool.clone()),
                None => others.push(tool.clone()),
            }
        }
        let functions = (!functions.is_empty()).then(|| object([("functionDeclarations", functions.into())]));
        functions.into_iter().chain(others).collect()
    }

    fn read_reply(&self, response: Value) -> Result<Reply, Error> {
        // The SDKs do not join a stream, so a list of its chunks is a reply too.
        let mut chunks = match response {
            Value::Array(chunks) => chunks,
            whole => vec![whole],
        };
        let mut candidates = chunks.iter_mut().filter_map(|chunk| chunk.pointer_mut("/candidates/0")).peekable();
        candidates.peek().ok_or_else(|| PROVIDER.not_a_reply("it has no candidate"))?;
        let mut reply = Reply::default();
        for candidate in candidates {
            reply.used_hosted_tool |= field(candidate, &HOSTED_TOOL_TRACES).is_some();
            // A candidate that was cut off or blocked has no parts.
            reply.items.extend(PROVIDER.take_list(candidate, "/content/parts").unwrap_or_default());
        }
        reply.items.retain(|part| *part != json!({"text": ""}));
        for part in &reply.items {
            reply.used_hosted_tool |= field(part, &HOSTED_TOOL_PARTS).is_some();
            if let Some(call) = field(part, &["functionCall", "function_call"]) {
                reply.calls.push(ToolUse {
                    id: id_or_made_up(text_at(call, "id"))?,
                    name: PROVIDER.call_field(call, "name")?,
                    arguments: field(call, &["args"]).cloned().unwrap_or_else(|| json!({})),
                });
            } else if part.get("thought") != Some(&Value::Bool(true)) {
                reply.text.push_str(text_at(part, "text"));
            }
        }
        Ok(reply)
    }

    /// The SDKs take everything but `contents` inside `config`.
    fn sdk_arguments(&self, mut body: Body) -> Body {
        let contents = body.shift_remove("contents").unwrap_or_default();
        Body::from_iter([("contents".into(), contents), ("config".into(), body.into())])
    }
}

/// The first of `keys` that is set. The API reads both spellings of a name, and the Python SDK writes either.
fn field<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().find_map(|key| object.get(key).filter(|value| !value.is_null()))
}

fn text(text: String) -> Value {
    object([("text", text.into())])
}

fn image(image: &Image) -> Value {
    match image {
        Image::Inline { media_type, data } => json!({"inlineData": {"mimeType": media_type, "data": data}}),
        Image::Url(url) => json!({"fileData": {"fileUri": url}}),
    }
}

fn item(item: Item<'_>) -> Value {
    match item {
        Item::Text(words) => text(words),
        Item::Image(picture) => image(picture),
    }
}

/// What pairs a call with its response.
fn identity(id: &str, name: &str) -> Body {
    let id = (!id.starts_with(MADE_UP_ID)).then(|| ("id".to_owned(), id.into()));
    id.into_iter().chain([("name".to_owned(), name.into())]).collect()
}

fn function_call(call: &ToolUse, first: bool) -> Value {
    let mut function = identity(&call.id, &call.name);
    function.insert("args".into(), arguments_object(call));
    if first {
        json!({"functionCall": function, "thoughtSignature": UNSIGNED})
    } else {
        json!({"functionCall": function})
    }
}

fn function_response(result: ToolResult<'_>) -> Value {
    let mut function = identity(result.id, result.call.map_or("", |call| &call.name));
    let outcome = if result.is_error { "error" } else { "output" };
    function.insert("response".into(), object([(outcome, result.text.into())]));
    if !result.images.is_empty() {
        function.insert("parts".into(), result.images.into_iter().map(image).collect());
    }
    object([("functionResponse", function.into())])
}
