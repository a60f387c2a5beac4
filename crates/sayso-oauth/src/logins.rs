//! Keeps each sign-in in a file of its own, which only the user can read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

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
pub(crate) struct LoginFile {
    folder: PathBuf,
    path: PathBuf,
}

/// The right to change a sign-in. Processes take turns, since using a refresh token twice can revoke it.
pub(crate) struct Turn {
    file: LoginFile,
    _lock: File,
}

impl LoginFile {
    pub fn of(home: &Path, server: &Url) -> Self {
        let digest = Sha256::digest(without_query(server));
        let folder = home.join("logins");
        Self { path: folder.join(hex::encode(digest)).with_extension("json"), folder }
    }

    pub fn read(&self) -> Result<Option<Login>, Error> {
        match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            bytes => match serde_json::from_slice(&bytes.map_err(|cause| self.error(cause))?) {
                Ok(Stored::V1(login)) => Ok(Some(login)),
                // The parser's message could quote a token.
                Err(_) => Err(self.error(io::Error::other("it is damaged or from a later sayso; run `sayso login`"))),
            },
        }
    }

    pub async fn turn(&self) -> Result<Turn, Error> {
        let file = self.clone();
        let wait = move || {
            fs::create_dir_all(&file.folder)?;
            let lock = File::create(file.path.with_extension("lock"))?;
            lock.lock()?;
            Ok(Turn { file, _lock: lock })
        };
        tokio::task::spawn_blocking(wait).await.map_err(Error::system)?.map_err(|cause| self.error(cause))
    }

    fn error(&self, source: io::Error) -> Error {
        Error::File { path: self.path.clone(), source }
    }
}

impl Turn {
    pub fn write(&self, login: &Login) -> Result<(), Error> {
        let write = || {
            // A temporary file is private from its creation.
            let draft = tempfile::NamedTempFile::new_in(&self.file.folder)?;
            fs::write(&draft, serde_json::to_vec(&Stored::V1(login.clone()))?)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.file.path)?;
            Ok(())
        };
        write().map_err(|cause| self.file.error(cause))
    }

    pub fn remove(&self) -> Result<(), Error> {
        fs::remove_file(&self.file.path).map_err(|cause| self.file.error(cause))
    }
}
