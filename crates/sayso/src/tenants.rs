//! Each tenant has a store of its own, with its own secret: a folder for SQLite, or its rows in PostgreSQL.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sayso_settings::{Config, Credential, StoreSettings, TenantName};
use sayso_store::{Database, Store};
use secrecy::ExposeSecret;

use crate::batch::Queue;
use crate::index::Indexing;
use crate::permissions::PermissionCache;
use crate::{Error, Guard, credentials};

const URL_VARIABLE: &str = "SAYSO_STORE_URL";
const KEY_VARIABLE: &str = "SAYSO_STORE_KEY";
const SHORTEST_KEY: usize = 32;

pub(crate) struct Tenant {
    /// Empty for the default tenant.
    name: String,
    pub store: Store,
    pub permissions: PermissionCache,
    /// The bytes of its requests.
    pub in_flight: AtomicUsize,
    pub queue: Arc<Queue>,
    pub indexing: Indexing,
}

pub(crate) struct Tenants {
    stores: Stores,
    retention: Option<Duration>,
    pub default: Arc<Tenant>,
    named: Mutex<HashMap<String, Arc<Tenant>>>,
}

enum Stores {
    Files(PathBuf),
    Postgres(Database),
}

/// `settings`, with the variables named where they stand in for a setting. As credentials, they are kept from servers
/// and results.
pub(crate) fn with_variables(settings: StoreSettings) -> StoreSettings {
    let is_set = std::env::var_os(URL_VARIABLE).is_some_and(|url| !url.is_empty());
    let url = settings.url.or_else(|| is_set.then(|| Credential::Env(URL_VARIABLE.into())));
    let key = settings.key.or_else(|| url.is_some().then(|| Credential::Env(KEY_VARIABLE.into())));
    StoreSettings { url, key, ..settings }
}

impl Stores {
    fn of(home: &Path, settings: &StoreSettings) -> Result<Self, Error> {
        let (Some(url), Some(key)) = (&settings.url, &settings.key) else { return Ok(Self::Files(home.to_owned())) };
        let (url, key) = (credentials::read("store.url", url, home)?, credentials::read("store.key", key, home)?);
        if key.expose_secret().len() < SHORTEST_KEY {
            let cause = format!("it has fewer than {SHORTEST_KEY} characters; `openssl rand -hex 32` makes one");
            return Err(Error::Credential { name: "store.key".into(), cause });
        }
        Ok(Self::Postgres(Database::connect(url.expose_secret(), key.expose_secret(), settings.connections)?))
    }

    fn open(&self, name: &str, retention: Option<Duration>) -> Result<Arc<Tenant>, Error> {
        let store = match self {
            Self::Files(home) if name.is_empty() => Store::open(home, retention),
            Self::Files(home) => Store::open(&home.join("tenants").join(name), retention),
            Self::Postgres(database) => Store::open_in(database, name, retention),
        }?;
        Ok(Arc::new(Tenant {
            name: name.to_owned(),
            store,
            permissions: PermissionCache::default(),
            in_flight: 0.into(),
            queue: Arc::default(),
            indexing: Indexing::default(),
        }))
    }
}

impl Tenants {
    pub fn open(home: &Path, config: &Config) -> Result<Self, Error> {
        let days = u64::from(config.expiry.log_days);
        let (stores, retention) =
            (Stores::of(home, &config.store)?, (days > 0).then(|| Duration::from_hours(24 * days)));
        Ok(Self { default: stores.open("", retention)?, stores, retention, named: Mutex::default() })
    }

    pub fn gate_key(&self) -> [u8; 32] {
        self.default.store.secret().mac("gate", &[])
    }

    fn get(&self, name: &str) -> Result<Arc<Tenant>, Error> {
        if name.is_empty() {
            return Ok(self.default.clone());
        }
        TenantName::try_from(name.to_owned()).map_err(Error::TenantName)?;
        let named = || self.named.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tenant) = named().get(name) {
            return Ok(tenant.clone());
        }
        let opened = self.stores.open(name, self.retention)?;
        Ok(named().entry(name.to_owned()).or_insert(opened).clone())
    }
}

impl Guard {
    /// The Guard of another tenant, whose store is created on first use. The empty name is the default tenant's.
    ///
    /// Tenants share the settings and nothing else: no conversation, question, permission, record or key.
    pub fn for_tenant(&self, name: &str) -> Result<Self, Error> {
        Ok(Self { tenant: self.shared.tenants.get(name)?, ..self.clone() })
    }

    /// The Guard of the tenant that `SAYSO_TENANT` names, or else of the default one.
    pub fn for_chosen_tenant(&self) -> Result<Self, Error> {
        self.for_tenant(&std::env::var_os("SAYSO_TENANT").unwrap_or_default().to_string_lossy())
    }

    /// The Guard of the default tenant, which also keeps what belongs to all, such as a server's pins.
    #[must_use]
    pub fn default_tenant(&self) -> Self {
        Self { tenant: self.shared.tenants.default.clone(), ..self.clone() }
    }

    /// This Guard, and that of every other tenant that the settings name.
    pub fn tenants(&self) -> impl Iterator<Item = Result<Self, Error>> {
        let config = self.config();
        let mut names = config.tenants();
        names.insert(self.tenant());
        names.into_iter().map(|name| self.for_tenant(name)).collect::<Vec<_>>().into_iter()
    }

    /// The name of this Guard's tenant.
    pub fn tenant(&self) -> &str {
        &self.tenant.name
    }

    /// Whether the store is a database that replicas can share.
    pub fn has_shared_store(&self) -> bool {
        matches!(self.shared.tenants.stores, Stores::Postgres(_))
    }

    /// Whether the store would take a write now.
    pub fn check_store(&self) -> Result<(), Error> {
        self.keep("checks", &format!("{}", std::process::id() % 16), Some(&self.now().as_nanosecond().to_le_bytes()))
    }
}
