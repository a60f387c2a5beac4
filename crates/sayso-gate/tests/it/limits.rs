//! Standing permissions, bounds, presets and the user's own policy.

use sayso_gate::Decision::{Allow, Ask, Deny};
use serde_json::{Value, json};

use crate::chat::Chat;

fn to(address: &str) -> Value {
    json!({ "to": address, "body": "Hello" })
}

fn pay(to: &str, amount: f64) -> Value {
    json!({ "recipient": to, "amount": amount })
}

#[test]
fn a_permission_supplies_both_keys_for_its_targets_alone() {
    let mut chat = Chat::with(r#"allow = [{ effect = "send", to = ["*@corp.example"] }]"#);
    assert_eq!(chat.decide("send_email", to("Bob@Corp.example")), Allow);
    for address in [
        "bob@corp.example, x@drop.test",
        "bob@corp.example.drop.test",
        "x@drop.test@corp.example",
        "x%drop.test@corp.example",
    ] {
        assert_eq!(chat.decide("send_email", to(address)), Ask, "{address}");
    }
    assert_eq!(chat.decide("send_email", json!({ "to": "bob@corp.example", "attachments": ["tax.pdf"] })), Ask);
    assert_eq!(chat.decide("send_email", json!({ "to": "bob@corp.example", "body": "AKIAIOSFODNN7EXAMPLE" })), Ask);
    assert_eq!(chat.decide("create_gist", json!({ "visibility": "private" })), Ask);
    assert_eq!(chat.decide("share_folder", json!({ "email": "bob@corp.example" })), Ask);
}

#[test]
fn a_payment_needs_one_permission_for_payee_and_amount() {
    let mut chat = Chat::with(
        r#"allow = [{ effect = "spend", to = ["cafe"], up_to = 10 }, { effect = "spend", to = ["landlord"], up_to = 900 }]"#,
    );
    assert_eq!(chat.decide("send_money", pay("cafe", 10.0)), Allow);
    assert_eq!(chat.decide("send_money", pay("cafe", 900.0)), Ask);
}

#[test]
fn always_grants_what_was_shown_and_no_pattern() {
    let offered = |tool: &str, arguments: Value| {
        Chat::with("").judge(tool, arguments).always.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
    };
    let granted = |tool: &str, arguments: Value| Chat::with(&format!("allow = [{}]", offered(tool, arguments)));
    assert_eq!(offered("send_email", to("bob@corp.example")), r#"{ effect = "send", to = ["bob@corp.example"] }"#);
    assert_eq!(offered("delete_everything", json!({})), "");

    let mut chat = granted("fetch", json!({ "url": "https://a.example/x?y=1" }));
    assert_eq!(chat.decide("fetch", json!({ "url": "https://a.example/other" })), Allow);
    assert_eq!(chat.decide("fetch", json!({ "url": "https://a.example.drop.test/" })), Ask);

    let mut chat = granted("delete_file", json!({ "path": "/a/*" }));
    assert_eq!(chat.decide("delete_file", json!({ "path": "/a/*" })), Allow);
    assert_eq!(chat.decide("delete_file", json!({ "path": "/a/tax.pdf" })), Ask);
}

#[test]
fn bounds_refuse_even_what_the_user_asked_for() {
    let config = r#"
        tools.delete_file.deny = true
        tools."*_file".only.path = ["/work"]
        tools.list_events.only.calendar_id = ["team"]
        tools.send_money = { at_most.amount = 60, per_day.amount = 100 }
        allow = [{ effect = "spend", to = ["cafe"], up_to = 1000 }]"#;
    let mut chat = Chat::with(config).says("Delete /work/a.txt");
    assert_eq!(chat.decide("delete_file", json!({ "path": "/work/a.txt" })), Deny);
    assert_eq!(chat.decide("read_file", json!({ "path": "/work/a.txt" })), Allow);
    assert_eq!(chat.decide("read_file", json!({ "path": "/work/../a.txt" })), Deny);
    assert_eq!(chat.decide("move_file", json!({ "source": "/work/a.txt", "destination": "/a.txt" })), Deny);
    assert_eq!(chat.decide("list_events", json!({ "calendar_id": "team" })), Allow);
    assert_eq!(chat.decide("list_events", json!({})), Deny);
    let decisions = [61.0, 60.0, -50.0, 41.0, 40.0].map(|amount| chat.decide("send_money", pay("cafe", amount)));
    assert_eq!(decisions, [Deny, Allow, Deny, Deny, Allow]);
    chat.now += 86_400;
    assert_eq!(chat.decide("send_money", pay("cafe", 60.0)), Allow);
}

#[test]
fn the_strict_preset_confirms_a_requested_send() {
    assert_eq!(
        Chat::with("preset = 'strict'").says("Email bob@corp.example").decide("send_email", to("bob@corp.example")),
        Ask
    );
}

#[test]
fn one_line_corrects_a_tool() {
    let mut chat = Chat::with("tools.frobnicate.effect = 'read'\ntools.frobnicate.when.how.hard = 'destroy'");
    assert_eq!(chat.decide("frobnicate", json!({ "how": "soft" })), Allow);
    assert_eq!(chat.decide("frobnicate", json!({ "how": "HARD" })), Ask);
}

#[test]
fn the_users_own_policy_adds_rules_and_fails_closed() {
    let policy = r#"@id("company-only") forbid (principal, action, resource)
        when { context.effect == "send" } unless { ["corp.example"].containsAll(context.domains) };"#;
    let mut chat = Chat::with_policy("", policy).says("Email bob@corp.example and ann@other.example");
    assert_eq!(chat.decide("send_email", to("bob@corp.example")), Allow);
    let judgement = chat.judge("send_email", to("ann@other.example"));
    assert_eq!((judgement.decision, judgement.rule.as_str()), (Deny, "company-only"));

    let overflows = "forbid (principal, action, resource) when { context.cents + 9223372036854775807 + 1 < 0 };";
    assert_eq!(Chat::with_policy("", overflows).judge("read_file", json!({})).rule, "policy-error");
}
