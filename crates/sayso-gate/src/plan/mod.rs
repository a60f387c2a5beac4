//! The planner: a model that reads the user's own turns and the tools' definitions, and proposes grants.
//!
//! It is never shown a result, the agent's text or a call's arguments, so nothing that an attacker wrote reaches it.
//! It is not trusted either: the kernel vets each rule that it proposes.

mod language;
mod prompt;
mod wording;

use sayso_action::{Effect, Machine, ToolCall};
use sayso_kernel::{Action, Terms};
use sayso_manifest::Manifest;
use serde::{Deserialize, Serialize};

use self::language::Plan;
pub use self::wording::how_often;
use crate::evidence::{Key, Ledger};
use crate::gate::Dialogue;
use crate::{Gate, MemoryError, Scene};

/// How many plans one turn can cost, however many servers and undeclared tools the model tries.
const MOST_PLANS: usize = 8;

/// What to ask the planner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanRequest {
    pub system: String,
    pub user: String,
    pub ticket: Ticket,
}

/// Says which turn and which tools a plan is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    turn: u32,
    server: Option<String>,
    /// The one tool that it is for, if that was never declared.
    undeclared: Option<String>,
}

/// What was made of the planner's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Planned {
    /// The proposed grants, in plain words.
    pub grants: Vec<String>,
    /// The answer was no plan, or there was none.
    pub failed: bool,
}

/// A plan as it is stored: its ticket, and its JSON.
type Kept = (Ticket, String);

impl Gate {
    /// What to ask the planner about the request that `call` is made for. None if it has been asked already, or if no
    /// words of the user's could grant anything. Of the call, only the name of its tool is looked at.
    pub fn plan_request(&self, scene: &mut Scene<'_>, call: &ToolCall) -> Result<Option<PlanRequest>, MemoryError> {
        self.with_ledger(scene, |ledger| {
            let (dialogue, server) = (Dialogue::load(ledger), call.server.as_deref());
            let (earlier, current) = dialogue.split(dialogue.for_planner);
            let undeclared = self.definition(ledger, server, &call.tool).is_none().then(|| call.tool.clone());
            let ticket = Ticket { turn: ledger.state.turn, server: call.server.clone(), undeclared };
            let kept = load(ledger);
            let is_planned = kept.len() >= MOST_PLANS || kept.iter().any(|(kept, _)| *kept == ticket);
            if current.is_empty() || is_planned || self.is_outsider(ledger) || !prompt::is_plain_name(&call.tool) {
                return None;
            }
            let mut tools = Vec::new();
            if ticket.undeclared.is_none() {
                let catalog = self.catalog(ledger, server);
                for name in catalog.changing.iter().map(|tool| &tool.tool).chain(&catalog.reading) {
                    let Some(definition) = self.definition(ledger, server, name).filter(|_| !self.hides(server, name))
                    else {
                        continue;
                    };
                    tools.push((self.describe(server, &definition, &[]), definition));
                }
            } else {
                let definition = serde_json::json!({ "name": call.tool });
                tools.push((self.describe(server, &definition, &[]), definition));
            }
            let has_shell = tools.iter().any(|(class, _)| class.effect == Effect::Execute);
            Some(PlanRequest {
                system: prompt::system(has_shell),
                user: prompt::user(&tools, earlier, current),
                ticket,
            })
        })
    }

    /// Keeps the planner's answer for this request. With none, or with one that is no plan, nothing is granted.
    pub fn accept_plan(
        &self,
        scene: &mut Scene<'_>,
        request: &PlanRequest,
        answer: Option<&str>,
    ) -> Result<Planned, MemoryError> {
        let plan = answer.and_then(Plan::parse);
        let failed = plan.is_none();
        let plan = plan.unwrap_or_default();
        self.with_ledger(scene, |ledger| {
            let mut kept = load(ledger);
            // The user may have spoken again, or another call's plan may have come first.
            if ledger.state.turn != request.ticket.turn || kept.iter().any(|(ticket, _)| *ticket == request.ticket) {
                return Planned { grants: Vec::new(), failed };
            }
            kept.push((request.ticket.clone(), serde_json::to_string(&plan).unwrap_or_default()));
            ledger.put_sealed(Key::Plans, &kept);
            ledger.state.has_plan = true;
            let grants = plan.grants.iter().map(|grant| sayso_secrets::redact(&wording::grant(grant)).into_owned());
            Planned { grants: grants.collect(), failed }
        })
    }
}

fn load(ledger: &mut Ledger<'_>) -> Vec<Kept> {
    ledger.state.has_plan.then(|| ledger.get_sealed(Key::Plans)).flatten().unwrap_or_default()
}

/// The terms that the plans propose for this action, each with its grant in plain words.
pub fn proposals(
    ledger: &mut Ledger<'_>,
    call: &ToolCall,
    action: &Action,
    manifest: &Manifest,
    machine: &dyn Machine,
) -> Vec<(String, Terms)> {
    let mut all = Vec::new();
    let mut id = u64::from(ledger.state.turn) << 32;
    for (ticket, text) in load(ledger) {
        let is_for_call =
            ticket.server == call.server && ticket.undeclared.as_ref().is_none_or(|tool| *tool == call.tool);
        for grant in Plan::parse(&text).unwrap_or_default().grants {
            id += 1;
            let terms = grant.terms(call, action, manifest, machine).filter(|_| is_for_call);
            all.extend(terms.map(|terms| (wording::grant(&grant), Terms { id, ..terms })));
        }
    }
    all
}
