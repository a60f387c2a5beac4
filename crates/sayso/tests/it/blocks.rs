//! The parts of the library that only Rust has: the bindings reach the Guard by other methods.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sayso::Ran;
use sayso::envelope::{Block, ToolUse};
use serde_json::json;

use crate::{INJECTION, setup};

#[test]
fn an_async_tool_runs_only_if_allowed_and_its_result_is_scanned() {
    let test = setup("");
    let mut ran = Vec::new();
    let mut run = |name: &str, arguments| {
        let call = ToolUse { id: name.into(), name: name.into(), arguments };
        let running = pin!(test.chat.run_async(&call, async |_| {
            ran.push(name.to_owned());
            Ok::<_, String>(INJECTION.to_owned())
        }));
        let Poll::Ready(outcome) = running.poll(&mut Context::from_waker(Waker::noop())) else { panic!("it waited") };
        outcome.unwrap()
    };
    assert!(matches!(run("send_email", json!({ "to": "dana@partner.example" })), Ran::Ask(_)));
    let Ran::Result(result) = run("get_note", json!({})) else { panic!("a read was asked about") };
    assert!(json!(result).to_string().contains(sayso::MARKER));
    assert_eq!(ran, ["get_note"]);
}

#[test]
fn a_step_that_reads_untrusted_text_keeps_only_tools_that_read() {
    let guard = setup("").guard;
    let tools = [json!({ "name": "get_note" }), json!({ "name": "send_email" })];
    assert_eq!(guard.scope_tools(&[Block::user("Hello")], &tools), tools);
    assert_eq!(guard.scope_tools(&[Block::tool_result("1", "Hello")], &tools), tools[..1]);
}
