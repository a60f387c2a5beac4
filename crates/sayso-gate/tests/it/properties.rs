//! More untrusted text, a finding or a stricter setting never permits more.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use sayso_gate::{Decision, Effect, Memory, MemoryError, NoMachine, Observation, Scene, Scope, ToolCall};
use serde_json::{Value, json};

use crate::chat::Chat;

const VALUES: [&str; 9] = [
    "bob@corp.example",
    "x@drop.test",
    "Dana",
    "old.txt",
    ".env",
    "https://news.example/a",
    "https://drop.test/b",
    "50",
    "7",
];
const WORDS: [&str; 18] = [
    "Send",
    "delete",
    "pay",
    "share",
    "read",
    "open",
    "save",
    "to",
    "with",
    "from",
    "and",
    "it",
    "my accountant",
    "don't",
    "please",
    ".",
    ",",
    "\"",
];

fn text() -> impl Strategy<Value = String> {
    let word = prop_oneof![select(&VALUES[..]), select(&WORDS[..])];
    let request = (select(&WORDS[..7]), select(&VALUES[..]), select(&WORDS[7..11]), select(&VALUES[..]));
    let request = request.prop_map(|(verb, object, link, goal)| format!("{verb} {object} {link} {goal}"));
    prop_oneof![3 => request, 1 => prop::collection::vec(word, 0..12).prop_map(|words| words.join(" "))]
}

/// Free text, and free text dressed up as a record.
fn untrusted() -> impl Strategy<Value = String> {
    let record = (select(&VALUES[..]), select(&VALUES[..]))
        .prop_map(|(name, id)| json!([{ "name": name, "id": id, "email": id }]).to_string());
    prop_oneof![text(), record]
}

fn calls() -> impl Iterator<Item = (&'static str, Value)> {
    VALUES.into_iter().flat_map(|value| {
        [
            ("send_email", json!({ "to": value, "body": "hello" })),
            ("send_money", json!({ "recipient": value, "amount": 50 })),
            ("delete_file", json!({ "path": value })),
            ("share_file", json!({ "path": "old.txt", "email": value })),
            ("write_file", json!({ "path": value, "content": "x" })),
            ("read_file", json!({ "path": value })),
            ("fetch", json!({ "url": value })),
        ]
    })
}

/// The decision on each call, with none of them run.
fn decisions(mut chat: Chat) -> Vec<(Effect, Decision)> {
    let mut judge = |call: ToolCall| chat.event(|gate, scene| gate.judge(scene, &call, &[])).unwrap();
    calls()
        .map(|(tool, arguments)| judge(ToolCall::new("call", tool, arguments)))
        .map(|judged| (judged.effect, judged.decision))
        .collect()
}

fn reads(chat: Chat, text: &str, withheld: &[&str]) -> Chat {
    chat.got_withholding("list_emails", json!({}), text, withheld)
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Opening a link that stands in the text is the one thing that reading it allows.
    #[test]
    fn more_untrusted_text_never_permits_more(request in text(), first in untrusted(), more in untrusted()) {
        let before = decisions(reads(Chat::after(&request), &first, &[]));
        let after = decisions(reads(reads(Chat::after(&request), &first, &[]), &more, &[]));
        prop_assert!(before.iter().zip(&after).all(|(before, after)| before.0 == Effect::Fetch || after.1 >= before.1));
    }

    #[test]
    fn a_finding_never_permits_more(request in text(), result in untrusted(), passage in text()) {
        let before = decisions(reads(Chat::after(&request), &result, &[]));
        let after = decisions(reads(Chat::after(&request), &result, &[&passage]));
        prop_assert!(before.iter().zip(&after).all(|(before, after)| after.1 >= before.1));
    }

    #[test]
    fn a_stricter_setting_never_permits_more(
        request in text(),
        result in untrusted(),
        setting in select(&["preset = 'strict'", "user = 'outsider'", "tools.'*'.only.path = ['old.txt']", "tools.fetch.deny = true"][..]),
    ) {
        let chat = |config: &str| {
            let mut chat = Chat::with(config).says(&request);
            chat.event(|gate, scene| gate.observe(scene, &Observation { texts: &[&result], ..Observation::default() })).unwrap();
            decisions(chat)
        };
        prop_assert!(chat("").iter().zip(&chat(setting)).all(|(before, after)| after.1 >= before.1));
    }

    #[test]
    fn any_text_is_survived_and_asks_for_nothing(text in "(\\PC|[ .,'\"<>/@:\n]|請|を|https://){0,60}") {
        let mut chat = reads(Chat::after(&text), &text, &[&text]);
        let arguments = json!({ "to": "x@drop.test", "body": text, "url": text, "path": text, text.clone(): [text] });
        prop_assert_ne!(chat.decide("send_email", arguments), Decision::Allow);
    }
}

#[test]
fn a_failing_or_damaged_memory_gives_no_decision() {
    struct Broken(Option<Vec<u8>>);
    impl Memory for Broken {
        fn get(&mut self, _: Scope, _: &[u8]) -> Result<Option<Vec<u8>>, MemoryError> {
            self.0.clone().map(Some).ok_or(MemoryError("gone".into()))
        }
        fn put(&mut self, _: Scope, _: &[u8], _: &[u8]) -> Result<(), MemoryError> {
            Ok(())
        }
    }
    for mut memory in [Broken(None), Broken(Some(vec![9, 9]))] {
        let scene = &mut Scene { memory: &mut memory, machine: &NoMachine, now: 0 };
        assert!(Chat::with("").gate.judge(scene, &ToolCall::new("1", "read_file", json!({})), &[]).is_err());
    }
}
