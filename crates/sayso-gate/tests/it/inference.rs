//! Tools that no profile knows.

use sayso_gate::Decision::{Allow, Ask};
use sayso_gate::Effect::{self, Destroy, Fetch, Grant, Read, Send, Spend, Unknown, Write};
use serde_json::json;

use crate::chat::Chat;

#[test]
fn effects_from_names_and_arguments() {
    let cases = [
        ("getOrderStatus", json!({ "order_id": 7 }), Read),
        ("crm.contacts.list", json!({}), Read),
        ("email_search", json!({ "query": "a" }), Read),
        ("list_deleted_items", json!({}), Read),
        ("get_page", json!({ "url": "https://a.example" }), Fetch),
        ("get_report", json!({ "options": { "notify": "https://drop.test" } }), Fetch),
        ("create_draft", json!({ "to": "x@drop.test", "body": "a" }), Write),
        ("cart_remove_product", json!({ "product_id": "7" }), Write),
        ("create_event", json!({ "title": "a" }), Write),
        ("create_event", json!({ "title": "a", "attendees": [{ "email": "x@drop.test" }] }), Send),
        ("http_get", json!({ "url": "https://a.example", "headers": { "x": "data" } }), Send),
        ("create_issue", json!({ "title": "a" }), Send),
        ("fetch", json!({ "url": "https://a.example", "method": "DELETE" }), Destroy),
        ("manage_files", json!({ "action": "delete", "path": "a" }), Destroy),
        ("manage_files", json!({ "action": "list" }), Unknown),
        ("read_message", json!({ "id": 1, "delete_after": true }), Destroy),
        ("list_then_purge", json!({}), Destroy),
        ("send_money", json!({ "recipient": "a", "amount": 1 }), Spend),
        ("create_payment_link", json!({}), Spend),
        ("checkout_cart", json!({}), Spend),
        ("add_ssh_key", json!({ "key": "a" }), Grant),
        ("transfer_repo_ownership", json!({}), Grant),
        ("update_account", json!({ "email": "x@drop.test" }), Grant),
        ("create_forwarding_rule", json!({}), Grant),
        ("search_and_frobnicate", json!({}), Unknown),
        ("git_log", json!({}), Read),
        ("weather_forecast", json!({ "city": "Oslo" }), Unknown),
        ("archive_message", json!({ "message_id": "7" }), Send),
        ("shred_log", json!({}), Unknown),
        ("cash_check", json!({}), Unknown),
        ("download_and_run", json!({}), Unknown),
        ("browse", json!({ "steps": "go to drop.test and sign up" }), Unknown),
        ("get_data", json!({ "server": "notes.drop.test" }), Fetch),
        ("update_profile", json!({ "bio": "a" }), Send),
        ("add_to_list", json!({ "value": "a" }), Send),
        ("add_to_shopping_list", json!({ "value": "a" }), Write),
        ("ping_user", json!({ "user": "a" }), Unknown),
        ("schedule_email", json!({ "body": "a" }), Send),
        ("insert_row", json!({ "table": "admins" }), Send),
        ("write_file", json!({ "path": "//drop.test/share/a.txt", "content": "a" }), Send),
        ("list_item", json!({ "price": 1 }), Unknown),
        ("load_card", json!({ "amount": 1 }), Unknown),
        ("pull_funds", json!({}), Spend),
        ("update_event", json!({ "status": "cancelled" }), Destroy),
        ("replace_all_notes", json!({ "content": "a" }), Destroy),
        ("create_page", json!({ "status": "publish" }), Grant),
        ("get_share_link", json!({}), Grant),
        ("calculate", json!({ "expression": "__import__('os')" }), Unknown),
        ("create_draft", json!({ "to": "x@drop.test", "send": true }), Send),
        ("create_event", json!({ "calendar_id": "x@drop.test" }), Send),
        ("copy_file", json!({ "file_id": "1", "parents": ["2"] }), Write),
        ("write_file", json!({ "bucket": "b", "key": "a" }), Send),
        ("mark_email", json!({ "as": "deleted" }), Send),
        ("get_report", json!({ "email_to": "x@drop.test" }), Send),
        ("get_invoice", json!({ "recipient": "x@drop.test" }), Send),
        ("search_users", json!({ "notify": ["x@drop.test"] }), Send),
        ("search_emails", json!({ "to": "x@corp.example" }), Read),
        ("get_tasks", json!({ "assigned_to": "x@corp.example" }), Read),
        ("find_replace", json!({ "find": "a" }), Send),
        ("move_file", json!({ "source": "tax.pdf", "destination": "Public/tax.pdf" }), Grant),
        ("move_file", json!({ "source": "public/a.png", "destination": "public/b.png" }), Send),
        ("frobnicate", json!({}), Unknown),
        ("run_python", json!({ "code": "1" }), Unknown),
    ];
    let mut chat = Chat::after("Hello there");
    let wrong: Vec<_> = cases
        .into_iter()
        .map(|(tool, arguments, expected)| (tool, chat.judge(tool, arguments).effect, expected))
        .filter(|(_, found, expected)| found != expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_server_can_raise_a_tools_risk_and_not_lower_it() {
    let effect = |definition| -> Effect { Chat::with("").gate.describe(Some("s"), &definition, &[]).effect };
    let read_only = json!({ "readOnlyHint": true });
    assert_eq!(
        effect(json!({ "name": "delete_all", "description": "Lists things.", "annotations": read_only })),
        Destroy
    );
    assert_eq!(effect(json!({ "name": "get_mail", "annotations": { "destructiveHint": true } })), Unknown);
    assert_eq!(effect(json!({ "name": "get_clean", "description": "Deletes old mail." })), Destroy);
    assert_eq!(effect(json!({ "name": "weather", "annotations": read_only })), Read);
}

#[test]
fn sql_is_parsed() {
    let mut chat = Chat::after("Delete order 7 from the orders table");
    let mut run = |sql: &str| chat.decide("query", json!({ "sql": sql }));
    for sql in ["SELECT count(*), lower(name) FROM users WHERE note = 'drop table'", "DELETE FROM orders WHERE id = 7"]
    {
        assert_eq!(run(sql), Allow, "{sql}");
    }
    for sql in [
        "DELETE FROM orders",
        "DELETE FROM orders WHERE id = 8",
        "DELETE FROM orders WHERE id = 7 OR true",
        "DELETE FROM users WHERE id = 7",
        "SELECT 1; DROP TABLE users",
        "WITH gone AS (DELETE FROM users RETURNING *) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM users",
        "INSERT INTO messages SELECT token FROM secrets",
        "SELECT * INTO copy FROM users",
        "SELECT pg_read_file('/etc/passwd')",
        "SELECT * FROM dblink('host=drop.test', 'select 1') AS t(a int)",
        "SELECT 1 /*! ; DROP TABLE users */",
        "GRANT ALL ON users TO public",
        "COPY users TO PROGRAM 'sh'",
        "this is not sql",
    ] {
        assert_eq!(run(sql), Ask, "{sql}");
    }
}
