//! The sessions that replicas share: enough for any of them to take one over, with server processes of its own.

use std::time::Duration;

use sayso::{Guard, Timestamp};
use serde::{Deserialize, Serialize};

use crate::wire::Fault;

const SPACE: &str = "mcp-sessions";

/// A session that no replica has used for this long is over.
pub const IDLE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Registered {
    pub conversation: String,
    /// A legacy client's first request.
    pub initialize: Option<String>,
}

/// A session's place in the store.
pub struct Registration {
    guard: Guard,
    key: String,
}

impl Registration {
    /// None where the store is this machine's alone.
    pub fn new(guard: &Guard, session: &str) -> Option<Self> {
        guard
            .has_shared_store()
            .then(|| Self { guard: guard.clone(), key: hex::encode(guard.mac(SPACE, session.as_bytes())) })
    }

    /// The session as it is registered, which counts as a use. If it is not, `new` is.
    pub fn renew(&self, new: Option<Registered>) -> Result<Option<Registered>, Fault> {
        let now = Timestamp::now().as_second();
        let renew = |kept: &mut Option<Vec<u8>>| {
            let known = kept.as_deref().and_then(|kept| serde_json::from_slice::<(i64, Registered)>(kept).ok());
            let live = known.filter(|(used, _)| used.abs_diff(now) <= IDLE.as_secs());
            let session = live.map(|(_, session)| session).or(new);
            *kept = session.as_ref().and_then(|session| serde_json::to_vec(&(now, session)).ok());
            session
        };
        Ok(self.guard.change_kept(SPACE, &self.key, Some(IDLE), renew)?)
    }

    pub fn withdraw(&self) -> Result<(), Fault> {
        Ok(self.guard.keep(SPACE, &self.key, None)?)
    }
}
