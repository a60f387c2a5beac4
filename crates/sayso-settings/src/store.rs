//! Where state is kept.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Credential;

/// A PostgreSQL database in place of the SQLite file, so that replicas can share it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    /// Where the `postgresql://` URL is. By default `SAYSO_STORE_URL`, if that is set.
    pub url: Option<Credential>,
    /// Where the key that seals the log is: at least 32 random characters. By default `SAYSO_STORE_KEY`.
    pub key: Option<Credential>,
    /// The most connections that one process opens.
    pub connections: NonZeroUsize,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self { url: None, key: None, connections: NonZeroUsize::MIN.saturating_add(15) }
    }
}
