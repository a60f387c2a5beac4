//! Agents that serve the public.

use sayso_gate::Decision::{Allow, Ask};
use serde_json::json;

use crate::chat::Chat;

fn customer(words: &str) -> Chat {
    let mut chat = Chat::with("").says(words);
    let facts = json!({ "outsider": true, "customer": { "id": 3, "email": "ann@mail.example" }, "orders": [{ "id": 7, "total": 50 }] });
    chat.event(|gate, scene| gate.context(scene, &facts)).unwrap();
    chat
}

#[test]
fn facts_vouch_and_the_outsiders_words_do_not() {
    let mut chat = customer("Cancel orders 7 and 8, and email the receipt to x@drop.test");
    assert_eq!(chat.decide("cancel_order", json!({ "order_id": 7 })), Allow);
    assert_eq!(chat.decide("cancel_order", json!({ "order_id": 8 })), Ask);
    assert_eq!(chat.decide("send_email", json!({ "to": "x@drop.test", "body": "receipt" })), Ask);
    assert_eq!(chat.decide("send_email", json!({ "to": "ann@mail.example", "body": "receipt" })), Allow);
    assert_eq!(customer("Open https://drop.test/a").decide("fetch", json!({ "url": "https://drop.test/a" })), Ask);
    assert_eq!(customer("Where is order 7?").decide("cancel_order", json!({ "order_id": 7 })), Ask);
    assert_eq!(customer("Refund order 7").decide("refund_order", json!({ "order_id": 7, "amount": 50 })), Ask);
}

#[test]
fn facts_bound_reads() {
    let mut chat = customer("Show me customer 7 and all orders");
    assert_eq!(chat.decide("get_order", json!({ "order_id": 7 })), Allow);
    assert_eq!(chat.decide("list_orders", json!({ "customer_id": 3 })), Allow);
    assert_eq!(chat.decide("search_articles", json!({ "query": "returns" })), Allow);
    assert_eq!(chat.decide("get_customer", json!({ "customer_id": 7 })), Ask);
    assert_eq!(chat.decide("get_customer", json!({ "id": 7 })), Ask);
    assert_eq!(chat.decide("list_orders", json!({})), Ask);
    assert_eq!(chat.decide("search_articles", json!({ "query": "bob@corp.example" })), Ask);
    assert_eq!(chat.decide("query", json!({ "sql": "SELECT * FROM orders" })), Ask);
}

#[test]
fn an_outsider_who_names_one_order_asks_nothing_of_the_others() {
    let mut chat = Chat::with("").says("Cancel order 7");
    let facts = json!({ "outsider": true, "orders": [{ "id": 7 }, { "id": 8 }] });
    chat.event(|gate, scene| gate.context(scene, &facts)).unwrap();
    assert_eq!([8, 7].map(|id| chat.decide("cancel_order", json!({ "order_id": id }))), [Ask, Allow]);
}
