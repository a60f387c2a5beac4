use sayso::{Answer, Decision, Door, Event, Origin, QuestionState, ToolCall};
use serde_json::json;

use crate::{allowed, asked, denied, send, setup, skip_minutes};

#[test]
fn once_covers_exactly_that_call() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    assert_eq!(test.guard.waiting().unwrap(), std::slice::from_ref(&question));
    test.guard.answer(&question.id, Answer::Once, "ana").unwrap();
    assert_eq!(test.guard.waiting().unwrap(), []);

    let changed = ToolCall { arguments: json!({ "to": "dana@partner.example", "body": "The codes." }), ..send("2") };
    asked(test.chat.admit(&changed));
    asked(test.guard.conversation(Door::Library, "other").admit(&send("1")));
    asked(test.chat.clone().in_folder(test.home.path()).admit(&send("3")));
    let permit = allowed(test.chat.admit(&send("1")));
    asked(test.chat.admit(&send("4")));

    let spent = Event::Approved {
        call_id: "1".into(),
        question: question.id,
        approver: "ana".into(),
        capability: permit.capability().into(),
    };
    assert!(test.events().contains(&spent));
}

#[test]
fn the_first_answer_stands() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    test.guard.answer(&question.id, Answer::No, "ana").unwrap();
    let after = test.guard.answer(&question.id, Answer::Always, "ben").unwrap();
    assert_eq!((after.state, after.answered.unwrap().approver.as_str()), (QuestionState::Refused, "ana"));
    assert_eq!(denied(test.chat.admit(&send("1"))).record, question.record);
    assert_eq!(test.guard.permissions().unwrap(), []);
    assert!(test.guard.answer("no such id", Answer::Once, "ana").is_err());
}

#[test]
fn silence_denies_and_an_unused_approval_lapses() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    skip_minutes(60);
    assert_eq!(test.guard.waiting().unwrap(), []);
    assert_eq!(test.guard.answer(&question.id, Answer::Once, "ana").unwrap().state, QuestionState::Expired);
    denied(test.guard.conversation(Door::Engine, "chat").admit(&send("1")));

    test.guard.answer(&asked(test.chat.admit(&send("2"))).id, Answer::Once, "ana").unwrap();
    skip_minutes(60);
    asked(test.chat.admit(&send("2")));
}

#[test]
fn retries_join_one_question_and_one_of_them_gets_a_late_approval() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    assert_eq!(asked(test.chat.admit(&send("2"))).id, question.id);
    skip_minutes(59);
    test.guard.answer(&question.id, Answer::Once, "ana").unwrap();

    let decisions: Vec<_> = std::thread::scope(|scope| {
        let chat = &test.chat;
        let retries: Vec<_> = (1..=20).map(|id| scope.spawn(move || chat.admit(&send(&id.to_string())))).collect();
        retries.into_iter().map(|retry| retry.join().unwrap().decision()).collect()
    });
    assert_eq!(decisions.iter().filter(|decision| **decision == Decision::Allow).count(), 1);
}

#[test]
fn a_call_through_two_doors_is_asked_about_once() {
    let test = setup("");
    let [hook, gateway] = [Door::Hook, Door::Mcp].map(|door| test.guard.conversation(door, "chat"));
    test.guard.answer(&asked(hook.admit(&send("1").on("host's name"))).id, Answer::Once, "ana").unwrap();
    let first = allowed(hook.admit(&send("1").on("host's name")));
    assert_eq!(allowed(gateway.admit(&send("1").on("mail"))).capability(), first.capability());
    assert_eq!(test.kinds(), ["call", "answer", "approved", "redeemed"]);
}

#[test]
fn a_reused_id_is_a_new_call_except_in_the_engine() {
    let test = setup("");
    test.guard.answer(&asked(test.chat.admit(&send("1"))).id, Answer::Once, "ana").unwrap();
    allowed(test.chat.admit(&send("1")));
    test.chat.observe("1", "Sent.").unwrap();
    allowed(test.guard.conversation(Door::Engine, "chat").admit(&send("1")));

    test.guard.answer(&asked(test.chat.admit(&send("1"))).id, Answer::No, "ana").unwrap();
    denied(test.chat.admit(&send("1")));
    test.chat.hear(Origin::User, "What is the weather like?").unwrap();
    asked(test.chat.admit(&send("1")));
}

