use crate::Error;

/// BLAKE3 is two or three times as quick on a few kilobytes that it is given in one piece.
const LONGEST_JOINED: usize = 64 << 10;

/// The installation's secret. It lives outside the database, so that writing to the database is not enough to forge
/// a record.
pub struct Secret(pub(crate) [u8; 32]);

impl Secret {
    /// A keyed digest of `parts`. Digests for different purposes, or of differently split parts, are unrelated.
    pub fn mac(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let purpose = [purpose.as_bytes()];
        let all = || purpose.iter().chain(parts);
        let length: usize = all().map(|part| size_of::<u64>() + part.len()).sum();
        if length > LONGEST_JOINED {
            let mut hasher = blake3::Hasher::new_keyed(&self.0);
            for part in all() {
                hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
            }
            return hasher.finalize().into();
        }
        let mut joined = Vec::with_capacity(length);
        for part in all() {
            joined.extend_from_slice(&(part.len() as u64).to_le_bytes());
            joined.extend_from_slice(part);
        }
        blake3::keyed_hash(&self.0, &joined).into()
    }
}

/// Unguessable bytes from the operating system.
pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

/// Such bytes for one transaction, of which a busy one needs too many to ask for each. None is left when a process forks.
#[derive(Default)]
pub(crate) struct RandomSupply(Vec<u8>);

impl RandomSupply {
    pub fn take<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        loop {
            if let Some(bytes) = self.0.last_chunk().copied() {
                self.0.truncate(self.0.len() - N);
                return Ok(bytes);
            }
            self.0.extend(random::<128>()?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_parts_are_framed_alike() {
        for length in [0, 5, LONGEST_JOINED - 17, LONGEST_JOINED - 16, 3 * LONGEST_JOINED] {
            let part = vec![7; length];
            let framed = [&1_u64.to_le_bytes()[..], b"p", &(length as u64).to_le_bytes(), &part].concat();
            assert_eq!(Secret([1; 32]).mac("p", &[&part]), *blake3::keyed_hash(&[1; 32], &framed).as_bytes());
        }
    }

    #[test]
    fn a_supply_gives_no_bytes_twice() {
        let mut supply = RandomSupply::default();
        let taken: std::collections::HashSet<[u8; 24]> = (0..1000).map(|_| supply.take().unwrap()).collect();
        assert_eq!(taken.len(), 1000);
    }
}
