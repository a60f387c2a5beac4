//! Offers the permissions that the user's agents already have.

use super::{Answers, Installer};
use crate::document::{list_at, object_at};
use crate::{Error, proposed_permissions};

impl Installer<'_> {
    pub(super) fn offer_permissions(&mut self, answers: &mut dyn Answers) -> Result<(), Error> {
        let given = sayso::read_config(&self.computer.sayso_home).map(|config| config.allow).unwrap_or_default();
        let proposed = proposed_permissions(self.computer, &given);
        if proposed.is_empty() {
            return Ok(());
        }
        if !answers.permissions(&proposed)? {
            let advice = "sayso may ask about some things that your agents' own rules allow. `sayso permissions suggest` lists them.";
            self.plan.advise(advice.to_owned());
        } else if let Some(allowed) = object_at(self.own_settings()?, &[]).and_then(|it| list_at(it, "allow")) {
            allowed.extend(proposed.iter().flat_map(serde_json::to_value));
        }
        Ok(())
    }
}
