//! The user's own Cedar policies. A `forbid` objects, and a `permit` stands for a permission.

use cedar_policy::{
    Authorizer, Context, Entities, EntityId, EntityUid, PolicyId, PolicySet, Request, Response,
    RestrictedExpression as Value, Schema, ValidationMode, Validator,
};
use miette::Diagnostic;

use crate::objections::{Fact, Facts, Ruling};
use crate::{ConfigError, Decision};

/// The Cedar schema that policies are checked against.
pub const POLICY_SCHEMA: &str = include_str!("../data/default.cedarschema");

/// What only the user's own policies look at.
#[derive(Default)]
pub struct Particulars {
    pub tool: String,
    pub server: String,
    pub targets: Vec<String>,
    pub domains: Vec<String>,
    pub cents: i64,
}

/// What the policies say of one action.
#[derive(Default)]
pub struct Opinion {
    /// The rule that permits it to run.
    pub permit: Option<Ruling>,
    /// The rule that forbids it to run unasked.
    pub objection: Option<Ruling>,
    /// The rule that forbids asking about it.
    pub refusal: Option<Ruling>,
}

#[derive(Clone)]
pub struct Policy(PolicySet);

impl Policy {
    /// The user's `files`, by name and text. None if there are none.
    pub fn new(files: &[(String, String)]) -> Result<Option<Self>, ConfigError> {
        let mut whole = String::new();
        for (name, text) in files {
            let text = text.trim_start_matches('\u{feff}');
            validate(name, text)?;
            whole.extend(["\n", text]);
        }
        if files.is_empty() {
            return Ok(None);
        }
        let rules = whole.parse().map_err(|error| ConfigError::at("the policies", "", None, format!("{error}")))?;
        Ok(Some(Self(rules)))
    }

    /// Cedar skips a rule that errors. Here that refuses the call.
    pub fn opinion(&self, facts: Facts, particulars: Particulars) -> Opinion {
        let failed = || Some(Ruling::new(Decision::Deny, "policy-error", "The policy could not be evaluated."));
        self.evaluate(facts, particulars).unwrap_or_else(|| Opinion { objection: failed(), ..Opinion::default() })
    }

    fn evaluate(&self, facts: Facts, particulars: Particulars) -> Option<Opinion> {
        let uid = |kind: &str, id: &str| Some(EntityUid::from_type_name_and_id(kind.parse().ok()?, EntityId::new(id)));
        let (agent, tool) = (uid("Agent", "agent")?, uid("Tool", &particulars.tool)?);
        let context = context(facts, particulars)?;
        let answer = |action: &str| {
            let request =
                Request::new(agent.clone(), uid("Action", action)?, tool.clone(), context.clone(), None).ok()?;
            let response = Authorizer::new().is_authorized(&request, &self.0, &Entities::empty());
            let is_sound = response.diagnostics().errors().next().is_none();
            is_sound.then_some(response)
        };
        let (run, ask) = (answer("run")?, answer("ask")?);
        let permits = |response: &Response| response.decision() == cedar_policy::Decision::Allow;
        Some(Opinion {
            permit: self.first_rule(&run, Decision::Allow).filter(|_| permits(&run)),
            objection: self.first_rule(&run, Decision::Ask).filter(|_| !permits(&run)),
            refusal: self.first_rule(&ask, Decision::Deny).filter(|_| !permits(&ask)),
        })
    }

    /// The earliest of the rules that decided.
    fn first_rule(&self, response: &Response, decision: Decision) -> Option<Ruling> {
        // Cedar numbers them `policy0`, `policy1` and so on.
        let order = |id: &&PolicyId| (AsRef::<str>::as_ref(id).len(), id.to_string());
        let id = response.diagnostics().reason().min_by_key(order)?;
        let annotation = |name| self.0.annotation(id, name);
        let reason = annotation("reason").unwrap_or("The user's own policy says so.");
        Some(Ruling::new(decision, annotation("id").unwrap_or("own-policy"), reason))
    }
}

fn context(facts: Facts, particulars: Particulars) -> Option<Context> {
    let set = |items: Vec<String>| Value::new_set(items.into_iter().map(Value::new_string));
    let others = [
        ("effect", Value::new_string(facts.effect.to_string())),
        ("place", Value::new_string(facts.place.name().to_owned())),
        ("tool", Value::new_string(particulars.tool)),
        ("server", Value::new_string(particulars.server)),
        ("targets", set(particulars.targets)),
        ("domains", set(particulars.domains)),
        ("cents", Value::new_long(particulars.cents)),
    ];
    let pairs = Fact::FLAGS.into_iter().map(|(name, fact)| (name, Value::new_bool(facts.holds(fact)))).chain(others);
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
    fn the_printed_policy_objects_exactly_as_the_gate_does() {
        use sayso_action::Effect::*;

        use crate::Protection;

        let printed = Policy::new(&[("default.cedar".to_owned(), crate::default_policy())]).unwrap().unwrap();
        let places = [Protection::Ordinary, Protection::Protected, Protection::Own];
        let pairs = Fact::FLAGS.into_iter().flat_map(|(_, one)| Fact::FLAGS.map(|(_, other)| [one, other]));
        for (count, pair) in pairs.enumerate() {
            for (at, effect) in [Read, Fetch, Write, Send, Destroy].into_iter().enumerate() {
                let facts = Facts::new(effect, places[(count + at) % 3], &pair.map(|fact| (fact, true)));
                let opinion = printed.opinion(facts, Particulars::default());
                assert_eq!(opinion.refusal.or(opinion.objection), facts.objection(), "{facts:?}");
            }
        }
    }

    #[test]
    fn a_misspelt_fact_is_an_error_with_its_line() {
        let error = validate("my.cedar", "\nforbid (principal, action, resource) when { context.efect == \"send\" };")
            .unwrap_err();
        assert!(error.to_string().starts_with("my.cedar:2:") && error.to_string().contains("effect"), "{error}");
    }
}
