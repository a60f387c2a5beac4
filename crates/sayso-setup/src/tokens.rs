//! Tokens that stand in a client's settings as plain text.

use sayso::{ExposeSecret, Guard, SecretString};
use serde_json::Value;

use crate::servers::{self, Fields};

const SHORTEST: usize = 8;
const ENDINGS: [&str; 9] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY", "CREDENTIALS", "AUTHORIZATION", "COOKIE", "_PAT"];

/// A backup has this, and the keyring entry's name, in place of a token that was moved.
const MARK: &str = "@@sayso-keyring@@";

/// A token of one server.
#[derive(Clone)]
pub(crate) struct Token {
    /// The variable that holds it in the entry.
    pub variable: String,
    /// The header that it fills, for a remote server.
    pub header: Option<String>,
    pub value: SecretString,
}

impl Token {
    /// Its key under `[servers.NAME.credentials]`.
    pub fn key(&self) -> &str {
        self.header.as_ref().unwrap_or(&self.variable)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.key() == other.key() && self.value.expose_secret() == other.value.expose_secret()
    }

    pub fn take_from(&self, entry: &mut Fields) {
        servers::take_variable(entry, &self.variable);
        if let Some(header) = &self.header {
            servers::drop_header(entry, header, &self.variable);
        }
    }
}

/// The tokens of a guarded entry in the file `text`. One that the file spells with escapes could not be put back.
pub(crate) fn find(entry: &Fields, text: &str) -> Vec<Token> {
    let is_remote = servers::arguments(entry).iter().take_while(|word| *word != "--").any(|word| word == "--url");
    let variables = entry.get("env").and_then(Value::as_object).into_iter().flatten();
    let token = |(variable, value): (&String, &Value)| {
        let value =
            value.as_str().filter(|value| is_token(variable, value) && is_plain(value) && text.contains(value))?;
        let header = servers::header_in(entry, variable);
        (header.is_some() == is_remote).then(|| Token { variable: variable.clone(), header, value: value.into() })
    };
    variables.filter_map(token).collect()
}

/// Every value in the settings that is not to be shown.
pub(crate) fn secrets_in(settings: &Value) -> Vec<String> {
    match settings {
        Value::Array(values) => values.iter().flat_map(secrets_in).collect(),
        Value::Object(fields) => {
            let within = |(key, value): (&String, &Value)| match value.as_str() {
                Some(text) if has_secret_name(key) && is_token(key, text) => vec![text.to_owned()],
                _ => secrets_in(value),
            };
            fields.iter().flat_map(within).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn entry_name(server: &str, key: &str) -> String {
    format!("{server}/{key}").replace(|letter: char| !letter.is_alphanumeric() && !"/-_.".contains(letter), "_")
}

pub(crate) fn in_keyring(entry_name: &str) -> Result<Option<SecretString>, String> {
    Guard::keyring_entry(entry_name).map_err(|error| match error {
        sayso::Error::Credential { cause, .. } => cause,
        other => other.to_string(),
    })
}

pub(crate) fn placeholder(entry_name: &str) -> String {
    format!("{MARK}{entry_name}{MARK}")
}

/// The keyring entries that a backup refers to.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARK).skip(1).step_by(2)
}

/// Whether it is spelled the same in any kind of JSON or TOML string, and by the keyring, which trims.
pub(crate) fn is_plain(value: &str) -> bool {
    value.trim() == value && !value.contains(|letter: char| letter.is_control() || "\"'\\".contains(letter))
}

fn has_secret_name(name: &str) -> bool {
    ENDINGS.iter().any(|ending| name.to_uppercase().ends_with(ending))
}

fn is_token(name: &str, value: &str) -> bool {
    let is_reference = ["$", "{env:", "{file:"].iter().any(|sign| value.contains(sign))
        || (value.starts_with('%') && value.ends_with('%'));
    let is_path = value.starts_with(['/', '~', '.']) || value.contains(":\\");
    let looks_secret = has_secret_name(name) || sayso::secrets::redact(value) != value;
    value.len() >= SHORTEST && !is_reference && !is_path && looks_secret
}
