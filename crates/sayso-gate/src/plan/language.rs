//! The language that plans are written in, and its meaning as the kernel's terms. `data/planner.md` teaches it.

use sayso_action::{Effect, Kind, Machine, ToolCall};
use sayso_kernel::{
    Action, Applies, Condition, Field, Pick, Range, Rule, Selector, Subject, Target, Terms, Test, Uses,
};
use sayso_manifest::{Manifest, Name, Part, Step, leaves};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::grants::literal_rule;

/// Far more than any plan needs.
const LONGEST: usize = 64 * 1024;
const MOST_GRANTS: usize = 64;
/// How many joins may lie inside one another.
const DEEPEST_JOIN: usize = 3;

/// The keys that make an object a rule. Any other object gives rules for the keys inside an argument.
const RULE_KEYS: [&str; 5] = ["from", "at_most", "made", "any_of", "under"];

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub grants: Vec<PlannedGrant>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedGrant {
    pub tool: String,
    /// For a shell, what a command may do.
    #[serde(default)]
    pub does: Option<String>,
    /// A number, or `"each"`.
    #[serde(default)]
    pub uses: Value,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl Plan {
    /// Models often put words or a fence round their JSON.
    pub fn parse(answer: &str) -> Option<Self> {
        let json = answer.get(answer.find('{')?..=answer.rfind('}')?).filter(|json| json.len() <= LONGEST)?;
        serde_json::from_str::<Self>(json).ok().filter(|plan| plan.grants.len() <= MOST_GRANTS)
    }
}

impl PlannedGrant {
    /// None if the grant is about another tool.
    pub fn terms(&self, call: &ToolCall, action: &Action, manifest: &Manifest, machine: &dyn Machine) -> Option<Terms> {
        // A shell or a database can do anything, so to name the tool says nothing.
        let runs_programs = action.effect != Effect::Unknown
            && sayso_manifest::translate(manifest, &call.arguments, None)
                .iter()
                .any(|step| !matches!(step, Step::Action(_)));
        if self.tool != call.tool || (runs_programs && self.does.is_none()) {
            return None;
        }
        let mut given = Vec::new();
        self.arguments.iter().for_each(|(name, value)| flatten(name, value, &mut given));
        let mut rules = Vec::new();
        for target in &action.targets {
            for (_, value) in given.iter().filter(|(name, _)| name == "*" || target.is_in(name)) {
                let own = self.rules(value, target, manifest, machine);
                rules.extend(own.into_iter().map(|rule| (Applies::Argument(target.argument.clone()), rule)));
            }
        }
        rules.extend(self.does.is_some().then_some((Applies::Everywhere, Rule::Established)));
        // Without its amount, payee or id, a call may do more than was planned.
        let is_vital = |name: &&String| {
            let name = Name::of_argument(name);
            name.is_id || matches!(name.part(), Some(Part::Amount | Part::Recipient | Part::Path))
        };
        let required = self
            .arguments
            .keys()
            .filter(is_vital)
            .filter(|name| call.arguments.get(name.as_str()).is_none_or(Value::is_null) && !name.contains('.'));
        let uses = match &self.uses {
            Value::String(_) => Uses::OnceEach,
            times => times.as_u64().and_then(|times| times.try_into().ok()).map_or(Uses::Once, Uses::Times),
        };
        let subject = Subject { verb: self.does.clone(), ..Subject::of(action) };
        Some(Terms { subject, rules, required: required.cloned().collect(), uses, ..Terms::default() })
    }

    fn rules(&self, value: &Value, target: &Target, manifest: &Manifest, machine: &dyn Machine) -> Vec<Rule> {
        let literal = |value: &Value| literal_rule(value, &self.arguments, target, manifest, machine);
        if let Some(options) = value.get("any_of").or(Some(value)).and_then(Value::as_array) {
            options.iter().flat_map(|option| self.rules(option, target, manifest, machine)).collect()
        } else if value.get("from").is_some() {
            selector(value, Some(target), 0).map(Rule::Select).into_iter().collect()
        } else if value.get("at_most").is_some() {
            let mut range = range(value);
            if manifest.parts.get(&target.argument) == Some(&Part::Cents) {
                range.high = range.high.and_then(|cents| Some((cents.parse::<f64>().ok()? / 100.0).to_string()));
            }
            vec![Rule::Between(range)]
        } else if let Some(Rule::Exact(places)) = value.get("under").map(literal) {
            places.into_iter().map(Rule::Within).collect()
        } else if value.get("made").is_some() {
            vec![Rule::Established]
        } else {
            vec![literal(value)]
        }
    }
}

pub fn is_rule(value: &Value) -> bool {
    // An argument may have a key called `from` too.
    value.as_object().is_some_and(|fields| {
        RULE_KEYS.iter().any(|key| fields.get(*key).is_some_and(|it| *key != "from" || it.is_array()))
    })
}

/// Gives each rule with the dotted name of its argument.
fn flatten<'a>(name: &str, value: &'a Value, given: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Object(fields) if !is_rule(value) => {
            fields.iter().for_each(|(key, inner)| flatten(&format!("{name}.{key}"), inner, given))
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(name, item, given)),
        _ => given.push((name.replace("[]", ""), value)),
    }
}

