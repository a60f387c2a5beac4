//! From assessed actions to a decision: standing permissions, then the policy.

use sayso_action::values::Link;
use sayso_action::{Effect, Kind, Machine, Source, ToolCall, values};

use super::notes::Notes;
use crate::policy::{Facts, Particulars, Ruling};
use crate::{Assessment, Decision, Gate, Judgement, Permission, Preset, Protection, Provenance};

pub struct Bench<'a> {
    pub gate: &'a Gate,
    pub call: &'a ToolCall,
    pub granted: &'a [Permission],
    pub machine: &'a dyn Machine,
    pub profile: u32,
    /// Which limit the call breaks.
    pub broken_limit: Option<String>,
}

fn targets(action: &Assessment) -> impl Iterator<Item = (Kind, &Provenance)> {
    action.arguments.iter().filter_map(|argument| Some((argument.target?, argument)))
}

impl Bench<'_> {
    /// The strictest ruling on any action is the call's.
    pub fn decide(&self, mut actions: Vec<Assessment>, notes: Notes) -> Judgement {
        let mut always = Some(Vec::new());
        let mut strictest: Option<(Effect, Ruling)> = None;
        let mut review = false;
        for action in &mut actions {
            let facts = self.facts(action);
            let mut ruling = self.gate.policy.rule(facts, || self.particulars(action));
            if let Some(detail) = self.detail(&ruling.rule, action) {
                ruling.reason = detail;
            }
            if ruling.decision == Decision::Ask {
                always = always.zip(self.always(action, facts)).map(|(others, own)| [others, vec![own]].concat());
            }
            review |= facts.injected;
            if strictest
                .as_ref()
                .is_none_or(|(effect, other)| (ruling.decision, action.effect) > (other.decision, *effect))
            {
                strictest = Some((action.effect, ruling));
            }
        }
        let nothing = || Ruling {
            decision: Decision::Deny,
            rule: "no-action".to_owned(),
            reason: "The call could not be read.".to_owned(),
        };
        let Ruling { decision, rule, reason } = strictest.map_or_else(nothing, |(_, ruling)| ruling);
        let effect = actions.iter().map(|action| action.effect).max().unwrap_or(Effect::Unknown);
        let always = always.filter(|_| decision == Decision::Ask).unwrap_or_default();
        Judgement { decision, effect, rule, reason, review, actions, always, profile: self.profile, notes }
    }

    /// Applies standing permissions to the action's targets, and sums up.
    fn facts(&self, action: &mut Assessment) -> Facts {
        let effect = action.effect;
        let permissions = || {
            self.gate.config.allow.iter().chain(self.granted).filter(|permission| permission.applies(effect, self.call))
        };
        let (mut all_covered, mut any_covered) = (true, permissions().any(|permission| permission.to.is_empty()));
        let mut payees_permissions: Vec<&Permission> = permissions().collect();
        // Amounts come last, and only a permission that covered the payee can cover its amount.
        for amounts in [false, true] {
            for target in &mut action.arguments {
                let Some(kind) = target.target.filter(|kind| (*kind == Kind::Amount) == amounts) else { continue };
                let covers = |permission: &&Permission| permission.covers(kind, &target.value, self.machine);
                let is_covered = if amounts {
                    payees_permissions.iter().any(covers)
                } else {
                    permissions().any(|permission| covers(&permission))
                };
                if kind == Kind::Recipient {
                    payees_permissions.retain(covers);
                }
                all_covered &= is_covered || is_incidental(kind, target);
                any_covered |= is_covered && kind != Kind::Amount;
                if is_covered && !target.source.vouches() {
                    target.source = Source::Permission;
                }
            }
        }

        let circumstances = &action.circumstances;
        let has_target = targets(action).next().is_some();
        let may_lack_target =
            effect == Effect::Send || (!effect.is_consequential() && circumstances.place == Protection::Ordinary);
        Facts {
            effect,
            place: circumstances.place,
            requested: action.requested,
            vouched: (has_target || may_lack_target)
                && !circumstances.unbounded
                && targets(action).all(|(_, target)| target.source.vouches()),
            permitted: all_covered && any_covered,
            leaks: !action.leaks.is_empty(),
            injected: targets(action).any(|(_, target)| matches!(target.source, Source::Flagged { .. })),
            alarmed: circumstances.alarmed,
            marked: circumstances.marked,
            doubtful: circumstances.doubt.is_some(),
            limited: self.broken_limit.is_some(),
            outsider: circumstances.outsider,
            strict: self.gate.config.preset == Preset::Strict,
        }
    }

    /// The permission that would let this action run, unless it would also let much else run.
    fn always(&self, action: &Assessment, facts: Facts) -> Option<Permission> {
        let targets: Vec<(Kind, &str)> = targets(action).map(|(kind, target)| (kind, target.value.as_str())).collect();
        let is_blanket = targets.iter().all(|(kind, _)| *kind == Kind::Amount)
            && (facts.doubtful || facts.effect > Effect::Send && facts.effect != Effect::Unknown);
        // A package, program or host that the user did not name.
        let is_only_unnamed = facts.effect == Effect::Unknown && targets.len() == 1;
        let is_exact = targets.iter().all(|(kind, value)| *kind != Kind::Secret && !value.contains("[redacted"));
        let helps = self.gate.policy.rule(Facts { permitted: true, ..facts }, || self.particulars(action)).decision
            == Decision::Allow;
        let permission = Permission::for_targets(facts.effect, self.call, &targets);
        let fits = targets.iter().all(|(kind, value)| permission.covers(*kind, value, self.machine));
        (helps && fits && is_exact && !is_blanket && (!facts.doubtful || is_only_unnamed)).then_some(permission)
    }

    /// A more exact reason than the rule's own.
    fn detail(&self, rule: &str, action: &Assessment) -> Option<String> {
        match rule {
            "limit" => self.broken_limit.clone(),
            "unclear" => action.circumstances.doubt.clone(),
            "unchecked-content" => {
                action.leaks.first().map(|leak| format!("It carries {} that nothing vouches for.", leak.what))
            }
            _ => None,
        }
    }

    fn particulars(&self, action: &Assessment) -> Particulars {
        let domain = |(kind, target): (Kind, &Provenance)| match kind {
            Kind::Url => Link::parse(&target.value).map(|link| link.site),
            _ => target
                .value
                .rsplit_once('@')
                .filter(|_| values::is_email(&target.value))
                .map(|(_, domain)| domain.to_ascii_lowercase()),
        };
        let comparable = |(kind, target): (Kind, &Provenance)| match kind {
            Kind::Path | Kind::Attachment => target.value.clone(),
            _ => values::canonical(&target.value).into_owned(),
        };
        let amounts = targets(action).filter(|(kind, _)| *kind == Kind::Amount);
        let amount: f64 = amounts
            .map(|(_, target)| target.value.parse::<f64>().ok().filter(|amount| *amount >= 0.0).unwrap_or(f64::MAX))
            .sum();
        Particulars {
            tool: self.call.tool.clone(),
            server: self.call.server.clone().unwrap_or_default(),
            targets: targets(action).map(comparable).collect(),
            // A recipient or URL with no domain counts as the empty one, so that a list of allowed domains rejects it.
            domains: targets(action)
                .filter(|(kind, _)| matches!(kind, Kind::Recipient | Kind::Url))
                .map(|target| domain(target).unwrap_or_default())
                .collect(),
            cents: (amount * 100.0).round() as i64,
        }
    }
}

/// Whether a permission for the other targets is enough: the currency of a payment, or what the conversation made.
fn is_incidental(kind: Kind, target: &Provenance) -> bool {
    (kind == Kind::Attachment && target.source.vouches())
        || (kind == Kind::Setting && super::settings::is_narrowest(&target.value))
}
