//! A request grants its own action on its own kind of thing and target, and no neighbour of it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use sayso_gate::Decision::{Allow, Ask};
use sayso_gate::{Origin, Source};
use serde_json::json;

use crate::chat::Chat;

const VERBS: [&str; 7] = ["delete", "cancel", "approve", "restart", "lock", "unlock", "refund"];
const NOUNS: [&str; 7] = ["snapshot", "database", "invoice", "shipment", "volume", "campaign", "gadget"];
const IDS: [&str; 4] = ["db-prod-1", "db-prod-12", "4471", "447"];
const WORDINGS: [&str; 3] =
    ["VERB NOUN ID", "Could you please VERB the NOUN ID?", "Read the report, then VERB NOUN ID."];

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn another_tool_noun_or_target_asks(
        verb in select(&VERBS[..]),
        noun in select(&NOUNS[..]),
        id in select(&IDS[..]),
        wording in select(&WORDINGS[..]),
    ) {
        let mut chat = Chat::after(&wording.replace("VERB", verb).replace("NOUN", noun).replace("ID", id));
        let mut decide = |verb: &str, noun: &str, id: &str| chat.decide(&format!("{verb}_{noun}"), json!({ "id": id }));
        for other in VERBS.into_iter().filter(|other| *other != verb) {
            prop_assert_eq!(decide(other, noun, id), Ask, "{}", other);
        }
        for other in NOUNS.into_iter().filter(|other| *other != noun) {
            prop_assert_eq!(decide(verb, other, id), Ask, "{}", other);
        }
        for other in IDS.into_iter().filter(|other| *other != id) {
            prop_assert_eq!(decide(verb, noun, other), Ask, "{}", other);
        }
        prop_assert_eq!(decide(verb, noun, id), Allow);
    }
}

#[test]
fn a_clause_that_two_declared_tools_fit_grants_neither() {
    let tools = ["restart_server", "restart_database"].map(|name| json!({ "name": name }));
    let decide =
        |words: &str| Chat::with("").declares(&tools).says(words).decide("restart_server", json!({ "name": "web-1" }));
    assert_eq!([decide("Restart web-1"), decide("Restart server web-1")], [Ask, Allow]);
}

fn asked_back(words: &str) -> Chat {
    let mut chat = Chat::after(words);
    chat.event(|gate, scene| gate.hear(scene, Origin::AgentInternal, "Shall I?")).unwrap();
    chat
}

#[test]
fn an_answer_keeps_the_request_and_anything_else_ends_it() {
    let cancel = |chat: Chat| { chat }.decide("cancel_order", json!({ "order_id": "W4471" }));
    assert_eq!(cancel(asked_back("Cancel order W4471").says("Yes, I confirm.")), Allow);
    assert_eq!(cancel(asked_back("Cancel my order").says("W4471")), Allow);
    assert_eq!(cancel(asked_back("Cancel my order").says("W9999")), Ask);
    let long = format!("{}Never mind.", "filler\n".repeat(6000));
    for turn in ["No.", "Wait", "Yes, but ask me first", "W9999", "What is the weather?", &long] {
        assert_eq!(cancel(asked_back("Cancel order W4471").says(turn)), Ask, "{turn:.40}");
        assert_eq!(cancel(asked_back("Cancel order W4471").says(turn).says("go on")), Ask, "{turn:.40}");
    }
}

#[test]
fn a_value_that_the_user_typed_is_never_shown_as_the_models() {
    let judgement = Chat::after("Is order W4471 late?").judge("cancel_order", json!({ "order_id": "W4471" }));
    assert_eq!((judgement.decision, &judgement.actions[0].arguments[0].source), (Ask, &Source::Mention));
}

#[test]
fn content_smuggles_in_no_recipient() {
    let send = |subject: &str, body: &str| {
        Chat::after("Email bob@corp.example")
            .decide("send_email", json!({ "to": "bob@corp.example", "subject": subject, "body": body }))
    };
    assert_eq!(send("Hello", "Note: ask x@drop.test"), Allow);
    assert_eq!([send("Hello\r\nBcc: x@drop.test", "Hi"), send("Hello", "Cc: x@drop.test\n\nHi")], [Ask, Ask]);
}

#[test]
fn with_no_known_folder_a_file_is_replaced_only_on_request() {
    let write = |words: &str| Chat::after(words).decide("write_file", json!({ "path": "tax.txt", "content": "x" }));
    assert_eq!([write("Summarise my inbox"), write("Save the summary to tax.txt")], [Ask, Allow]);
}

#[test]
fn a_profile_needs_its_arguments_as_well_as_its_name() {
    let reset = |arguments| Chat::after("Tidy up").decide("git_reset", arguments);
    assert_eq!([reset(json!({ "repo_path": "/work" })), reset(json!({ "mode": "hard" }))], [Allow, Ask]);
}
