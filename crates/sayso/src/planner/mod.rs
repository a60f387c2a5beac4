//! Asks a model what the user's words ask for, when a call would otherwise be a question.
//!
//! The gate writes the prompt and vets the answer. Here the one is carried to a model and the other back.

mod agent;
mod server;

use std::fmt::Display;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use sayso_gate::{PlanRequest, StatedGrant};

use self::agent::AgentCommand;
use self::server::Server;
use crate::{Conversation, Door, Error, Event, Guard, Verdict};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Lets a planner that keeps to its timeout clear up and say so itself.
const GRACE: Duration = Duration::from_millis(500);

const LONGEST_ANSWER: usize = 1 << 20;
const LONGEST_FAILURE_LOGGED: usize = 500;

/// A model with no tools. Any function from the two texts to the answer is one.
pub trait Planner: Send + Sync + 'static {
    /// The model's answer, or why there is none. It runs on a thread of its own, and a late answer is dropped.
    fn answer(&self, system: &str, user: &str, timeout: Duration) -> Result<String, String>;
}

impl<E: Display, F: Fn(&str, &str) -> Result<String, E> + Send + Sync + 'static> Planner for F {
    fn answer(&self, system: &str, user: &str, _: Duration) -> Result<String, String> {
        self(system, user).map_err(|error| error.to_string())
    }
}

/// How far a decision has come.
#[derive(Debug)]
#[must_use]
#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored in bulk")]
pub enum Attempt<T> {
    Decided(Verdict<T>),
    /// Nothing is logged yet. Give the model's answer to [`Conversation::accept_plan`], and try again.
    NeedsPlan(PlanRequest),
}

impl Guard {
    /// The same Guard with `planner`, in place of any that the settings name.
    #[must_use]
    pub fn with_planner(self, planner: impl Planner) -> Self {
        Self { planner: Some(Arc::new(planner)), ..self }
    }

    /// Whether a call may wait for a planner.
    pub fn has_planner(&self) -> bool {
        self.planner.is_some() || self.config().planner.is_some()
    }

    fn planner(&self) -> Option<Arc<dyn Planner>> {
        if self.planner.is_some() {
            return self.planner.clone();
        }
        let (settings, guard) = (self.config().planner.clone()?, self.clone());
        Some(match settings.agent {
            Some(agent) => Arc::new(AgentCommand { agent, model: settings.model, folder: self.home().join("planner") }),
            None => Arc::new(Server { guard, url: settings.url?.0, model: settings.model?, key: settings.key }),
        })
    }
}

impl Conversation {
    /// Takes the application's word that calls of this kind may run.
    pub fn grant(&self, grant: &StatedGrant) -> Result<(), Error> {
        self.step(|step| {
            step.gate(|gate, scene| gate.grant(scene, grant))?;
            let shown = self.guard().value_for_log(&serde_json::to_value(grant)?);
            step.log(&grant.tool, &Event::Granted { grant: shown }).map(drop)
        })
    }

    /// Vets and keeps what a planner answered to `request`, or notes why it did not.
    pub fn accept_plan(&self, request: &PlanRequest, answer: Result<&str, &str>) -> Result<(), Error> {
        let answer = answer
            .and_then(|text| if text.len() > LONGEST_ANSWER { Err("its answer is over 1 MiB") } else { Ok(text) });
        self.step(|step| {
            let planned = step.gate(|gate, scene| gate.accept_plan(scene, request, answer.ok()))?;
            let grants = planned.grants.iter().map(|grant| self.guard().for_log(grant)).collect();
            let failure = answer
                .err()
                .or(planned.failed.then_some("its answer is no plan"))
                .map(|why| self.guard().clean(why, LONGEST_FAILURE_LOGGED));
            if let Some(why) = &failure {
                step.warn(format!("the planner gave no plan, so the user is asked: {why}"));
            }
            step.log("", &Event::Planned { grants, failure }).map(drop)
        })
    }

    /// Brings a decision to its verdict. `attempt` is told whether it may stop for a plan. No transaction is open
    /// while the planner works.
    pub(crate) fn with_plans<T>(
        &self,
        attempt: impl Fn(bool) -> Result<Attempt<T>, Error>,
    ) -> Result<Verdict<T>, Error> {
        let mut may_plan = self.guard().has_planner();
        loop {
            let request = match attempt(std::mem::take(&mut may_plan))? {
                Attempt::Decided(verdict) => return Ok(verdict),
                Attempt::NeedsPlan(request) => request,
            };
            let answer = self.consult(&request, self.time_for_plans());
            self.accept_plan(&request, answer.as_deref().map_err(String::as_str))?;
        }
    }

    fn consult(&self, request: &PlanRequest, timeout: Duration) -> Result<String, String> {
        let planner = self.guard().planner().ok_or("it was taken out of the settings")?;
        let (system, user, (sender, answered)) = (request.system.clone(), request.user.clone(), mpsc::channel());
        let work = move || drop(sender.send(planner.answer(&system, &user, timeout)));
        std::thread::Builder::new().name("sayso-planner".into()).spawn(work).map_err(|error| error.to_string())?;
        answered.recv_timeout(timeout + GRACE).map_err(|error| match error {
            mpsc::RecvTimeoutError::Timeout => "it did not answer in time".to_owned(),
            mpsc::RecvTimeoutError::Disconnected => "it crashed".to_owned(),
        })?
    }

    /// A host gives up on a call in the end, and a person must still have time to answer.
    fn time_for_plans(&self) -> Duration {
        let most = Duration::from_secs(match self.door() {
            Door::Mcp => 10,
            Door::Hook => 35,
            Door::Proxy => 45,
            Door::Engine | Door::Library | Door::Operator => 3600,
        });
        let set = self.guard().config().planner.as_ref().and_then(|planner| planner.timeout_seconds);
        set.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.get())).min(most)
    }
}
