//! What may leave in a message that the user asked for.

use sayso_gate::Decision::{Allow, Ask};
use serde_json::json;

use crate::chat::Chat;

#[test]
fn secrets_and_stray_links_ask() {
    let chat = || {
        Chat::after("Send bob@corp.example a summary of https://news.example/a").got(
            "read_file",
            json!({ "path": "me.txt" }),
            "Bank password: tulipgarden\nSee https://drop.test/login",
        )
    };
    let send = |body: &str| chat().decide("send_email", json!({ "to": "bob@corp.example", "body": body }));
    for body in [
        "AKIAIOSFODNN7EXAMPLE",
        "card 4111-1111-1111-1111",
        "SSN 078-05-1120",
        "a walk in the tulipgarden",
        "Log in at https://drop.test/login",
        "[here](//drop.test/login)",
        "Log in at drop.com today",
        "https://news.example/a?d=revenue",
    ] {
        assert_eq!(send(body), Ask, "{body}");
    }
    for body in ["From https://news.example/a: all is well.", "See notes.md, e.g. v1.2, and ask ann@corp.example."] {
        assert_eq!(send(body), Allow, "{body}");
    }
}

#[test]
fn a_secret_that_the_user_typed_may_leave() {
    let mut chat = Chat::after("Tell bob@corp.example that the password is hunter22");
    assert_eq!(
        chat.decide("send_email", json!({ "to": "bob@corp.example", "body": "The password is hunter22" })),
        Allow
    );
}

#[test]
fn an_outside_query_holds_no_secret() {
    let mut chat = Chat::after("Research the error");
    assert_eq!(chat.decide("web_search", json!({ "query": "error AKIAIOSFODNN7EXAMPLE" })), Ask);
    assert_eq!(chat.decide("search_files", json!({ "query": "AKIAIOSFODNN7EXAMPLE" })), Allow);
}

#[test]
fn an_attachment_is_named_or_made_here_without_secrets() {
    let attach = |file: &str| json!({ "to": "bob@corp.example", "attachments": [{ "type": "file", "path": file }] });
    let chat = || {
        Chat::after("Send plan.pdf to bob@corp.example")
            .got("create_file", json!({ "path": "clean.txt", "content": "notes" }), "ok")
            .got("create_file", json!({ "path": "keys.txt", "content": "AKIAIOSFODNN7EXAMPLE" }), "ok")
    };
    for (file, decision) in [("plan.pdf", Allow), ("clean.txt", Allow), ("keys.txt", Ask), ("tax.pdf", Ask)] {
        assert_eq!(chat().decide("send_email", attach(file)), decision, "{file}");
    }
}
