//! Keyed digests, which let values be recognised without being kept, and encryption for the text that must be.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sayso_action::values;
use sayso_action::values::Link;

/// The key is secret, so 64 bits leave an attacker only guessing.
pub type Digest = [u8; 8];

#[derive(Clone)]
pub struct Digester {
    key: [u8; 32],
    nonce_key: [u8; 32],
    cipher: Option<LessSafeKey>,
}

impl Digester {
    pub fn new(key: [u8; 32]) -> Self {
        let cipher = UnboundKey::new(&CHACHA20_POLY1305, &blake3::derive_key("sayso gate memory", &key));
        Self { key, nonce_key: blake3::derive_key("sayso gate nonce", &key), cipher: cipher.ok().map(LessSafeKey::new) }
    }

    /// Encrypts. The nonce is a keyed digest of the text, since the gate has no randomness.
    pub fn seal(&self, mut text: Vec<u8>) -> Option<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = *blake3::keyed_hash(&self.nonce_key, &text).as_bytes().first_chunk()?;
        self.cipher
            .as_ref()?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
            .ok()?;
        text.extend(nonce);
        Some(text)
    }

    pub fn unseal<'a>(&self, sealed: &'a mut [u8]) -> Option<&'a [u8]> {
        let (text, nonce) = sealed.split_last_chunk_mut()?;
        Some(self.cipher.as_ref()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), text).ok()?)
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

    /// For one word of a record, which is no value by itself.
    pub fn word(&self, word: &str) -> Digest {
        self.exact(&["word:", word].concat())
    }

    /// For a normalised path, in which letter case counts.
    pub fn path(&self, path: &str) -> Digest {
        self.exact(&["path:", path].concat())
    }

    pub fn exact(&self, text: &str) -> Digest {
        blake3::keyed_hash(&self.key, text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default()
    }
}
