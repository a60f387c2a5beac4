//! A sign-in in a file of its own.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::Error;

#[derive(Clone)]
pub(crate) struct LoginFile {
    folder: PathBuf,
    path: PathBuf,
}

impl LoginFile {
    pub fn new(home: &Path, name: &str) -> Self {
        let folder = home.join("logins");
        Self { path: folder.join(name).with_extension("json"), folder }
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some).map_err(|cause| self.error(cause)),
        }
    }

    pub fn lock(&self) -> Result<File, Error> {
        let file = fs::create_dir_all(&self.folder).and_then(|()| File::create(self.path.with_extension("lock")));
        file.and_then(|file| file.lock().map(|()| file)).map_err(|cause| self.error(cause))
    }

    pub fn replace(&self, bytes: Option<Vec<u8>>) -> Result<(), Error> {
        let write = |bytes| {
            // A temporary file is private from its creation.
            let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            fs::write(&draft, bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path)?;
            Ok(())
        };
        bytes.map_or_else(|| fs::remove_file(&self.path), write).map_err(|cause| self.error(cause))
    }

    fn error(&self, source: io::Error) -> Error {
        Error::File { path: self.path.clone(), source }
    }
}
