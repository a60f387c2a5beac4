//! Carries a request over from the first store format, whose gate kept only digests of it.

use sayso_gate::Origin;

use crate::{Conversation, Error, Event, Filter};

/// How far back among a conversation's turns the user's last one is looked for.
const TURNS_SEARCHED: usize = 64;

impl Conversation {
    /// Hears the user's last turn again, from the log.
    pub(crate) fn rehear(&self) -> Result<(), Error> {
        let (conversation, kind) = (Some(self.id().to_owned()), Some("heard".to_owned()));
        let records =
            self.guard().log(&Filter { conversation, kind, limit: Some(TURNS_SEARCHED), ..Filter::default() })?;
        let last = records.into_iter().rev().find_map(|record| match record.event {
            Event::Heard { origin: Origin::User, text } => Some(text),
            _ => None,
        });
        self.step(|step| {
            // Another call may have done it since.
            step.gate(|gate, scene| match gate.must_rehear(scene)? {
                true => gate.hear(scene, Origin::User, &last.unwrap_or_default()),
                false => Ok(()),
            })
        })
    }
}
