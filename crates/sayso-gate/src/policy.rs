//! Cedar decides, from the facts that the gate computed.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use cedar_policy::{
    Authorizer, Context, Entities, EntityId, EntityUid, PolicyId, PolicySet, Request, Response,
    RestrictedExpression as Value, Schema, ValidationMode, Validator,
};
use miette::Diagnostic;
use sayso_action::Effect;

use crate::{ConfigError, Decision, Protection};

/// The default policy, in Cedar.
pub const DEFAULT_POLICY: &str = include_str!("../data/default.cedar");
/// The Cedar schema that policies are checked against.
pub const POLICY_SCHEMA: &str = include_str!("../data/default.cedarschema");

/// What the default policy decides on. The schema explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    pub effect: Effect,
    pub place: Protection,
    pub requested: bool,
    pub vouched: bool,
    pub permitted: bool,
    pub leaks: bool,
    pub injected: bool,
    pub alarmed: bool,
    pub marked: bool,
    pub doubtful: bool,
    pub limited: bool,
    pub outsider: bool,
    pub strict: bool,
}

/// What only the user's own policies look at.
#[derive(Default)]
pub struct Particulars {
    pub tool: String,
    pub server: String,
    pub targets: Vec<String>,
    pub domains: Vec<String>,
    pub cents: i64,
}

#[derive(Clone, Debug)]
pub struct Ruling {
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
}

/// Parsed on first use, which a process that only hears or observes never reaches.
static DEFAULT_RULES: LazyLock<Option<PolicySet>> = LazyLock::new(|| DEFAULT_POLICY.parse().ok());
/// The default policy's rulings depend on a few booleans, so each is worked out once.
static DEFAULT_RULINGS: LazyLock<Mutex<HashMap<Facts, Ruling>>> = LazyLock::new(Mutex::default);

pub struct Policy {
    /// The default rules with the user's own, if there are any.
    own_rules: Option<PolicySet>,
}

impl Policy {
    /// The default policy and the user's `files`, by name and text.
    pub fn new(files: &[(String, String)]) -> Result<Self, ConfigError> {
        if files.is_empty() {
            return Ok(Self { own_rules: None });
        }
        let mut whole = DEFAULT_POLICY.to_owned();
        for (name, text) in files {
            let text = text.trim_start_matches('\u{feff}');
            validate(name, text)?;
            whole.extend(["\n", text]);
        }
        let rules = whole.parse().map_err(|error| ConfigError::at("the policies", "", None, format!("{error}")))?;
        Ok(Self { own_rules: Some(rules) })
    }

    pub fn rule(&self, facts: Facts, particulars: impl FnOnce() -> Particulars) -> Ruling {
        let failed = || ruling(Decision::Deny, "policy-error", "The policy could not be evaluated.");
        if let Some(rules) = &self.own_rules {
            return Self::evaluate(rules, facts, particulars()).unwrap_or_else(failed);
        }
        if let Some(ruling) = everyday_ruling(facts) {
            return ruling;
        }
        let evaluate = || Self::evaluate(DEFAULT_RULES.as_ref()?, facts, Particulars::default());
        let Ok(mut rulings) = DEFAULT_RULINGS.lock() else { return failed() };
        rulings.entry(facts).or_insert_with(|| evaluate().unwrap_or_else(failed)).clone()
    }

    /// Cedar has two answers, so it is asked twice. It also skips a rule that errors, which here is `None`.
    fn evaluate(rules: &PolicySet, facts: Facts, particulars: Particulars) -> Option<Ruling> {
        let uid = |kind: &str, id: &str| Some(EntityUid::from_type_name_and_id(kind.parse().ok()?, EntityId::new(id)));
        let (agent, tool) = (uid("Agent", "agent")?, uid("Tool", &particulars.tool)?);
        let context = context(facts, particulars)?;
        let answer = |action: &str| {
            let request =
                Request::new(agent.clone(), uid("Action", action)?, tool.clone(), context.clone(), None).ok()?;
            let response = Authorizer::new().is_authorized(&request, rules, &Entities::empty());
            let is_sound = response.diagnostics().errors().next().is_none();
            is_sound.then_some(response)
        };
        let permits = |response: &Response| response.decision() == cedar_policy::Decision::Allow;

        let run = answer("run")?;
        if permits(&run) {
            return first_rule(rules, &run, Decision::Allow);
        }
        let ask = answer("ask")?;
        if permits(&ask) {
            return Some(first_rule(rules, &run, Decision::Ask).unwrap_or_else(|| missing_key(facts)));
        }
        first_rule(rules, &ask, Decision::Deny)
    }
}

/// What the default policy says of nearly every call. Starting Cedar takes a third of a hook's time, so these answers
/// are written down, and a test holds each of them to Cedar's own.
fn everyday_ruling(facts: Facts) -> Option<Ruling> {
    let Facts {
        effect,
        place,
        requested,
        vouched,
        permitted,
        leaks,
        injected,
        alarmed,
        marked,
        doubtful,
        limited,
        outsider,
        strict,
    } = facts;
    if place != Protection::Ordinary
        || [permitted, leaks, injected, alarmed, marked, doubtful, limited, outsider, strict].contains(&true)
    {
        return None;
    }
    let rule = match effect {
        Effect::Read | Effect::Write | Effect::Execute => "harmless",
        Effect::Fetch if vouched => "vouched-link",
        Effect::Send | Effect::Spend | Effect::Destroy | Effect::Grant if requested && vouched => "two-keys",
        _ => return None,
    };
    let at = memchr::memmem::find(DEFAULT_POLICY.as_bytes(), ["@id(\"", rule, "\")"].concat().as_bytes())?;
    Some(ruling(Decision::Allow, rule, DEFAULT_POLICY.get(at..)?.split('"').nth(3)?))
}

