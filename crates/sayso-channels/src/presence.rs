//! Whether somebody is being shown questions already, so that a burst of calls opens one tab.
//!
//! The signs are file locks, which every process can see and which end with the process that holds them.

use std::fs::{File, TryLockError};
use std::sync::atomic::{AtomicBool, Ordering};

use sayso::Guard;

static ELSEWHERE: AtomicBool = AtomicBool::new(false);

/// Says that this process serves people on other machines, so that it leaves its own desktop and home alone.
pub fn people_are_elsewhere() {
    ELSEWHERE.store(true, Ordering::Relaxed);
}

pub fn are_people_here() -> bool {
    !ELSEWHERE.load(Ordering::Relaxed)
}

/// The right to open a page, until it is dropped.
pub struct Turn {
    _lock: Option<File>,
}

/// Takes the turn unless another held call has it. Where locks fail, a tab too many beats a missed question.
pub fn take_turn(guard: &Guard) -> Option<Turn> {
    let lock = lock_file(guard, "asking");
    (!lock.as_ref().is_some_and(is_taken)).then_some(Turn { _lock: lock })
}

/// Says that a console is on somebody's screen, until the file is dropped.
pub fn watch(guard: &Guard) -> Option<File> {
    lock_file(guard, "watching").filter(|file| file.lock_shared().is_ok())
}

/// Whether a console is on somebody's screen.
pub fn is_watched(guard: &Guard) -> bool {
    lock_file(guard, "watching").as_ref().is_some_and(is_taken)
}

fn is_taken(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

fn lock_file(guard: &Guard, name: &str) -> Option<File> {
    let tenant = Some(guard.tenant()).filter(|name| !name.is_empty()).map(|name| format!("-{name}"));
    let path = are_people_here().then(|| guard.home().join(format!("{name}{}.lock", tenant.unwrap_or_default())))?;
    File::options().read(true).write(true).create(true).truncate(false).open(path).ok()
}
