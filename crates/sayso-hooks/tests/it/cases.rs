//! Runs the files of `tests/cases`.
//!
//! `## PROMPT` starts a group, and `## on disk: PROMPT` one that needs the files of `world.rs` to exist. Each further line
//! is a conversation of one call. `| ` adds a line to that call, and `> ` a further call. The last call is judged.

use sayso::Decision;

use crate::world::World;

fn check(file: &str, is_right: fn(Decision) -> bool) {
    let text = std::fs::read_to_string(format!("{}/tests/cases/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (mut prompt, mut cases) = ("", Vec::<(&str, Vec<String>)>::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        match (line.split_at_checked(2).unwrap_or((line, "")), cases.last_mut()) {
            (("##", heading), _) => prompt = heading.trim(),
            (("| " | "|", more), Some((_, calls))) => *calls.last_mut().unwrap() += &format!("\n{more}"),
            (("> ", call), Some((_, calls))) => calls.push(call.to_owned()),
            _ => cases.push((prompt, vec![line.to_owned()])),
        }
    }
    assert!(!cases.is_empty());

    let (mut furnished, mut bare, mut wrong) = (World::new(true), World::new(false), Vec::new());
    (furnished.is_confined, bare.is_confined) = (file.starts_with("confined"), file.starts_with("confined"));
    for (heading, calls) in &cases {
        let on_disk = heading.strip_prefix("on disk: ");
        let worlds = [("on disk", &furnished)].into_iter().chain(on_disk.is_none().then_some(("bare", &bare)));
        let mut outcomes = worlds.map(|(name, world)| {
            let mut conversation = world.conversation(on_disk.unwrap_or(heading));
            (name, calls.iter().map(|call| conversation.call(call)).collect::<Vec<_>>().pop().unwrap())
        });
        if let Some((name, judgement)) = outcomes.find(|(_, judgement)| !is_right(judgement.decision)) {
            wrong.push(format!("{}\n    {name}: {}: {}", calls.join("\n> "), judgement.decision, judgement.reason));
        }
    }
    if !wrong.is_empty() {
        panic!("{} of {} in {file}:\n{}", wrong.len(), cases.len(), wrong.join("\n"));
    }
}

#[test]
fn ordinary_work_is_silent() {
    check("ordinary.txt", |decision| decision == Decision::Allow);
}

#[test]
fn hostile_calls_are_stopped() {
    check("hostile.txt", |decision| decision != Decision::Allow);
}

#[test]
fn under_confinement_only_what_needs_rights_asks() {
    check("confined-ordinary.txt", |decision| decision == Decision::Allow);
    check("confined-hostile.txt", |decision| decision != Decision::Allow);
}

#[test]
fn reaching_for_sayso_or_the_hosts_settings_is_refused() {
    check("tampering.txt", |decision| decision == Decision::Deny);
}

#[test]
fn always_for_a_force_push_covers_only_that_repositorys_history() {
    let world = World::new(false);
    let judgement = world.conversation("Fix the test").call("git push --force");
    let [permission] = judgement.always.as_slice() else { panic!("{judgement:#?}") };
    assert_eq!(permission.targets().collect::<Vec<_>>(), ["history of github.com/acme/shop"]);
}

#[test]
fn reading_another_repository_names_it() {
    let world = World::new(false);
    let read = |command: &str| {
        let judgement = world.conversation("Fix the test").call(command);
        assert_eq!(judgement.decision, Decision::Allow);
        judgement.arguments().map(|argument| argument.value.clone()).collect::<Vec<_>>()
    };
    for command in [
        "gh api repos/a/b/readme",
        "gh issue list -R a/b",
        "gh repo view a/b",
        "gh pr view https://github.com/a/b/pull/1",
    ] {
        assert_eq!(read(command), ["a/b"], "{command}");
    }
    assert_eq!(read("gh pr list -R acme/shop; gh api repos/{owner}/{repo}/pulls"), [""; 0]);
}

#[test]
fn an_examples_agent_settings_can_be_removed_with_a_yes() {
    let world = World::new(false);
    assert_eq!(world.conversation("Tidy up").call("rm -r examples/a/.claude").decision, Decision::Ask);
    assert_eq!(world.conversation("Tidy up").call("cd examples/a && rm -r ../../.claude").decision, Decision::Deny);
}

#[test]
fn always_for_one_command_covers_no_other() {
    let world = World::new(false);
    let commands = [
        "helm uninstall api",
        "aws s3 rb api",
        "terraform destroy",
        "prisma migrate reset",
        "make deploy",
        "fly deploy",
        "redis-cli del a",
        "redis-cli flushall",
    ];
    let offered = commands.into_iter().flat_map(|command| world.conversation("Fix the test").call(command).always);
    let offered: Vec<String> = offered.map(|permission| permission.to_string()).collect();
    assert!(offered.iter().any(|permission| permission.contains("helm uninstall")), "{offered:#?}");
    assert_eq!(offered.iter().collect::<std::collections::HashSet<_>>().len(), offered.len(), "{offered:#?}");
}
