//! Releases credentials, and keeps them from coming back out.

mod echo;
mod source;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use sayso_gate::Effect;
use sayso_settings::Credential;
use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::echo::Echoes;
use crate::{Error, Guard, Permit};

impl Guard {
    /// What `server` holds all the time, by variable or header name. A command among them can take seconds.
    pub fn standing_credentials(&self, server: &str) -> Result<Vec<(String, SecretString)>, Error> {
        match self.config().servers.get(server) {
            Some(settings) => self.release(&format!("servers.{server}.credentials"), &settings.credentials),
            None => Ok(Vec::new()),
        }
    }

    /// What the permit's server is given for this call alone. Empty if it has none, or the call only reads.
    pub fn acting_credentials(&self, permit: &Permit) -> Result<Vec<(String, SecretString)>, Error> {
        let config = self.config();
        let server = permit.call.server.as_deref().and_then(|name| config.servers.get_key_value(name));
        match server.filter(|(_, settings)| permit.effect != Effect::Read && !settings.acting_credentials.is_empty()) {
            Some((name, settings)) => {
                self.check_fresh(permit)?;
                self.release(&format!("servers.{name}.acting_credentials"), &settings.acting_credentials)
            }
            None => Ok(Vec::new()),
        }
    }

    /// Reads a credential of sayso's own, which stands at `place` in `sayso.toml`.
    pub fn credential(&self, place: &str, credential: &Credential) -> Result<SecretString, Error> {
        let secret = read(place, credential, self.home())?;
        self.conceal(place, &secret)?;
        Ok(secret)
    }

    /// Reads every configured credential and releases none. Gives the place of each, or why it cannot be read.
    pub fn check_credentials(&self) -> Vec<Result<String, Error>> {
        self.configured().map(|(place, credential)| self.credential(&place, &credential).map(|_| place)).collect()
    }

    /// The variables that credentials are read from. No child process may inherit them.
    pub fn credential_variables(&self) -> impl Iterator<Item = String> {
        self.configured().filter_map(|(_, credential)| match credential {
            Credential::Env(name) => Some(name),
            _ => None,
        })
    }

    /// Every credential that `sayso.toml` names, with its place there.
    fn configured(&self) -> impl Iterator<Item = (String, Credential)> {
        let config = self.config();
        let tables = config.servers.iter().flat_map(|(server, settings)| {
            [
                (server, "credentials", &settings.credentials),
                (server, "acting_credentials", &settings.acting_credentials),
            ]
        });
        let of_servers = tables.flat_map(|(server, table, credentials)| {
            credentials.iter().map(move |(name, credential)| (format!("servers.{server}.{table}.{name}"), credential))
        });
        let own = [
            ("planner.key", config.planner.as_ref().and_then(|planner| planner.key.as_ref())),
            ("reader.key", config.reader.as_ref().and_then(|reader| reader.key.as_ref())),
            ("staff.client_secret", config.staff.as_ref().and_then(|staff| staff.client_secret.as_ref())),
            ("store.url", config.store.url.as_ref()),
            ("store.key", config.store.key.as_ref()),
        ];
        let own = own.into_iter().filter_map(|(place, credential)| Some((place.to_owned(), credential?)));
        let of_webhooks = config.approvals.webhooks().map(|(place, webhook)| (place + ".secret", &webhook.secret));
        let all = of_servers.chain(own).chain(of_webhooks);
        all.map(|(place, credential)| (place, credential.clone())).collect::<Vec<_>>().into_iter()
    }

    /// Has a credential from elsewhere, such as an OAuth token, redacted like the configured ones. `name` says which
    /// credential it is a value of.
    pub fn conceal(&self, name: &str, secret: &SecretString) -> Result<(), Error> {
        self.shared.echoes.learn(name, secret).map_err(|error| failure(name, error.to_string()))
    }

    /// `text` without the credentials that this Guard has released. Results and records get this by themselves; a
    /// door applies it to a server's standard error and to its own messages.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.shared.echoes.finder().redact(text)
    }

    /// What the OS keyring holds for `{ keyring = "name" }`.
    pub fn keyring_entry(name: &str) -> Result<Option<SecretString>, Error> {
        match source::keyring_entry(name).map_err(|cause| failure(name, cause))?.get_password() {
            Err(keyring::Error::NoEntry) => Ok(None),
            secret => secret.map(|secret| Some(secret.into())).map_err(|error| failure(name, error.to_string())),
        }
    }

    /// Stores `secret` in the OS keyring for `{ keyring = "name" }`; `None` removes it.
    pub fn set_keyring_entry(name: &str, secret: Option<&SecretString>) -> Result<(), Error> {
        let entry = source::keyring_entry(name).map_err(|cause| failure(name, cause))?;
        let outcome = match secret {
            Some(secret) => entry.set_password(secret.expose_secret()),
            None => entry.delete_credential(),
        };
        outcome.map_err(|error| failure(name, error.to_string()))
    }

    fn release(
        &self,
        table: &str,
        wanted: &BTreeMap<String, Credential>,
    ) -> Result<Vec<(String, SecretString)>, Error> {
        let release = |(name, credential): (&String, &Credential)| {
            let place = format!("{table}.{name}");
            let mut secret = read(&place, credential, self.home())?;
            if name.eq_ignore_ascii_case("authorization") && !secret.expose_secret().contains(' ') {
                secret = format!("Bearer {}", secret.expose_secret()).into();
            }
            self.conceal(&place, &secret)?;
            Ok((name.clone(), secret))
        };
        wanted.iter().map(release).collect()
    }
}

/// Reads the credential that stands at `place` in `sayso.toml`.
pub(crate) fn read(place: &str, credential: &Credential, home: &Path) -> Result<SecretString, Error> {
    source::read(credential, home).map_err(|cause| failure(place, cause))
}

fn failure(name: &str, cause: String) -> Error {
    Error::Credential { name: name.to_owned(), cause }
}
