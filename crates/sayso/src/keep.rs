//! Small durable state that a door keeps for itself, such as pins and console sessions.

use std::time::Duration;

use jiff::Timestamp;
use sayso_store::Durability;

use crate::step::Step;
use crate::{Error, Guard};

/// The proxy's space for what it did to responses that a provider keeps.
pub const KEPT_RESPONSES: &str = "proxy responses 1";

/// Each value in these is a JSON object with content of the `conversation` that it names.
const SPACES_WITH_CONTENT: [&str; 2] = [crate::handover::SPACE, KEPT_RESPONSES];

impl Guard {
    /// Stores `value` under `key` in the door's `space`; `None` removes it.
    pub fn keep(&self, space: &str, key: &str, value: Option<&[u8]>) -> Result<(), Error> {
        self.swap_kept(space, key, value, None).map(drop)
    }

    /// Like [`keep`](Self::keep), and returns the value that was there: of racing removers, one gets it.
    ///
    /// With a `lifetime`, the value is cleared away some time after it. Until then it can still be read.
    pub fn swap_kept(
        &self,
        space: &str,
        key: &str,
        value: Option<&[u8]>,
        lifetime: Option<Duration>,
    ) -> Result<Option<Vec<u8>>, Error> {
        self.change_kept(space, key, lifetime, |kept| std::mem::replace(kept, value.map(Into::into)))
    }

    /// Lets `change` work on a kept value, with no other process in between. What it leaves has a new `lifetime`.
    pub fn change_kept<T>(
        &self,
        space: &str,
        key: &str,
        lifetime: Option<Duration>,
        change: impl FnOnce(&mut Option<Vec<u8>>) -> T,
    ) -> Result<T, Error> {
        let store = self.store().write(&format!("{space}/{key}"))?;
        let (scope, key) = (scope_of(space), key_of(key));
        let mut value = store.get(&scope, &key)?;
        let outcome = change(&mut value);
        let expires = lifetime.and_then(|lifetime| self.now().checked_add(lifetime).ok());
        match value {
            Some(value) => store.put(&scope, &key, &value, expires.map(Timestamp::as_millisecond))?,
            None => drop(store.remove(&scope, &key)?),
        }
        store.commit(Durability::Process)?;
        Ok(outcome)
    }

    /// The value under `key` in `space`.
    pub fn kept(&self, space: &str, key: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.store().get(&scope_of(space), &key_of(key))?)
    }

    /// Every key and value in `space`, in key order.
    pub fn all_kept(&self, space: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let named = |(key, value): (Vec<u8>, _)| (String::from_utf8_lossy(&key).chars().skip(1).collect(), value);
        Ok(self.store().read()?.list(&scope_of(space))?.into_iter().map(named).collect())
    }
}

impl Step<'_> {
    pub(crate) fn erase_kept(&self) -> Result<(), Error> {
        for scope in SPACES_WITH_CONTENT.map(scope_of) {
            for (key, value) in self.store.list(&scope)? {
                let value: serde_json::Value = serde_json::from_slice(&value).unwrap_or_default();
                if value.get("conversation").is_some_and(|id| id == self.conversation.id()) {
                    self.store.remove(&scope, &key)?;
                }
            }
        }
        Ok(())
    }
}

fn scope_of(space: &str) -> String {
    format!("kept/{space}")
}

/// The store gives the empty key a meaning of its own.
fn key_of(key: &str) -> Vec<u8> {
    [b"k", key.as_bytes()].concat()
}