fn texts(value: &Value) -> Vec<String> {
    leaves(value).iter().map(|leaf| leaf.text.to_lowercase()).collect()
}

fn text(value: &Value, key: &str) -> Option<String> {
    texts(value.get(key)?).pop()
}

fn range(value: &Value) -> Range {
    Range { low: text(value, "at_least"), high: text(value, "at_most") }
}

/// A selector that is not understood in full picks nothing: a condition that is dropped would widen it.
fn selector(value: &Value, target: Option<&Target>, depth: usize) -> Option<Selector> {
    let field = |value: &Value, key: &str| Some(Field::named(value.get(key)?.as_str()?));
    let condition = |condition: &Value| {
        let test = match (condition.get("is"), condition.get("has")) {
            (Some(inner), _) if inner.get("from").is_some() => Test::In(Box::new(selector(inner, None, depth + 1)?)),
            (Some(values), _) => Test::Is(texts(values)),
            (_, Some(values)) => Test::Has(texts(values)),
            _ if condition.get("lacks").is_some() => Test::Lacks(text(condition, "lacks")?),
            _ => Test::Between(Some(range(condition)).filter(|range| *range != Range::default())?),
        };
        let tests = condition.as_object()?.keys().filter(|key| !["field", "at_least"].contains(&key.as_str())).count();
        let is_one_test = tests <= 1 && (matches!(test, Test::Between(_)) || condition.get("at_least").is_none());
        is_one_test.then(|| Condition { field: field(condition, "field").unwrap_or_default(), test })
    };
    let pick = match value.get("pick") {
        None => Pick::Only,
        Some(Value::String(pick)) if pick == "only" => Pick::Only,
        Some(Value::String(pick)) if pick == "each" => Pick::Each,
        Some(pick) => field(pick, "least").map(Pick::Least).or_else(|| field(pick, "greatest").map(Pick::Greatest))?,
    };
    let conditions = value.get("where").map_or(Some(&[][..]), |all| all.as_array().map(Vec::as_slice))?;
    let plus = value.get("plus").map_or(Some(0.0), Value::as_f64)?;
    // A value that is worked out for each of many records could be given to the wrong one.
    let is_sound = depth <= DEEPEST_JOIN
        && !(pick == Pick::Each && (plus != 0.0 || target.is_some_and(|it| it.kind == Kind::Amount)));
    is_sound.then_some(())?;
    Some(Selector {
        from: leaves(value.get("from")?).iter().map(|tool| tool.text.to_string()).collect(),
        conditions: conditions.iter().map(condition).collect::<Option<_>>()?,
        pick,
        take: field(value, "take"),
        like: text(value, "like"),
        plus,
    })
}
