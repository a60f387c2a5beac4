//! Small things that several modules need.

use sayso::Guard;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::wire::Fault;

/// Runs work that may take seconds off the event loop, on a thread that shutdown does not wait for.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(|| drop(done.send(work()))).map_err(Fault::internal)?;
    outcome.await.map_err(|_| Fault::internal("the request failed inside the gateway"))
}

/// 128 bits that cannot be guessed.
pub fn random_id() -> Result<String, Fault> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Fault::internal)?;
    Ok(hex::encode(bytes))
}

/// Reads a kept value whose format is at most `version`.
pub fn stored<T: DeserializeOwned + Default>(bytes: Option<Vec<u8>>, version: u32) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let Some(bytes) = bytes else { return Ok(T::default()) };
    match serde_json::from_slice::<Versioned>(&bytes).map_err(Error::Stored)?.version {
        newer if newer > version => Err(Error::Newer(newer)),
        _ => serde_json::from_slice(&bytes).map_err(Error::Stored),
    }
}

/// Lets `change` work on a kept value. It says whether it changed anything, which it seldom does. If so it is run again
/// with no other process in between, so that replicas do not undo each other's changes.
pub fn change_stored<T: Serialize + DeserializeOwned + Default, R>(
    guard: &Guard,
    (space, key, version): (&str, &str, u32),
    change: impl Fn(&mut T) -> (bool, R),
) -> Result<R, Error> {
    if let (false, outcome) = change(&mut stored(guard.kept(space, key)?, version)?) {
        return Ok(outcome);
    }
    guard.change_kept(space, key, None, |kept| {
        let mut value = stored(kept.clone(), version)?;
        let (_, outcome) = change(&mut value);
        *kept = Some(serde_json::to_vec(&value).map_err(Error::Stored)?);
        Ok(outcome)
    })?
}

/// Runs a function when dropped, which is how a cancelled future cleans up.
pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    pub fn new(action: F) -> Self {
        Self(Some(action))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

/// Lets a large message through `pipe` with fewer wake-ups. A user's pipes share a budget, so this stays modest.
#[cfg(unix)]
pub fn widen(pipe: impl std::os::fd::AsFd) {
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(&pipe, 256 * 1024).ok();
    drop(pipe);
}