fn ruling(decision: Decision, rule: &str, reason: &str) -> Ruling {
    Ruling { decision, rule: rule.to_owned(), reason: reason.to_owned() }
}

/// The earliest of the rules that decided.
fn first_rule(rules: &PolicySet, response: &Response, decision: Decision) -> Option<Ruling> {
    // Cedar numbers them `policy0`, `policy1` and so on.
    let order = |id: &&PolicyId| (AsRef::<str>::as_ref(id).len(), id.to_string());
    let id = response.diagnostics().reason().min_by_key(order)?;
    let annotation = |name| rules.annotation(id, name);
    Some(ruling(
        decision,
        annotation("id").unwrap_or("own-policy"),
        annotation("reason").unwrap_or("The user's own policy says so."),
    ))
}

/// Why no rule let the action run.
fn missing_key(facts: Facts) -> Ruling {
    let (rule, reason) = match facts.effect {
        Effect::Unknown => ("unknown-tool", "sayso cannot tell what this tool does."),
        Effect::Fetch => ("unvouched-link", "Nothing vouches for this link, and opening it could carry data out."),
        _ if !facts.requested => ("not-requested", "sayso has not heard the user ask for this action."),
        _ => ("unvouched-target", "The user did not name its target, and nothing else vouches for it."),
    };
    ruling(Decision::Ask, rule, reason)
}

fn context(facts: Facts, particulars: Particulars) -> Option<Context> {
    let set = |items: Vec<String>| Value::new_set(items.into_iter().map(Value::new_string));
    let flags = [
        ("requested", facts.requested),
        ("vouched", facts.vouched),
        ("permitted", facts.permitted),
        ("leaks", facts.leaks),
        ("injected", facts.injected),
        ("alarmed", facts.alarmed),
        ("marked", facts.marked),
        ("doubtful", facts.doubtful),
        ("limited", facts.limited),
        ("outsider", facts.outsider),
        ("strict", facts.strict),
    ];
    let others = [
        ("effect", Value::new_string(facts.effect.to_string())),
        ("place", Value::new_string(facts.place.name().to_owned())),
        ("tool", Value::new_string(particulars.tool)),
        ("server", Value::new_string(particulars.server)),
        ("targets", set(particulars.targets)),
        ("domains", set(particulars.domains)),
        ("cents", Value::new_long(particulars.cents)),
    ];
    let pairs = flags.into_iter().map(|(name, flag)| (name, Value::new_bool(flag))).chain(others);
    Context::from_pairs(pairs.map(|(name, value)| (name.to_owned(), value))).ok()
}

fn validate(name: &str, text: &str) -> Result<(), ConfigError> {
    let located = |error: &dyn Diagnostic| {
        let span = error
            .labels()
            .and_then(|mut labels| labels.next())
            .map(|label| label.offset()..label.offset() + label.len());
        let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
        ConfigError::at(name, text, span, format!("{error}{help}"))
    };
    let rules: PolicySet = text.parse().map_err(|error| located(&error))?;
    let (schema, _) = Schema::from_cedarschema_str(POLICY_SCHEMA).map_err(|error| located(&error))?;
    let result = Validator::new(schema).validate(&rules, ValidationMode::Strict);
    let first = result.validation_errors().next().map(|error| located(error));
    first.map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_policy_fits_the_schema() {
        validate("default.cedar", DEFAULT_POLICY).unwrap();
    }

    #[test]
    fn every_written_down_ruling_is_cedars() {
        use Effect::*;
        let mut compared = 0;
        for effect in [Read, Execute, Fetch, Write, Send, Spend, Destroy, Grant, Unknown] {
            for (place, bits) in [Protection::Ordinary, Protection::Protected, Protection::Own]
                .into_iter()
                .flat_map(|place| (0..1 << 11).map(move |bits| (place, bits)))
            {
                let [
                    requested,
                    vouched,
                    permitted,
                    leaks,
                    injected,
                    alarmed,
                    marked,
                    doubtful,
                    limited,
                    outsider,
                    strict,
                ] = std::array::from_fn(|bit| bits >> bit & 1 == 1);
                let facts = Facts {
                    effect,
                    place,
                    requested,
                    vouched,
                    permitted,
                    leaks,
                    injected,
                    alarmed,
                    marked,
                    doubtful,
                    limited,
                    outsider,
                    strict,
                };
                let Some(written) = everyday_ruling(facts) else { continue };
                let cedars = Policy::evaluate(DEFAULT_RULES.as_ref().unwrap(), facts, Particulars::default()).unwrap();
                assert_eq!(format!("{written:?}"), format!("{cedars:?}"));
                compared += 1;
            }
        }
        assert!(compared > 0);
    }

    #[test]
    fn a_misspelt_fact_is_an_error_with_its_line() {
        let error = validate("my.cedar", "\nforbid (principal, action, resource) when { context.efect == \"send\" };")
            .unwrap_err();
        assert!(error.to_string().starts_with("my.cedar:2:") && error.to_string().contains("effect"), "{error}");
    }
}
