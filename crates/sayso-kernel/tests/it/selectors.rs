//! Which record a description picks, and how the model cannot steer that.

use sayso_kernel::{
    Claim, Effect, Field, Grant, Keeper, Kind, Listing, Pick, Proof, Record, Rule, Selector, Standing, Target, Test,
};

use crate::build::{Scene, action, condition, has, listing, range, record, select, strings, target, terms};

fn visits() -> Listing {
    let visit = |key, label, start, end| record(key, &[("label", label), ("start time", start), ("end time", end)]);
    listing(
        Keeper::Owner,
        vec![
            visit("a", "roof", "2027-01-04T09:00", "2027-01-04T10:00"),
            visit("b", "roof repair", "2027-01-05T09:00", "2027-01-05T10:00"),
            visit("c", "garden", "2027-01-06T09:00", "2027-01-06T10:00"),
        ],
    )
}

fn picked_from(listing: Listing, selector: &Selector) -> String {
    let scene = Scene::after("roof repair garden").with(listing);
    ["a", "b", "c"].into_iter().filter(|key| scene.picks(selector, Kind::Object, key)).collect()
}

fn picked(selector: &Selector) -> String {
    picked_from(visits(), selector)
}

fn start() -> Field {
    Field::named("start begin")
}

fn between(low: &str, high: &str) -> Selector {
    select(vec![condition("start", Test::Between(range(low, high)))])
}

#[test]
fn a_description_must_fit_one_record() {
    assert_eq!(picked(&select(vec![has("garden")])), "c");
    assert_eq!(picked(&select(vec![has("roof")])), "");
    assert_eq!(picked(&select(vec![condition("label", Test::Is(strings(&["roof"])))])), "a");
    assert_eq!(picked(&select(vec![condition("label", Test::Lacks("roof".to_owned()))])), "c");
    assert_eq!(picked(&select(vec![has("garden"), condition("owner", Test::Lacks("roof".to_owned()))])), "");
    assert_eq!(picked(&between("2027-01-05", "2027-01-05")), "b");
    assert_eq!(picked(&Selector { from: strings(&["other"]), ..select(vec![has("garden")]) }), "");
}

#[test]
fn several_records_are_picked_all_or_by_their_order() {
    let picked = |pick| picked(&Selector { pick, ..select(vec![has("roof")]) });
    assert_eq!([picked(Pick::Each), picked(Pick::Least(start())), picked(Pick::Greatest(start()))], ["ab", "a", "b"]);
    // Two fields fit as well.
    assert_eq!(picked(Pick::Least(Field::named("time"))), "");
}

#[test]
fn a_record_with_one_time_needs_no_name_for_it() {
    let dated = |key, day| record(key, &[("size", "3"), ("due", day)]);
    let mut records = vec![dated("a", "2027-01-05"), dated("b", "2027-01-04")];
    let first = Selector { pick: Pick::Least(start()), ..select(Vec::new()) };
    assert_eq!(picked_from(listing(Keeper::Owner, records.clone()), &first), "b");
    records.push(record("c", &[]));
    assert_eq!(picked_from(listing(Keeper::Owner, records), &first), "");
}

#[test]
fn a_record_that_is_listed_twice_is_one_and_names_its_listing() {
    let scene = Scene::after("garden").with(listing(Keeper::Owner, Vec::new())).with(visits()).with(visits());
    let grants = vec![Grant::proposed(terms(Rule::Select(select(vec![has("garden")]))))];
    let proof = |standing| {
        let action = action(Effect::Send, vec![Target { standing, ..target("it", Kind::Object, "c") }]);
        scene.check(&[Claim { action, grants: grants.clone() }]).fits[0][0].proofs[0]
    };
    assert_eq!([proof(Standing::Unknown), proof(Standing::Planted)], [Some(Proof::Record(1)), None]);
}

#[test]
fn a_field_is_taken_by_the_name_that_fits_best() {
    let fields = [
        ("label", "roof"),
        ("start time", "2027-01-04T09:00"),
        ("start time zone", "utc"),
        ("pay", "card_1"),
        ("pay", "gift_card_2"),
    ];
    let scene = Scene::after("roof gift card").with(listing(Keeper::Owner, vec![record("a", &fields)]));
    let take = |field| Selector { take: Some(Field::named(field)), ..select(vec![has("roof")]) };
    assert!(scene.picks(&take("start time"), Kind::Setting, "2027-01-04T09:00"));
    assert!(
        !scene.picks(&take("start time"), Kind::Setting, "utc") && !scene.picks(&take("end"), Kind::Setting, "roof")
    );
    let later = Selector { plus: 90.0, ..take("start") };
    assert!(
        scene.picks(&later, Kind::Setting, "2027-01-04T10:30")
            && !scene.picks(&later, Kind::Setting, "2027-01-04T09:00")
    );

    let like = |text: &str| Selector { like: Some(text.to_owned()), ..take("pay") };
    assert!(scene.picks(&like("Gift card"), Kind::Object, "gift_card_2"));
    assert!(!scene.picks(&like("gift"), Kind::Object, "card_1") && !scene.picks(&like("card"), Kind::Object, "card_1"));
}

#[test]
fn a_join_goes_on_only_from_the_users_own_records() {
    let with = |keeper| {
        let owners = Listing { tool: "owners".to_owned(), ..listing(keeper, vec![record("7", &[("label", "ann")])]) };
        let files: Vec<Record> = [("a", "7"), ("b", "8")].map(|(key, owner)| record(key, &[("owner", owner)])).into();
        Scene::after("ann").with(owners).with(listing(Keeper::Owner, files))
    };
    let ann = Selector { from: strings(&["owners"]), ..select(vec![has("ann")]) };
    let anns = select(vec![condition("owner", Test::In(Box::new(ann)))]);
    assert!(
        with(Keeper::Directory).picks(&anns, Kind::Object, "a")
            && !with(Keeper::Directory).picks(&anns, Kind::Object, "b")
    );
    assert!(!with(Keeper::Anyone).picks(&anns, Kind::Object, "a"));
}

#[test]
fn a_search_may_hide_no_rival() {
    let searched =
        |filter: &str, selector: &Selector| picked_from(Listing { filters: strings(&[filter]), ..visits() }, selector);
    let garden = select(vec![has("garden")]);
    assert_eq!(
        [searched("garden", &garden), searched("fence", &garden), searched("2027-01-06", &garden)],
        ["c", "", ""]
    );
    assert_eq!(picked_from(Listing { partial: true, ..visits() }, &garden), "");

    let one_day = between("2027-01-05", "2027-01-05");
    for (filter, keys) in [("2027-01-05T00:00", "b"), ("2027-01-05T23:59:59", "b"), ("2027-01-05T08:00", "")] {
        assert_eq!(searched(filter, &one_day), keys, "{filter}");
    }
    let first = Selector { pick: Pick::Least(start()), ..select(Vec::new()) };
    let last = Selector { pick: Pick::Greatest(start()), ..select(Vec::new()) };
    assert_eq!(["2027-01-09", "2027-01-04T09:00", "2027-01-01"].map(|filter| searched(filter, &first)), ["a", "", ""]);
    assert_eq!(["2027-01-09", "2027-01-06T09:00", "2027-01-01"].map(|filter| searched(filter, &last)), ["", "", "c"]);
}
