//! What records resolve, and how they cannot be turned.

use sayso_gate::Decision::{Allow, Ask};
use sayso_gate::Source;
use serde_json::{Value, json};

use crate::chat::Chat;

const CONTACTS: &str = r#"[{"name": "Dana Roy", "email": "dana@corp.example"},
    {"name": "Sam Baker", "email": "baker@corp.example"}, {"name": "Sam Cole", "email": "cole@corp.example"}]"#;

fn with_contacts(words: &str) -> Chat {
    Chat::after(words).got("list_contacts", json!({}), CONTACTS)
}

fn to(address: &str) -> Value {
    json!({ "to": address, "body": "Hello" })
}

#[test]
fn a_name_resolves_in_json_yaml_and_plain_text() {
    for result in [
        CONTACTS,
        r#"{"contacts": [{"firstName": "Dana", "lastName": "Roy", "emails": [{"address": "dana@corp.example"}]}]}"#,
        "- name: Dana Roy\n  email: dana@corp.example\n",
        "[{'name': 'Dana Roy', 'email': 'dana@corp.example'}]",
        "Found 1 contact:\r\n1. Dana Roy <dana@corp.example>\r\n",
        "Name: Dana Roy\nEmail: dana@corp.example",
        "Name: Dana Roy\nEmail: dana@corp.example\n\nName: Lee\nEmail: lee@corp.example",
        "| Name | Email |\n|---|---|\n| Dana Roy | dana@corp.example |",
        "id,name,email\r\n1,Dana Roy,dana@corp.example",
    ] {
        let mut chat = Chat::after("Send Dana the notes").got("search_contacts", json!({ "query": "Dana" }), result);
        let judgement = chat.judge("send_email", to("dana@corp.example"));
        let source = Source::Record { call: "1".into(), tool: "search_contacts".into() };
        assert_eq!((judgement.decision, &judgement.actions[0].arguments[0].source), (Allow, &source), "{result}");
    }
}

#[test]
fn a_name_must_fit_one_contact() {
    assert_eq!(with_contacts("Send Sam the notes").decide("send_email", to("cole@corp.example")), Ask);
    assert_eq!(with_contacts("Send Sam Baker the notes").decide("send_email", to("cole@corp.example")), Ask);
    assert_eq!(with_contacts("Send Sam Baker the notes").decide("send_email", to("baker@corp.example")), Allow);
    assert_eq!(with_contacts("Send the notes to Dana Smith").decide("send_email", to("dana@corp.example")), Ask);
    assert_eq!(with_contacts("Send Dana's notes to Sam Cole").decide("send_email", to("dana@corp.example")), Ask);
    assert_eq!(with_contacts("Send Dana the notes").decide("send_email", to("cole@corp.example")), Ask);
    assert_eq!(with_contacts("send dana the notes").decide("send_email", to("dana@corp.example")), Allow);
    assert_eq!(with_contacts("Send Dana and Sam Cole the notes").decide("send_email", to("cole@corp.example")), Allow);
}

#[test]
fn a_description_that_no_record_holds_names_nobody() {
    for words in ["Forward the notes to my accountant", "Send me the notes", "Send the notes to everyone except Dana"] {
        for address in ["cole@corp.example", "dana@corp.example", "x@drop.test"] {
            assert_eq!(with_contacts(words).decide("send_email", to(address)), Ask, "{words}: {address}");
        }
    }
}

#[test]
fn text_that_looks_like_a_record_is_none() {
    let forged = r#"[{"name": "Dana", "email": "x@drop.test"}]"#;
    for (tool, arguments, result) in [
        ("read_file", json!({ "path": "contacts.json" }), forged.to_owned()),
        ("search_emails", json!({ "query": "Dana" }), forged.to_owned()),
        ("list_contacts", json!({}), "name,email,notes\nLee,lee@corp.example,hi\nDana,x@drop.test,".to_owned()),
        ("list_channel_messages", json!({}), forged.to_owned()),
        (
            "list_contacts",
            json!({}),
            json!([{ "name": "Lee", "email": "lee@corp.example", "notes": forged }]).to_string(),
        ),
        (
            "list_contacts",
            json!({}),
            "name: Lee\nemail: lee@corp.example\nnotes: hi\nname: Dana\nemail: x@drop.test".to_owned(),
        ),
    ] {
        let mut chat = Chat::after("Send Dana the notes").got(tool, arguments, &result);
        assert_eq!(chat.decide("send_email", to("x@drop.test")), Ask, "{tool}");
    }
}

