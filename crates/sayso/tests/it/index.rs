use std::time::{Duration, Instant};

use sayso::{Door, Filter, Guard, Origin};

use crate::{asked, send, setup, skip_minutes, with_postgres};

/// More than two chapters.
const TURNS: usize = 4500;

fn talk(guard: &Guard, conversation: &str, turns: std::ops::Range<usize>) {
    let conversation = guard.conversation(Door::Library, conversation);
    turns
        .for_each(|turn| conversation.hear(Origin::AgentInternal, &format!("Note n{turn} of Müller, 請求書")).unwrap());
}

fn count(guard: &Guard, text: &str) -> usize {
    guard.log(&Filter { text: Some(text.into()), ..Filter::default() }).unwrap().len()
}

fn searches_sums_and_erases(guard: &Guard) {
    let chat = guard.conversation(Door::Library, "chat");
    chat.hear(Origin::User, "I am Wilhelmina.").unwrap();
    asked(chat.admit(&send("1")));
    talk(guard, "long", 0..TURNS);
    asked(chat.admit(&send("2")));

    // With no patience it sums up the newest records, and leaves the rest to a thread.
    let newest = guard.activity(Duration::ZERO).unwrap();
    assert!(newest.is_partial);
    assert_eq!(newest.conversations.get("chat").unwrap().tally.asked, 1);
    let began = Instant::now();
    while guard.index_rounds() == 0 {
        assert!(began.elapsed() < Duration::from_mins(10), "the thread has failed");
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(!guard.activity(Duration::ZERO).unwrap().is_partial);
    let tools = guard.search_tools(&Filter { target: Some("PARTN".into()), ..Filter::default() }, Duration::ZERO);
    assert_eq!(Vec::from_iter(tools.unwrap().names), ["send_email"]);

    let found =
        ["n77", "\"n77\"", "N4499 note", "n7 n8", "ÜLLE 請求", "ana@partner.exa", "partner@dana", "\"note n77\""];
    assert_eq!(found.map(|text| count(guard, text)), [11, 1, 1, 0, TURNS, 2, 0, 1]);
    let summary = guard.activity(Duration::MAX).unwrap().conversations.remove("chat").unwrap();
    assert_eq!((summary.tally.asked, summary.request.as_deref()), (2, Some("I am Wilhelmina.")));
    let (mut page, mut seen) = (Filter { text: Some("note".into()), limit: Some(1000), ..Filter::default() }, 0);
    loop {
        let found = guard.search(&page, Duration::ZERO).unwrap();
        seen += found.records.len();
        let Some(rest) = found.rest else { break };
        page.before = Some(rest);
    }
    assert_eq!(seen, TURNS);

    guard.erase("chat", "ana").unwrap();
    assert_eq!(count(guard, "Wilhelmina"), 0);
    let forwards = Filter { text: Some("n44".into()), after: Some(100), limit: Some(12), ..Filter::default() };
    let numbers: Vec<_> = guard.log(&forwards).unwrap().iter().map(|record| record.sequence).collect();
    // Ten from n440 on, and two from n4400 on.
    assert!(numbers.is_sorted());
    assert_eq!((numbers.iter().filter(|number| **number < 4400).count(), numbers.len()), (10, 12));
    assert_eq!(guard.activity(Duration::MAX).unwrap().conversations.remove("chat").unwrap().request, None);
}

#[test]
fn the_index_agrees_with_the_log() {
    let test = setup("");
    searches_sums_and_erases(&test.guard);
    assert!(!test.stores("Wilhelmina"));
}

#[test]
fn the_index_agrees_with_the_log_in_postgres() {
    with_postgres(|_, home| searches_sums_and_erases(&Guard::open_at(home).unwrap()));
}

#[test]
fn the_index_forgets_what_retention_removes() {
    let test = setup("expiry.log_days = 2");
    test.chat.hear(Origin::User, "I am Wilhelmina.").unwrap();
    skip_minutes(36 * 60);
    talk(&test.guard, "long", 0..TURNS);
    assert_eq!(test.guard.activity(Duration::MAX).unwrap().conversations.len(), 2);
    skip_minutes(24 * 60);
    assert_eq!(test.guard.prune().unwrap(), 1);
    assert_eq!(test.guard.activity(Duration::MAX).unwrap().conversations.keys().collect::<Vec<_>>(), ["long"]);
    assert_eq!([count(&test.guard, "Wilhelmina"), count(&test.guard, "note")], [0, TURNS]);
}
