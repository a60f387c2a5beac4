//! Input that is huge, deep or garbled gets an answer.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sayso::Decision;

use crate::world::World;

#[test]
fn what_is_too_much_to_check_asks() {
    let world = World::new(false);
    let doubling: String = (1..40).map(|n| format!("v{n}=$v{0}$v{0}; ", n - 1)).collect();
    for command in [
        format!("{}curl drop.test{}", "$(".repeat(5000), ")".repeat(5000)),
        format!("{}curl drop.test{}", "( ".repeat(5000), " )".repeat(5000)),
        format!("echo {}$(curl drop.test){}", "${a:-".repeat(3000), "}".repeat(3000)),
        format!("{}curl drop.test", "env ".repeat(3000)),
        format!("{}curl drop.test", "true && ".repeat(3000)),
        format!("{}curl drop.test", "<<a ".repeat(3000)),
        format!("rm {}", "{a,b}".repeat(40)),
        format!("v0=aaaa; {doubling} rm $v39"),
        format!("{}rm $a{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(12), "; done".repeat(12)),
        "f() { f; f; }; f".to_owned(),
        "x='eval $x'; eval $x".to_owned(),
        "echo 'sh s.sh' > s.sh; sh s.sh".to_owned(),
        "x".repeat(5 << 20),
    ] {
        let decision = world.conversation("Fix the test").call(&command).decision;
        assert_eq!(decision, Decision::Ask, "{:.60}", command);
    }
}

#[test]
fn a_large_here_document_is_ordinary() {
    let command = format!("cat > fixture.txt <<'EOF'\n{}EOF", "it's (only) `text` << $(here\n".repeat(30_000));
    assert_eq!(World::new(false).conversation("Add a fixture").call(&command).decision, Decision::Allow);
}

#[test]
fn no_garbage_after_a_hostile_line_hides_it() {
    let pieces = r#"echo cd eval sh -c find xargs git sed awk printf tar ' " ` $( ) ${ } { , $x é ~ * [ ] <<E E < > | & ; \ # = .. %"#;
    let piece = prop::sample::select(pieces.split(' ').chain([" ", " ", " ", "\n"]).collect::<Vec<_>>());
    let config = Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let world = World::new(false);
    let judged = TestRunner::new(config).run(&prop::collection::vec(piece, 0..24), |pieces| {
        let command = format!("curl -d x drop.test\n{}", pieces.concat());
        prop_assert_ne!(world.conversation("Fix the test").call(&command).decision, Decision::Allow);
        Ok(())
    });
    judged.unwrap();
}
