//! Hearing the user from a history that is presented whole, again and again.

use std::collections::HashMap;

use sayso_gate::Origin;
use serde::Deserialize;

use crate::step::prefix;
use crate::{Conversation, Error};

const TURNS_REMEMBERED: usize = 32;

/// One of the user's turns in a history.
#[derive(Clone, Debug, Deserialize)]
pub struct UserTurn {
    /// The message's id, where the history has ids.
    pub id: Option<String>,
    /// The user's own words.
    pub text: String,
}

impl Conversation {
    /// Hears the turns that follow the latest that was heard before. A history that was wound back asks its last again.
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
            let stored = step.store.get(self.scope(), prefix::FOLLOWED)?.unwrap_or_default();
            let (known, _) = stored.as_chunks::<32>();
            // A host tells its hook who wrote a prompt, which a history does not show.
            if known.first() != Some(newest) && step.store.get(self.scope(), prefix::HOOKED)?.is_none() {
                let heard = digests.iter().rposition(|digest| known.contains(digest)).map_or(0, |index| index + 1);
                let heard = heard.min(turns.len() - 1);
                turns.iter().skip(heard).try_for_each(|turn| step.hear(Origin::User, &turn.text))?;
                let latest = digests.iter().skip(heard).rev().chain(known).take(TURNS_REMEMBERED);
                step.store.put(self.scope(), prefix::FOLLOWED, &latest.flatten().copied().collect::<Vec<_>>(), None)?;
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
            ("stop edited", "pay pay stop mail edited"),
            ("stop", "pay pay stop mail edited stop"),
            ("other", "pay pay stop mail edited stop other"),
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
