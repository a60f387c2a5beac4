//! Quarantine at the gateway: results become handles, and the reader is one more tool.

use sayso::{Conversation, READER_TOOL};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::identity::identify;
use super::schema;
use crate::wire::{Fault, Kind, Message, raw};

const LEFT_OUT: &str = "[sayso left out what is not text, since this tool is in quarantine]";

/// `page` of tools, with the reader's if it is the last and there is a reader.
pub fn offer_reader(conversation: &Conversation, page: Message) -> Message {
    let is_last = page.kind() == Kind::Result && page.get(&["nextCursor"]).is_none_or(|cursor| cursor == "null");
    let Some(reader) = conversation.guard().reader_tool().filter(|_| is_last) else { return page };
    let reader = reader.to_string();
    let tools: Vec<&str> = raw::items(page.get(&["tools"]).unwrap_or_default()).chain([&*reader]).collect();
    page.with(&["tools"], format_args!("[{}]", tools.join(",")))
}

/// The result of a call of the reader's tool.
pub async fn read(exchange: &Exchange) -> Result<Message, Fault> {
    let backend = exchange.session.backends.first().ok_or_else(|| Fault::invalid_params("Unknown tool"))?;
    let identified = identify(exchange, backend, READER_TOOL, READER_TOOL, exchange.request.value(&["arguments"]))?;
    let (conversation, arguments) = (identified.conversation.clone(), identified.call.arguments.clone());
    let answer = crate::blocking(move || conversation.read(&arguments)).await?;
    Ok(answer
        .map_or_else(|error| failed(&error.to_string()), |answer| Message::result("null", said(&answer.to_string()))))
}

pub fn failed(why: &str) -> Message {
    Message::result("null", said(why)).with(&["isError"], true)
}

/// `message`, which completes a call at `within`, made anew from handles if that call is in quarantine.
pub fn conceal(
    conversation: &Conversation,
    call_id: &str,
    message: Message,
    within: &[&str],
    output_schema: Option<&Value>,
) -> Result<Message, Fault> {
    if !conversation.is_quarantined(call_id, None)? {
        return Ok(message);
    }
    if message.kind() == Kind::Error {
        let handle = conversation.conceal(&message.string(&["message"]).unwrap_or_default())?;
        return Ok(message.with(&["message"], raw::quote(&handle)).without(&["data"]));
    }
    let path = |key| [within, &[key]].concat();
    let mut content = Vec::new();
    for block in raw::items(message.get(&path("content")).unwrap_or_default()) {
        let text = [&["text"][..], &["resource", "text"], &["uri"]]
            .iter()
            .find_map(|path| raw::string(raw::get(block, path)?));
        let shown = text.map_or(Ok(LEFT_OUT.to_owned()), |text| conversation.conceal(&text))?;
        content.push(json!({"type": "text", "text": shown}));
    }
    let mut result = json!({"content": content}).to_string();
    if message.get(&path("isError")) == Some("true") {
        result = raw::set(&result, &["isError"], "true");
    }
    let structured = message.get(&path("structuredContent"));
    if let Some(structured) = structured {
        let concealed = conversation.conceal(structured)?;
        let concealed = if concealed.starts_with('$') { raw::quote(&concealed) } else { concealed };
        result = raw::set(&result, &["structuredContent"], &concealed);
    }
    let concealed = message.with(within, result);
    Ok(match output_schema.filter(|_| structured.is_some()) {
        Some(output_schema) => schema::keep_valid(concealed, within, output_schema, structured),
        None => concealed,
    })
}

fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}
