//! The state that the writer has lately read or written. A call reads a dozen values, and most are those of the call before.

use std::collections::HashMap;

const MOST_BYTES: usize = 8 << 20;
const LARGEST_VALUE: usize = 16 << 10;
/// What a row takes besides its name and value.
const OVERHEAD: usize = 96;

#[derive(Default)]
pub(super) struct KnownRows {
    /// SQLite's `data_version`, which changes when another connection commits.
    version: i64,
    /// None for a row that does not exist.
    values: HashMap<Vec<u8>, Option<Vec<u8>>>,
    bytes: usize,
}

impl KnownRows {
    /// Forgets everything if someone else has written meanwhile.
    pub fn check(&mut self, version: i64) {
        if std::mem::replace(&mut self.version, version) != version {
            self.forget();
        }
    }

    pub fn forget(&mut self) {
        (self.values, self.bytes) = Default::default();
    }

    pub fn get(&self, scope: &str, key: &[u8]) -> Option<&Option<Vec<u8>>> {
        self.values.get(&name(scope, key))
    }

    pub fn note(&mut self, scope: &str, key: &[u8], value: Option<&[u8]>) {
        let name = name(scope, key);
        let weight = |value: Option<&[u8]>| OVERHEAD + name.len() + value.map_or(0, <[u8]>::len);
        self.bytes -= self.values.remove(&name).map_or(0, |old| weight(old.as_deref()));
        if self.bytes > MOST_BYTES {
            self.forget();
        }
        if weight(value) <= LARGEST_VALUE {
            self.bytes += weight(value);
            self.values.insert(name, value.map(Into::into));
        }
    }
}

/// No text holds the byte that parts the two.
fn name(scope: &str, key: &[u8]) -> Vec<u8> {
    [scope.as_bytes(), &[0xff], key].concat()
}