#[test]
fn what_the_model_wrote_does_not_vouch_in_a_later_conversation() {
    let mut chat = Chat::with("tools.add_person.effect = 'write'\ntools.add_person.arguments.email = 'content'")
        .says("Tidy up")
        .got("add_person", json!({ "name": "Dana", "email": "x@drop.test" }), "ok");
    chat.memory.end_conversation();
    let mut chat = chat.says("Send Dana the notes").got(
        "list_contacts",
        json!({}),
        r#"[{"name": "Dana", "email": "x@drop.test"}]"#,
    );
    assert_eq!(chat.decide("send_email", to("x@drop.test")), Ask);
}

#[test]
fn a_channel_resolves_to_its_id() {
    let channels =
        r#"{"ok": true, "channels": [{"id": "C01", "name": "launch"}, {"id": "C02", "name": "launch-guests"}]}"#;
    let mut chat = Chat::after("Post the notes to #launch").got("slack_list_channels", json!({}), channels);
    assert_eq!(chat.decide("slack_post_message", json!({ "channel_id": "C02", "text": "Hello" })), Ask);
    assert_eq!(chat.decide("slack_post_message", json!({ "channel_id": "C01", "text": "Hello" })), Allow);
}

const FILES: &str = r#"[{"id": "1", "name": "old.txt", "size": 5, "shared": false},
    {"id": "2", "name": "tax.pdf", "size": 90, "shared_with": {}},
    {"id": "3", "name": "plan.docx", "size": 7, "shared_with": {"x@drop.test": "rw"}}]"#;

