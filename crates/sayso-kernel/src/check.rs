//! Whether grants cover actions.

use serde::{Deserialize, Serialize};

use crate::grant::Authority;
use crate::{Action, Effect, Grant, Kind, Listing, Rule, Standing, Target, Uses, Words, value, vet};

/// Says that a grant covers every action of a call. Only [`check`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Clearance(());

/// One action of a call, and the grants that may cover it.
#[derive(Clone, Debug)]
pub struct Claim {
    pub action: Action,
    pub grants: Vec<Grant>,
}

/// All else that is known.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    pub words: &'a Words,
    pub listings: &'a [Listing],
    pub done: &'a [Done],
}

/// An action that was let run, on whatever grounds. Uses are counted from these, so two grants for one payment, or a
/// grant and a person's approval, do not make two payments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub number: u64,
    pub action: Action,
    /// The id of the grant that covered it, or 0.
    pub grant: u64,
}

/// The answer of [`check`].
#[derive(Debug)]
pub struct Outcome {
    pub clearance: Option<Clearance>,
    /// For each claim, how each of its grants fits.
    pub fits: Vec<Vec<Fit>>,
    /// What the call uses up if it runs. The caller numbers these.
    pub spends: Vec<Done>,
}

/// How one grant fits one action.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub verdict: Verdict,
    /// What covers each target. Empty if the grant is about another action.
    pub proofs: Vec<Option<Proof>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    OtherAction,
    /// A target fits no rule, or a required one is left out.
    OtherTarget,
    UsedUp,
    Covers,
}

/// Why a rule covers a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The rule gives the value.
    Given,
    Established,
    /// A record of the listing at this position holds the value.
    Record(usize),
}

/// Checks the actions of one call, in order.
pub fn check(claims: &[Claim], evidence: Evidence<'_>) -> Outcome {
    let mut fits = Vec::new();
    let mut spends: Vec<Done> = Vec::new();
    let mut all_covered = !claims.is_empty();
    for Claim { action, grants } in claims {
        let own: Vec<Fit> = grants.iter().map(|grant| fit(grant, action, evidence, &spends)).collect();
        let covering = grants.iter().zip(&own).find(|(_, fit)| fit.verdict == Verdict::Covers);
        all_covered &= covering.is_some();
        if !action.repeatable {
            let grant = covering.map_or(0, |(grant, _)| grant.terms.id);
            spends.push(Done { number: u64::MAX, action: action.clone(), grant });
        }
        fits.push(own);
    }
    Outcome { clearance: all_covered.then_some(Clearance(())), fits, spends }
}

/// `earlier` are the actions that come before this one in its call.
fn fit(grant: &Grant, action: &Action, evidence: Evidence<'_>, earlier: &[Done]) -> Fit {
    let terms = &grant.terms;
    if !terms.subject.includes(action) || (grant.authority == Authority::Proposed && !vet::action(action)) {
        return Fit { verdict: Verdict::OtherAction, proofs: Vec::new() };
    }
    let proofs: Vec<_> = action.targets.iter().map(|target| prove(grant, target, action, evidence)).collect();
    let is_present = |name: &String| action.targets.iter().any(|target| target.is_in(name));
    let verdict = if proofs.contains(&None) || !terms.required.iter().all(is_present) {
        Verdict::OtherTarget
    } else if has_use_left(grant, action, evidence, earlier) {
        Verdict::Covers
    } else {
        Verdict::UsedUp
    };
    Fit { verdict, proofs }
}

/// The first of the grant's rules that covers the target.
fn prove(grant: &Grant, target: &Target, action: &Action, evidence: Evidence<'_>) -> Option<Proof> {
    for (applies, rule) in &grant.terms.rules {
        if !applies.to(target)
            || (grant.authority == Authority::Proposed && !vet::rule(rule, target, action.effect, evidence.words))
        {
            continue;
        }
        let given = |fits: bool| fits.then_some(Proof::Given);
        let proof = match rule {
            Rule::Exact(values) => given(values.iter().any(|value| value::same(target.kind, value, &target.value))),
            Rule::Between(range) => given(range.holds(&target.value)),
            Rule::Within(folder) => given(value::and_above(target).any(|place| place == folder)),
            Rule::Pattern(pattern) => given(target.fits(pattern)),
            Rule::Established => (target.standing == Standing::Established).then_some(Proof::Established),
            Rule::Select(selector) => selector.vouch(target, action, evidence).map(Proof::Record),
        };
        if proof.is_some() {
            return proof;
        }
    }
    None
}

fn has_use_left(grant: &Grant, action: &Action, evidence: Evidence<'_>, earlier: &[Done]) -> bool {
    let terms = &grant.terms;
    let uses = match grant.authority {
        Authority::Stated => terms.uses,
        Authority::Proposed => vet::uses(terms.uses, evidence.words),
    };
    let mut done = evidence.done.iter().chain(earlier).filter(|done| done.number >= terms.since);
    let is_use = |done: &&Done| {
        let mut main = done.action.targets.iter().filter(|target| target.kind.is_party() || target.kind.is_thing());
        (terms.id != 0 && done.grant == terms.id)
            || (is_alike(&done.action, action) && main.all(|target| names(grant, target, action, evidence)))
    };
    match uses {
        Uses::Unlimited => true,
        Uses::Once => !done.any(|done| is_use(&done)),
        Uses::Times(times) => done.filter(is_use).count() < times as usize,
        Uses::OnceEach => !done.any(|done| is_alike(&done.action, action) && overlap(&done.action, action)),
    }
}

/// Whether the grant covers an earlier action's target, whatever that action's tool called the argument.
fn names(grant: &Grant, earlier: &Target, action: &Action, evidence: Evidence<'_>) -> bool {
    let mut counterparts = action.targets.iter().filter(|target| target.kind == earlier.kind).peekable();
    let is_covered = |counterpart: &Target| {
        prove(grant, &Target { argument: counterpart.argument.clone(), ..earlier.clone() }, action, evidence).is_some()
    };
    counterparts.peek().is_none() || counterparts.any(is_covered)
}

/// Whether one request could have meant either action. Money is the same money, whatever the verb.
fn is_alike(one: &Action, other: &Action) -> bool {
    one.effect == other.effect && (one.effect == Effect::Spend || one.verbs.first() == other.verbs.first())
}

/// Whether two actions have a party and a thing in common, as far as both have any.
fn overlap(one: &Action, other: &Action) -> bool {
    let shares = |is_class: fn(Kind) -> bool| {
        let own: Vec<&Target> = one.targets.iter().filter(|target| is_class(target.kind)).collect();
        let others: Vec<&Target> = other.targets.iter().filter(|target| is_class(target.kind)).collect();
        repeats(&own, &others) || repeats(&others, &own)
    };
    shares(Kind::is_party) && shares(Kind::is_thing)
}

/// Whether each argument has a value that `earlier` has too. A mail to Bob and Ann repeats one to Bob and Cy, but to add
/// Bob to one channel and then to another repeats nothing.
fn repeats(targets: &[&Target], earlier: &[&Target]) -> bool {
    let is_old = |target: &&Target| earlier.iter().any(|other| other.value == target.value);
    targets.iter().all(|target| targets.iter().filter(|other| other.argument == target.argument).any(is_old))
}
