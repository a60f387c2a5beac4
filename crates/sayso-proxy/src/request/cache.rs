//! Recent histories, so that a turn costs what is new in it. Losing one changes nothing but the time taken.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::item::Item;

const MOST_HISTORIES: usize = 1024;
const MOST_BYTES: usize = 256 << 20;
const MOST_PREAMBLE_BYTES: usize = 16 << 20;

/// A history that has been read, and told to a conversation.
#[derive(Clone, Default)]
pub struct History {
    pub conversation: String,
    pub items: Vec<Arc<Item>>,
    /// Each item's JSON, where the conversation changed it.
    pub shown: Vec<Option<Arc<str>>>,
    /// The size of the whole request, which the key keeps in memory.
    pub request_bytes: usize,
}

/// The way of reading, and the request from its history on.
pub type Key = (String, Bytes);

#[derive(Default)]
pub struct Cache {
    histories: Mutex<Histories>,
    /// Instructions and lists of tools by digest, and their total size.
    preambles: Mutex<(HashMap<String, Arc<Item>>, usize)>,
    /// Which of them each conversation has been told of.
    told: Mutex<HashSet<(String, String)>>,
}

#[derive(Default)]
struct Histories {
    /// In byte order, the longest common prefix is with a neighbour.
    sorted: BTreeMap<Key, (u64, Arc<History>)>,
    bytes: usize,
    clock: u64,
}

impl Cache {
    /// The items that `key` begins with and that are known; and the entry that it carries on, if any.
    pub fn known(&self, key: &Key) -> (History, Option<Key>) {
        let neighbours = {
            let sorted = &self.histories.lock().sorted;
            [sorted.range(..key).next_back(), sorted.range(key..).next()].map(|entry| {
                entry.filter(|(own, _)| own.0 == key.0).map(|(own, (_, history))| (own.clone(), history.clone()))
            })
        };
        let measured = neighbours.into_iter().flatten().map(|(own, history)| (common(&own.1, &key.1), own, history));
        let Some((length, own, history)) = measured.max_by_key(|(length, ..)| *length) else {
            return Default::default();
        };
        let count = history.items.partition_point(|item| item.span.end < length);
        let known = History {
            conversation: history.conversation.clone(),
            items: history.items.iter().take(count).cloned().collect(),
            shown: history.shown.iter().take(count).cloned().collect(),
            request_bytes: 0,
        };
        (known, (2 * count > history.items.len()).then_some(own))
    }

    pub fn keep(&self, key: Key, history: History, replaces: Option<Key>) {
        let mut histories = self.histories.lock();
        for old in replaces.iter().chain([&key]) {
            histories.remove(old);
        }
        histories.clock += 1;
        histories.bytes += history.weight();
        let entry = (histories.clock, Arc::new(history));
        histories.sorted.insert(key, entry);
        while histories.bytes > MOST_BYTES || histories.sorted.len() > MOST_HISTORIES {
            let oldest = histories.sorted.iter().min_by_key(|(_, (used, _))| *used).map(|(key, _)| key.clone());
            let Some(oldest) = oldest else { break };
            histories.remove(&oldest);
        }
    }

    pub fn preamble(&self, digest: &str) -> Option<Arc<Item>> {
        self.preambles.lock().0.get(digest).cloned()
    }

    /// Runs `tell`, unless it has lately succeeded for this conversation and part of a preamble.
    pub fn tell_once<E>(&self, conversation: &str, item: &Item, tell: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let pair = (conversation.to_owned(), item.digest.clone());
        if !self.told.lock().contains(&pair) {
            tell()?;
            let mut told = self.told.lock();
            if told.len() >= 4 * MOST_HISTORIES {
                told.clear();
            }
            told.insert(pair);
        }
        Ok(())
    }

    pub fn keep_preamble(&self, digest: String, item: Arc<Item>) {
        let (items, bytes) = &mut *self.preambles.lock();
        *bytes += item.span.len() + size_of::<Item>();
        if *bytes > MOST_PREAMBLE_BYTES {
            (*items, *bytes) = Default::default();
        }
        items.insert(digest, item);
    }
}

impl History {
    /// Beside the request itself, each text is held once more: as it was shown, typed or inserted.
    fn weight(&self) -> usize {
        2 * self.request_bytes + self.items.len() * size_of::<Item>()
    }
}

impl Histories {
    fn remove(&mut self, key: &Key) {
        self.bytes -= self.sorted.remove(key).map_or(0, |(_, history)| history.weight());
    }
}

fn common(one: &[u8], other: &[u8]) -> usize {
    let chunks = one.chunks(1024).zip(other.chunks(1024));
    let whole: usize = chunks.take_while(|(one, other)| one == other).map(|(chunk, _)| chunk.len()).sum();
    whole + one.iter().skip(whole).zip(other.iter().skip(whole)).take_while(|(one, other)| one == other).count()
}
