use sayso::{Door, Filter, Guard, Origin};

use crate::{INJECTION, Setup, allowed, read, send, setup};

/// The clock stands still, so no hour begins.
fn at_noon(config: &str) -> Setup {
    let test = setup(config);
    let guard = test.guard.with_clock(|| "2030-01-01T12:00:00Z".parse().unwrap());
    Setup { chat: guard.conversation(Door::Library, "chat"), guard, home: test.home }
}

#[test]
fn what_is_not_done_at_once_leaves_no_trace() {
    let test = at_noon("allow = [{ effect = 'send', to = ['dana@partner.example'] }]");
    // The first record of an hour is followed by housekeeping, and a send waits for the disk.
    assert!(test.chat.admit_at_once(&read("0")).is_none());
    test.chat.hear(Origin::User, "Hello.").unwrap();
    assert!(test.chat.admit_at_once(&send("1")).is_none());
    assert!(test.chat.admit_at_once(&read("2")).is_some());
    assert!(!test.chat.observe_at_once("2", INJECTION));
    assert_eq!(test.kinds(), ["heard", "call"]);

    assert!(test.chat.observe_at_once("2", "Buy milk."));
    allowed(test.chat.admit(&send("1")));
    assert_eq!(test.kinds(), ["heard", "call", "result", "call"]);
}

#[test]
fn nothing_is_done_at_once_while_another_process_writes() {
    let test = at_noon("");
    test.chat.hear(Origin::User, "Hello.").unwrap();
    let other = sayso_store::Store::open(test.home.path(), None).unwrap();
    let writing = other.write("other").unwrap();
    assert!(test.chat.admit_at_once(&read("1")).is_none());
    drop(writing);
    assert!(test.chat.admit_at_once(&read("1")).is_some());
}

#[test]
fn an_own_call_is_known_to_its_handle_alone_until_it_is_shared() {
    let test = setup("");
    let elsewhere = Guard::open_at(test.home.path()).unwrap().conversation(Door::Mcp, "chat");
    let own = test.chat.clone().for_own_call();
    allowed(own.admit(&read("1")));
    elsewhere.observe("1", "Buy milk.").unwrap();
    own.observe("1", "Buy milk.").unwrap();
    own.share_own_call().unwrap();
    elsewhere.observe("1", "Buy milk.").unwrap();

    let results_of_tool = Filter { tool: Some("get_note".into()), ..Filter::default() };
    let sequences: Vec<_> = test.guard.log(&results_of_tool).unwrap().iter().map(|record| record.sequence).collect();
    assert_eq!(sequences, [1, 3, 4]);
}
