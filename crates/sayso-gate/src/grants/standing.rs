//! The grants of standing permissions.

use sayso_action::{Effect, Intent, Kind, Machine, ToolCall, values};
use sayso_kernel::{Action, Applies, Grant, Range, Rule, Standing, Subject, Target, Terms, Uses};
use sayso_manifest::VOCABULARY;

use super::Permission;
use super::comparable::{comparable, pattern};

/// `written` are the permissions of `sayso.toml`, and `answered` those that people gave in answer to questions.
pub fn from_permissions(
    written: &[Permission],
    answered: &[Permission],
    call: &ToolCall,
    action: &Action,
    machine: &dyn Machine,
) -> Vec<Grant> {
    let applies = |it: &&Permission| it.effect == action.effect && it.pin.is_none() && it.is_for_tool(call);
    let written = written.iter().filter(applies).map(|permission| (permission, true));
    let mut all = Vec::new();
    // One mail may go to people whom different permissions cover. A payee and an amount need one permission.
    let mut pooled = Vec::new();
    for (permission, is_written) in
        written.chain(answered.iter().filter(applies).map(|permission| (permission, permission.by_hand)))
    {
        if permission.action.is_some() || !permission.arguments.is_empty() {
            all.push(permission.exact_terms(action));
            continue;
        }
        let mut rules = permission.pattern_rules(action, machine);
        let is_for_anywhere = permission.tool.is_none() && (action.effect == Effect::Fetch || is_plain_message(action));
        if !permission.to.is_empty() && rules.is_empty()
            || !(is_written || is_for_anywhere || permission.was_for(action, machine))
        {
            continue;
        }
        rules.extend(incidental_rules(is_written));
        if action.effect == Effect::Spend || !(is_written || is_for_anywhere) {
            all.push(permission.terms(rules));
        } else {
            pooled.append(&mut rules);
        }
    }
    all.extend((!pooled.is_empty()).then(|| Terms { rules: pooled, uses: Uses::Unlimited, ..Terms::default() }));
    all.into_iter().map(Grant::stated).collect()
}

/// An address means the same through every tool, if all that it gets is a message.
pub(super) fn is_plain_message(action: &Action) -> bool {
    action.effect == Effect::Send && action.verbs.contains(&Intent::Send.name())
}

/// What a permission for the other targets covers too: a date, a quantity of one, a file that the conversation made and, in the settings,
/// a usual currency.
fn incidental_rules(is_written: bool) -> Vec<(Applies, Rule)> {
    let any_time = Range { low: Some("0001-01-01".to_owned()), high: Some("9999-12-31".to_owned()) };
    let currencies = VOCABULARY.argument_names.usual_currencies.iter().filter(|_| is_written).map(str::to_owned);
    vec![
        (Applies::Kind(Kind::Attachment), Rule::Established),
        (Applies::Kind(Kind::Setting), Rule::Between(any_time)),
        (Applies::Kind(Kind::Setting), Rule::Exact(currencies.chain(["1".to_owned()]).collect())),
    ]
}

impl Permission {
    /// An amount always needs `up_to`.
    fn terms(&self, mut rules: Vec<(Applies, Rule)>) -> Terms {
        let bound = self.up_to.map(|most| Range { low: None, high: Some(most.to_string()) });
        rules.extend(bound.map(|range| (Applies::Kind(Kind::Amount), Rule::Between(range))));
        Terms { rules, uses: Uses::Unlimited, ..Terms::default() }
    }

    /// This action, with each of these arguments and no other.
    pub(super) fn exact_terms(&self, action: &Action) -> Terms {
        let rule = |target: &Target| {
            let values =
                self.arguments.get(&target.argument)?.iter().map(|value| comparable("", target.kind, value).value);
            Some((Applies::Argument(target.argument.clone()), Rule::Exact(values.collect())))
        };
        let amounts = action.targets.iter().filter(|it| it.kind == Kind::Amount).count();
        // Without its amount, a payment may be of everything.
        let lacking = (self.up_to.is_some() && amounts == 0).then(|| "amount".to_owned());
        Terms {
            subject: Subject { name: self.action.clone(), ..Subject::default() },
            required: self.arguments.keys().cloned().chain(lacking).collect(),
            ..self.terms(action.targets.iter().filter_map(rule).collect())
        }
    }

    /// The rules for those of its patterns that fit one of the action's targets.
    fn pattern_rules(&self, action: &Action, machine: &dyn Machine) -> Vec<(Applies, Rule)> {
        let any = ["*".to_owned()];
        let mut rules = Vec::new();
        for target in action.targets.iter().filter(|target| target.kind != Kind::Amount) {
            let mut patterns = if self.to.is_empty() { any.iter() } else { self.to.iter() }
                .filter_map(|it| pattern(it, target.kind, machine));
            rules.extend(patterns.find(|it| target.fits(it)).map(|it| (Applies::Kind(target.kind), Rule::Pattern(it))));
        }
        rules
    }

    /// Whether an answer that the first format stored was about this action. It has the values, but neither their
    /// arguments nor the action's name, so all of them must be there. Bare names in a command could be of anything.
    fn was_for(&self, action: &Action, machine: &dyn Machine) -> bool {
        let is_there = |text: &String| {
            action.targets.iter().any(|target| pattern(text, target.kind, machine).is_some_and(|it| target.fits(&it)))
        };
        let is_telling = |target: &Target| {
            target.kind != Kind::Object || target.standing == Standing::Established || values::is_address(&target.value)
        };
        let has_many_actions = sayso_manifest::is_hosts(&action.tool) && action.effect != Effect::Unknown;
        self.tool.is_some()
            && self.to.iter().all(is_there)
            && self.to.is_empty() == action.targets.iter().all(|target| target.kind == Kind::Amount)
            && (!has_many_actions || action.targets.iter().any(is_telling))
    }
}
