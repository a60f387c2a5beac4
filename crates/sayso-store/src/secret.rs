use crate::Error;

/// The installation's secret. It lives outside the database, so that writing to the database is not enough to forge
/// a record.
pub struct Secret(pub(crate) [u8; 32]);

impl Secret {
    /// A keyed digest of `parts`. Digests for different purposes, or of differently split parts, are unrelated.
    pub fn mac(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        hasher.finalize().into()
    }
}

/// Unguessable bytes from the operating system.
pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}
