//! Keyed digests, which let values be recognised without being kept.

use sayso_action::values;
use sayso_action::values::Link;

/// The key is secret, so 64 bits leave an attacker only guessing.
pub type Digest = [u8; 8];

pub struct Digester([u8; 32]);

impl Digester {
    pub fn new(key: [u8; 32]) -> Self {
        Self(key)
    }

    /// Equal for every spelling of one value.
    pub fn value(&self, value: &str) -> Digest {
        self.exact(&values::canonical(value))
    }

    /// The same as [`Digester::value`] of the link's text.
    pub fn link(&self, link: &Link) -> Digest {
        self.exact(&link.whole)
    }

    pub fn site(&self, link: &Link) -> Digest {
        self.exact(&["site:", &link.site].concat())
    }

    /// For a normalised path, in which letter case counts.
    pub fn path(&self, path: &str) -> Digest {
        self.exact(&["path:", path].concat())
    }

    pub fn exact(&self, text: &str) -> Digest {
        blake3::keyed_hash(&self.0, text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default()
    }
}
