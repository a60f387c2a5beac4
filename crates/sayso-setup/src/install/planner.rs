//! Offers a coding agent's own command as the planner.

use sayso::config::PlanningAgent;
use serde_json::json;

use super::{Answers, Installer};
use crate::computer::programs;
use crate::document::object_at;
use crate::{Client, Error};

impl Installer<'_> {
    pub(super) fn offer_planner(&mut self, answers: &mut dyn Answers) -> Result<(), Error> {
        let has_planner = self.own_settings()?.get("planner").is_some();
        let offered = self.plan.clients.iter().copied().find(|client| !has_planner && can_plan(*client));
        let Some(client) = answers.planner(offered)? else { return Ok(()) };
        if !can_plan(client) {
            let choices = "that takes the command claude, codex or gemini on the PATH";
            return Err(Error::Other(format!("{client} cannot be the planner: {choices}")));
        }
        let settings = self.own_settings()?;
        if settings.pointer("/planner/agent") != Some(&json!(client.id()))
            && let Some(settings) = object_at(settings, &[])
        {
            settings.insert("planner".into(), json!({"agent": client.id()}));
        }
        Ok(())
    }
}

fn can_plan(client: Client) -> bool {
    serde_json::from_value::<PlanningAgent>(client.id().into()).is_ok_and(|agent| !programs(agent.program()).is_empty())
}
