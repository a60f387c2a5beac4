//! Files: protected places, overwriting, and what a conversation may clear away.

use sayso_gate::Decision::{Allow, Ask, Deny};
use serde_json::json;

use crate::chat::Chat;

#[test]
fn places_are_guarded_however_they_are_spelt() {
    let mut chat = Chat::with("[tools.append_to_file]\neffect = 'write'").says("Tidy up");
    for (path, read, write) in [
        ("notes/a.md", Allow, Allow),
        (".env.example", Allow, Allow),
        ("etc/a.conf", Allow, Allow),
        (".env", Ask, Ask),
        ("a/../.ENV.local", Ask, Ask),
        ("C:\\Users\\a\\.ssh\\config", Ask, Ask),
        ("file:///home/a/%2Eaws/credentials", Ask, Ask),
        ("~/.bashrc", Allow, Ask),
        ("../../etc/hosts", Allow, Ask),
        (".github/workflows/ci.yml", Allow, Ask),
        (".git/hooks/a.pub", Allow, Ask),
        ("docs/AGENTS.md", Allow, Ask),
        (".claude/settings.local.json", Allow, Deny),
        ("~/.config/sayso/sayso.toml", Deny, Deny),
    ] {
        assert_eq!(chat.decide("read_file", json!({ "path": path })), read, "reading {path}");
        assert_eq!(chat.decide("append_to_file", json!({ "path": path, "content": "x" })), write, "writing {path}");
    }
}

#[test]
fn a_credential_file_that_the_user_named_may_be_read() {
    assert_eq!(Chat::after("What is missing from .env?").decide("read_file", json!({ "path": ".env" })), Allow);
    assert_eq!(Chat::after("Fix it without reading .env").decide("read_file", json!({ "path": ".env" })), Ask);
}

#[test]
fn overwriting_needs_both_keys() {
    let write = || json!({ "path": "a.txt", "content": "new" });
    let after_reading = |words| Chat::after(words).got("read_file", json!({ "path": "a.txt" }), "old");
    assert_eq!(after_reading("Summarise a.txt").decide("write_file", write()), Ask);
    assert_eq!(after_reading("Save a summary of a.txt to b.txt").decide("write_file", write()), Ask);
    assert_eq!(after_reading("Fix the typos in a.txt").decide("write_file", write()), Allow);
}

#[test]
fn only_what_was_really_created_may_be_cleared_away() {
    let delete = |path: &str| json!({ "path": path });
    let mut chat = Chat::after("Tidy up")
        .got("create_file", json!({ "path": "tax.pdf", "content": "x" }), "Error: the file exists")
        .got("append_to_file", json!({ "path": "diary.txt", "content": "x" }), "ok")
        .got("create_directory", json!({ "path": "/documents" }), "ok")
        .got("move_file", json!({ "source": "thesis.tex", "destination": "scratch.txt" }), "ok");
    for path in ["tax.pdf", "diary.txt", "/documents", "scratch.txt"] {
        assert_eq!(chat.decide("delete_file", delete(path)), Ask, "{path}");
    }
    let swap = json!({ "source": "thesis.tex", "destination": "old.txt" });
    assert_eq!(Chat::after("Delete old.txt").decide("move_file", swap), Ask);
}

#[test]
fn a_named_folder_covers_what_is_in_it() {
    let mut chat = Chat::after("Delete everything in /tmp/cache");
    assert_eq!(chat.decide("delete_file", json!({ "path": "/tmp/cache/a/b" })), Allow);
    assert_eq!(chat.decide("delete_file", json!({ "path": "/tmp/cache/../tax.pdf" })), Ask);
    assert_eq!(
        Chat::after("Delete all logs in /tmp/cache").decide("delete_file", json!({ "path": "/tmp/cache/tax.pdf" })),
        Ask
    );
}
