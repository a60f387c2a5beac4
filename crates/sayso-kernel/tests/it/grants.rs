//! Which actions and targets a stated grant covers.

use sayso_kernel::{
    Action, Applies, Claim, Effect, Grant, Kind, Proof, Rule, Standing, Subject, Target, Terms, Verdict,
};

use crate::build::{Scene, action, exact, on, range, strings, target, terms};

fn verdict(terms: Terms, action: &Action) -> Verdict {
    Scene::default().verdict(&Grant::stated(terms), action)
}

fn covers(rule: Rule, kind: Kind, value: &str) -> bool {
    verdict(terms(rule), &on(kind, value)) == Verdict::Covers
}

#[test]
fn each_part_of_a_subject_must_fit() {
    let own = action(Effect::Send, Vec::new());
    let some = |text: &str| Some(text.to_owned());
    let whole = Subject { server: some("off*"), tool: some("to*"), verb: some("make"), ..Subject::of(&own) };
    assert!(whole.includes(&own));
    for other in [
        Action { server: "bank".to_owned(), ..own.clone() },
        Action { tool: "other".to_owned(), ..own.clone() },
        Action { effect: Effect::Spend, ..own.clone() },
        Action { name: "do more".to_owned(), ..own.clone() },
        Action { verbs: strings(&["do"]), ..own.clone() },
    ] {
        assert_eq!(
            verdict(Terms { subject: whole.clone(), ..Terms::default() }, &other),
            Verdict::OtherAction,
            "{other:?}"
        );
    }
}

#[test]
fn a_rule_is_for_its_own_argument_or_kind() {
    let only = |applies| Terms { rules: vec![(applies, exact(&["ann"]))], ..Terms::default() };
    let with = |argument: &str, kind| action(Effect::Send, vec![target(argument, kind, "ann")]);
    let to = || only(Applies::Argument("to".to_owned()));
    assert_eq!(verdict(to(), &with("to", Kind::Recipient)), Verdict::Covers);
    assert_eq!(verdict(to(), &with("to.email", Kind::Recipient)), Verdict::Covers);
    assert_eq!(verdict(to(), &with("topic", Kind::Recipient)), Verdict::OtherTarget);
    assert_eq!(verdict(only(Applies::Kind(Kind::Recipient)), &with("cc", Kind::Recipient)), Verdict::Covers);
    assert_eq!(verdict(only(Applies::Kind(Kind::Recipient)), &with("cc", Kind::Path)), Verdict::OtherTarget);
}

#[test]
fn a_required_argument_cannot_be_left_out() {
    let requiring = |name| Terms { required: strings(&[name]), ..terms(exact(&["7"])) };
    assert_eq!(verdict(requiring("it"), &on(Kind::Object, "7")), Verdict::Covers);
    assert_eq!(verdict(requiring("amount"), &on(Kind::Object, "7")), Verdict::OtherTarget);
}

#[test]
fn amounts_are_compared_as_numbers_and_ids_as_text() {
    assert!(covers(exact(&["50"]), Kind::Amount, "50.0"));
    assert!(!covers(exact(&["50"]), Kind::Amount, "50.00000001"));
    assert!(!covers(exact(&["7"]), Kind::Object, "007"));
    assert!(covers(exact(&["2027-01-05T09:00"]), Kind::Setting, "2027-01-05T09:00:00Z"));
    assert!(covers(Rule::Between(range("", "50")), Kind::Amount, "50"));
    assert!(!covers(Rule::Between(range("", "50")), Kind::Amount, "51"));
}

#[test]
fn a_place_covers_what_lies_under_it() {
    let within = |place: &str| Rule::Within(place.to_owned());
    assert!(covers(within("/work"), Kind::Path, "/work/a/b.txt"));
    assert!(!covers(within("/work"), Kind::Path, "/workshop/b.txt"));
    assert!(!covers(within("/work"), Kind::Path, "/work/../etc/passwd"));
    assert!(!covers(within("acme"), Kind::Object, "acme/shop"));
    assert!(covers(within("a.example/docs"), Kind::Url, "a.example/docs?page=2"));
    assert!(covers(Rule::Pattern("*.example".to_owned()), Kind::Url, "a.example/docs"));
    assert!(!covers(Rule::Pattern("*.example".to_owned()), Kind::Url, "drop.test/a.example"));
}

#[test]
fn each_target_says_what_covers_it() {
    let made = Target { standing: Standing::Established, ..target("file", Kind::Path, "/a") };
    let action =
        action(Effect::Send, vec![target("to", Kind::Recipient, "ann"), made, target("cc", Kind::Recipient, "eve")]);
    let rules = vec![(Applies::Everywhere, exact(&["ann"])), (Applies::Everywhere, Rule::Established)];
    let grants = vec![Grant::proposed(Terms { rules, ..Terms::default() })];
    let outcome = Scene::after("ann").check(&[Claim { action, grants }]);
    assert_eq!(outcome.fits[0][0].proofs, [Some(Proof::Given), Some(Proof::Established), None]);
}

#[test]
fn only_what_can_be_taken_back_is_harmless() {
    let read = action(Effect::Read, vec![target("path", Kind::Path, "/a/b")]);
    let mut scene = Scene::default();
    let grants: Vec<Grant> = Grant::harmless(&read).into_iter().collect();
    assert!(scene.run(&grants, &read) && scene.run(&grants, &read));
    assert!(!scene.run(&grants, &Action { effect: Effect::Destroy, ..read.clone() }));
    assert!(Grant::harmless(&Action { effect: Effect::Write, ..read.clone() }).is_some());
    for effect in [Effect::Send, Effect::Spend, Effect::Destroy, Effect::Grant, Effect::Unknown] {
        assert_eq!(Grant::harmless(&Action { effect, ..read.clone() }), None);
    }
}

#[test]
fn an_effect_is_shown_by_its_name_in_the_settings() {
    assert_eq!(format!("{:6}|", Effect::Send), "send  |");
}
