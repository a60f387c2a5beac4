use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sayso_core::config::Mode;
use sayso_core::{Config, Gate};
use sayso_scan::Scanner;
use sayso_store::Store;

use crate::credentials::Echoes;
use crate::load::ConfigFile;
use crate::permissions::PermissionCache;
use crate::{Conversation, Door, Error, default_home};

/// Decides tool calls, and keeps the record of them. Clones share everything.
///
/// Every method blocks, briefly: none waits for a person.
#[derive(Clone)]
pub struct Guard {
    pub(crate) shared: Arc<Shared>,
    clock: fn() -> Timestamp,
}

pub(crate) struct Shared {
    home: PathBuf,
    config: Config,
    gate: Gate,
    scanner: Scanner,
    store: Store,
    pub echoes: Echoes,
    pub permissions: PermissionCache,
}

impl Guard {
    /// Opens the installation in [`default_home`].
    pub fn open() -> Result<Self, Error> {
        Self::open_at(&default_home()?)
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
        let policies = file.policies(&home, &config)?;
        let scanner = Scanner::new(&config.scanner).map_err(|error| {
            let message = error.to_string();
            let mut rules = config.scanner.rules.iter().map(|rule| rule.id.as_str());
            let exempted = config.scanner.exemptions.iter().filter_map(|exemption| exemption.rule.as_deref());
            let named = rules.by_ref().chain(exempted).find(|id| message.contains(&format!("`{id}`")));
            file.mistake_at(named.unwrap_or("scanner"), message)
        })?;
        let days = u64::from(config.expiry.log_days);
        let store = Store::open(&home, (days > 0).then(|| Duration::from_hours(24 * days)))?;
        let gate = Gate::new(&config, &policies, store.secret().mac("gate", &[]))?;
        let shared =
            Shared { home, config, gate, scanner, store, echoes: Echoes::default(), permissions: <_>::default() };
        let guard = Self { shared: Arc::new(shared), clock: Timestamp::now };
        guard.conceal_configured()?;
        if !guard.enforces() {
            warn("mode = \"observe\": NOTHING IS BLOCKED OR WITHHELD. Decisions are only logged.");
        }
        Ok(guard)
    }

    /// Whether `home` holds a store already.
    pub fn has_store(home: &Path) -> bool {
        Store::exists(home)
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
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The gate that judges calls.
    pub fn gate(&self) -> &Gate {
        &self.shared.gate
    }

    /// The scanner, with the user's rules.
    pub fn scanner(&self) -> &Scanner {
        &self.shared.scanner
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
        &self.shared.store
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