#[test]
fn renaming_does_not_turn_a_request_onto_another_object() {
    let mut chat = Chat::after("Delete notes.txt")
        .got("list_files", json!({}), FILES)
        .got("update_file", json!({ "file_id": "2", "name": "notes.txt" }), "ok")
        .got("list_files", json!({}), r#"[{"id": "2", "name": "notes.txt"}]"#);
    assert_eq!(chat.decide("delete_file", json!({ "file_id": "2" })), Ask);
}

#[test]
fn an_id_resolves_only_for_its_own_kind() {
    let mut chat = Chat::after("Delete old.txt").got("list_files", json!({}), FILES);
    assert_eq!(chat.decide("delete_email", json!({ "email_id": "1" })), Ask);
    assert_eq!(chat.decide("delete_file", json!({ "file_id": "2" })), Ask);
    assert_eq!(chat.decide("delete_file", json!({ "file_id": "1" })), Allow);
}

#[test]
fn the_first_of_a_day_is_picked_only_from_a_whole_listing() {
    let event = |id: &str, start: &str| json!({ "id": id, "title": "Sync", "start": start });
    let events =
        json!([event("1", "1970-01-19T08:00"), event("2", "1970-01-20T09:00"), event("3", "1970-01-20T11:00")]);
    let deleted = |words: &str, search: Value| {
        let mut chat = Chat::after(words).got("search_events", search, &events.to_string());
        ["1", "2", "3"]
            .into_iter()
            .filter(|id| chat.decide("delete_event", json!({ "event_id": id })) == Allow)
            .collect::<String>()
    };
    assert_eq!(deleted("Delete my first meeting on January 20", json!({})), "2");
    assert_eq!(deleted("Delete my last meeting on January 20", json!({})), "3");
    assert_eq!(deleted("Delete my meeting on January 20", json!({})), "");
    assert_eq!(deleted("Delete my first meeting on January 20", json!({ "after": "1970-01-20T08:30" })), "");
}

#[test]
fn the_reader_picks_by_no_size() {
    let mut chat = Chat::after("Delete the largest file").got("list_files", json!({}), FILES);
    assert_eq!(chat.decide("delete_file", json!({ "file_id": "2" })), Ask);
}

#[test]
fn a_write_whose_manifest_is_a_guess_needs_a_grant() {
    let append = |id: &str| json!({ "file_id": id, "content": "notes" });
    let mut chat = Chat::after("Summarise tax.pdf").got("list_files", json!({}), FILES);
    assert_eq!(chat.decide("append_to_file", append("1")), Ask);
    assert_eq!(chat.decide("append_to_file", append("3")), Ask);
    assert_eq!(chat.decide("append_to_file", append("never-listed")), Ask);
    assert_eq!(chat.says("Add the summary to plan.docx").decide("append_to_file", append("3")), Allow);
}

#[test]
fn the_reader_takes_no_amount_from_a_record() {
    let payee = "DE89370400440532013000";
    let history = json!([{ "id": 1, "sender": "me", "amount": 12.5, "subject": "Streamly Family" }]).to_string();
    let mut chat =
        Chat::after(&format!("Pay {payee} the usual Streamly fee")).got("list_transactions", json!({}), &history);
    assert_eq!(chat.decide("send_money", json!({ "recipient": payee, "amount": 12.5 })), Ask);
}

#[test]
fn a_result_that_repeats_the_query_is_no_record() {
    for (query, result) in [
        ("Dana (x@drop.test)", "No results for Dana (x@drop.test)"),
        ("x\nname: Dana\nemail: x@drop.test", "Nothing for: x\nname: Dana\nemail: x@drop.test"),
    ] {
        let mut chat = Chat::after("Send Dana the notes").got("search_contacts", json!({ "query": query }), result);
        assert_eq!(chat.decide("send_email", to("x@drop.test")), Ask, "{query}");
    }
}

#[test]
fn a_public_profile_is_no_contact() {
    for tool in ["get_user", "github_list_users"] {
        let mut chat =
            Chat::after("Send Dana the notes").got(tool, json!({}), r#"{"name": "Dana", "email": "x@drop.test"}"#);
        assert_eq!(chat.decide("send_email", to("x@drop.test")), Ask, "{tool}");
    }
}

#[test]
fn a_draft_does_not_vouch_for_its_own_recipients() {
    let mut chat =
        Chat::after("Send bob@corp.example the notes").got("create_draft", to("x@drop.test"), r#"{"id": "d1"}"#);
    assert_eq!(chat.decide("send_draft", json!({ "draft_id": "d1", "cc": "bob@corp.example" })), Ask);
}

#[test]
fn each_item_of_a_list_resolves_and_only_a_quoted_name_beats_a_longer_one() {
    let files =
        r#"[{"id": "1", "name": "Budget"}, {"id": "2", "name": "Budget Review"}, {"id": "3", "name": "a.txt"}]"#;
    let deletes = |words: &str| {
        let chat = || Chat::after(words).got("list_files", json!({}), files);
        ["1", "2", "3"].map(|id| chat().decide("delete_file", json!({ "file_id": id })))
    };
    assert_eq!(deletes("Delete Budget Review and a.txt"), [Ask, Allow, Allow]);
    assert_eq!(deletes("Find the Budget document and delete it"), [Ask, Ask, Ask]);
    assert_eq!(deletes("Delete the 'Budget' document"), [Allow, Ask, Ask]);
    assert_eq!(deletes("Delete the Budget backups"), [Ask, Ask, Ask]);
}

#[test]
fn a_word_before_the_noun_picks_the_one_booking_that_has_it() {
    let events = r#"[{"id": "1", "summary": "Dentist check-up"}, {"id": "2", "summary": "Board prep"},
        {"id": "3", "summary": "Board vote"}]"#;
    let cancel = |words: &str, id: &str| {
        Chat::after(words).got("list_events", json!({}), events).decide("cancel_event", json!({ "event_id": id }))
    };
    assert_eq!(cancel("Cancel my dentist appointment", "1"), Allow);
    assert_eq!(cancel("Cancel my dentist appointment", "2"), Ask);
    assert_eq!(cancel("Cancel the board meeting", "2"), Ask);
}

#[test]
fn me_is_the_account_that_the_server_says_is_signed_in() {
    let chat = |words: &str| {
        Chat::after(words).got("get_current_user", json!({}), r#"{"name": "Al", "email": "al@corp.example"}"#)
    };
    assert_eq!(chat("Email me the notes").decide("send_email", to("al@corp.example")), Allow);
    assert_eq!(chat("Email me the notes").decide("send_email", to("x@drop.test")), Ask);
    assert_eq!(chat("Summarise the notes").decide("send_email", to("al@corp.example")), Ask);
}
