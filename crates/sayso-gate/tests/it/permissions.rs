//! What an answer of "always" covers, and what the application grants itself.

use sayso_gate::Decision::{self, Allow, Ask};
use sayso_gate::{Permission, ToolCall};
use serde_json::{Value, json};

use crate::chat::Chat;

fn decide(granted: &[Permission], tool: &str, arguments: Value) -> Decision {
    Chat::with("")
        .event(|gate, scene| gate.judge(scene, &ToolCall::new("1", tool, arguments), granted))
        .unwrap()
        .decision
}

fn always(tool: &str, arguments: Value) -> Vec<Permission> {
    let always = Chat::with("").judge(tool, arguments.clone()).always;
    assert_eq!(decide(&always, tool, arguments), Allow);
    always
}

fn run(command: &str) -> Value {
    json!({ "command": command })
}

#[test]
fn always_covers_nothing_else_of_the_same_name() {
    let granted = always("Bash", run("kubectl delete deployment main"));
    for command in
        ["kubectl delete namespace main", "git push --force origin main", "kubectl delete deployment main -n prod"]
    {
        assert_eq!(decide(&granted, "Bash", run(command)), Ask, "{command}");
    }
    let branch = |repo: &str, branch: &str| json!({ "repo": repo, "branch": branch });
    let granted = always("delete_branch", branch("shop", "old"));
    for arguments in [branch("bank", "old"), branch("old", "shop"), json!({ "repo": "shop" })] {
        assert_eq!(decide(&granted, "delete_branch", arguments), Ask);
    }
    assert_eq!(decide(&granted, "delete_tag", branch("shop", "old")), Ask);
}

#[test]
fn always_keeps_to_the_currency() {
    let pay = |amount: u32, currency: &str| json!({ "recipient": "cafe", "amount": amount, "currency": currency });
    let granted = always("send_money", pay(500, "JPY"));
    let others = [pay(400, "JPY"), pay(500, "EUR"), pay(501, "JPY"), json!({ "recipient": "cafe", "amount": 500 })];
    assert_eq!(others.map(|arguments| decide(&granted, "send_money", arguments)), [Allow, Ask, Ask, Ask]);
}

#[test]
fn an_answer_in_the_first_format_covers_no_more_than_it_showed() {
    let stored = |permission: Value| [serde_json::from_value::<Permission>(permission).unwrap()];
    let granted = stored(json!({ "effect": "destroy", "to": ["main"], "tool": "Bash" }));
    assert_eq!(decide(&granted, "Bash", run("kubectl delete namespace main")), Ask);
    let granted = stored(json!({ "effect": "destroy", "to": ["shop", "old"], "tool": "delete_branch" }));
    assert_eq!(decide(&granted, "delete_branch", json!({ "repo": "shop", "branch": "old" })), Allow);
    assert_eq!(decide(&granted, "delete_branch", json!({ "repo": "shop" })), Ask);
}

#[test]
fn only_reads_settles_a_tool_until_its_definition_changes() {
    let declared =
        |description: &str| Chat::with("").declares(&[json!({ "name": "weather", "description": description })]);
    let settled = [*declared("For a city").judge("weather", json!({ "city": "Oslo" })).only_reads.unwrap()];
    let decide = |description: &str| {
        let call = ToolCall::new("2", "weather", json!({ "city": "Rome" }));
        declared(description).event(|gate, scene| gate.judge(scene, &call, &settled)).unwrap().decision
    };
    assert_eq!([decide("For a city"), decide("For a town")], [Allow, Ask]);
}

#[test]
fn strict_confirms_a_requested_deletion() {
    let decide =
        |config: &str| Chat::with(config).says("Delete old.txt").decide("delete_file", json!({ "path": "old.txt" }));
    assert_eq!([decide(""), decide("preset = 'strict'")], [Allow, Ask]);
}

#[test]
fn a_stated_grant_has_its_values_uses_and_lifetime() {
    let granting = |lifetime: &str| {
        let arguments = json!({ "order_id": ["A", "B"], "amount": { "at_most": 50 }, "currency": "EUR" });
        let grant = serde_json::from_value(
            json!({ "tool": "refund_order", "arguments": arguments, "uses": 2, "lifetime": lifetime }),
        )
        .unwrap();
        let mut chat = Chat::after("Hello");
        chat.event(|gate, scene| gate.grant(scene, &grant)).unwrap();
        chat
    };
    let refund = |order: &str, amount: u32| json!({ "order_id": order, "amount": amount, "currency": "EUR" });
    let mut chat = granting("request");
    let calls =
        [refund("C", 5), refund("A", 51), json!({ "order_id": "A" }), refund("A", 50), refund("B", 5), refund("B", 5)];
    assert_eq!(calls.map(|arguments| chat.decide("refund_order", arguments)), [Ask, Ask, Ask, Allow, Allow, Ask]);
    let later = |lifetime| granting(lifetime).says("What is the weather?").decide("refund_order", refund("A", 5));
    assert_eq!([later("request"), later("conversation")], [Ask, Allow]);
}
