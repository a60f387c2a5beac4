//! Hearing the user from a history that is presented whole, again and again.

use std::collections::HashMap;

use sayso_gate::Origin;
use serde::Deserialize;

use crate::conversation::Occasion;
use crate::step::prefix;
use crate::{Conversation, Error};

const TURNS_REMEMBERED: usize = 32;

/// One of the user's turns in a history.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct UserTurn {
    /// The message's id, where the history has ids.
    pub id: Option<String>,
    /// The user's own words.
    pub text: String,
    #[serde(skip)]
    pub standing: Standing,
    /// The [mark](crate::Guard::mark_of_confirmation) of sayso's confirmation, if that stands right before the turn.
    #[serde(skip)]
    pub after: Option<String>,
}

/// What a turn in a history can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// It makes a request, and makes it again if the history is wound back to it.
    #[default]
    Open,
    /// It makes a request once: the history shows that the agent has taken it up.
    TakenUp,
    /// The user may or may not have written it. It ends the request before it, and makes none.
    Doubtful,
}

/// Stands for a turn that has been heard.
pub type TurnMark = [u8; 32];

impl Conversation {
    /// Hears the turns that follow the latest that was heard before. A history that was edited or wound back loses the
    /// request that it no longer shows.
    ///
    /// Hearing a request twice would let it cover a second payment, so parallel calls must not race to do it.
    pub fn follow(&self, turns: &[UserTurn]) -> Result<(), Error> {
        self.follow_on(None, turns).map(drop)
    }

    /// Like [`follow`](Self::follow), for the rest of a history whose last turn was `earlier`. Gives the last turn.
    pub fn follow_on(&self, earlier: Option<TurnMark>, turns: &[UserTurn]) -> Result<Option<TurnMark>, Error> {
        let marks: Vec<TurnMark> = earlier.into_iter().chain(self.marks_of(turns)).collect();
        let Some(newest) = marks.last() else { return Ok(None) };
        let is_heard = |stored: &[u8]| stored.starts_with(newest);
        if self.guard().store().get(self.scope(), prefix::FOLLOWED)?.is_some_and(|stored| is_heard(&stored)) {
            return Ok(Some(*newest));
        }
        self.step(|step| {
            let stored = step.store.get(self.scope(), prefix::FOLLOWED)?.unwrap_or_default();
            // A host tells its hook who wrote a prompt, which a history does not show.
            if is_heard(&stored) || step.store.get(self.scope(), prefix::HOOKED)?.is_some() {
                return Ok(Some(*newest));
            }
            let (known, _) = stored.as_chunks::<32>();
            let shared = marks.iter().rposition(|mark| known.contains(mark));
            if shared.and_then(|index| marks.get(index)) != known.first() {
                step.withdraw()?;
            }
            let mut unheard = marks.len() - shared.map_or(0, |index| index + 1);
            if unheard == 0 && turns.last().is_some_and(|turn| turn.standing == Standing::Open) {
                unheard = 1;
            }
            for turn in turns.iter().skip(turns.len().saturating_sub(unheard)) {
                match turn.standing {
                    Standing::Open | Standing::TakenUp => {
                        step.hear(Origin::User, &turn.text, Occasion { time: None, after: turn.after.as_deref() })?
                    }
                    Standing::Doubtful => step.close_round("", None).and_then(|_| step.withdraw())?,
                }
            }
            let latest = marks.iter().rev().take(unheard.max(1)).chain(known).take(TURNS_REMEMBERED);
            step.store.put(self.scope(), prefix::FOLLOWED, &latest.flatten().copied().collect::<Vec<_>>(), None)?;
            Ok(Some(*newest))
        })
    }

    fn marks_of(&self, turns: &[UserTurn]) -> Vec<TurnMark> {
        let mut repeats: HashMap<(&str, &str), u64> = HashMap::new();
        let mut marks = Vec::with_capacity(turns.len());
        for UserTurn { id, text, .. } in turns {
            let id = id.as_deref().unwrap_or_default();
            let repeat = repeats.entry((id, text)).and_modify(|count| *count += 1).or_default();
            marks.push(self.guard().digest("user turn", &[id.as_bytes(), text.as_bytes(), &repeat.to_le_bytes()]));
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use crate::{Conversation, Door, Event, Filter, Guard, UserTurn};

    fn follow(chat: &Conversation, history: &str) {
        let turns: Vec<_> =
            history.split(' ').map(|text| UserTurn { text: text.into(), ..UserTurn::default() }).collect();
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
