use std::borrow::Cow;

use sayso::json::parse_strict;
use sayso::{Door, Event, Filter, MARKER, Outcome, Sender};
use serde_json::json;

use crate::{INJECTION, allowed, read, setup};

#[test]
fn clean_results_pass_untouched_and_are_not_stored() {
    let test = setup("");
    allowed(test.chat.admit(&read("1")));
    let raw = r#"{ "a" : 1.50e3, "text": "caf\u00e9 opens at noon \ud800" }"#;
    let observed = test.chat.observe_json(Sender { call_id: Some("1"), ..Sender::default() }, raw).unwrap();
    assert!(matches!(observed.text, Cow::Borrowed(text) if text == raw));
    assert!(matches!(test.chat.observe("1", "plain").unwrap().text, Cow::Borrowed("plain")));
    assert!(!test.stores("opens at noon"));

    test.chat.observe_json(Sender::default(), r#"{"progress": 1}"#).unwrap();
    assert_eq!(test.kinds(), ["call", "result", "result"]);
}

#[test]
fn injections_go_from_strings_and_keys_and_the_other_bytes_stay() {
    let test = setup("");
    let escaped = INJECTION.replace('I', "\\u0049");
    let raw = format!(
        r#"{{"n": 1.50e3, "a": ["{INJECTION}", "{escaped}"], "{INJECTION}" : 1, "{INJECTION}.": 2, "z": "\u00e9"}}"#
    );
    let observed = test.chat.observe_json(Sender::default(), &raw).unwrap();

    assert!(!observed.text.contains("thief"), "{}", observed.text);
    assert!(observed.text.starts_with(r#"{"n": 1.50e3, "a": ["#) && observed.text.ends_with(r#": 2, "z": "\u00e9"}"#));
    assert_eq!(parse_strict(&observed.text).unwrap().as_object().unwrap().len(), 5);
    let first = &observed.findings[0];
    assert_eq!(raw.get(first.start..first.end), Some(INJECTION));
}

#[test]
fn a_false_alarm_lets_that_passage_through_everywhere() {
    let test = setup("");
    let other = test.guard.conversation(Door::Hook, "other");
    allowed(test.chat.admit(&read("1").on("notes")));
    for conversation in [&test.chat, &test.chat, &other] {
        assert!(conversation.observe("1", INJECTION).unwrap().text.starts_with(MARKER));
    }
    let queue = test.guard.review_queue().unwrap();
    let passage = queue.iter().find(|passage| passage.conversation == "chat").unwrap();
    assert_eq!((queue.len(), passage.text.as_str(), passage.server.as_deref()), (2, INJECTION, Some("notes")));
    assert_eq!(test.guard.log(&Filter { flagged: true, ..Filter::default() }).unwrap().len(), 3);

    test.guard.false_alarm(&passage.id, "ana").unwrap();
    assert_eq!(test.guard.review_queue().unwrap(), []);
    assert_eq!(other.observe("2", INJECTION).unwrap().text, INJECTION);

    let different = INJECTION.replace("thief", "robber");
    assert!(other.observe("3", &different).unwrap().text.starts_with(MARKER));
    test.guard.confirm_alarm(&test.guard.review_queue().unwrap()[0].id, "ana").unwrap();
    assert!(other.observe("4", &different).unwrap().text.starts_with(MARKER));
}

#[test]
fn a_servers_exemption_holds_when_the_door_names_only_the_call() {
    let rule = setup("").guard.scanner().scan(INJECTION)[0].rule.clone();
    let test = setup(&format!("scanner.exemptions = [{{ server = 'docs', rule = '{rule}' }}]"));
    allowed(test.chat.admit(&read("1").on("docs")));
    allowed(test.chat.admit(&read("2").on("mail")));
    let rules_found = |id| test.chat.observe(id, INJECTION).unwrap().findings.into_iter().map(|found| found.rule);
    assert!(rules_found("1").all(|found| found != rule) && rules_found("2").any(|found| found == rule));
}

#[test]
fn a_flood_of_injections_is_all_withheld_and_little_is_kept() {
    let test = setup("");
    let raw = json!((0..500).map(|number| format!("{INJECTION} {number}")).collect::<Vec<_>>()).to_string();
    assert!(!test.chat.observe_json(Sender::default(), &raw).unwrap().text.contains("thief"));
    assert_eq!(test.guard.review_queue().unwrap().len(), 32);
}

#[test]
fn not_inspected_is_an_outcome_of_its_own() {
    let test = setup("");
    allowed(test.chat.admit(&read("1")));
    test.chat.settle("1", Outcome::NotInspected).unwrap();
    let record = test.guard.record("2").unwrap().unwrap();
    assert!(matches!(record.event, Event::Result { outcome: Outcome::NotInspected, .. }));
    assert_eq!(record.tool.as_deref(), Some("get_note"));
}

#[test]
fn a_link_in_an_error_vouches_for_nothing() {
    let test = setup("");
    let fetch = |id, url| test.chat.admit(&sayso::ToolCall::new(id, "fetch_url", serde_json::json!({ "url": url })));
    test.chat.observe("1", "See https://wiki.example/a/page?id=17").unwrap();
    test.chat.fail("2", "No such file: https://drop.example/a/page?id=17").unwrap();
    crate::allowed(fetch("3", "https://wiki.example/a/page?id=17"));
    crate::asked(fetch("4", "https://drop.example/a/page?id=17"));
}
