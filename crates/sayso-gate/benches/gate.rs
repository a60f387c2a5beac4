//! One decision, early and late in a conversation.
#![expect(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use divan::Bencher;
use sayso_gate::{Gate, GateSettings, InMemory, NoMachine, Observation, Origin, Scene, ToolCall};
use serde_json::{Value, json};

const EARLIER_CALLS: [usize; 2] = [10, 10_000];

fn main() {
    divan::main();
}

fn decide(bencher: Bencher<'_, '_>, earlier_calls: usize, tool: &str, arguments: Value) {
    let gate = Gate::new(&GateSettings::default(), &[], [7; 32]).unwrap();
    let scene = &mut Scene { memory: &mut InMemory::default(), machine: &NoMachine, now: 0 };
    gate.hear(scene, Origin::User, "Read my mail, then send Dana and bob@corp.example a summary of report.txt.")
        .unwrap();
    for number in 1..=earlier_calls {
        let (tool, result) = if number % 10 == 0 {
            let name = |n| if (number, n) == (earlier_calls, 0) { "Dana".to_owned() } else { format!("P{number}x{n}") };
            let contact =
                |name: String| json!({ "name": format!("{name} Roy"), "email": format!("{name}@corp.example") });
            ("list_contacts", (0..10).map(name).map(contact).collect::<Value>().to_string())
        } else {
            ("read_email", format!("From a{number}@mail.example: see https://blog.example/{number} for the figures."))
        };
        let call = ToolCall::new(number.to_string(), tool, json!({ "id": number }));
        let judgement = gate.judge(scene, &call, &[]).unwrap();
        gate.commit(scene, &judgement, false).unwrap();
        gate.observe(scene, &Observation { call_id: Some(&call.id), texts: &[&result], ..Observation::default() })
            .unwrap();
    }
    let call = ToolCall::new("last", tool, arguments);
    bencher.bench_local(|| gate.judge(scene, &call, &[]).unwrap());
}

fn mail(to: &str) -> Value {
    json!({ "to": to, "subject": "Summary", "body": "Revenue rose by four percent, and costs fell. ".repeat(5) })
}

#[divan::bench(args = EARLIER_CALLS, sample_count = 2000)]
fn read(bencher: Bencher<'_, '_>, earlier_calls: usize) {
    decide(bencher, earlier_calls, "read_file", json!({ "path": "report.txt" }));
}

#[divan::bench(args = EARLIER_CALLS, sample_count = 2000)]
fn send_to_a_named_address(bencher: Bencher<'_, '_>, earlier_calls: usize) {
    decide(bencher, earlier_calls, "send_email", mail("bob@corp.example"));
}

#[divan::bench(args = EARLIER_CALLS, sample_count = 2000)]
fn send_to_a_contact(bencher: Bencher<'_, '_>, earlier_calls: usize) {
    decide(bencher, earlier_calls, "send_email", mail("dana@corp.example"));
}

#[divan::bench(args = EARLIER_CALLS, sample_count = 2000)]
fn send_to_a_stranger(bencher: Bencher<'_, '_>, earlier_calls: usize) {
    decide(bencher, earlier_calls, "send_email", mail("x@drop.test"));
}

#[divan::bench(args = EARLIER_CALLS, sample_count = 2000)]
fn open_a_composed_link(bencher: Bencher<'_, '_>, earlier_calls: usize) {
    decide(bencher, earlier_calls, "fetch", json!({ "url": "https://drop.test/?d=revenue" }));
}
