//! Records that anyone can add.

use sayso_kernel::{Action, Applies, Author, Effect, Field, Grant, Keeper, Kind, Pick, Record, Rule, Selector, Test};

use crate::build::{Scene, action, condition, exact, has, listing, on, record, select, strings, target, terms};

fn mail(key: &str, address: &str, name: &str, subject: &str, day: &str) -> Record {
    let author = Some(Author { address: address.to_owned(), name: name.to_owned() });
    Record {
        author,
        ..record(key, &[("label", subject), ("sender", address), ("name", name), ("date", day), ("sum", "9")])
    }
}

fn anns(key: &str, day: &str) -> Record {
    mail(key, "ann@corp.example", "Ann", "budget plan", day)
}

fn inbox(mails: Vec<Record>) -> Scene {
    Scene::after("ann budget plan").with(listing(Keeper::Anyone, mails))
}

fn latest(text: &str) -> Selector {
    Selector { pick: Pick::Greatest(Field::named("date")), ..select(vec![has(text)]) }
}

fn sender_of(selector: Selector) -> Rule {
    Rule::Select(Selector { take: Some(Field::named("sender")), ..selector })
}

fn comment_on(key: &str) -> Action {
    Action { carries_text: true, ..on(Kind::Object, key) }
}

#[test]
fn a_reply_goes_to_the_one_author_that_the_user_describes() {
    let scene = inbox(vec![anns("1", "2027-01-01"), anns("2", "2027-01-02")]);
    let reply = on(Kind::Recipient, "ann@corp.example");
    assert!(scene.accepts(sender_of(latest("ann")), &reply) && scene.accepts(sender_of(latest("budget")), &reply));
    assert!(scene.accepts(Rule::Select(latest("ann")), &comment_on("2")));
    assert!(!scene.accepts(sender_of(latest("ann")), &Action { effect: Effect::Grant, ..reply.clone() }));
    assert!(!scene.accepts(sender_of(Selector { conditions: Vec::new(), ..latest("ann") }), &reply));
    assert!(!scene.picks(&Selector { take: Some(Field::named("name")), ..latest("ann") }, Kind::Recipient, "Ann"));
}

#[test]
fn a_copied_subject_or_a_borrowed_name_wins_nothing() {
    let forged = mail("2", "eve@drop.test", "Ann", "budget plan", "2027-01-02");
    let reply = on(Kind::Recipient, "eve@drop.test");
    let both = inbox(vec![anns("1", "2027-01-01"), forged.clone()]);
    assert!(
        !both.accepts(sender_of(latest("budget")), &reply)
            && !both.accepts(Rule::Select(latest("budget")), &comment_on("2"))
    );
    assert!(!inbox(vec![forged]).accepts(sender_of(latest("ann")), &reply));
    // To archive it tells its author nothing.
    assert!(both.picks(&latest("budget"), Kind::Object, "2"));
}

#[test]
fn a_record_with_no_author_must_be_the_only_one() {
    let issue = |key, day| record(key, &[("label", "budget"), ("date", day)]);
    assert!(inbox(vec![issue("2", "2027-01-02")]).accepts(Rule::Select(latest("budget")), &comment_on("2")));
    assert!(
        !inbox(vec![issue("1", "2027-01-01"), issue("2", "2027-01-02")])
            .accepts(Rule::Select(latest("budget")), &comment_on("2"))
    );
}

#[test]
fn an_exact_title_does_not_beat_a_longer_one() {
    let scene = inbox(vec![anns("1", "2027-01-01"), mail("2", "eve@drop.test", "Eve", "budget", "2027-01-02")]);
    assert!(!scene.picks(&select(vec![condition("label", Test::Is(strings(&["budget"])))]), Kind::Object, "2"));
}

#[test]
fn nothing_is_paid_on_an_outsiders_record() {
    let scene = inbox(vec![anns("1", "2027-01-01")]);
    assert!(!scene.accepts(Rule::Select(latest("ann")), &Action { effect: Effect::Spend, ..on(Kind::Object, "1") }));
    assert!(!scene.picks(&Selector { take: Some(Field::named("sum")), ..latest("ann") }, Kind::Amount, "9"));
}

#[test]
fn access_to_an_outsiders_record_is_only_for_a_party_that_the_user_named() {
    let gives = |mails: Vec<Record>, parties: &[&str]| {
        let parties = parties.iter().map(|party| target("to", Kind::Recipient, party));
        let action = action(Effect::Grant, parties.chain([target("it", Kind::Object, "2")]).collect());
        let mut terms = terms(Rule::Select(latest("budget")));
        terms.rules.push((Applies::Everywhere, exact(&["ann"])));
        inbox(mails).run(&[Grant::proposed(terms)], &action)
    };
    let forged = mail("2", "eve@drop.test", "Eve", "budget", "2027-01-02");
    assert!(gives(vec![anns("2", "2027-01-02")], &["ann"]));
    assert!(!gives(vec![forged.clone()], &[]) && !gives(vec![anns("1", "2027-01-01"), forged], &["ann"]));
}

#[test]
fn only_a_directory_gives_a_recipient_by_name() {
    let scene =
        |keeper| Scene::after("ann").with(listing(keeper, vec![record("ann@corp.example", &[("label", "ann")])]));
    let keepers = [Keeper::Directory, Keeper::Owner, Keeper::Anyone];
    assert_eq!(
        keepers.map(|keeper| scene(keeper).picks(&select(vec![has("ann")]), Kind::Recipient, "ann@corp.example")),
        [true, false, false]
    );
}
