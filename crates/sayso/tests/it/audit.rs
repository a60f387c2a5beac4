use sayso::{Answer, Decision, Door, Error, Event, Filter, Origin, Timestamp, ToolCall};
use serde_json::json;

use crate::{INJECTION, allowed, asked, denied, read, send, setup, skip_minutes};

#[test]
fn filters_pick_records() {
    let test = setup("");
    test.chat.hear(Origin::User, "What are my plans?").unwrap();
    allowed(test.chat.admit(&read("1")));
    skip_minutes(10);
    asked(test.guard.conversation(Door::Hook, "other").admit(&send("1")));
    test.chat.observe("1", "None.").unwrap();

    let ids = |filter| test.guard.log(&filter).unwrap().iter().map(|record| record.sequence).collect::<Vec<_>>();
    let (any, soon) = (Filter::default, Timestamp::now() + jiff::SignedDuration::from_mins(5));
    assert_eq!(ids(Filter { conversation: Some("chat".into()), ..any() }), [1, 2, 4]);
    assert_eq!(ids(Filter { tool: Some("get_note".into()), ..any() }), [2, 4]);
    assert_eq!(ids(Filter { decision: Some(Decision::Ask), door: Some(Door::Hook), ..any() }), [3]);
    assert_eq!(ids(Filter { kind: Some("call".into()), until: Some(soon), ..any() }), [2]);
    assert_eq!(ids(Filter { since: Some(soon), ..any() }), [3, 4]);
    assert_eq!(ids(Filter { limit: Some(2), ..any() }), [3, 4]);
    assert_eq!(ids(Filter { limit: Some(2), after: Some(1), ..any() }), [2, 3]);
    assert!(["0", "5", "-1", "x"].iter().all(|id| test.guard.record(id).unwrap().is_none()));
}

#[test]
fn erasure_takes_everything_that_the_conversation_said() {
    let test = setup("");
    test.chat.hear(Origin::User, "My name is Wilhelmina.").unwrap();
    test.chat.context(&json!({ "customer": "Wilhelmina" })).unwrap();
    test.chat.observe("0", &format!("{INJECTION} for Wilhelmina")).unwrap();
    for (id, answer) in [("1", Some(Answer::Conversation)), ("2", None)] {
        let arguments = json!({ "to": format!("Wilhelmina{id}@home.example"), "body": "Dear Wilhelmina" });
        let question = asked(test.chat.admit(&ToolCall { arguments, ..send(id) }));
        answer.map(|answer| test.guard.answer(&question.id, answer, "ana").unwrap());
    }
    test.guard.conversation(Door::Mcp, "other").hear(Origin::User, "Keep this.").unwrap();
    let checkpoint = test.guard.checkpoint().unwrap();

    assert_eq!(test.guard.erase("chat", "ana").unwrap(), 6);
    assert!(!test.stores("ilhelmina") && test.stores("Keep this."));
    assert_eq!(test.guard.verify(&[&checkpoint]).unwrap().faults, []);
    let record = test.guard.record("4").unwrap().unwrap();
    assert_eq!((record.event, record.decision), (Event::Erased { kind: "call".into() }, Some(Decision::Ask)));
    assert_eq!(test.kinds().last(), Some(&"erasure"));
}

#[test]
fn a_foreign_or_altered_checkpoint_is_an_error() {
    let test = setup("");
    let own = test.guard.checkpoint().unwrap();
    for checkpoint in [setup("").guard.checkpoint().unwrap(), own.replacen(".e", ".f", 1), "words".into()] {
        assert!(matches!(test.guard.verify(&[&checkpoint]), Err(Error::Checkpoint)));
    }
}

#[test]
fn an_idle_conversation_is_forgotten_and_a_busy_one_is_not() {
    let test = setup("expiry = { conversation_days = 2, log_days = 3 }");
    let [idle, busy] = ["idle", "busy"].map(|id| test.guard.conversation(Door::Library, id));
    for conversation in [&idle, &busy] {
        conversation.hear(Origin::User, "Send an e-mail to dana@partner.example.").unwrap();
        conversation.declare(None, &[json!({ "name": "get_note" })]).unwrap();
    }
    let rows = || {
        let database = rusqlite::Connection::open(test.home.path().join("sayso.db")).unwrap();
        database
            .query_row("SELECT count(DISTINCT scope) FROM state WHERE scope LIKE '~%'", [], |row| row.get::<_, i64>(0))
    };
    assert_eq!(rows(), Ok(2));
    for day in 0..4 {
        skip_minutes(24 * 60);
        allowed(busy.admit(&read(&day.to_string())));
    }
    assert_eq!(rows(), Ok(1));
    assert_eq!(test.guard.log(&Filter { conversation: Some("idle".into()), ..Filter::default() }).unwrap(), []);
    assert_eq!(test.guard.verify(&[]).unwrap().faults, []);
}

#[test]
fn a_call_that_cannot_be_logged_is_refused() {
    let test = setup("");
    let database = rusqlite::Connection::open(test.home.path().join("sayso.db")).unwrap();
    database
        .execute_batch("CREATE TRIGGER full BEFORE INSERT ON log BEGIN SELECT RAISE(ROLLBACK, 'full'); END")
        .unwrap();
    assert!(denied(test.chat.admit(&read("1"))).message.contains("could not be checked"));
    assert!(test.chat.observe("1", "text").is_err());

    database.execute_batch("DROP TRIGGER full").unwrap();
    allowed(test.chat.admit(&read("1")));
    assert_eq!(test.guard.verify(&[]).unwrap().faults, []);
}

#[test]
fn a_panic_is_a_refusal() {
    let test = setup("");
    let broken = test.guard.clone().with_clock(|| std::panic::resume_unwind(Box::new(())));
    assert!(denied(broken.conversation(Door::Mcp, "chat").admit(&read("1"))).message.contains("internal fault"));
    allowed(test.chat.admit(&read("1")));
}

#[test]
fn the_deepest_arguments_that_parse_can_be_read_back() {
    let test = setup("");
    let deep = sayso::json::parse_strict(&format!("{}1{}", r#"{"a":"#.repeat(127), "}".repeat(127))).unwrap();
    let verdict = test.chat.admit(&ToolCall { arguments: deep, ..send("1") });
    assert_ne!(verdict.decision(), Decision::Allow);
    test.guard.waiting().unwrap();
    assert_eq!(test.kinds(), ["call"]);
}
