//! Keeps sign-ins: in files that only the user can read or, for replicas, encrypted in the store that they share.

mod file;
mod shared;

use std::collections::{BTreeMap, BTreeSet};

use sayso::Guard;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use self::file::LoginFile;
use self::shared::SharedLogin;
use crate::Error;
use crate::http::without_query;
use crate::tokens::{Client, Tokens};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub client: Client,
    pub tokens: Tokens,
    /// Whether the issuer lets this client exchange tokens.
    pub exchanges: bool,
    /// The scopes that the user chose for single tools.
    pub tool_scopes: BTreeMap<String, String>,
    /// The scopes that the server has since said it needs, for the next sign-in to ask for.
    pub lacking: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "version")]
enum Stored {
    #[serde(rename = "1")]
    V1(Login),
}

/// Named after the server's URL, so tokens go nowhere but where they were obtained for.
#[derive(Clone)]
pub(crate) enum LoginPlace {
    File(LoginFile),
    Shared(SharedLogin),
}

/// The right to change a sign-in. Processes take turns, since using a refresh token twice can revoke it.
pub(crate) struct Turn {
    place: LoginPlace,
    _lock: Box<dyn Send + Sync>,
}

impl LoginPlace {
    pub fn of(guard: &Guard, server: &Url) -> Self {
        let name = hex::encode(Sha256::digest(without_query(server)));
        if guard.has_shared_store() {
            Self::Shared(SharedLogin { guard: guard.default_tenant(), name })
        } else {
            Self::File(LoginFile::new(guard.home(), &name))
        }
    }

    pub fn read(&self) -> Result<Option<Login>, Error> {
        let bytes = match self {
            Self::File(file) => file.read(),
            Self::Shared(shared) => shared.read(),
        }?;
        // The parser's message could quote a token.
        let stored = bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(|_| Error::DamagedLogin)).transpose()?;
        Ok(stored.map(|Stored::V1(login)| login))
    }

    pub async fn turn(&self) -> Result<Turn, Error> {
        let place = self.clone();
        let wait = move || {
            let lock: Box<dyn Send + Sync> = match &place {
                Self::File(file) => Box::new(file.lock()?),
                Self::Shared(shared) => Box::new(shared.lock()?),
            };
            Ok(Turn { place, _lock: lock })
        };
        tokio::task::spawn_blocking(wait).await.map_err(Error::system)?
    }
}

impl Turn {
    pub fn write(&self, login: &Login) -> Result<(), Error> {
        self.replace(Some(serde_json::to_vec(&Stored::V1(login.clone())).map_err(Error::system)?))
    }

    pub fn remove(&self) -> Result<(), Error> {
        self.replace(None)
    }

    fn replace(&self, bytes: Option<Vec<u8>>) -> Result<(), Error> {
        match &self.place {
            LoginPlace::File(file) => file.replace(bytes),
            LoginPlace::Shared(shared) => shared.replace(bytes),
        }
    }
}
