//! What the gate would answer to one call.

use sayso_gate::{Judgement, Origin, ToolCall};

use crate::conversation::Occasion;
use crate::{Conversation, Error};

impl Conversation {
    /// Judges `call` as this conversation's next, after `request`. Nothing is kept, and no planner is asked.
    pub fn check(&self, request: Option<&str>, call: &ToolCall) -> Result<Judgement, Error> {
        let never_committed = self.guard().store().write(self.scope())?;
        let (judgement, _) = self.step_in(&never_committed, |step| {
            if let Some(request) = request {
                step.hear(Origin::User, request, Occasion::default())?;
            }
            step.judge(call)
        })?;
        Ok(judgement)
    }
}
