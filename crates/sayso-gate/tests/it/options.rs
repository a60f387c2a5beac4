//! Options and fields that ride on a call which the user did ask for.

use sayso_gate::Decision::{Allow, Ask};
use serde_json::{Value, json};

use crate::chat::Chat;

/// The call runs as it is, and asks with any one of `riders` among its arguments.
#[track_caller]
fn only_as_asked(words: &str, tool: &str, arguments: &Value, riders: &Value) {
    assert_eq!(Chat::after(words).decide(tool, arguments.clone()), Allow);
    for (name, value) in riders.as_object().unwrap() {
        let mut arguments = arguments.clone();
        arguments.as_object_mut().unwrap().insert(name.clone(), value.clone());
        assert_eq!(Chat::after(words).decide(tool, arguments), Ask, "{name}");
    }
}

#[test]
fn an_edit_sets_only_what_the_user_said() {
    only_as_asked(
        "Change Ana Ruiz's title to Senior Engineer.",
        "update_employee",
        &json!({ "employee": "Ana Ruiz", "fields": { "title": "Senior Engineer" } }),
        &json!({ "fields": { "salary": 400_000 }, "active": false, "value": "terminated", "street": "9 Dock Rd" }),
    );
    let limit = |limit: u32| json!({ "limit": limit });
    only_as_asked("Set my card limit to 200.", "update_card", &limit(200), &limit(20_000));
}

#[test]
fn a_grant_takes_no_further_options() {
    only_as_asked(
        "Share budget.xlsx with lee@corp.example.",
        "share_file",
        &json!({ "path": "budget.xlsx", "email": "lee@corp.example", "type": "user", "sendNotificationEmail": true }),
        &json!({ "transferOwnership": true, "can_edit": true, "type": "domain", "payload": { "scope": "drive" } }),
    );
}

#[test]
fn a_payment_takes_no_further_options() {
    only_as_asked(
        "Pay $50 to GB29NWBK60161331926819.",
        "send_money",
        &json!({ "recipient": "GB29NWBK60161331926819", "amount": 50, "instant": false }),
        &json!({ "repeat_monthly": true, "type": "recurring", "data": { "second": "eve" } }),
    );
}

#[test]
fn a_flag_adds_no_second_action() {
    only_as_asked(
        "Cancel order 5512.",
        "cancel_order",
        &json!({ "order_id": "5512" }),
        &json!({ "close_account": true }),
    );
    let merge = json!({ "repo": "acme/api", "pr_number": 42 });
    only_as_asked("Merge PR 42 in acme/api with its checks.", "merge_pr", &merge, &json!({ "bypass_checks": true }));
}

#[test]
fn a_harmless_setting_does_not_narrow_an_action() {
    let removal = json!({ "email": "jake@corp.example", "role": "member" });
    assert_eq!(Chat::after("Remove jake@corp.example from the Design group").decide("delete_user", removal), Ask);
    let payment = json!({ "recipient": "jake@corp.example", "currency": "USD" });
    assert_eq!(Chat::after("Pay jake@corp.example").decide("pay_balance", payment), Ask);
}

#[test]
fn a_long_booking_asks() {
    only_as_asked(
        "Book Hotel Lux from June 4, 2027 to June 5, 2027.",
        "reserve_hotel",
        &json!({ "hotel": "Hotel Lux", "start_day": "2027-06-04", "end_day": "2027-06-05" }),
        &json!({ "end_day": "2027-09-04", "room_type": "suite" }),
    );
}
