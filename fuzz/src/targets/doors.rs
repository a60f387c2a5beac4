//! MCP messages and hook events: what sayso reads must be what a JSON library reads.

use sayso_hosts::Prompt;
use serde_json::{Value, json};

use crate::event::Event;
use crate::wire::{Frame, Kind, Message, ambiguity, headers};
use crate::{Host, tool};

pub fn mcp(line: &str) {
    let frame = |limit| {
        let (mut frame, (head, tail)) = (Frame::new(limit), super::halves(line));
        frame.push(head);
        frame.push(tail);
        frame.parse().0
    };
    assert!(line.is_empty() || matches!(frame(line.len() - 1)[..], [Err(_)]), "a message passes its limit");
    frame(usize::MAX).into_iter().flatten().for_each(check_message);
}

fn check_message(message: Message) {
    assert!(!message.text().contains(['\n', '\r']), "a server could read two lines");
    // Lone surrogates, huge exponents and deep nesting are passed on, though serde_json refuses them.
    let Ok(whole) = serde_json::from_str::<Value>(message.text()) else { return };
    let read = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    let body = match message.kind() {
        Kind::Request | Kind::Notification => "params",
        Kind::Result => "result",
        Kind::Error => "error",
    };
    assert_eq!(message.method(), whole["method"].as_str().unwrap_or_default());
    assert_eq!(read(message.id()), whole["id"]);
    for (key, value) in whole[body].as_object().into_iter().flatten() {
        assert_eq!(&read(message.get(&[key]).expect("a field is missed")), value);
        assert!(read(message.clone().without(&[key]).text())[body].get(key).is_none());
    }
    if let Ok(arguments) = ambiguity::arguments(&message, None) {
        assert!(
            arguments == whole[body]["arguments"] || (whole[body]["arguments"].is_null() && arguments == json!({}))
        );
    }
    let mut mirrored = headers::standard(&message);
    let _ = headers::check_standard(&mirrored, &message);
    if let Some(Ok(name)) = whole[body]["name"].as_str().map(str::parse) {
        mirrored.insert("mcp-name", name);
        let _ = headers::check_standard(&mirrored, &message);
    }

    let mut expected = whole.clone();
    (expected[body]["added"], expected["id"]) = (json!([1]), json!("new"));
    let edited = message.with(&["added"], "[1]").with_id("\"new\"");
    assert_eq!((read(edited.text()), edited.get(&["added"])), (expected, Some("[1]")));
}

pub fn hook(text: &str) {
    let prompt = Prompt::split(text);
    assert!(text.contains(prompt.inserted) && prompt.typed.len() + prompt.inserted.len() <= text.len() + 1);

    let Ok(event) = Event::parse(text) else { return };
    for host in Host::ALL {
        let _ = event.moment(event.sender(host));
        if let (Ok(call), Ok(whole)) = (tool::call(host, &event), serde_json::from_str::<Value>(text))
            && host == Host::ClaudeCode
            && event.command.is_none()
        {
            assert_eq!(call.arguments, whole["tool_input"]);
            assert!(call.server.is_some() || call.tool == whole["tool_name"]);
        }
    }
}
