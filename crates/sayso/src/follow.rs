//! Hearing the user from a history that is presented whole, again and again.

use std::collections::HashMap;

use sayso_core::Origin;
use serde::Deserialize;

use crate::step::prefix;
use crate::{Conversation, Error};

/// One of the user's turns in a history.
#[derive(Clone, Debug, Deserialize)]
pub struct UserTurn {
    /// The message's id, where the history has ids.
    pub id: Option<String>,
    /// The user's own words.
    pub text: String,
}

impl Conversation {
    /// Hears the turns that follow the one heard last; all of them, if that one is no longer there.
    ///
    /// Hearing a request twice would let it cover a second payment, so parallel calls must not race to do it.
    pub fn follow(&self, turns: &[UserTurn]) -> Result<(), Error> {
        let mut repeats: HashMap<(Option<&str>, &str), u64> = HashMap::new();
        let digests: Vec<[u8; 32]> = turns
            .iter()
            .map(|UserTurn { id, text }| {
                let repeat = repeats.entry((id.as_deref(), text)).and_modify(|count| *count += 1).or_default();
                let id = id.as_deref().unwrap_or_default();
                self.guard().digest("user turn", &[id.as_bytes(), text.as_bytes(), &repeat.to_le_bytes()])
            })
            .collect();
        let Some(newest) = digests.last() else { return Ok(()) };
        self.step(|step| {
            let last_heard = step.store.get(self.scope(), prefix::FOLLOWED)?.unwrap_or_default();
            let heard = digests.iter().rposition(|digest| *digest == *last_heard).map_or(0, |index| index + 1);
            if heard < turns.len() {
                turns.iter().skip(heard).try_for_each(|turn| step.hear(Origin::User, &turn.text))?;
                step.store.put(self.scope(), prefix::FOLLOWED, newest, None)?;
            }
            Ok(())
        })
    }
}
