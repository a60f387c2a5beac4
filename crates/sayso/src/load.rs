//! Finds and reads the configuration.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use miette::Diagnostic;
use sayso_gate::ConfigError;
use sayso_settings::{Config, Credential};

use crate::Error;

/// The folder of sayso's configuration and state: `SAYSO_HOME`, or `sayso` in the user's configuration folder.
pub fn default_home() -> Result<PathBuf, Error> {
    match std::env::var_os("SAYSO_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Ok(expand_tilde(home.as_ref())),
        None => Ok(etcetera::choose_base_strategy().map_err(|_| Error::NoHome)?.config_dir().join("sayso")),
    }
}

/// The settings in `home`, for a caller that needs no store.
pub fn read_config(home: &Path) -> Result<Config, Error> {
    Ok(ConfigFile::read(home)?.parse()?)
}

/// `path` with the user's home folder for a leading `~`, which only a shell would have replaced.
pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// `sayso.toml`, kept so that mistakes found after parsing can point into it.
#[derive(Default)]
pub(crate) struct ConfigFile {
    name: String,
    text: String,
    missing: bool,
}

impl ConfigFile {
    /// A missing file reads as an empty one, but a link to a missing file is an error: limits may be in it.
    pub fn read(home: &Path) -> Result<Self, Error> {
        Self::read_at(&home.join("sayso.toml"))
    }

    pub fn read_at(path: &Path) -> Result<Self, Error> {
        let text = match read_text(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => None,
            read => Some(read.map_err(|cause| Error::File { path: path.to_owned(), cause })?),
        };
        Ok(Self { name: path.display().to_string(), missing: text.is_none(), text: text.unwrap_or_default() })
    }

    /// Stands in for the file where the application built the configuration itself.
    pub fn absent() -> Self {
        Self { name: "the configuration".into(), text: String::new(), missing: true }
    }

    /// The name and the text.
    pub fn source(&self) -> (String, String) {
        (self.name.clone(), self.text.clone())
    }

    pub fn is_missing(&self) -> bool {
        self.missing
    }

    pub fn parse(&self) -> Result<Config, ConfigError> {
        Config::parse(&self.name, &self.text).map_err(|error| {
            let label = error.labels().and_then(|mut labels| labels.next());
            let Some(label) = label.filter(|_| error.to_string().contains(Credential::EXPECTED)) else { return error };
            // The usual excerpt would print a pasted credential into the host's log.
            let lines_before: String = self.text.get(..label.offset()).unwrap_or_default().matches('\n').collect();
            let text = lines_before.clone() + "(not shown)";
            ConfigError::at(&self.name, &text, Some(lines_before.len()..text.len()), Credential::EXPECTED)
        })
    }

    /// The names and texts of the Cedar files that `config` lists.
    pub fn policies(&self, home: &Path, config: &Config) -> Result<Vec<(String, String)>, ConfigError> {
        let read = |name: &String| {
            let path = home.join(name);
            match read_text(&path) {
                Ok(text) => Ok((path.display().to_string(), text)),
                Err(cause) => Err(self.mistake_at(name, format!("cannot read {}: {cause}", path.display()))),
            }
        };
        config.policies.iter().map(read).collect()
    }

    /// An error that points at the first place where `value` stands in quotes.
    pub fn mistake_at(&self, value: &str, message: String) -> ConfigError {
        let start = [format!("\"{value}\""), format!("'{value}'")].iter().filter_map(|form| self.text.find(form)).min();
        ConfigError::at(&self.name, &self.text, start.map(|start| start..start + value.len() + 2), message)
    }
}

fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}