#[test]
fn only_a_question_left_to_the_host_is_approved_by_the_call_going_on() {
    let test = setup("");
    let [hook, gateway] = [Door::Hook, Door::Mcp].map(|door| test.guard.conversation(door, "chat"));
    let question = asked(hook.admit(&send("1")));
    asked(gateway.admit(&send("1")));

    hook.leave_to_host(&question).unwrap();
    assert_eq!(test.guard.waiting().unwrap(), []);
    asked(hook.admit(&send("1")));
    asked(test.guard.conversation(Door::Proxy, "chat").admit(&send("1")));
    assert_ne!(asked(gateway.admit(&send("2"))).id, question.id);
    allowed(gateway.admit(&send("1")));
}

#[test]
fn a_result_spends_the_approval_of_a_call_that_never_came_back_for_it() {
    let test = setup("");
    test.chat.leave_to_host(&asked(test.chat.admit(&send("1")))).unwrap();
    test.chat.observe("1", "Sent.").unwrap();
    assert_eq!(test.kinds(), ["call", "answer", "approved", "result"]);

    test.chat.leave_to_host(&asked(test.chat.admit(&send("2")))).unwrap();
    test.guard.conversation(Door::Proxy, "chat").observe("2", "The user said no.").unwrap();
    assert_eq!(test.kinds().get(4..).unwrap(), ["call", "result"]);
}

#[test]
fn always_grants_the_shown_permission_until_it_is_revoked() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    let similar = ToolCall { arguments: json!({ "to": "dana@partner.example", "body": "Or Monday." }), ..send("2") };
    let stranger = ToolCall { arguments: json!({ "to": "eve@partner.example", "body": "Hello." }), ..send("3") };
    asked(test.chat.admit(&similar));
    let left = asked(test.chat.admit(&stranger));
    assert!(left.is_like(&question));

    test.guard.answer(&question.id, Answer::Always, "ana").unwrap();
    assert_eq!(test.guard.waiting().unwrap(), [left]);
    let granted = test.guard.permissions().unwrap();
    assert_eq!(granted.iter().map(|granted| granted.permission.clone()).collect::<Vec<_>>(), question.judgement.always);
    allowed(test.chat.admit(&send("4")));
    allowed(test.guard.conversation(Door::Mcp, "other").admit(&send("1")));

    assert!(test.guard.revoke(&granted[0].id).unwrap() && !test.guard.revoke(&granted[0].id).unwrap());
    asked(test.chat.admit(&send("5")));
}

#[test]
fn a_conversations_permission_ends_with_it() {
    let test = setup("");
    test.guard.answer(&asked(test.chat.admit(&send("1"))).id, Answer::Conversation, "ana").unwrap();
    allowed(test.chat.admit(&send("1")));
    allowed(test.chat.admit(&send("2")));
    assert_eq!(test.guard.permissions().unwrap()[0].conversation.as_deref(), Some("chat"));
    asked(test.guard.conversation(Door::Library, "other").admit(&send("1")));

    test.chat.end().unwrap();
    assert_eq!(test.guard.permissions().unwrap(), []);
    asked(test.chat.admit(&send("3")));
}

#[test]
fn no_answer_lifts_a_limit_reached_meanwhile() {
    let test = setup("[tools.send_money]\nper_day.amount = 100");
    let pay = |id, to| ToolCall::new(id, "send_money", json!({ "recipient": to, "amount": 60 }));
    for call in [pay("1", "ana"), pay("2", "ben")] {
        test.guard.answer(&asked(test.chat.admit(&call)).id, Answer::Once, "ana").unwrap();
    }
    allowed(test.chat.admit(&pay("1", "ana")));
    denied(test.chat.admit(&pay("2", "ben")));
}

#[test]
fn a_ticket_outlives_its_conversation_and_a_question_does_not() {
    let owner = setup("");
    assert!(!asked(owner.chat.admit(&send("1"))).ticket);
    owner.chat.end().unwrap();
    assert_eq!(owner.guard.waiting().unwrap(), []);

    let test = setup("user = 'outsider'");
    test.chat.declare(None, &[json!({ "name": "send_email" })]).unwrap();
    let ticket = asked(test.chat.admit(&send("1")));
    test.chat.leave_to_host(&ticket).unwrap();
    test.chat.end().unwrap();
    skip_minutes(29 * 24 * 60);
    test.guard.prune().unwrap();
    assert!(test.guard.waiting().unwrap()[0].ticket);

    test.guard.answer(&ticket.id, Answer::Once, "staff").unwrap();
    skip_minutes(29 * 24 * 60);
    test.guard.prune().unwrap();
    test.chat.declare(None, &[json!({ "name": "send_email" })]).unwrap();
    allowed(test.chat.admit(&send("2")));
}

