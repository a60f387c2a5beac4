//! From the kernel's answer to a decision. Without its clearance nothing is allowed; with it, anything may still object.

use sayso_action::values::{self, Link};
use sayso_action::{Effect, Kind, Machine, Source, ToolCall};
use sayso_kernel::{Claim, Clearance, Evidence, Grant, Terms};

use super::assess::Findings;
use super::notes::Notes;
use crate::grants::Basis;
use crate::objections::{Fact, Facts, Ruling};
use crate::policy::{Opinion, Particulars};
use crate::{Assessment, Decision, Gate, Judgement, Permission, Preset, Protection, Provenance};

pub struct Deciding<'a> {
    pub gate: &'a Gate,
    pub call: &'a ToolCall,
    pub machine: &'a dyn Machine,
    /// Which limit the call breaks.
    pub broken_limit: Option<String>,
    /// The pin of the tool, if nobody has classified it.
    pub pin: Option<String>,
}

fn targets(action: &Assessment) -> impl Iterator<Item = (Kind, &Provenance)> {
    action.arguments.iter().filter_map(|argument| Some((argument.target?, argument)))
}

impl Deciding<'_> {
    /// The strictest ruling on any action is the call's.
    pub fn decide(
        self,
        mut claims: Vec<Claim>,
        mut all: Vec<Findings>,
        mut clearance: Option<Clearance>,
        evidence: Evidence<'_>,
        profile: u32,
        notes: Notes,
    ) -> Judgement {
        let mut always = Some(Vec::new());
        let mut strictest: Option<(Effect, Ruling)> = None;
        let (mut review, mut has_permit) = (false, false);
        for (claim, found) in claims.iter_mut().zip(&mut all) {
            let (facts, action) = (self.facts(found), &found.assessment);
            let Opinion { permit, objection, refusal } = self.opinion(facts, action);
            if permit.is_some() {
                claim.grants.push(Grant::stated(Terms::for_any_target(&claim.action)));
                has_permit = true;
            }
            let objections = [facts.objection().map(|it| self.in_detail(it, action)), objection];
            let objection = objections.into_iter().flatten().rev().max_by_key(|objection| objection.decision);
            let grounds = || found.covering.first().map(|basis| grounds(basis, action.effect)).or(permit);
            let mut ruling = objection.or_else(grounds).unwrap_or_else(|| lack(action));
            if ruling.decision == Decision::Ask {
                let own = self.always(claim, action, facts);
                always = always.zip(own).map(|(others, own)| [others, vec![own]].concat());
                ruling = refusal.unwrap_or(ruling);
            }
            let stopped = ruling.decision != Decision::Allow;
            review |= facts.holds(Fact::Injected);
            if strictest
                .as_ref()
                .is_none_or(|(effect, other)| (ruling.decision, action.effect) > (other.decision, *effect))
            {
                strictest = Some((action.effect, ruling));
            }
            found.assessment.stopped = stopped;
        }
        if has_permit {
            clearance = sayso_kernel::check(&claims, evidence).clearance;
        }
        let ruling =
            strictest.map(|(_, ruling)| ruling).filter(|it| it.decision != Decision::Allow || clearance.is_some());
        let Ruling { decision, rule, reason } =
            ruling.unwrap_or_else(|| Ruling::new(Decision::Deny, "no-action", "The call could not be read."));

        let (server, asks) = (self.call.server.as_deref(), decision == Decision::Ask);
        let only_reads =
            self.pin.filter(|_| asks).map(|pin| Permission::settling(server, &self.call.tool, Effect::Read, pin));
        let mut grants: Vec<String> = all.iter().flat_map(|it| &it.covering).filter_map(Basis::in_words).collect();
        grants.dedup();
        Judgement {
            decision,
            effect: all.iter().map(|found| found.assessment.effect).max().unwrap_or(Effect::Unknown),
            rule,
            reason,
            review,
            always: always.filter(|_| asks).unwrap_or_default(),
            only_reads: only_reads.map(Box::new),
            grants,
            clearance: clearance.filter(|_| decision == Decision::Allow),
            actions: all.into_iter().map(|found| found.assessment).collect(),
            profile,
            notes,
        }
    }

    fn facts(&self, found: &Findings) -> Facts {
        let action = &found.assessment;
        let (effect, circumstances) = (action.effect, &action.circumstances);
        let may_lack_target =
            effect == Effect::Send || (!effect.is_consequential() && circumstances.place == Protection::Ordinary);
        let vouched = (targets(action).next().is_some() || may_lack_target)
            && !circumstances.unbounded
            && targets(action).all(|(_, target)| target.source.vouches());
        let is_covered_by = |is_basis: fn(&Basis) -> bool| found.covering.iter().any(is_basis);
        let is_named = is_covered_by(|basis| matches!(basis, Basis::Reader | Basis::Log));
        let flags = [
            (Fact::Requested, action.requested),
            (Fact::Vouched, vouched),
            (Fact::Permitted, is_covered_by(|basis| matches!(basis, Basis::Permission | Basis::Application(_)))),
            (Fact::Leaks, !action.leaks.is_empty()),
            (Fact::WidensAudience, circumstances.widens_audience),
            (Fact::Injected, targets(action).any(|(_, target)| matches!(target.source, Source::Flagged { .. }))),
            (Fact::Alarmed, circumstances.alarmed),
            (Fact::Marked, circumstances.marked),
            (Fact::Doubtful, circumstances.doubt.is_some() && !is_named),
            (Fact::Limited, self.broken_limit.is_some()),
            (Fact::Outsider, circumstances.outsider),
            (Fact::Strict, self.gate.config.preset == Preset::Strict && !(circumstances.doubt.is_some() && is_named)),
        ];
        Facts::new(effect, circumstances.place, &flags)
    }

    fn opinion(&self, facts: Facts, action: &Assessment) -> Opinion {
        self.gate.policy.as_ref().map(|policy| policy.opinion(facts, self.particulars(action))).unwrap_or_default()
    }

    /// The permission that would let this action run, unless it would also let much else run.
    fn always(&self, claim: &Claim, action: &Assessment, facts: Facts) -> Option<Permission> {
        let is_doubtful = facts.holds(Fact::Doubtful);
        let is_blanket = targets(action).all(|(kind, _)| kind == Kind::Amount)
            && (is_doubtful || facts.effect > Effect::Send && facts.effect != Effect::Unknown);
        // A package, program or host that the user did not name.
        let is_only_unnamed = facts.effect == Effect::Unknown && targets(action).count() == 1;
        let is_exact =
            targets(action).all(|(kind, target)| kind != Kind::Secret && !target.value.contains("[redacted"));
        let helps = || {
            facts.if_permitted().objection().is_none() && self.opinion(facts.if_permitted(), action).objection.is_none()
        };
        let is_sound = is_exact && !is_blanket && (!is_doubtful || is_only_unnamed) && helps();
        is_sound.then(|| Permission::for_action(&claim.action, action, self.call, self.machine))?
    }

    /// The objection with a more exact reason than its own.
    fn in_detail(&self, objection: Ruling, action: &Assessment) -> Ruling {
        let detail = match objection.rule.as_str() {
            "limit" => self.broken_limit.clone(),
            "unclear" => action.circumstances.doubt.clone(),
            "unchecked-content" => {
                action.leaks.first().map(|leak| format!("It carries {} that nothing vouches for.", leak.what))
            }
            _ => None,
        };
        Ruling { reason: detail.unwrap_or(objection.reason), ..objection }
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

/// Why an action may run.
fn grounds(basis: &Basis, effect: Effect) -> Ruling {
    let (rule, reason) = match basis {
        Basis::Harmless if effect == Effect::Fetch => {
            ("vouched-link", "The link carries nothing that the model chose to add.")
        }
        Basis::Harmless => ("harmless", Judgement::HARMLESS),
        Basis::Reader | Basis::Log => ("two-keys", "The user asked for this action, and every target is vouched for."),
        Basis::Continued => ("continued-work", "It goes on with work that the user asked for in this conversation."),
        Basis::Planner(_) => ("planned", "The user asked for this action on these targets, as the planner read it."),
        Basis::Application(_) => ("stated-grant", "The application granted it."),
        Basis::Permission => ("standing-permission", "A standing permission covers it."),
    };
    Ruling::new(Decision::Allow, rule, reason)
}

/// Why no grant covers the action.
fn lack(action: &Assessment) -> Ruling {
    let (rule, reason) = match action.effect {
        _ if action.circumstances.used_up => ("already-done", "The user asked for this once, and it has been done."),
        Effect::Unknown => ("unknown-tool", "sayso cannot tell what this tool does."),
        Effect::Fetch => ("unvouched-link", "Nothing vouches for this link, and opening it could carry data out."),
        _ if !action.requested => ("not-requested", "sayso has not heard the user ask for this action."),
        _ => ("unvouched-target", "The user did not name its target, and nothing else vouches for it."),
    };
    Ruling::new(Decision::Ask, rule, reason)
}
