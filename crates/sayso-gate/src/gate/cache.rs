//! Keeps what is costly to work out, and the same for many calls.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

pub struct Cache<K, V> {
    most: usize,
    kept: Mutex<HashMap<K, Arc<V>>>,
}

impl<K: Eq + Hash, V> Cache<K, V> {
    /// When it holds `most` values, it starts afresh.
    pub fn new(most: usize) -> Self {
        Self { most, kept: Mutex::default() }
    }

    pub fn get_or_make(&self, key: K, make: impl FnOnce(&K) -> V) -> Arc<V> {
        if let Some(value) = self.kept.lock().ok().and_then(|kept| kept.get(&key).cloned()) {
            return value;
        }
        let value = Arc::new(make(&key));
        if let Ok(mut kept) = self.kept.lock() {
            if kept.len() >= self.most {
                kept.clear();
            }
            kept.insert(key, value.clone());
        }
        value
    }
}
