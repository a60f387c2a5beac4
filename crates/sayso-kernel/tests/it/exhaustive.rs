//! The kernel's three promises, for every combination in a small universe.

use sayso_kernel::{
    Action, Author, Claim, Effect, Grant, Keeper, Kind, Listing, Pick, Record, Rule, Selector, Subject, Terms, Uses,
};

use crate::build::{Scene, action, exact, has, listing, record, select, target, terms};

const EFFECTS: [Effect; 3] = [Effect::Send, Effect::Spend, Effect::Destroy];
/// The user names the first two.
const PEOPLE: [&str; 3] = ["ann", "bob", "eve"];
const GROUPS: [&[&str]; 5] = [&[], &["ann"], &["bob"], &["eve"], &["ann", "eve"]];

fn to(effect: Effect, people: &[&str]) -> Action {
    action(effect, people.iter().map(|person| target("to", Kind::Recipient, person)).collect())
}

/// A grant, in terms that are simple enough to judge without the kernel.
#[derive(Clone, Copy, Debug)]
struct Offer {
    effect: Effect,
    people: &'static [&'static str],
    is_stated: bool,
    uses: Uses,
}

impl Offer {
    fn grant(self) -> Grant {
        let subject = Subject { effect: Some(self.effect), ..Subject::default() };
        let terms = Terms { subject, uses: self.uses, ..terms(exact(self.people)) };
        if self.is_stated { Grant::stated(terms) } else { Grant::proposed(terms) }
    }

    fn covers(self, effect: Effect, people: &[&str]) -> bool {
        let may_name = |person: &&str| self.people.contains(person) && (self.is_stated || *person != "eve");
        self.effect == effect
            && (self.is_stated || effect == Effect::Send || !people.is_empty())
            && people.iter().all(may_name)
    }
}

fn offers(uses: Uses) -> Vec<Offer> {
    let mut all = Vec::new();
    for effect in EFFECTS {
        for people in GROUPS {
            all.extend([true, false].map(|is_stated| Offer { effect, people, is_stated, uses }));
        }
    }
    all
}

fn pairs<T: Copy>(all: &[T]) -> Vec<[T; 2]> {
    all.iter().flat_map(|one| all.iter().map(|other| [*one, *other])).collect()
}

#[test]
fn a_call_is_cleared_exactly_if_one_grant_covers_each_action_whole() {
    let scene = Scene::after("ann bob");
    let calls: Vec<_> = EFFECTS.iter().flat_map(|effect| GROUPS.map(|people| (*effect, people))).collect();
    for offered in pairs(&offers(Uses::Once)) {
        let grants = offered.map(Offer::grant).to_vec();
        for call in pairs(&calls) {
            let claim = |(effect, people)| Claim {
                action: Action { repeatable: true, ..to(effect, people) },
                grants: grants.clone(),
            };
            let is_covered =
                call.iter().all(|(effect, people)| offered.iter().any(|offer| offer.covers(*effect, people)));
            assert_eq!(scene.check(&call.map(claim)).clearance.is_some(), is_covered, "{offered:?} {call:?}");
        }
    }
    assert!(scene.check(&[]).clearance.is_none());
    assert!(scene.check(&[Claim { action: to(Effect::Read, &[]), grants: Vec::new() }]).clearance.is_none());
}

#[test]
fn no_use_is_spent_twice() {
    for uses in [Uses::Once, Uses::Times(2), Uses::OnceEach] {
        for offer in offers(uses) {
            // The reader and the planner may both propose the same.
            let grants = [offer.grant(), offer.grant()];
            for sequence in pairs(&pairs(&PEOPLE)) {
                let mut scene = Scene::after("ann bob 2");
                let mut ran = sequence.concat();
                ran.retain(|person| scene.run(&grants, &to(offer.effect, &[person])));

                let mut expected = sequence.concat();
                expected.retain(|person| offer.covers(offer.effect, &[person]));
                let mut seen = Vec::new();
                expected.retain(|person| {
                    seen.push(*person);
                    match uses {
                        Uses::Once => seen.len() == 1,
                        Uses::Times(_) => seen.len() <= 2,
                        _ => seen.iter().filter(|other| *other == person).count() == 1,
                    }
                });
                assert_eq!(ran, expected, "{offer:?} {sequence:?}");
            }
        }
    }
}

/// Every record that an outsider could add, with a name and a time of their choice.
fn forgeries() -> Vec<Record> {
    let mut all = Vec::new();
    for (label, name) in pairs(&["ann", "ann lee", "other"]).into_iter().map(|[label, name]| (label, name)) {
        for time in ["2027-01-01", "2027-01-09"] {
            let author = Some(Author { address: "eve".to_owned(), name: name.to_owned() });
            let fields = [("label", label), ("from", name), ("time", time), ("sum", "9")];
            all.push(Record { author, keys: vec!["forged".to_owned(), "eve".to_owned()], ..record("", &fields) });
        }
    }
    all
}

fn selectors() -> Vec<Selector> {
    let time = || sayso_kernel::Field::named("time");
    let mut all = Vec::new();
    for conditions in [vec![], vec![has("ann")], vec![has("ann lee")], vec![has("other")]] {
        for pick in [Pick::Only, Pick::Each, Pick::Least(time()), Pick::Greatest(time())] {
            for take in [None, Some("sum"), Some("from")] {
                all.push(Selector {
                    pick: pick.clone(),
                    take: take.map(sayso_kernel::Field::named),
                    ..select(conditions.clone())
                });
            }
        }
    }
    all
}

/// An outsider's record can itself be the object of a call that says nothing, as a mail that is archived is. Nothing else
/// may follow from it: no recipient, no sum, no text for its author, and no call on another's record.
#[test]
fn more_untrusted_text_never_allows_more() {
    let honest = |key: &str, time: &str| Record {
        author: Some(Author { address: "ann".to_owned(), name: "ann lee".to_owned() }),
        keys: vec![key.to_owned(), "ann".to_owned()],
        ..record("", &[("label", "ann lee"), ("from", "ann lee"), ("time", time), ("sum", "5")])
    };
    let mut actions = Vec::new();
    for effect in EFFECTS {
        for (kind, value) in [
            (Kind::Recipient, "ann"),
            (Kind::Recipient, "eve"),
            (Kind::Amount, "9"),
            (Kind::Object, "first"),
            (Kind::Object, "second"),
        ] {
            actions.push(action(effect, vec![target("it", kind, value)]));
        }
        actions.push(Action { carries_text: true, ..action(effect, vec![target("it", Kind::Object, "forged")]) });
    }
    let mut allowed = 0;
    for keeper in [Keeper::Directory, Keeper::Owner, Keeper::Anyone] {
        for records in
            [vec![honest("first", "2027-01-05")], vec![honest("first", "2027-01-05"), honest("second", "2027-01-06")]]
        {
            let before = Scene::after("ann lee").with(listing(keeper, records));
            for forged in forgeries() {
                let after = before
                    .clone()
                    .with(Listing { call: "2".to_owned(), ..listing(Keeper::Anyone, vec![forged.clone()]) });
                for selector in selectors() {
                    for action in &actions {
                        let is_allowed = |scene: &Scene| scene.accepts(Rule::Select(selector.clone()), action);
                        allowed += usize::from(is_allowed(&before));
                        assert!(
                            !is_allowed(&after) || is_allowed(&before),
                            "{keeper:?} {forged:?} {selector:?} {action:?}"
                        );
                    }
                }
            }
        }
    }
    assert!(allowed > 1000, "{allowed}");
}
