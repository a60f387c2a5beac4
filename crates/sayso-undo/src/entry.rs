//! What is saved of one path.

use std::path::Path;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

pub(crate) type Hash = [u8; 32];

/// It is stored by the position of its variant, so new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Entry {
    File {
        mode: u32,
        content: Hash,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// The user's own, and not saved.
    TooLarge,
    /// Not saved, and not worth protecting: a command's large output, or a file that the user cannot read.
    Skipped,
}

impl Entry {
    pub fn is_saved(&self) -> bool {
        !matches!(self, Self::TooLarge | Self::Skipped)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl ToSql for Entry {
    fn to_sql(&self, to: Assign<'_>) -> rusqlite::Result<()> {
        let encoded = postcard::to_extend(self, Vec::new());
        encoded.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.to_string().into()))?.to_sql(to)
    }
}

impl FromSql for Entry {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?).map_err(|_| FromSqlError::InvalidType)
    }
}

pub(crate) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
