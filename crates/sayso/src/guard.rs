use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use jiff::Timestamp;
use sayso_gate::Gate;
use sayso_scan::Scanner;
use sayso_settings::{Config, Mode};
use sayso_store::Store;

use crate::credentials::Echoes;
use crate::load::ConfigFile;
use crate::masking::Sources;
use crate::reports::Observer;
use crate::rules::Rules;
use crate::tenants::{self, Tenant, Tenants};
use crate::{Conversation, Door, Error, Planner, default_home};

/// Decides tool calls, and keeps the record of them. Clones share everything.
///
/// Every method blocks, briefly: none waits for a person. A call that would ask may wait for the [`Planner`].
#[derive(Clone)]
pub struct Guard {
    pub(crate) shared: Arc<Shared>,
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) clock: fn() -> Timestamp,
    pub(crate) planner: Option<Arc<dyn Planner>>,
}

pub(crate) struct Shared {
    home: PathBuf,
    pub started_without_file: bool,
    pub rules: ArcSwap<Rules>,
    pub tenants: Tenants,
    pub echoes: Echoes,
    pub secrets: Sources,
    pub observer: OnceLock<Observer>,
    /// The bytes of all tenants' requests.
    pub in_flight: AtomicUsize,
}

impl Guard {
    /// Opens the installation in [`default_home`], as the tenant that `SAYSO_TENANT` names, if any.
    pub fn open() -> Result<Self, Error> {
        Self::open_at(&default_home()?)?.for_chosen_tenant()
    }

    /// Opens the installation in `home`: its `sayso.toml`, if any, and its store, which is created on first use.
    pub fn open_at(home: &Path) -> Result<Self, Error> {
        let file = ConfigFile::read(home)?;
        Self::assemble(home, file.parse()?, &file)
    }

    /// Opens the store in `home` under `config`, whatever `sayso.toml` says.
    pub fn open_with(home: &Path, config: Config) -> Result<Self, Error> {
        Self::assemble(home, config, &ConfigFile::absent())
    }

    fn assemble(home: &Path, config: Config, file: &ConfigFile) -> Result<Self, Error> {
        let home = std::path::absolute(home).map_err(|cause| Error::File { path: home.to_owned(), cause })?;
        let config = Config { store: tenants::with_variables(config.store), ..config };
        let tenants = Tenants::open(&home, &config)?;
        let policies = file.policies(&home, &config)?;
        let rules = ArcSwap::from_pointee(Rules::build(config, file, policies, tenants.gate_key())?);
        let (tenant, started_without_file) = (tenants.default.clone(), file.is_missing());
        let shared = Arc::new(Shared {
            home,
            started_without_file,
            rules,
            tenants,
            echoes: Echoes::default(),
            secrets: Sources::default(),
            observer: OnceLock::new(),
            in_flight: AtomicUsize::new(0),
        });
        let guard = Self { shared, tenant, clock: Timestamp::now, planner: None };
        guard.conceal_configured()?;
        Ok(guard)
    }

    /// Whether `home` holds a store already, or its settings name a database.
    pub fn has_store(home: &Path) -> Result<bool, Error> {
        Ok(Store::exists(home) || tenants::with_variables(ConfigFile::read(home)?.parse()?.store).url.is_some())
    }

    /// Whether the settings in [`default_home`] can be read and say `observe`, whatever the state of the store.
    pub fn is_set_to_observe() -> bool {
        let config = || Ok::<_, Error>(ConfigFile::read(&default_home()?)?.parse()?);
        config().is_ok_and(|config| config.mode == Mode::Observe)
    }

    /// The same Guard, reading the time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: fn() -> Timestamp) -> Self {
        Self { clock, ..self }
    }

    /// The folder of configuration and state.
    pub fn home(&self) -> &Path {
        &self.shared.home
    }

    /// The settings in force.
    pub fn config(&self) -> Arc<Config> {
        self.shared.rules.load().config.clone()
    }

    /// The gate that judges calls.
    pub fn gate(&self) -> Arc<Gate> {
        self.shared.rules.load().gate.clone()
    }

    /// The scanner, with the user's rules.
    pub fn scanner(&self) -> Arc<Scanner> {
        self.shared.rules.load().scanner.clone()
    }

    /// False in `observe` mode, where every call runs and nothing is withheld.
    pub fn enforces(&self) -> bool {
        self.config().mode == Mode::Enforce
    }

    /// A handle on a conversation. One `id` is one conversation, through any door and in any process.
    pub fn conversation(&self, door: Door, id: &str) -> Conversation {
        Conversation::new(self.clone(), door, id)
    }

    /// A digest of `data`, keyed by the installation's secret. Those for different purposes are unrelated.
    pub fn mac(&self, purpose: &str, data: &[u8]) -> [u8; 32] {
        self.digest("door", &[purpose.as_bytes(), data])
    }

    pub(crate) fn digest(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        self.store().secret().mac(purpose, parts)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.tenant.store
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)()
    }
}

/// Says something on standard error, which may be closed.
pub(crate) fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "sayso: WARNING: {message}");
}

/// An unguessable id, as hexadecimal text.
pub(crate) fn new_id() -> Result<String, Error> {
    Ok(hex::encode(sayso_store::random::<8>()?))
}