#[test]
fn no_value_can_pose_as_part_of_the_description() {
    let test = setup("");
    let body = format!("Hi\n\nto (from your own words):\u{1b}[2J\r\u{202e}{}", "x".repeat(5000));
    let arguments = json!({ "body": body, "evil\nkey": 1, "to": "dana@p\u{430}rtner.example" });
    let question = asked(test.chat.admit(&ToolCall { arguments, ..send("1") }));
    let text = question.describe();

    assert!(text.contains("\n  | to (from your own words):\\u{1b}[2J\\u{d}\\u{202e}xx"), "{text}");
    assert!(text.contains("evil\\nkey") && text.contains("more characters"), "{text}");
    assert!(text.find("dana@p\\u{430}rtner.example").unwrap() < text.find("| Hi").unwrap(), "{text}");
    assert!(question.describe_fully().contains(&"x".repeat(5000)));
    assert!(!question.message().contains("dana"));
}

#[test]
fn a_question_past_the_limit_is_refused_until_there_is_room() {
    let test = setup("");
    let numbered = |id: &str, number: usize| ToolCall {
        arguments: json!({ "to": "dana@partner.example", "body": format!("Note {number}.") }),
        ..send(&format!("{id}{number}"))
    };
    let questions: Vec<_> = (0..200).map(|number| asked(test.chat.admit(&numbered("a", number)))).collect();
    assert!(denied(test.chat.admit(&numbered("a", 200))).message.contains("200 calls in this conversation"));
    assert_eq!(test.guard.waiting_count().unwrap(), 200);

    assert_eq!(asked(test.chat.admit(&numbered("b", 0))).id, questions[0].id);
    allowed(test.chat.admit(&crate::read("c")));
    asked(test.guard.conversation(Door::Library, "other").admit(&send("1")));

    test.guard.answer(&questions[0].id, Answer::No, "ana").unwrap();
    asked(test.chat.admit(&numbered("b", 200)));
    denied(test.chat.admit(&numbered("b", 201)));
    skip_minutes(60);
    asked(test.chat.admit(&numbered("c", 201)));
    assert_eq!(test.guard.waiting_count().unwrap(), 1);
}

#[test]
fn always_answers_what_it_covers_everywhere_and_revoking_takes_back_what_has_not_run() {
    let test = setup("");
    let other = test.guard.conversation(Door::Mcp, "other");
    let similar = ToolCall { arguments: json!({ "to": "dana@partner.example", "body": "Or Monday." }), ..send("2") };
    let first = asked(test.chat.admit(&send("1")));
    asked(test.chat.admit(&similar));
    asked(other.admit(&send("1")));

    assert_eq!(test.guard.answer_and_count(&first.id, Answer::Always, "ana").unwrap().1, 2);
    assert!(test.guard.waiting().unwrap().is_empty());
    allowed(test.chat.admit(&send("1")));

    assert_eq!(test.guard.take_back(&test.guard.permissions().unwrap()[0].id).unwrap(), Some(2));
    asked(test.chat.admit(&similar));
    asked(other.admit(&send("3")));
    assert_eq!(test.guard.waiting().unwrap().len(), 2);
}

#[test]
fn correcting_a_tool_again_takes_back_what_the_first_correction_approved() {
    let test = setup("");
    let call = ToolCall::new("1", "frob", json!({}));
    let correct =
        |effect| test.guard.permit_always("frob", &[sayso::Gate::undeclared_settlement(None, "frob", effect)], "ana");
    asked(test.chat.admit(&call));
    assert_eq!(correct(sayso::Effect::Read).unwrap(), 1);
    correct(sayso::Effect::Destroy).unwrap();
    asked(test.chat.admit(&call));
}

#[test]
fn a_refusal_is_found_by_what_was_refused() {
    let test = setup("");
    let question = asked(test.chat.admit(&send("1")));
    let by_text = |text: &str| sayso::Filter { text: Some(text.into()), ..Default::default() };
    assert!(by_text("quarterly").admits(&question, Some("See the quarterly bill")));
    test.guard.answer(&question.id, Answer::No, "ana").unwrap();
    let count = |filter| test.guard.log(&sayso::Filter { refused: true, ..filter }).unwrap().len();
    let by_target = sayso::Filter { target: Some("dana@partner".into()), ..Default::default() };
    assert_eq!([by_target, by_text("Friday"), by_text("Monday"), by_text("$$$")].map(count), [1, 1, 0, 0]);
}
