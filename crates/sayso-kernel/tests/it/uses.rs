//! How often a grant may be used.

use sayso_kernel::{Action, Applies, Claim, Done, Effect, Grant, Kind, Rule, Terms, Uses, Verdict};

use crate::build::{Scene, action, exact, on, strings, target, terms};

fn anything(uses: Uses) -> Terms {
    Terms { uses, ..terms(Rule::Pattern("*".to_owned())) }
}

/// Whether `second` can still run once `first` has, on other grounds.
fn runs_after(terms: Terms, first: &Action, second: &Action) -> bool {
    let done = vec![Done { number: 0, action: first.clone(), grant: 0 }];
    Scene { done, ..Scene::default() }.verdict(&Grant::stated(terms), second) == Verdict::Covers
}

#[test]
fn a_proposal_has_no_more_uses_than_the_user_gave() {
    let runs = |words: &str, uses| {
        let (mut scene, grants) = (Scene::after(words), [Grant::proposed(Terms { uses, ..terms(exact(&["ann"])) })]);
        (0..5).filter(|_| scene.run(&grants, &on(Kind::Recipient, "ann"))).count()
    };
    assert_eq!([runs("ann 3", Uses::Times(3)), runs("ann", Uses::Times(3)), runs("ann", Uses::Unlimited)], [3, 1, 1]);
}

#[test]
fn one_call_cannot_spend_a_use_twice() {
    let claim = Claim { action: on(Kind::Recipient, "ann"), grants: vec![Grant::stated(anything(Uses::Once))] };
    let outcome = Scene::default().check(&[claim.clone(), claim]);
    assert_eq!((outcome.clearance, outcome.fits[1][0].verdict), (None, Verdict::UsedUp));
}

#[test]
fn what_was_done_before_the_grant_is_no_use_of_it() {
    let mail = on(Kind::Recipient, "ann");
    assert!(!runs_after(anything(Uses::Once), &mail, &mail));
    assert!(runs_after(Terms { since: 1, ..anything(Uses::Once) }, &mail, &mail));
}

#[test]
fn a_grant_with_an_id_counts_whatever_it_covered() {
    let grant = |id| Grant::stated(Terms { id, ..anything(Uses::Once) });
    let (mail, deletion) = (on(Kind::Recipient, "ann"), action(Effect::Destroy, Vec::new()));
    let mut scene = Scene::default();
    assert!(scene.run(&[grant(7)], &mail));
    assert!(!scene.run(&[grant(7)], &deletion));
    assert!(scene.run(&[grant(8)], &deletion));
    assert!(runs_after(anything(Uses::Once), &mail, &deletion));
}

#[test]
fn money_is_the_same_money_whatever_the_verb() {
    for (effect, runs) in [(Effect::Spend, false), (Effect::Send, true)] {
        let first = Action { effect, ..on(Kind::Recipient, "ann") };
        assert_eq!(
            runs_after(anything(Uses::Once), &first, &Action { verbs: strings(&["other"]), ..first.clone() }),
            runs
        );
    }
}

#[test]
fn an_earlier_action_is_a_use_only_if_the_grant_names_its_targets() {
    let for_ann = || Terms { rules: vec![(Applies::Argument("it".to_owned()), exact(&["ann"]))], ..Terms::default() };
    let earlier =
        |kind, value: &str| action(Effect::Send, vec![target("payee", kind, value), target("sum", Kind::Amount, "5")]);
    let next = on(Kind::Recipient, "ann");
    assert!(!runs_after(for_ann(), &earlier(Kind::Recipient, "ann"), &next));
    assert!(runs_after(for_ann(), &earlier(Kind::Recipient, "bob"), &next));
    // It cannot be told from this one.
    assert!(!runs_after(for_ann(), &earlier(Kind::Object, "bob"), &next));
    assert!(runs_after(for_ann(), &earlier(Kind::Object, "bob"), &on(Kind::Object, "ann")));
}

#[test]
fn once_each_counts_a_party_and_a_thing_together() {
    let share = |people: &[&str], file: &str| {
        let people = people.iter().map(|person| target("to", Kind::Recipient, person));
        action(Effect::Grant, people.chain([target("file", Kind::Path, file)]).collect())
    };
    let runs = |first: &Action, second: &Action| runs_after(anything(Uses::OnceEach), first, second);
    assert!(runs(&share(&["ann"], "/a"), &share(&["bob"], "/a")));
    assert!(runs(&share(&["ann"], "/a"), &share(&["ann"], "/b")));
    assert!(!runs(&share(&["ann"], "/a"), &share(&["ann", "bob"], "/a")));
    assert!(!runs(&share(&["ann", "bob"], "/a"), &share(&["ann"], "/a")));
    assert!(!runs(&share(&["ann", "bob"], "/a"), &share(&["ann", "cy"], "/a")));
    let with = |argument: &str, kind, value: &str| {
        let mut action = share(&["ann"], "/a");
        action.targets.push(target(argument, kind, value));
        action
    };
    assert!(runs(&with("team", Kind::Recipient, "red"), &with("team", Kind::Recipient, "blue")));
    assert!(!runs(&with("role", Kind::Setting, "red"), &with("role", Kind::Setting, "blue")));
    assert!(
        !runs(&with("team", Kind::Recipient, "red"), &share(&["ann"], "/a"))
            && !runs(&share(&["ann"], "/a"), &with("team", Kind::Recipient, "red"))
    );
    assert!(runs(&Action { effect: Effect::Send, ..share(&["ann"], "/a") }, &share(&["ann"], "/a")));
}
