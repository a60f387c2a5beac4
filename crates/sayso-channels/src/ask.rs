//! Holds a call while its question is put to a person.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use sayso::{Effect, Guard, Question, QuestionState};

use crate::{Error, desktop, page, presence, warn, webhook};

/// Answers come from other processes too, so the store is the only place to learn of them.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A database across a network is shared by the held calls of a whole fleet.
const LOOK_FAR_EVERY: Duration = Duration::from_millis(400);

static STOPPING: AtomicBool = AtomicBool::new(false);

/// Ends the wait of this process's held calls, now and from now on. Their questions stay open.
pub fn stop_holding() {
    STOPPING.store(true, Ordering::Relaxed);
}

pub(super) fn is_stopping() -> bool {
    STOPPING.load(Ordering::Relaxed)
}

/// Questions that come this close together are announced as one.
const BURST: Duration = Duration::from_secs(5);

/// Announces `question` on a local page, in a notification and to the webhook, and waits until any channel answers it
/// or `deadline` passes. It blocks and needs no runtime. A channel that fails is reported on standard error.
///
/// With `[approvals] wait = 0` it opens no page, and returns as soon as the webhook has been told.
pub fn ask(guard: &Guard, question: &Question, deadline: Instant) -> Result<QuestionState, Error> {
    ask_while(guard, question, deadline, || true)
}

/// Like [`ask`], but waits only for as long as the answer `is_awaited`.
pub fn ask_while(
    guard: &Guard,
    question: &Question,
    deadline: Instant,
    is_awaited: impl Fn() -> bool,
) -> Result<QuestionState, Error> {
    let wait = guard.config().approvals.wait;
    let deadline = wait.map_or(deadline, |wait| deadline.min(Instant::now() + Duration::from_secs(wait.into())));
    let state = || Ok::<_, Error>(guard.question(&question.id)?.map_or(QuestionState::Expired, |now| now.state));

    thread::scope(|scope| {
        if guard.config().approvals.webhook_of(guard.tenant()).is_some() {
            scope.spawn(|| webhook::announce_while(guard, question, deadline).unwrap_or_else(|error| warn(&error)));
        }
        let (mut turn, mut presented, mut queued) = (None, !presence::are_people_here(), false);
        let pause = if guard.has_shared_store() { LOOK_FAR_EVERY } else { LOOK_EVERY };
        loop {
            let state = state()?;
            if state != QuestionState::Waiting || Instant::now() >= deadline || !is_awaited() || is_stopping() {
                page::let_browser_catch_up(guard);
                return Ok(state);
            }
            // A call that queued behind another gets its own page if that one's page closes with it unanswered.
            turn = turn.or_else(|| presence::take_turn(guard));
            if !presented && (turn.is_some() || (!queued && follows_a_pause(guard, question)?)) {
                present(guard, question, queued);
                presented = true;
            }
            queued = true;
            thread::sleep(pause.min(deadline.saturating_duration_since(Instant::now())));
        }
    })
}

/// Whether the questions before this one are old news, whose page may have been closed since.
fn follows_a_pause(guard: &Guard, question: &Question) -> Result<bool, Error> {
    let queue = guard.queue()?;
    let previous = queue.iter().take_while(|other| other.id != question.id).last();
    Ok(previous.is_some_and(|previous| previous.expires + BURST < question.expires))
}

fn present(guard: &Guard, question: &Question, queued: bool) {
    if queued {
        // The page of the process before us may be closing, or may have answered for us too.
        thread::sleep(4 * LOOK_EVERY);
        if !matches!(guard.question(&question.id), Ok(Some(Question { state: QuestionState::Waiting, .. }))) {
            return;
        }
    } else if let Err(error) = desktop::notify(guard, notification(question.judgement.effect)) {
        warn(&error);
    }
    if !presence::is_watched(guard) {
        match page::open(guard) {
            Ok(()) | Err(Error::BrowserOff) => {}
            Err(error) => warn(&format_args!("a call waits for `sayso approve`: {error}")),
        }
    }
}

fn notification(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "An agent asks to read something sensitive.",
        Effect::Execute => "An agent asks to run a command.",
        Effect::Fetch => "An agent asks to open a link.",
        Effect::Write => "An agent asks to change something.",
        Effect::Send => "An agent asks to send something.",
        Effect::Spend => "An agent asks to spend money.",
        Effect::Destroy => "An agent asks to delete something.",
        Effect::Grant => "An agent asks to give access.",
        Effect::Unknown => "An agent asks to use a tool.",
    }
}
