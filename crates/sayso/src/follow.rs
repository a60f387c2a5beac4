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
            // A host tells its hook who wrote a prompt, which a history does not show.
            if heard < turns.len() && step.store.get(self.scope(), prefix::HOOKED)?.is_none() {
                turns.iter().skip(heard).try_for_each(|turn| step.hear(Origin::User, &turn.text))?;
                step.store.put(self.scope(), prefix::FOLLOWED, newest, None)?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Conversation, Door, Event, Filter, Guard, UserTurn};

    fn follow(chat: &Conversation, history: &str) {
        let turns: Vec<_> = history.split(' ').map(|text| UserTurn { id: None, text: text.into() }).collect();
        chat.follow(&turns).unwrap();
    }

    fn heard(guard: &Guard) -> String {
        let texts = guard.log(&Filter::default()).unwrap().into_iter().filter_map(|record| match record.event {
            Event::Heard { text, .. } => Some(text),
            _ => None,
        });
        texts.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_turn_is_heard_once_as_history_grows_is_trimmed_or_is_edited() {
        let home = tempfile::tempdir().unwrap();
        let guard = Guard::open_at(home.path()).unwrap();
        let chat = guard.conversation(Door::Library, "chat");
        for (history, expected) in [
            ("pay", "pay"),
            ("pay", "pay"),
            ("pay pay stop", "pay pay stop"),
            ("stop mail", "pay pay stop mail"),
            ("edited", "pay pay stop mail edited"),
        ] {
            std::thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| follow(&chat, history));
                }
            });
            assert_eq!(heard(&guard), expected);
        }
    }
}
