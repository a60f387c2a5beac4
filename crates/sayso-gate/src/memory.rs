//! Where the gate keeps what it has learnt. Values are opaque to whoever stores them.

use std::collections::HashMap;

/// Who can see an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// One conversation. The entry goes when the conversation ends or expires.
    Conversation,
    /// Like `Conversation`, for what is needed only until a call's result has come. It may go after a day.
    Call,
    /// All of one user's conversations.
    Shared,
    /// Like `Shared`, for a sum that is read and then raised: no other conversation may come in between.
    Tally,
}

/// The memory failed, or held something unreadable. The call is refused.
#[derive(Debug, thiserror::Error)]
#[error("the gate's memory failed: {0}")]
pub struct MemoryError(pub String);

/// A key-value store for one conversation, inside one transaction. Keys are under 64 bytes.
pub trait Memory {
    /// A hint that these keys of the conversation are about to be read.
    fn preload(&mut self, _keys: &mut dyn Iterator<Item = Vec<u8>>) -> Result<(), MemoryError> {
        Ok(())
    }

    fn get(&mut self, scope: Scope, key: &[u8]) -> Result<Option<Vec<u8>>, MemoryError>;
    fn put(&mut self, scope: Scope, key: &[u8], value: &[u8]) -> Result<(), MemoryError>;
}

/// A memory that lasts as long as the value does.
#[derive(Clone, Debug, Default)]
pub struct InMemory {
    current: (String, Entries),
    others: HashMap<String, Entries>,
    shared: Entries,
}

type Entries = HashMap<Vec<u8>, Vec<u8>>;

impl InMemory {
    /// Turns to another conversation.
    pub fn enter(&mut self, conversation: &str) {
        if self.current.0 != conversation {
            let next =
                self.others.remove_entry(conversation).unwrap_or_else(|| (conversation.to_owned(), Entries::new()));
            let left = std::mem::replace(&mut self.current, next);
            self.others.extend(Some(left).filter(|(_, entries)| !entries.is_empty()));
        }
    }

    /// Forgets the current conversation and keeps what is shared.
    pub fn end_conversation(&mut self) {
        self.current.1.clear();
    }

    fn entries(&mut self, scope: Scope) -> &mut Entries {
        match scope {
            Scope::Conversation | Scope::Call => &mut self.current.1,
            Scope::Shared | Scope::Tally => &mut self.shared,
        }
    }
}

impl Memory for InMemory {
    fn get(&mut self, scope: Scope, key: &[u8]) -> Result<Option<Vec<u8>>, MemoryError> {
        Ok(self.entries(scope).get(key).cloned())
    }

    fn put(&mut self, scope: Scope, key: &[u8], value: &[u8]) -> Result<(), MemoryError> {
        self.entries(scope).insert(key.to_vec(), value.to_vec());
        Ok(())
    }
}
