//! Keeps the settings of `sayso console` current. It judges no call, so it may take a file as it finds it.

use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use sayso::Guard;
use sayso_channels::warn;

/// When `sayso.toml` was last changed, as of the last look.
pub struct SettingsFile(Mutex<Option<SystemTime>>);

impl SettingsFile {
    pub fn of(guard: &Guard) -> Self {
        Self(modified(guard).into())
    }

    /// After a mistake in the file, the old settings stay.
    pub fn take_changes(&self, guard: &Guard) {
        let (mut seen, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), modified(guard));
        if std::mem::replace(&mut *seen, now) != now {
            guard.reload_if(|_, _| Ok::<_, sayso::Error>(())).unwrap_or_else(|error| warn(&error));
        }
    }
}

fn modified(guard: &Guard) -> Option<SystemTime> {
    guard.home().join("sayso.toml").metadata().ok()?.modified().ok()
}
