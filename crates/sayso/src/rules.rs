//! The settings and what is built from them. They are replaced together, or not at all.

use std::path::Path;
use std::sync::Arc;

use sayso_gate::Gate;
use sayso_scan::Scanner;
use sayso_settings::{Config, Mode};

use crate::guard::warn;
use crate::load::ConfigFile;
use crate::project_settings::ProjectGate;
use crate::tenants::with_variables;
use crate::{Error, Guard};

pub(crate) struct Rules {
    pub config: Arc<Config>,
    pub gate: Arc<Gate>,
    pub project_gate: ProjectGate,
    pub scanner: Arc<Scanner>,
    /// The name and text of each file.
    texts: Vec<(String, String)>,
}

/// A file of settings or policies, as a reload found it.
pub struct SourceFile<'a> {
    pub path: &'a Path,
    /// The text that is in force; empty for a new file.
    pub old: &'a str,
    pub new: &'a str,
}

impl Rules {
    pub fn build(
        config: Config,
        file: &ConfigFile,
        policies: Vec<(String, String)>,
        gate_key: [u8; 32],
    ) -> Result<Self, Error> {
        let scanner = Scanner::new(&config.scanner).map_err(|error| {
            let message = error.to_string();
            let mut rules = config.scanner.rules.iter().map(|rule| rule.id.as_str());
            let exempted = config.scanner.exemptions.iter().filter_map(|exemption| exemption.rule.as_deref());
            let named = rules.by_ref().chain(exempted).find(|id| message.contains(&format!("`{id}`")));
            file.mistake_at(named.unwrap_or("scanner"), message)
        })?;
        let gate = Gate::new(&config.for_gate(), &policies, gate_key)?;
        if config.mode == Mode::Observe {
            warn("mode = \"observe\": NOTHING IS BLOCKED OR WITHHELD. Decisions are only logged.");
        }
        let texts = policies.into_iter().chain([file.source()]).collect();
        Ok(Self {
            config: config.into(),
            gate: gate.into(),
            project_gate: ProjectGate::default(),
            scanner: scanner.into(),
            texts,
        })
    }
}

impl Guard {
    /// Reads `sayso.toml` and its policies again, for every clone and tenant. On an error the old ones stay in force.
    /// `[store]`, `[servers]`, `[mcp]` and `log_days` keep their values until the next start.
    ///
    /// `accept` first sees the new settings and the very texts that would be taken.
    pub fn reload_if<E: From<Error>>(
        &self,
        accept: impl FnOnce(&Config, &[SourceFile<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let file = ConfigFile::read(self.home())?;
        if file.is_missing() && !self.shared.started_without_file {
            return Err(Error::File {
                path: self.home().join("sayso.toml"),
                cause: std::io::ErrorKind::NotFound.into(),
            }
            .into());
        }
        let (in_force, new) = (self.shared.rules.load_full(), file.parse().map_err(Error::from)?);
        let (policies, settings) = (file.policies(self.home(), &new).map_err(Error::from)?, file.source());
        let old_text = |name: &String| in_force.texts.iter().find(|(old, _)| old == name).map_or("", |(_, text)| text);
        let texts = [&settings].into_iter().chain(&policies);
        let sources: Vec<_> =
            texts.map(|(name, new)| SourceFile { path: Path::new(name), old: old_text(name), new }).collect();
        accept(&new, &sources)?;

        let old = &in_force.config;
        if (&new.servers, &new.mcp, &with_variables(new.store.clone())) != (&old.servers, &old.mcp, &old.store) {
            warn("changes under [store], [servers] and [mcp] take effect at the next start.");
        }
        // A server that is running must not be sent the credential of the one that replaces it.
        let config = Config { store: old.store.clone(), servers: old.servers.clone(), mcp: old.mcp.clone(), ..new };
        let rules = Rules::build(config, &file, policies, self.shared.tenants.gate_key())?;
        self.shared.rules.store(rules.into());
        Ok(self.conceal_configured()?)
    }
}
