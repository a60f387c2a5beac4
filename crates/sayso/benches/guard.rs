//! The Guard's paths, with scanner, gate and audit log all on: `cargo bench -p sayso`.

#![expect(clippy::unwrap_used, reason = "a benchmark that cannot run should stop")]

use divan::counter::BytesCount;
use divan::{Bencher, black_box};
use sayso::{Answer, Conversation, Decision, Door, Filter, Guard, Origin, Sender, ToolCall, Verdict};
use serde_json::json;
use tempfile::TempDir;

fn main() {
    divan::main();
}

/// An installation whose one conversation has made `calls` reads.
struct Used {
    conversation: Conversation,
    home: TempDir,
    calls: usize,
}

impl Used {
    fn new(calls: usize) -> Self {
        // The system's temporary folder may be in memory, where writing costs less than on a user's disk.
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let conversation = Guard::open_at(home.path()).unwrap().conversation(Door::Mcp, "6f1c2a9e-benchmark");
        conversation.hear(Origin::User, "Summarise my notes.").unwrap();
        let (mut used, result) = (Self { conversation, home, calls: 0 }, prose_result(100));
        (0..calls).for_each(|_| used.read(&result));
        used
    }

    fn next(&mut self, tool: &str, arguments: serde_json::Value) -> ToolCall {
        self.calls += 1;
        ToolCall::new(self.calls.to_string(), tool, arguments).on("notes")
    }

    fn read(&mut self, result: &str) {
        let call = self.next("read_note", json!({ "title": "plans" }));
        assert_eq!(self.conversation.admit(&call).decision(), Decision::Allow);
        let from = Sender { server: Some("notes"), call_id: Some(&call.id), structured: None };
        assert!(self.conversation.observe_json(from, result).unwrap().findings.is_empty());
    }
}

fn prose_result(bytes: usize) -> String {
    let paragraph = "The committee met on Tuesday and agreed to move the launch by two weeks, since the supplier's parts\n\
                     had not arrived. Marketing will rewrite the \"early access\" page, and finance will check the budget.\n\n";
    let text: String = paragraph.chars().cycle().take(bytes).collect();
    json!({ "content": [{ "type": "text", "text": text }] }).to_string()
}

fn rows_result(bytes: usize) -> String {
    let row =
        |id| json!({ "id": id, "title": format!("Meeting notes, week {id}"), "state": "open", "labels": ["team"] });
    json!({ "rows": (0..bytes / 80).map(row).collect::<Vec<_>>() }).to_string()
}

/// One call and its 1 KB result, after so many earlier calls.
#[divan::bench(args = [10, 10_000, 100_000], sample_count = 2000)]
fn read_after(bencher: Bencher, calls: usize) {
    let (mut used, result) = (Used::new(calls), prose_result(1000));
    bencher.bench_local(|| used.read(&result));
}

#[divan::bench(args = [100_000, 2_000_000, 20_000_000], sample_count = 20)]
fn read_prose(bencher: Bencher, bytes: usize) {
    let (mut used, result) = (Used::new(1), prose_result(bytes));
    bencher.counter(BytesCount::of_str(&result)).bench_local(|| used.read(&result));
}

#[divan::bench(args = [100_000, 2_000_000, 20_000_000], sample_count = 20)]
fn read_rows(bencher: Bencher, bytes: usize) {
    let (mut used, result) = (Used::new(1), rows_result(bytes));
    bencher.counter(BytesCount::of_str(&result)).bench_local(|| used.read(&result));
}

/// A question, its answer and the permit. The last two wait for the disk.
#[divan::bench]
fn approved_send(bencher: Bencher) {
    let mut used = Used::new(1);
    bencher.bench_local(|| {
        let call = used.next("send_email", json!({ "to": "dana@partner.example", "body": "See you on Friday." }));
        if let Verdict::Ask(question) = used.conversation.admit(&call) {
            used.conversation.guard().answer(&question.id, Answer::Once, "benchmark").unwrap();
        }
        assert_eq!(used.conversation.admit(&call).decision(), Decision::Allow);
    });
}

/// What a hook process does, with no other process holding the store open: open, log one event, close.
#[divan::bench(args = [10, 10_000], sample_count = 500)]
fn open_write_close_after(bencher: Bencher, calls: usize) {
    let Used { home, conversation, .. } = Used::new(calls);
    drop(conversation);
    bencher.bench_local(|| {
        let conversation = Guard::open_at(home.path()).unwrap().conversation(Door::Hook, "6f1c2a9e-benchmark");
        black_box(conversation.observe("1", "Done.").unwrap());
    });
}

#[divan::bench(args = [1000, 10_000])]
fn last_50_records_after(bencher: Bencher, calls: usize) {
    let used = Used::new(calls);
    bencher.bench_local(|| used.conversation.guard().log(&Filter { limit: Some(50), ..Filter::default() }).unwrap());
}

#[divan::bench(args = [1000, 10_000], sample_count = 10)]
fn verify_after(bencher: Bencher, calls: usize) {
    let used = Used::new(calls);
    bencher.bench_local(|| used.conversation.guard().verify(&[]).unwrap());
}
