//! The life of one hook process. Hosts run the tool if a hook crashes or is late, so it does neither.

use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use sayso::{Guard, json};
use sayso_hosts::Moment;

use crate::event::{Event, Failure};
use crate::handle::Handler;
use crate::reply::{Output, Reply, refusal};
use crate::{Asker, Host, unknown};

/// How long sayso's own work may take. Claude Code gives a prompt's hook 30 s by default.
const PATIENCE: Duration = Duration::from_secs(20);

/// What is kept of the deadline for recording an answer.
const AFTER_ANSWER: Duration = Duration::from_secs(5);

const LARGEST_EVENT_MIB: u64 = 128;

/// What the worker and the watchdog share.
struct Progress {
    installed_for: Host,
    started: Instant,
    /// The host that sent the event, and the event's name.
    event: OnceLock<(Host, String)>,
    /// Whether the hook waits for a person or the planner.
    may_take_long: AtomicBool,
    answered: Mutex<bool>,
}

/// Answers the event on standard input. Call it once: past the deadline it ends the process.
pub fn run(host: Host, ask: Asker<'_>) -> ExitCode {
    let progress = Arc::new(Progress {
        installed_for: host,
        started: Instant::now(),
        event: OnceLock::new(),
        may_take_long: AtomicBool::new(false),
        answered: Mutex::new(false),
    });
    let watched = Arc::clone(&progress);
    let work = || {
        thread::Builder::new().spawn(move || watched.watch())?;
        progress.work(ask)
    };
    let result = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Failure::Panic));
    ExitCode::from(progress.finish(result, |status| status).unwrap_or_default())
}

impl Progress {
    fn work(&self, ask: Asker<'_>) -> Result<Output, Failure> {
        let mut input = Vec::new();
        if io::stdin().take((LARGEST_EVENT_MIB << 20) + 1).read_to_end(&mut input)? as u64 > LARGEST_EVENT_MIB << 20 {
            return Err(Failure::TooLarge(LARGEST_EVENT_MIB));
        }
        let input = String::from_utf8_lossy(&input);
        let mended = OnceLock::new();
        let event = match Event::parse(&input).or_else(|_| Event::parse(mended.get_or_init(|| json::mended(&input)))) {
            Err(_) if unknown::has_sent(&input) => return unknown::answer(self.installed_for),
            event => event?,
        };
        let (host, name) = self.event.get_or_init(|| (event.sender(self.installed_for), event.hook_event_name.clone()));
        let Some(moment) = event.moment(*host)? else { return Ok(Reply::NoObjection.render(*host, name)) };

        let guard = Guard::open()?;
        // The Guard keeps the planner well within the host's deadline.
        self.may_take_long.store(matches!(moment, Moment::Call) && guard.has_planner(), Ordering::Relaxed);
        let reply = Handler::new(&guard, *host, &event, moment)?.handle(moment, &|guard, question| {
            self.may_take_long.store(true, Ordering::Relaxed);
            ask(guard, question, self.started + host.deadline() - AFTER_ANSWER);
        })?;
        Ok(reply.render(*host, name))
    }

    fn watch(&self) {
        thread::sleep(PATIENCE);
        if self.may_take_long.load(Ordering::Relaxed) {
            thread::sleep(self.installed_for.deadline().saturating_sub(self.started.elapsed()));
        }
        self.finish(Err(Failure::Late), |status| std::process::exit(status.into()));
    }

    /// Writes the first answer and no other. `then` runs before anyone else can.
    fn finish<T>(&self, result: Result<Output, Failure>, then: impl FnOnce(u8) -> T) -> Option<T> {
        let mut answered = self.answered.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *answered, true) {
            return None;
        }
        let output = result.unwrap_or_else(|failure| match self.event.get() {
            event if Guard::is_set_to_observe() => Output {
                stderr: Some(format!("sayso could not check this, and observe mode lets it go on: {failure}")),
                ..Reply::NoObjection.render(event.map_or(self.installed_for, |(host, _)| *host), "")
            },
            Some((host, name)) => refusal(&failure, *host, Some(name)),
            None => refusal(&failure, self.installed_for, None),
        });
        // A host that has closed the pipes is no longer listening.
        if let Some(json) = output.json {
            let _ = io::stdout().write_all(format!("{json}\n").as_bytes());
        }
        if let Some(text) = output.stderr {
            let _ = writeln!(io::stderr(), "{text}");
        }
        Some(then(output.status))
    }
}
