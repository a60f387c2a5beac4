//! Hears the user, and keeps their latest turns.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sayso_reader::{CalledOff, Request, Turn, asks_user, calls_off};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::mentions::Mentions;
use super::{Gate, Scene, continuing};
use crate::evidence::{Key, Ledger};
use crate::{MemoryError, Origin};

/// Older turns are forgotten, and what they asked for with them.
const TURNS_KEPT: usize = 16;

/// The user's latest turns, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Dialogue {
    pub turns: Vec<Turn>,
    /// The turns that the reader knows to be one request.
    pub for_reader: Stretch,
    /// Those, and the ones before them back to the last that did not answer a question of the agent's.
    pub for_planner: Stretch,
}

/// Some of the latest turns.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stretch {
    count: usize,
    /// The number of the first action that was done after the first of them.
    pub since: u64,
}

impl Dialogue {
    pub fn load(ledger: &mut Ledger<'_>) -> Self {
        (ledger.state.turn > 0).then(|| ledger.get_sealed(Key::Dialogue)).flatten().unwrap_or_default()
    }

    /// The turns before the stretch, and those in it.
    pub fn split(&self, stretch: Stretch) -> (&[Turn], &[Turn]) {
        self.turns.split_at(self.turns.len().saturating_sub(stretch.count))
    }

    fn request(&self) -> Request {
        Request::read(self.split(self.for_reader).1, "")
    }
}

impl Gate {
    /// Hears a turn. Only the user's own makes a request; the rest vouches for nothing.
    pub fn hear(&self, scene: &mut Scene<'_>, origin: Origin, text: &str) -> Result<(), MemoryError> {
        self.hear_at(scene, origin, text, None)
    }

    /// Like [`hear`](Self::hear), for words that were said at `time`, in RFC 3339. Without it, they are today's.
    pub fn hear_at(
        &self,
        scene: &mut Scene<'_>,
        origin: Origin,
        text: &str,
        time: Option<&str>,
    ) -> Result<(), MemoryError> {
        self.hear_turn(scene, origin, text, time, false)
    }

    /// Hears what the user chose in the host's question tool. The agent is still at work, so the request goes on.
    pub fn hear_choice(&self, scene: &mut Scene<'_>, text: &str) -> Result<(), MemoryError> {
        self.hear_turn(scene, Origin::User, text, None, true)
    }

    fn hear_turn(
        &self,
        scene: &mut Scene<'_>,
        origin: Origin,
        text: &str,
        time: Option<&str>,
        is_choice: bool,
    ) -> Result<(), MemoryError> {
        let mut case = Case::open(self, scene);
        case.begin_once();
        let Case { mut ledger, notes, mentions, machine, now, outsider, .. } = case;
        notes.into_iter().for_each(|note| note.apply(&mut ledger, now, false));
        if origin == Origin::AgentInternal {
            ledger.state.agent_asked = asks_user(text);
        }
        if origin != Origin::User {
            return ledger.finish();
        }
        let (turn, pasted) = Turn::new(text, local_time(time, now));
        let mut dialogue = Dialogue::load(&mut ledger);
        let continues =
            pasted.is_empty() && !dialogue.turns.is_empty() && (is_choice || dialogue.request().is_continued_by(&turn));
        let fresh = Stretch { count: 0, since: ledger.state.done };
        if !continues {
            dialogue.for_reader = fresh;
            dialogue.for_planner = if ledger.state.agent_asked { dialogue.for_planner } else { fresh };
            ledger.state.start_request();
            crate::grants::end_request(&mut ledger);
        }
        dialogue.turns.push(turn);
        dialogue.turns.drain(..dialogue.turns.len().saturating_sub(TURNS_KEPT));
        dialogue.for_reader.count += 1;
        dialogue.for_planner.count += 1;
        let request = dialogue.request();
        if request.ends_withdrawn() {
            // No later "go on" brings back what was taken back.
            dialogue.for_planner = Stretch { count: 0, ..fresh };
        }
        let called_off = match dialogue.turns.last() {
            Some(turn) if !request.ends_withdrawn() => calls_off(turn, &pasted),
            _ => CalledOff::Everything,
        };
        continuing::call_off(called_off, &mut ledger, &self.digester);
        if let Some(review) = request.review_to_answer().filter(|_| !outsider && called_off != CalledOff::Everything) {
            continuing::begin_review(review, &mut ledger, &self.digester);
        }
        let turns = dialogue.split(dialogue.for_reader).1;
        ledger
            .put(Key::Mentions, &Mentions::new(&request, turns, &pasted, mentions, continues, &self.digester, machine));
        keep(&mut ledger, &dialogue);
        ledger.finish()
    }

    /// Ends the request, and grants nothing in its place.
    pub fn withdraw(&self, scene: &mut Scene<'_>) -> Result<(), MemoryError> {
        self.with_ledger(scene, |ledger| {
            crate::grants::end_request(ledger);
            continuing::call_off(CalledOff::Everything, ledger, &self.digester);
            ledger.put(Key::Mentions, &Mentions::default());
            keep(ledger, &Dialogue::default());
        })
    }

    /// Whether the request was stored in the first format, which kept no text. It counts again once it is heard again.
    pub fn must_rehear(&self, scene: &mut Scene<'_>) -> Result<bool, MemoryError> {
        self.with_ledger(scene, |ledger| ledger.state.must_rehear)
    }
}

fn keep(ledger: &mut Ledger<'_>, dialogue: &Dialogue) {
    let state = &mut ledger.state;
    state.turn = state.turn.saturating_add(1);
    (state.agent_asked, state.has_plan, state.must_rehear) = (false, false, false);
    ledger.put_sealed(Key::Dialogue, dialogue);
    super::uses::forget_before(ledger, dialogue.for_planner.since.min(dialogue.for_reader.since));
}

/// The time on the speaker's own clock, or else the start of today in UTC.
fn local_time(time: Option<&str>, now: u64) -> DateTime {
    let today = || {
        let now = Timestamp::from_second(now.try_into().unwrap_or_default()).unwrap_or_default();
        TimeZone::UTC.to_datetime(now).start_of_day()
    };
    time.and_then(|time| time.trim_end_matches(['Z', 'z']).parse().ok()).unwrap_or_else(today)
}
