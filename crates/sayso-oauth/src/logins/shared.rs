//! A sign-in in the store, under a key that the database never sees.

use std::time::Duration;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sayso::{Guard, Timestamp};

use crate::Error;

const LOGINS: &str = "logins";
const LOCKS: &str = "login-locks";

/// Longer than a request to an issuer may take. It is how long a killed replica keeps the others waiting.
const LEASE: Duration = Duration::from_secs(45);

#[derive(Clone)]
pub(crate) struct SharedLogin {
    pub guard: Guard,
    pub name: String,
}

pub(crate) struct Lease {
    login: SharedLogin,
    end: [u8; 16],
}

impl SharedLogin {
    pub fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        let Some(mut kept) = self.guard.kept(LOGINS, &self.name).map_err(Error::system)? else { return Ok(None) };
        let (nonce, sealed) = kept.split_first_chunk_mut().ok_or(Error::DamagedLogin)?;
        let opened = self.key()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed);
        Ok(Some(opened.map_err(|_| Error::DamagedLogin)?.to_vec()))
    }

    pub fn replace(&self, bytes: Option<Vec<u8>>) -> Result<(), Error> {
        let sealed = bytes.map(|bytes| self.seal(bytes)).transpose()?;
        self.guard.keep(LOGINS, &self.name, sealed.as_deref()).map_err(Error::system)
    }

    pub fn lock(&self) -> Result<Lease, Error> {
        loop {
            let (now, length) = (Timestamp::now().as_nanosecond(), LEASE.as_nanos().cast_signed());
            let end = (now + length).to_le_bytes();
            let take = |held: &mut Option<Vec<u8>>| {
                let until = held.as_deref().and_then(<[u8]>::first_chunk).map(|until| i128::from_le_bytes(*until));
                // A lease from a clock far ahead would never end.
                let is_free = until.is_none_or(|until| until < now || until > now + 2 * length);
                is_free.then(|| *held = Some(end.into()))
            };
            if self.guard.change_kept(LOCKS, &self.name, None, take).map_err(Error::system)?.is_some() {
                return Ok(Lease { login: self.clone(), end });
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn seal(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).map_err(Error::system)?;
        let sealed =
            self.key()?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes);
        sealed.map(|()| [&nonce, bytes.as_slice()].concat()).map_err(Error::system)
    }

    /// Each server has its own, so that an editor of the database cannot move a token to another.
    fn key(&self) -> Result<LessSafeKey, Error> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.guard.mac("login", self.name.as_bytes()));
        key.map(LessSafeKey::new).map_err(Error::system)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let release = |held: &mut Option<Vec<u8>>| held.take_if(|until| *until == self.end);
        drop(self.login.guard.change_kept(LOCKS, &self.login.name, None, release));
    }
}
