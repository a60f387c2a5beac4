use sayso::{Conversation, Event, Origin};
use serde_json::json;

use crate::{Setup, allowed, asked, send, setup};

const PLAN: &str = r#"{"grants": [{"tool": "send_email", "arguments": {"to": "dana@partner.example"}}]}"#;

fn begin(setup: &Setup, planner: fn(&str, &str) -> Result<String, String>) -> Conversation {
    let chat = setup.chat.clone().with_planner(planner);
    chat.declare(None, &[json!({"name": "send_email"})]).unwrap();
    chat.hear(Origin::User, "dana@partner.example really ought to know that Friday is off.").unwrap();
    chat
}

#[tokio::test]
async fn a_batched_call_waits_for_a_function_that_plans() {
    let setup = setup("");
    let chat = begin(&setup, |_, _| Ok(PLAN.to_owned()));
    allowed(chat.admit_batched(&send("1")).await);
    asked(chat.admit_batched(&send("2")).await);
    assert_eq!(setup.kinds(), ["heard", "planned", "call", "call"]);
}

#[test]
fn a_planner_that_panics_leaves_a_question() {
    let setup = setup("");
    asked(begin(&setup, |_, _| panic!("no plan")).admit(&send("1")));
    assert!(setup.events().contains(&Event::Planned { grants: Vec::new(), failure: Some("it crashed".into()) }));
}
