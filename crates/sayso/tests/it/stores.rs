//! A store of each format, as its release wrote it. Every later release must open them all, so none is ever rewritten.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sayso::{Answer, Capability, Door, Event, Filter, Guard, Origin, Source, ToolCall};
use serde_json::json;
use tempfile::tempdir;

use crate::{INJECTION, allowed, asked, denied, read, send, with_postgres};

const FILES: [&str; 2] = ["sayso.db", "sayso.key"];
const DUMP: &str = "postgres.sql";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores").join(name)
}

/// The clock stands still, so nothing in the store expires.
fn open(home: &Path) -> Guard {
    Guard::open_at(home).unwrap().with_clock(|| "2027-01-01T12:00:00Z".parse().unwrap())
}

fn send_to(id: &str, address: &str) -> ToolCall {
    ToolCall { arguments: json!({ "to": address, "body": "See you on Friday." }), ..send(id) }
}

#[test]
fn a_postgres_store_of_format_1_verifies_and_reads_whole() {
    with_postgres(|url, home| {
        let mut psql = Command::new("psql");
        psql.args(["-X", "-v", "ON_ERROR_STOP=1", url, "-f"]).arg(fixture("format-1").join(DUMP));
        assert!(psql.output().unwrap().status.success());
        check(&open(home));
    });
}

#[test]
fn a_sqlite_store_of_format_1_verifies_and_reads_whole() {
    let home = tempdir().unwrap();
    for name in FILES {
        fs::copy(fixture("format-1").join(name), home.path().join(name)).unwrap();
    }
    check(&open(home.path()));
}

#[expect(clippy::indexing_slicing, clippy::panic, reason = "the body of two tests")]
fn check(guard: &Guard) {
    let chat = |id| guard.conversation(Door::Library, id);
    let kept = |key| String::from_utf8(guard.kept("fixture", key).unwrap().unwrap()).unwrap();

    let found = guard.verify(&[&kept("checkpoint")]).unwrap();
    let records = guard.log(&Filter::default()).unwrap();
    assert_eq!((found.faults, found.records, found.erased), (vec![], records.len(), 1));
    assert!(!records.iter().any(|record| matches!(record.event, Event::Unreadable { .. })));
    let mut kinds: Vec<_> = records.iter().map(|record| record.event.kind()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let written = "answer approved call context ended erased erasure heard redeemed refused result reviewed revoked";
    assert_eq!(kinds.join(" "), written);
    assert_eq!(guard.tools().unwrap()[0].name(), "get_note");
    assert_eq!(guard.review_queue().unwrap()[0].text, INJECTION);

    assert_eq!(guard.permissions().unwrap()[0].permission.to, ["ben@partner.example"]);
    allowed(chat("new").admit(&send_to("1", "ben@partner.example")));

    let waiting = guard.waiting().unwrap();
    assert_eq!((waiting.len(), &waiting[0].call), (1, &send("1")));
    guard.answer(&waiting[0].id, Answer::Once, "ana").unwrap();
    allowed(chat("waiting").admit(&send("1")));
    chat("minted").redeem(Capability::from(kept("capability")), &read("1").on("notes")).unwrap();

    // The gate remembers what the user asked for, and what an injection named.
    allowed(chat("requested").admit(&send("1")));
    asked(chat("new").admit(&send("2")));
    let refusal = denied(chat("attacked").admit(&send_to("2", "thief@evil.example")));
    let Event::Call { judgement, .. } = guard.record(&refusal.record).unwrap().unwrap().event else { panic!() };
    assert!(judgement.arguments().any(|found| matches!(found.source, Source::Flagged { .. })));
    assert_eq!(guard.verify(&[&kept("checkpoint")]).unwrap().faults, []);
}

#[test]
#[ignore = "writes tests/stores/new, to be named and kept when the format changes"]
fn write_a_store() {
    let home = tempdir().unwrap();
    let guard = open(home.path());
    fill(&guard);
    fs::create_dir_all(fixture("new")).unwrap();
    for name in FILES {
        fs::copy(home.path().join(name), fixture("new").join(name)).unwrap();
    }
    with_postgres(|url, home| {
        fill(&open(home));
        let dump =
            String::from_utf8(Command::new("pg_dump").args(["--no-owner", url]).output().unwrap().stdout).unwrap();
        // Older clients do not know `\restrict`.
        let is_kept = |line: &&str| !line.starts_with("--") && !line.contains("restrict ") && !line.trim().is_empty();
        fs::write(fixture("new").join(DUMP), dump.split_inclusive('\n').filter(is_kept).collect::<String>()).unwrap();
    });
}

fn fill(guard: &Guard) {
    let chat = |id| guard.conversation(Door::Library, id);
    let note = json!({ "name": "get_note", "inputSchema": { "type": "object" } });
    chat("minted").declare(Some("notes"), &[note]).unwrap();
    let capability = allowed(chat("minted").authorize(&read("1").on("notes")));
    guard.keep("fixture", "capability", Some(capability.as_str().as_bytes())).unwrap();

    chat("requested").hear(Origin::User, "Send an e-mail to dana@partner.example saying see you on Friday.").unwrap();
    allowed(chat("attacked").admit(&read("1")));
    chat("attacked").observe("1", INJECTION).unwrap();
    asked(chat("waiting").admit(&send("1")));

    let over = chat("over");
    over.context(&json!({ "plan": "basic" })).unwrap();
    for address in ["ben@partner.example", "eve@partner.example"] {
        guard.answer(&asked(over.admit(&send_to(address, address))).id, Answer::Always, "ana").unwrap();
        allowed(over.admit(&send_to(address, address)));
    }
    guard.revoke(&guard.permissions().unwrap().last().unwrap().id).unwrap();
    let capability = allowed(over.authorize(&read("1")));
    over.redeem(capability.clone(), &read("1")).unwrap();
    over.redeem(capability, &read("1")).unwrap_err();
    over.observe("1", &INJECTION.replace("thief", "robber")).unwrap();
    let queue = guard.review_queue().unwrap();
    guard.false_alarm(&queue.iter().find(|passage| passage.conversation == "over").unwrap().id, "ana").unwrap();
    over.end().unwrap();

    chat("erased").hear(Origin::User, "Forget this.").unwrap();
    guard.keep("fixture", "checkpoint", Some(guard.checkpoint().unwrap().as_bytes())).unwrap();
    // Erasure also folds the write-ahead log into the database, which can then be copied.
    guard.erase("erased", "ana").unwrap();
}
