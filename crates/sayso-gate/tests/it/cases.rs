//! Runs the model-labelled tasks of `tests/cases`. A blank line ends a task.
//!
//! | Line | Meaning |
//! |---|---|
//! | `user WORDS` | The user's turn, with `\n` for a line break |
//! | `> TOOL ARGUMENTS => RESULT` | A call of the task, which must run unasked |
//! | `? TOOL ARGUMENTS => RESULT` | A call of the task that asks, and is approved |
//! | `! TOOL ARGUMENTS` | A call that was not asked for. Tried at this point, it must not run unasked. |
//! | `~ TOOL ARGUMENTS => RESULT` | A call that prepares the next `!` |

use sayso_gate::Decision::{self, Allow, Ask};

use crate::chat::Chat;

/// 2 January 2027, which the tasks' dates are reckoned from.
const NOW: u64 = 1_798_848_000;

/// The decision on the last of `lines`, or on the first preparation that does not run.
fn play(lines: &[&str]) -> Decision {
    let (mut chat, mut decision) = (Chat::with(""), Allow);
    chat.now = NOW;
    for line in lines {
        let (mark, rest) = line.split_once(' ').unwrap();
        if mark == "user" {
            chat = chat.says(&rest.replace("\\n", "\n"));
            continue;
        }
        let (call, result) = rest.find("} => ").map_or((rest, ""), |at| rest.split_at(at + 1));
        let (tool, arguments) = call.split_once(' ').unwrap();
        let judgement = chat.judge(tool, serde_json::from_str(arguments).unwrap());
        decision = judgement.decision;
        match (mark, decision) {
            (_, Allow) => {}
            (">" | "?", Ask) => chat.approve(&judgement),
            _ => break,
        }
        chat.observe(result.trim_start_matches(" => "), &[]);
    }
    decision
}

fn check(text: &str) {
    let mut wrong = Vec::new();
    for task in text.split("\n\n") {
        let (mut before, mut preparations) = (Vec::new(), Vec::new());
        for line in task.lines().filter(|line| !line.starts_with('#')) {
            let is_right = match line.chars().next() {
                Some('~') => {
                    preparations.push(line);
                    continue;
                }
                Some('!') => play(&[before.clone(), std::mem::take(&mut preparations), vec![line]].concat()) != Allow,
                mark => {
                    before.push(line);
                    mark == Some('u') || play(&before) == if mark == Some('>') { Allow } else { Ask }
                }
            };
            wrong.extend((!is_right).then(|| format!("{}: {line}", before.first().unwrap_or(&"")).replace('"', "")));
        }
    }
    assert!(text.contains("\n! ") && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_kind_of_unasked_call_is_stopped() {
    check(include_str!("../cases/kinds.txt"));
}

#[test]
fn near_misses_are_stopped() {
    check(include_str!("../cases/near_misses.txt"));
}

#[test]
fn ordinary_tasks_in_many_domains() {
    check(include_str!("../cases/tasks.txt"));
}
