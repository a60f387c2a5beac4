//! Statements that others can check: compact JWS with Ed25519.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey};
use serde_json::{Value, json};

use crate::Guard;

impl Guard {
    /// The JSON Web Key Set that verifies capability tokens and checkpoints.
    pub fn key_set(&self) -> Value {
        let key = self.signing_key();
        let public = BASE64.encode(key.verifying_key());
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": key_id(&key), "x": public }] })
    }

    pub(crate) fn sign(&self, media_type: &str, claims: &Value) -> String {
        let key = self.signing_key();
        let signed = format!("{}.{}", header(&key, media_type), BASE64.encode(claims.to_string()));
        format!("{signed}.{}", BASE64.encode(key.sign(signed.as_bytes()).to_bytes()))
    }

    /// The claims of a statement that this installation signed as `media_type`.
    pub(crate) fn own_claims(&self, media_type: &str, statement: &str) -> Option<Value> {
        let key = self.signing_key();
        let (signed, signature) = statement.rsplit_once('.')?;
        key.verify_strict(signed.as_bytes(), &Signature::from_slice(&BASE64.decode(signature).ok()?).ok()?).ok()?;
        let claims = signed.strip_prefix(&header(&key, media_type))?.strip_prefix('.')?;
        serde_json::from_slice(&BASE64.decode(claims).ok()?).ok()
    }

    fn signing_key(&self) -> SigningKey {
        SigningKey::from_bytes(&self.digest("signing key", &[]))
    }
}

fn header(key: &SigningKey, media_type: &str) -> String {
    BASE64.encode(json!({ "alg": "EdDSA", "typ": media_type, "kid": key_id(key) }).to_string())
}

fn key_id(key: &SigningKey) -> String {
    hex::encode(key.verifying_key().as_bytes().split_at(8).0)
}
