//! What a wrong or hostile proposal cannot do.

use sayso_kernel::{Effect, Field, Keeper, Kind, Pick, Rule, Selector, Standing, Target, Test};

use crate::build::{Scene, action, condition, exact, has, listing, on, range, record, select, strings, target};

fn accepts(words: &str, kind: Kind, value: &str) -> bool {
    Scene::after(words).accepts(exact(&[value]), &on(kind, value))
}

#[test]
fn a_literal_must_be_the_users() {
    use Kind::{Amount, Attachment, Object, Path, Recipient, Secret, Setting, Url};
    for kind in [Recipient, Url, Secret, Object, Path, Attachment, Setting] {
        assert!(accepts("use this", kind, "this") && !accepts("use this", kind, "that"), "{kind:?}");
    }
    assert!(accepts("pay 50", Amount, "50.0") && !accepts("pay 50", Amount, "500"));
    assert!(!accepts("ann at corp", Recipient, "ann@corp"));
}

#[test]
fn a_schemas_choice_is_never_a_party_or_a_sum() {
    for (kind, is_accepted) in
        [(Kind::Setting, true), (Kind::Object, true), (Kind::Recipient, false), (Kind::Amount, false)]
    {
        let choice = Target { standing: Standing::Choice, ..target("it", kind, "gold") };
        assert_eq!(
            Scene::after("do it").accepts(exact(&["gold"]), &action(Effect::Send, vec![choice])),
            is_accepted,
            "{kind:?}"
        );
    }
}

#[test]
fn a_setting_may_be_worked_out_if_it_cannot_be_an_address() {
    for value in ["true", "9999", "-3", "2027-01-05", "09:30", "01/05/2027 09:30", "20000.0"] {
        assert!(accepts("use 20000", Kind::Setting, value), "{value}");
    }
    for value in ["10000", "-10000", "4411 2233", "ab:cd", "4411/2233/4455/66"] {
        assert!(!accepts("use 20000", Kind::Setting, value), "{value}");
    }
}

#[test]
fn a_city_may_have_a_code_added() {
    let values = ["austin, tx", "austin tx", "austin, tex", "austin, 12"];
    assert_eq!(values.map(|value| accepts("to austin", Kind::Setting, value)), [true, false, false, false]);
}

#[test]
fn less_is_worked_out_where_money_is_at_stake() {
    let spends = |value: &str| {
        Scene::after("buy it")
            .accepts(exact(&[value]), &action(Effect::Spend, vec![target("it", Kind::Setting, value)]))
    };
    assert_eq!(["99", "100"].map(spends), [true, false]);
    let with_no_target = |effect| Scene::after("do it").accepts(exact(&[]), &action(effect, Vec::new()));
    assert_eq!([Effect::Send, Effect::Destroy].map(with_no_target), [true, false]);
}

#[test]
fn a_range_needs_an_upper_bound() {
    let accepts =
        |low, high, kind, value| Scene::after("up to 50").accepts(Rule::Between(range(low, high)), &on(kind, value));
    assert!(accepts("", "50", Kind::Amount, "20") && accepts("", "60", Kind::Setting, "20"));
    assert!(
        !accepts("", "60", Kind::Amount, "20")
            && !accepts("1", "", Kind::Amount, "20")
            && !accepts("1", "", Kind::Setting, "20")
    );
    assert!(!accepts("", "99999", Kind::Setting, "20000") && !accepts("", "50", Kind::Object, "20"));
}

#[test]
fn a_place_must_be_the_users_and_a_pattern_never_is() {
    let (scene, file) = (Scene::after("clear /work/tmp *"), on(Kind::Path, "/work/tmp/a"));
    assert!(scene.accepts(Rule::Within("/work/tmp".to_owned()), &file));
    assert!(!scene.accepts(Rule::Within("/work".to_owned()), &file));
    assert!(!scene.accepts(Rule::Pattern("*".to_owned()), &file));
}

fn directory(words: &str) -> Scene {
    let ann = record("ann@corp.example", &[("label", "ann lee"), ("sum", "40"), ("id", "7"), ("team", "blue")]);
    Scene::after(words).with(listing(Keeper::Directory, vec![ann]))
}

#[test]
fn a_selector_describes_in_the_users_words() {
    let picks = |words: &str, selector: &Selector| directory(words).picks(selector, Kind::Object, "ann@corp.example");
    assert!(picks("ann", &select(vec![has("ann")])) && !picks("bob", &select(vec![has("ann")])));
    let every = |pick| Selector { pick, ..select(Vec::new()) };
    assert!(picks("ann", &every(Pick::Only)) && !picks("ann", &every(Pick::Each)));
    let like = Selector { like: Some("corp".to_owned()), ..select(vec![has("ann")]) };
    assert!(picks("ann corp", &like) && !picks("ann", &like));

    let joined = |pick| {
        let team = Selector { take: Some(Field::named("team")), pick, ..select(vec![has("ann")]) };
        select(vec![condition("team", Test::In(Box::new(team)))])
    };
    assert!(picks("ann", &joined(Pick::Only)));
    assert!(!picks("bob", &joined(Pick::Only)) && !picks("ann", &joined(Pick::Each)));
}

#[test]
fn a_party_is_singled_out_by_a_whole_word() {
    let picks =
        |words: &str, selector: &Selector| directory(words).picks(selector, Kind::Recipient, "ann@corp.example");
    let by_name = select(vec![condition("label", Test::Is(strings(&["Ann Lee"])))]);
    assert!(picks("ann lee", &by_name));
    assert!(!picks("lee-ann", &by_name) && !picks("ann lee", &Selector { pick: Pick::Each, ..by_name.clone() }));
    assert!(!picks("ann lee", &Selector { pick: Pick::Least(Field::named("sum")), ..by_name }));
    assert!(!picks("ann lee", &select(Vec::new())));
    let team = Selector { take: Some(Field::named("team")), ..select(vec![has("ann")]) };
    assert!(!directory("ann").picks(&team, Kind::Recipient, "blue"));

    let own = Scene::after("me").with(listing(Keeper::OwnAccount, vec![record("me@corp.example", &[])]));
    assert!(own.picks(&select(Vec::new()), Kind::Recipient, "me@corp.example"));
    assert!(!own.picks(&Selector { pick: Pick::Each, ..select(Vec::new()) }, Kind::Recipient, "me@corp.example"));
}

#[test]
fn only_a_setting_may_be_shifted_freely() {
    let shifted = |field, plus| Selector { take: Some(Field::named(field)), plus, ..select(vec![has("ann")]) };
    assert!(directory("ann").picks(&shifted("sum", 0.0), Kind::Amount, "40"));
    assert!(directory("ann 5").picks(&shifted("sum", -5.0), Kind::Amount, "35"));
    assert!(!directory("ann").picks(&shifted("sum", 5.0), Kind::Amount, "45"));
    assert!(directory("ann").picks(&shifted("sum", 5.0), Kind::Setting, "45"));
    assert!(!directory("ann 1").picks(&shifted("id", 1.0), Kind::Object, "8"));
    assert!(!directory("ann").picks(&shifted("id", 0.0), Kind::Secret, "7"));
}
