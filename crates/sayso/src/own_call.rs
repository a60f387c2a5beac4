//! A call whose id the door made up, and whose result comes back to the same handle. No other door or process can name it, so
//! what is remembered until its result need not be stored. Its records are stored like any other's.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sayso_store::Millis;

use crate::step::{DAY, Step};
use crate::{Conversation, Error};

/// Values by their key in the conversation's scope.
pub(crate) type CallEntries = BTreeMap<Vec<u8>, Vec<u8>>;

impl Conversation {
    /// The same conversation, for one call with a random id. Only this handle and its clones know that call.
    #[must_use]
    pub fn for_own_call(mut self) -> Self {
        self.own_call = Some(Arc::new(Mutex::default()));
        self
    }

    /// Lets every handle know this one's own call, because its result may reach another process.
    pub fn share_own_call(&self) -> Result<(), Error> {
        let Some(entries) = self.own_entries().map(|entries| entries.clone()) else { return Ok(()) };
        self.step(|step| {
            let expires = Some(step.after(NonZeroU32::MIN, DAY).as_millisecond());
            Ok(entries.iter().try_for_each(|(key, value)| step.store.put(self.scope(), key, value, expires))?)
        })
    }

    pub(crate) fn own_entries(&self) -> Option<MutexGuard<'_, CallEntries>> {
        Some(self.own_call.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Step<'_> {
    /// What is remembered of a call under `key`.
    pub(crate) fn call_entry(&self, key: &[u8]) -> Result<Option<Vec<u8>>, sayso_store::Error> {
        match self.conversation.own_entries() {
            Some(committed) => Ok(self.sequel.borrow().own_call.get(key).or(committed.get(key)).cloned()),
            None => self.store.get(self.conversation.scope(), key),
        }
    }

    pub(crate) fn put_call_entry(
        &self,
        key: Vec<u8>,
        value: Vec<u8>,
        expires: Millis,
    ) -> Result<(), sayso_store::Error> {
        if self.conversation.own_call.is_none() {
            return self.store.put(self.conversation.scope(), &key, &value, Some(expires));
        }
        self.sequel.borrow_mut().own_call.insert(key, value);
        Ok(())
    }
}
