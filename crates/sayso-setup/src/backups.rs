//! What each changed file held without sayso, and what sayso wrote.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::clients::ServerFile;
use crate::document::Format;
use crate::{Client, Computer, Error, files};

const RECORD: &str = "record.json";
const ORIGINAL: &str = "original";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Backup {
    pub path: PathBuf,
    /// None where 0.1.0 wrote the record.
    #[serde(default)]
    pub format: Option<Format>,
    /// None for sayso's own settings.
    pub client: Option<Client>,
    pub project: Option<PathBuf>,
    /// The folders that were made for the file, innermost first.
    pub new_folders: Vec<PathBuf>,
    pub written: String,
    /// None if there was no file. It is kept beside the record, where a person can find it.
    #[serde(skip)]
    pub original: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "version")]
enum Stored {
    #[serde(rename = "1")]
    V1 { existed: bool, backup: Backup },
}

pub(crate) fn folder(computer: &Computer) -> PathBuf {
    computer.sayso_home.join("backups")
}

pub(crate) fn all(computer: &Computer) -> Result<Vec<Backup>, Error> {
    let root = folder(computer);
    let entries = match fs::read_dir(&root) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::at(&root))?,
    };
    let mut backups = Vec::new();
    for entry in entries {
        let folder = entry.map_err(Error::at(&root))?.path();
        if folder.join(RECORD).exists() {
            backups.push(Backup::read(&folder).map_err(Error::at(&folder))?);
        }
    }
    backups.sort_by(|one, other| (one.client, &one.path).cmp(&(other.client, &other.path)));
    Ok(backups)
}

/// The user's own files, and those of projects that `sayso init` changed with the user's consent.
pub(crate) fn vetted_server_files(computer: &Computer) -> Vec<ServerFile> {
    let own = Client::ALL.iter().flat_map(|client| client.server_files(computer)).filter(|file| file.project.is_none());
    own.chain(all(computer).unwrap_or_default().iter().filter_map(Backup::project_file)).collect()
}

impl Backup {
    pub fn project_file(&self) -> Option<ServerFile> {
        let (path, project) = (self.path.clone(), Some(self.project.clone()?));
        Some(ServerFile { client: self.client?, path, format: self.format(), project })
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or_else(|| Format::of(&self.path))
    }

    pub fn save(&self, computer: &Computer) -> Result<(), Error> {
        let folder = self.folder(computer);
        if let Some(original) = &self.original {
            files::replace(&folder.join(ORIGINAL), original.as_bytes(), None)?;
        }
        let record = serde_json::to_vec(&Stored::V1 { existed: self.original.is_some(), backup: self.clone() });
        files::replace(
            &folder.join(RECORD),
            record.map_err(|cause| Error::at(&self.path)(cause.into()))?.as_slice(),
            None,
        )
    }

    /// Also removes the folders that were made for the file, if they are empty.
    pub fn discard(&self, computer: &Computer) -> Result<(), Error> {
        for folder in &self.new_folders {
            let _ = fs::remove_dir(folder);
        }
        let folder = self.folder(computer);
        match fs::remove_file(folder.join(RECORD)).and_then(|()| fs::remove_dir_all(&folder)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::at(&folder)(cause)),
            _ => Ok(()),
        }
    }

    fn read(folder: &Path) -> io::Result<Self> {
        let Stored::V1 { existed, backup } = serde_json::from_slice(&fs::read(folder.join(RECORD))?)?;
        Ok(Self { original: existed.then(|| fs::read_to_string(folder.join(ORIGINAL))).transpose()?, ..backup })
    }

    fn folder(&self, computer: &Computer) -> PathBuf {
        let digest = blake3::hash(self.path.as_os_str().as_encoded_bytes()).to_hex();
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        folder(computer).join(format!("{}-{}-{digest:.12}", self.client.map_or("sayso", Client::id), name))
    }
}
