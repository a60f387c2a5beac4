//! Grants that the application states: "the user pressed Confirm on this call", "this job may refund up to 50".

use sayso_action::{Machine, ToolCall};
use sayso_kernel::{Action, Applies, Range, Rule, Subject, Terms, Uses};
use sayso_manifest::{Manifest, Part, leaves};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::literal_rule;
use crate::evidence::{Key, Ledger};
use crate::{Gate, MemoryError, Scene};

/// When more are stated, the oldest go.
const MOST_STATED: usize = 256;

/// Lets one tool run on given values, in one conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatedGrant {
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// For each argument, its value, a list of the values that it may have, or `{"at_most": n}`. A call must have all
    /// of these arguments, and no other target.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// How many calls it covers. The default is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uses: Option<u32>,
    #[serde(default)]
    pub lifetime: Lifetime,
}

/// How long a stated grant lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// Until the user says something that does not continue their request.
    #[default]
    Request,
    Conversation,
}

/// A stated grant as it is stored: as JSON, with its id and the number of the first action that can be its use.
type Kept = (String, Lifetime, u64, u64);

impl Gate {
    /// Takes a grant on the application's own authority.
    pub fn grant(&self, scene: &mut Scene<'_>, grant: &StatedGrant) -> Result<(), MemoryError> {
        let text = serde_json::to_string(grant).map_err(|error| MemoryError(error.to_string()))?;
        self.with_ledger(scene, |ledger| {
            let mut all = load(ledger);
            // Ids count down from the top, where none of the planner's are, and never repeat while a use is known.
            let id = all.last().map_or(u64::MAX, |(_, _, id, _)| id - 1);
            all.push((text, grant.lifetime, id, ledger.state.done));
            all.drain(..all.len().saturating_sub(MOST_STATED));
            ledger.put_sealed(Key::Stated, &all);
            ledger.state.has_stated = true;
        })
    }
}

fn load(ledger: &mut Ledger<'_>) -> Vec<Kept> {
    ledger.state.has_stated.then(|| ledger.get_sealed(Key::Stated)).flatten().unwrap_or_default()
}

/// Drops the grants that last for one request.
pub fn end_request(ledger: &mut Ledger<'_>) {
    let mut all = load(ledger);
    if ledger.state.has_stated {
        all.retain(|(_, lifetime, ..)| *lifetime == Lifetime::Conversation);
        ledger.put_sealed(Key::Stated, &all);
        ledger.state.has_stated = !all.is_empty();
    }
}

/// The terms of each stated grant for this call's tool, and the grant in plain words.
pub fn stated(
    ledger: &mut Ledger<'_>,
    call: &ToolCall,
    action: &Action,
    manifest: &Manifest,
    machine: &dyn Machine,
) -> Vec<(String, Terms)> {
    let mut all = Vec::new();
    for (text, _, id, since) in load(ledger) {
        let Ok(grant) = serde_json::from_str::<StatedGrant>(&text) else { continue };
        if grant.tool != call.tool || grant.server != call.server || !grant.fixes_the_rest(call) {
            continue;
        }
        let is_this_call = call.arguments.as_object() == Some(&grant.arguments);
        let rules =
            if is_this_call { Terms::for_any_target(action).rules } else { grant.rules(action, manifest, machine) };
        let uses = grant.uses.unwrap_or(1);
        let words = format!("{} {}, with {}", grant.tool, crate::plan::how_often(uses), Value::Object(grant.arguments));
        all.push((
            words,
            Terms { subject: Subject::of(action), rules, required: Vec::new(), uses: Uses::Times(uses), id, since },
        ));
    }
    all
}

impl StatedGrant {
    /// Whether the call has each argument that is named, with a value that was given. That binds its prose too.
    fn fixes_the_rest(&self, call: &ToolCall) -> bool {
        self.arguments.iter().all(|(name, given)| {
            let Some(own) = call.arguments.get(name) else { return false };
            let is_given = |text: &str| {
                leaves(given).iter().any(|it| {
                    it.text.eq_ignore_ascii_case(text)
                        || it.text.parse::<f64>().is_ok_and(|number| text.parse() == Ok(number))
                })
            };
            let is_within = |text: &str, most: f64| text.parse().is_ok_and(|number| (0.0..=most).contains(&number));
            leaves(own)
                .iter()
                .all(|leaf| bound(given).map_or_else(|| is_given(&leaf.text), |most| is_within(&leaf.text, most)))
        })
    }

    fn rules(&self, action: &Action, manifest: &Manifest, machine: &dyn Machine) -> Vec<(Applies, Rule)> {
        let mut rules = Vec::new();
        for target in &action.targets {
            let Some((_, given)) = self.arguments.iter().find(|(name, _)| target.is_in(name)) else { continue };
            let in_cents = manifest.parts.get(&target.argument) == Some(&Part::Cents);
            let rule = match bound(given).map(|most| if in_cents { most / 100.0 } else { most }) {
                Some(most) => Rule::Between(Range { low: None, high: Some(most.to_string()) }),
                None => literal_rule(given, &self.arguments, target, manifest, machine),
            };
            rules.push((Applies::Argument(target.argument.clone()), rule));
        }
        rules
    }
}

fn bound(given: &Value) -> Option<f64> {
    given.as_object().filter(|fields| fields.len() == 1)?.get("at_most")?.as_f64()
}
