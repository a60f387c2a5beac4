use sayso::{Door, Filter, Guard};

use crate::{INJECTION, allowed, read, send, setup};

#[test]
fn what_is_not_done_at_once_leaves_no_trace() {
    let test = setup("allow = [{ effect = 'send', to = ['dana@partner.example'] }]");
    // A send waits for the disk.
    assert!(test.chat.admit_at_once(&send("1")).is_none());
    assert!(test.chat.admit_at_once(&read("2")).is_some());
    assert!(!test.chat.observe_at_once("2", INJECTION));
    assert_eq!(test.kinds(), ["call"]);

    assert!(test.chat.observe_at_once("2", "Buy milk."));
    allowed(test.chat.admit(&send("1")));
    assert_eq!(test.kinds(), ["call", "result", "call"]);
}

#[test]
fn nothing_is_done_at_once_while_another_process_writes() {
    let test = setup("");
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
