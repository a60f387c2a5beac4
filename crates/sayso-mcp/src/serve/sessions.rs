//! The sessions of HTTP clients. Each has its own server processes, so unused ones are ended.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sayso_oauth::Caller;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::registry::{IDLE, Registration};
use crate::relay::Session;
use crate::wire::{Fault, Message};

/// How often a session's use is looked at.
const EVERY: Duration = Duration::from_secs(60);

/// Whose a session is. Knowing its id is not enough to use it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// The caller, with all that it may use.
    pub caller: Caller,
    pub endpoint: Option<String>,
    pub id: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Legacy(String),
    /// Modern requests have no session, so those of one caller's program share one.
    Program(String),
}

pub struct Open {
    pub session: Arc<Session>,
    /// What belongs to no request. It is locked for as long as a stream delivers it.
    pub standing: Arc<tokio::sync::Mutex<mpsc::Receiver<Message>>>,
    /// Ends the stream that holds `standing`, when the client opens another.
    pub stream: Mutex<Option<tokio_util::sync::DropGuard>>,
    used: Mutex<Instant>,
}

/// The sessions of one process's HTTP clients.
#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<HashMap<Key, Arc<Open>>>>);

impl Open {
    fn idle_since(&self) -> Option<Instant> {
        (self.session.is_idle() && self.standing.try_lock().is_ok()).then(|| *self.used.lock())
    }
}

impl Sessions {
    pub(super) fn get(&self, key: &Key) -> Option<Arc<Open>> {
        self.0.lock().get(key).inspect(|open| *open.used.lock() = Instant::now()).cloned()
    }

    /// The session under `key`, made if there is none. At `most` sessions, another must make room.
    pub(super) fn open(
        &self,
        key: &Key,
        most: usize,
        registration: Option<Registration>,
        make: impl FnOnce() -> (Arc<Session>, mpsc::Receiver<Message>),
    ) -> Result<Arc<Open>, Fault> {
        let mut sessions = self.0.lock();
        if let Some(open) = sessions.get(key) {
            *open.used.lock() = Instant::now();
            return Ok(open.clone());
        }
        if sessions.len() >= most {
            let full =
                || Fault::internal(format!("all {most} sessions are in use (max_sessions under [mcp] in sayso.toml)"));
            least_needed(&sessions, &key.caller).and_then(|key| sessions.remove(&key)).ok_or_else(full)?.session.end();
        }
        let (session, standing) = make();
        let standing = Arc::new(tokio::sync::Mutex::new(standing));
        let open = Arc::new(Open { session, standing, stream: Mutex::default(), used: Mutex::new(Instant::now()) });
        sessions.insert(key.clone(), open.clone());
        tokio::spawn(self.clone().expire(key.clone(), open.clone(), registration));
        Ok(open)
    }

    /// Waits for the tool calls under way, which may have outlived their clients' connections.
    pub async fn finish(&self) {
        while self.0.lock().values().any(|open| open.session.is_calling()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Ends every session at this replica, and waits until its calls are on record and its servers have exited.
    pub async fn close(&self) {
        let all = std::mem::take(&mut *self.0.lock());
        all.values().for_each(|open| open.session.end());
        for open in all.values() {
            open.session.idle().await;
            open.session.finished().await;
        }
    }

    pub(super) fn end(&self, key: &Key) {
        self.0.lock().remove(key).inspect(|open| open.session.end());
    }

    async fn expire(self, key: Key, open: Arc<Open>, registration: Option<Registration>) {
        while tokio::time::timeout(EVERY, open.session.ending()).await.is_err() {
            if open.idle_since().is_none() {
                *open.used.lock() = Instant::now();
            }
            let unused = open.used.lock().elapsed();
            let renewal =
                registration.as_ref().filter(|_| unused <= EVERY).map(|registration| registration.renew(None));
            // The client may have ended it at another replica.
            if unused > IDLE || matches!(renewal, Some(Ok(None))) {
                self.end(&key);
            }
        }
    }
}

/// The session to end for one of `newcomer`'s: the longest unused of the caller that has the most.
///
/// No caller can shut the others out. One with half of all sessions takes none of theirs, and one with more loses even
/// a session that is listening.
fn least_needed(sessions: &HashMap<Key, Arc<Open>>, newcomer: &Caller) -> Option<Key> {
    let mut counts = HashMap::<&Caller, usize>::new();
    sessions.keys().for_each(|key| *counts.entry(&key.caller).or_default() += 1);
    let held = |caller: &Caller| counts.get(caller).copied().unwrap_or(0);
    let (own, all) = (held(newcomer), sessions.len());
    let candidates = sessions.iter().filter_map(|(key, open)| {
        let (theirs, is_busy) = (held(&key.caller), open.idle_since().is_none());
        let may_go = match is_busy {
            false => key.caller == *newcomer || 2 * own < all,
            true => 2 * theirs > all && theirs > own + 1 && !open.session.is_calling(),
        };
        may_go.then(|| ((Reverse(theirs), is_busy, *open.used.lock()), key))
    });
    candidates.min_by_key(|(rank, _)| *rank).map(|(_, key)| key.clone())
}
