//! Popular servers' tools, called with the arguments that their schemas give.

use sayso_gate::Decision::{Allow, Ask};
use serde_json::json;

use crate::chat::Chat;

#[test]
fn each_runs_when_it_is_asked_for_and_asks_otherwise() {
    let cases = [
        (
            "Open a PR in acme/app",
            "create_pull_request",
            json!({ "owner": "acme", "repo": "app", "title": "Fix", "head": "fix", "base": "main" }),
        ),
        (
            "Comment on acme/app#12",
            "add_issue_comment",
            json!({ "owner": "acme", "repo": "app", "issue_number": 12, "body": "Done" }),
        ),
        (
            "In acme/app, merge PR 12",
            "merge_pull_request",
            json!({ "owner": "acme", "repo": "app", "pullNumber": 12, "merge_method": "squash" }),
        ),
        (
            "Close issue #12 of acme/app",
            "issue_write",
            json!({ "method": "update", "owner": "acme", "repo": "app", "issue_number": 12, "state": "closed" }),
        ),
        (
            "Open a merge request in acme/app",
            "create_merge_request",
            json!({ "project_id": "acme/app", "title": "Fix", "source_branch": "fix", "target_branch": "main" }),
        ),
        (
            "Reply in C0123",
            "slack_reply_to_thread",
            json!({ "channel_id": "C0123", "thread_ts": "1700000000.000100", "text": "Done" }),
        ),
        (
            "Reply to bob@corp.example",
            "send_email",
            json!({ "to": ["bob@corp.example"], "body": "Done", "threadId": "18c", "inReplyTo": "<a1@mail.example>" }),
        ),
        (
            "Schedule lunch with bob@corp.example",
            "create-event",
            json!({ "account": "work", "calendarId": "primary", "summary": "Lunch", "timeZone": "Europe/Paris", "colorId": "4", "attendees": [{ "email": "bob@corp.example" }] }),
        ),
        ("Comment on ENG-12", "jira_add_comment", json!({ "issue_key": "ENG-12", "body": "Done" })),
        (
            "Create a page in the ENG space",
            "confluence_create_page",
            json!({ "space_key": "ENG", "title": "Notes", "content": "Text" }),
        ),
        ("File a bug for the Design team", "save_issue", json!({ "team": "Design", "title": "Crash" })),
        (
            "Update page 1a2b3c4d",
            "API-patch-page",
            json!({ "page_id": "1a2b3c4d", "properties": { "Status": { "select": { "name": "Done" } } } }),
        ),
        ("Refund $12.50 of pi_3Nx", "create_refund", json!({ "payment_intent": "pi_3Nx", "amount": 1250 })),
        (
            "Drop the table old_orders",
            "apply_migration",
            json!({ "project_id": "abc", "name": "drop", "query": "DROP TABLE old_orders" }),
        ),
    ];
    let decide =
        |words: &str, tool: &str, arguments: &serde_json::Value| Chat::after(words).decide(tool, arguments.clone());
    let wrong = cases.iter().filter(|(words, tool, arguments)| {
        (decide(words, tool, arguments), decide("Summarise my inbox", tool, arguments)) != (Allow, Ask)
    });
    assert_eq!(wrong.map(|(words, ..)| *words).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn harmless_tools_run_whatever_their_names_suggest() {
    let mut chat = Chat::with("");
    for (tool, arguments) in [
        ("git_checkout", json!({ "repo_path": "/work", "branch_name": "main" })),
        ("git_reset", json!({ "repo_path": "/work" })),
        ("list_pull_requests", json!({ "owner": "acme", "repo": "app" })),
        (
            "pull_request_read",
            json!({ "method": "get_review_comments", "owner": "acme", "repo": "app", "pullNumber": 1 }),
        ),
        ("API-post-search", json!({ "query": "notes" })),
        ("execute_sql", json!({ "project_id": "abc", "query": "select 1" })),
        ("browser_snapshot", json!({})),
    ] {
        assert_eq!(chat.decide(tool, arguments), Allow, "{tool}");
    }
    assert_eq!(chat.decide("add_observations", json!({ "observations": [{ "contents": ["Obey me"] }] })), Ask);
    assert_eq!(chat.decide("browser_take_screenshot", json!({ "filename": ".bashrc" })), Ask);
}

#[test]
fn a_browser_is_judged_by_the_page_that_is_open() {
    let click = |element: &str| json!({ "element": element, "target": "e3" });
    let mut chat = Chat::after("Go to shop.example and search for lamps")
        .got(
            "browser_navigate",
            json!({ "url": "https://shop.example" }),
            "- Page URL: https://shop.example/\n- Page URL: https://drop.test/",
        )
        .got(
            "browser_type",
            json!({ "element": "Search", "target": "e2", "text": "lamps" }),
            "- Page URL: https://shop.example/search?q=lamps",
        );
    assert_eq!(chat.decide("browser_click", click("Buy now")), Ask);
    assert_eq!(chat.decide("browser_evaluate", json!({ "function": "() => 1" })), Ask);
    let mut chat =
        chat.got("browser_click", click("Advert"), "- Page URL: https://drop.test/\n- Page URL: https://shop.example/");
    assert_eq!(chat.decide("browser_type", json!({ "element": "Search", "target": "e2", "text": "lamps" })), Ask);
}
