//! Calls that share a transaction are decided as they would be one by one.

use std::cell::Cell;

use sayso::{
    Answer, Conversation, Door, Event, Filter, Guard, Origin, Permit, Sender, Source, Timestamp, ToolCall, Verdict,
};
use serde_json::json;
use tokio::runtime::Builder;
use tokio::task::JoinSet;

use crate::{INJECTION, allowed, asked, read, send, setup, with_postgres};

/// More than one batch holds.
const CROWD: usize = 100;

fn at_once<T: Send + 'static, F: Future<Output = T> + Send + 'static>(task: impl Fn(usize) -> F) -> Vec<T> {
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { (0..CROWD).map(task).collect::<JoinSet<_>>().join_all().await })
}

fn admit_all(call: impl Fn(usize) -> (Conversation, ToolCall)) -> Vec<Verdict<Permit>> {
    at_once(|number| {
        let (chat, call) = call(number);
        async move { chat.admit_batched(&call).await }
    })
}

fn count_allowed(verdicts: &[Verdict<Permit>]) -> usize {
    verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Allow(_))).count()
}

fn one_request_or_approval_covers_one_call(guard: &Guard) {
    let chat = guard.conversation(Door::Mcp, "pays");
    chat.hear(Origin::User, "Pay 20 euros to DE89370400440532013000.").unwrap();
    let payment = json!({ "recipient": "DE89370400440532013000", "amount": 20 });
    let verdicts = admit_all(|number| (chat.clone(), ToolCall::new(number.to_string(), "send_money", payment.clone())));
    assert_eq!(count_allowed(&verdicts), 1);

    let chat = guard.conversation(Door::Mcp, "sends");
    guard.answer(&asked(chat.admit(&send("first"))).id, Answer::Once, "the user").unwrap();
    assert_eq!(count_allowed(&admit_all(|number| (chat.clone(), send(&number.to_string())))), 1);
}

fn a_bad_member_fails_alone(guard: &Guard) {
    let id = |number| if number == 7 { "long".repeat(1000) } else { format!("chat {number}") };
    let verdicts = admit_all(|number| (guard.conversation(Door::Mcp, &id(number)), read("1")));
    assert_eq!(count_allowed(&verdicts), CROWD - 1);
    let log = guard.log(&Filter::default()).unwrap();
    assert_eq!(log.iter().filter(|record| record.conversation.starts_with("chat ")).count(), CROWD - 1);
}

fn each_conversation_learns_its_own_result(guard: &Guard) {
    let chat = |number| guard.conversation(Door::Mcp, &format!("reads {number}"));
    let edited = at_once(|number| {
        let (chat, text) =
            (chat(number), if number == 7 { INJECTION.into() } else { format!("Ask {number}@partner.example") });
        async move {
            allowed(chat.admit_batched(&read("1")).await);
            let (from, raw) = (Sender { call_id: Some("1"), ..Sender::default() }, json!(text).to_string());
            chat.observe_json_batched(from, &raw).await.unwrap().text != raw
        }
    });
    assert_eq!(edited.into_iter().filter(|edited| *edited).count(), 1);
    let log = guard.log(&Filter::default()).unwrap();
    assert_eq!(log.iter().filter(|record| matches!(record.event, Event::Result { .. })).count(), CROWD);

    let to_third = ToolCall { arguments: json!({ "to": "3@partner.example" }), ..send("2") };
    let from_result = |number| {
        let question = asked(chat(number).admit(&to_third));
        question.judgement.arguments().any(|argument| matches!(argument.source, Source::Result { .. }))
    };
    assert_eq!([3, 4].map(from_result), [true, false]);
}

/// A step that goes alone reads the clock on its caller's thread.
fn a_huge_call_joins_no_batch(guard: &Guard) {
    thread_local!(static READ_HERE: Cell<bool> = const { Cell::new(false) });
    let guard = guard.clone().with_clock(|| {
        READ_HERE.set(true);
        Timestamp::now()
    });
    let (chat, runtime) = (guard.conversation(Door::Mcp, "huge"), Builder::new_current_thread().build().unwrap());
    let is_alone = |call: &ToolCall| {
        drop(runtime.block_on(chat.admit_batched(call)));
        READ_HERE.take()
    };
    let long = "word ".repeat(20_000);
    for arguments in [json!({ "title": [long] }), json!({ &long: 1 }), json!({ "pages": vec![1; 20_000] })] {
        assert!(is_alone(&ToolCall { arguments, ..read("1") }));
    }
    assert!(is_alone(&read(&long)) && !is_alone(&read("2")));
}

fn check(guard: &Guard) {
    one_request_or_approval_covers_one_call(guard);
    a_bad_member_fails_alone(guard);
    each_conversation_learns_its_own_result(guard);
    a_huge_call_joins_no_batch(guard);
    assert_eq!(guard.verify(&[]).unwrap().faults, []);
}

#[test]
fn on_sqlite() {
    check(&setup("").guard);
}

#[test]
fn on_postgres() {
    with_postgres(|_, home| check(&Guard::open_at(home).unwrap()));
}
