//! The state that the writer has lately read or written. A call reads a dozen values, and most are those of the call before.

use foldhash::HashMap;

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
    /// The name that was last looked for. It is kept for its room.
    name: Vec<u8>,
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

    pub fn get(&mut self, scope: &str, key: &[u8]) -> Option<&Option<Vec<u8>>> {
        self.spell_name(scope, key);
        self.values.get(&self.name)
    }

    pub fn note(&mut self, scope: &str, key: &[u8], value: Option<&[u8]>) {
        self.spell_name(scope, key);
        let least = OVERHEAD + self.name.len();
        let weight = |value: Option<&[u8]>| least + value.map_or(0, <[u8]>::len);
        let old = self.values.remove_entry(&self.name);
        self.bytes -= old.as_ref().map_or(0, |(_, old)| weight(old.as_deref()));
        if self.bytes > MOST_BYTES {
            self.forget();
        }
        if weight(value) <= LARGEST_VALUE {
            self.bytes += weight(value);
            self.values.insert(old.map_or_else(|| self.name.clone(), |(name, _)| name), value.map(Into::into));
        }
    }

    /// No text holds the byte that parts the two.
    fn spell_name(&mut self, scope: &str, key: &[u8]) {
        self.name.clear();
        self.name.extend(scope.as_bytes().iter().chain(&[0xff]).chain(key));
    }
}
