//! The usual call and the usual result, for a thread that must not wait, such as an event loop. They take less time than handing
//! them to another thread would. Whatever is not done here has left no trace, and takes the ordinary way.

use sayso_gate::ToolCall;
use sayso_store::Durability;

use crate::decide::room_after;
use crate::error::without_panic;
use crate::step::Step;
use crate::{Attempt, Conversation, Error, Permit, Sender, Verdict, json};

/// The most bytes of arguments or of a result.
const LONGEST: usize = 16 << 10;

impl Conversation {
    /// Like [`admit`](Self::admit), if the call is allowed and nothing has to wait: not for a lock, a disk or a planner.
    pub fn admit_at_once(&self, call: &ToolCall) -> Option<Permit> {
        room_after(&call.arguments, LONGEST)?;
        self.step_at_once(|step| match step.admit(call, true)? {
            Attempt::Decided(Verdict::Allow(permit)) => Ok(Some(permit)),
            _ => Ok(None),
        })
    }

    /// Like [`observe`](Self::observe), if the text is clean and nothing has to wait. Says whether it was done.
    pub fn observe_at_once(&self, call_id: &str, text: &str) -> bool {
        let from = Sender { call_id: Some(call_id), ..Sender::default() };
        self.take_in_at_once(from, text, std::iter::once((0..text.len(), text.into()))).is_some()
    }

    /// The same for a result that is JSON data.
    pub fn observe_json_at_once(&self, call_id: &str, raw: &str) -> bool {
        let from = Sender { call_id: Some(call_id), structured: Some(raw), server: None };
        self.take_in_at_once(from, raw, json::each_string(raw)).is_some()
    }

    fn take_in_at_once<'a>(
        &self,
        from: Sender<'_>,
        message: &str,
        strings: impl Iterator<Item = crate::message::Placed<'a>>,
    ) -> Option<()> {
        if message.len() > LONGEST || self.guard().has_shared_store() {
            return None;
        }
        let sifted =
            self.scan_strings(from, message, strings, self.masks()).ok().filter(|sifted| sifted.suspects.is_empty())?;
        self.step_at_once(|step| step.take_in(from, message, sifted).map(|_| Some(())))
    }

    fn step_at_once<T>(&self, work: impl FnOnce(&Step<'_>) -> Result<Option<T>, Error>) -> Option<T> {
        // Handles are filled in and made on the ordinary way.
        if self.guard().has_quarantine() {
            return None;
        }
        let attempt = || {
            let Some(store) = self.guard().store().write_at_once() else { return Ok(None) };
            let (result, sequel) = self.step_in(&store, work)?;
            if result.is_none() || sequel.durability() == Durability::Disk || store.is_housekeeping_due() {
                return Ok(None);
            }
            store.commit(Durability::Process)?;
            sequel.announce(self);
            Ok(result)
        };
        without_panic(attempt).ok().flatten()
    }
}
