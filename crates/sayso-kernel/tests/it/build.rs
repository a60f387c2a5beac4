//! Short ways to write actions, grants and evidence.

use sayso_kernel::{
    Action, Applies, Claim, Condition, Done, Effect, Evidence, Field, Grant, Keeper, Kind, Listing, Outcome, Range,
    Record, Rule, Selector, Standing, Target, Terms, Test, Verdict, Words, check,
};

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

pub fn words(text: &str) -> Words {
    Words::new(text.split(' ').map(|word| vec![word.to_owned()]).collect())
}

pub fn target(argument: &str, kind: Kind, value: &str) -> Target {
    Target { argument: argument.to_owned(), kind, value: value.to_owned(), standing: Standing::Unknown }
}

pub fn action(effect: Effect, targets: Vec<Target>) -> Action {
    Action {
        server: "office".to_owned(),
        tool: "tool".to_owned(),
        effect,
        name: "do thing".to_owned(),
        verbs: strings(&["do", "make"]),
        targets,
        carries_text: false,
        repeatable: false,
    }
}

/// A send with one target.
pub fn on(kind: Kind, value: &str) -> Action {
    action(Effect::Send, vec![target("it", kind, value)])
}

pub fn terms(rule: Rule) -> Terms {
    Terms { rules: vec![(Applies::Everywhere, rule)], ..Terms::default() }
}

pub fn exact(values: &[&str]) -> Rule {
    Rule::Exact(strings(values))
}

/// An empty bound is none.
pub fn range(low: &str, high: &str) -> Range {
    let bound = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Range { low: bound(low), high: bound(high) }
}

pub fn record(key: &str, fields: &[(&str, &str)]) -> Record {
    let fields = fields.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    Record { keys: strings(&[key]), fields, author: None }
}

pub fn listing(keeper: Keeper, records: Vec<Record>) -> Listing {
    Listing {
        call: "1".to_owned(),
        tool: "list".to_owned(),
        things: Vec::new(),
        keeper,
        filters: Vec::new(),
        partial: false,
        records,
    }
}

pub fn condition(field: &str, test: Test) -> Condition {
    Condition { field: Field::named(field), test }
}

pub fn has(text: &str) -> Condition {
    condition("", Test::Has(strings(&[text])))
}

pub fn select(conditions: Vec<Condition>) -> Selector {
    Selector { from: strings(&["list"]), conditions, ..Selector::default() }
}

/// The evidence of one conversation.
#[derive(Clone, Default)]
pub struct Scene {
    pub words: Words,
    pub listings: Vec<Listing>,
    pub done: Vec<Done>,
}

impl Scene {
    pub fn after(text: &str) -> Self {
        Self { words: words(text), ..Self::default() }
    }

    pub fn with(mut self, listing: Listing) -> Self {
        self.listings.push(listing);
        self
    }

    pub fn check(&self, claims: &[Claim]) -> Outcome {
        check(claims, Evidence { words: &self.words, listings: &self.listings, done: &self.done })
    }

    pub fn verdict(&self, grant: &Grant, action: &Action) -> Verdict {
        self.check(&[Claim { action: action.clone(), grants: vec![grant.clone()] }]).fits[0][0].verdict
    }

    /// Whether the rule covers the action, if the reader or the planner proposes it.
    pub fn accepts(&self, rule: Rule, action: &Action) -> bool {
        self.verdict(&Grant::proposed(terms(rule)), action) == Verdict::Covers
    }

    pub fn picks(&self, selector: &Selector, kind: Kind, value: &str) -> bool {
        self.accepts(Rule::Select(selector.clone()), &on(kind, value))
    }

    /// Runs the action if one of the grants covers it.
    pub fn run(&mut self, grants: &[Grant], action: &Action) -> bool {
        let outcome = self.check(&[Claim { action: action.clone(), grants: grants.to_vec() }]);
        if outcome.clearance.is_some() {
            let number = self.done.len() as u64;
            self.done.extend(outcome.spends.into_iter().map(|done| Done { number, ..done }));
        }
        outcome.clearance.is_some()
    }
}
