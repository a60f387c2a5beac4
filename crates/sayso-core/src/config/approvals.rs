//! How a question reaches a person when the host has no dialog, and where the console is.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Credential;

/// The port of `sayso serve` unless `--listen` names another.
pub const CONSOLE_PORT: u16 = 7297;

/// Every page of the console is under this path on whatever port, so that the gate can refuse an agent's visit.
pub const CONSOLE_PATH: &str = "/_sayso/";

/// How questions reach a person when the host has no dialog.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// The most seconds that a call is held for an answer; the host's own deadline may cut it shorter. With 0 the
    /// model is told at once that the call is waiting, and no page is opened.
    pub wait: Option<u32>,
    /// Opens the question in a browser. A command gets the link as its last argument.
    pub browser: Launcher,
    /// Raises a desktop notification. A command gets the message as its last argument.
    pub notify: Launcher,
    /// Announces each question to a service of yours.
    pub webhook: Option<Webhook>,
    /// Where people on other machines reach `sayso serve`, such as `https://sayso.corp.example`.
    #[schemars(with = "Option<String>")]
    pub console_url: Option<ConsoleUrl>,
}

/// A program that sayso starts on the desktop.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or a command such as [\"firefox\", \"--new-window\"]")]
pub enum Launcher {
    /// Whether to use the desktop's own.
    Desktop(bool),
    /// A program and its arguments.
    Command(Vec<String>),
}

impl Default for Launcher {
    fn default() -> Self {
        Self::Desktop(true)
    }
}

/// A receiver of signed announcements, in the Standard Webhooks format.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    #[schemars(with = "String")]
    pub url: PrivateUrl,
    /// Where the signing secret is kept: `whsec_` and at least 24 bytes in Base64.
    pub secret: Credential,
}

/// A URL whose traffic nobody else can read: HTTPS, or HTTP on this machine.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Url")]
pub struct PrivateUrl(pub Url);

impl TryFrom<Url> for PrivateUrl {
    type Error = &'static str;

    fn try_from(url: Url) -> Result<Self, Self::Error> {
        match (url.scheme(), url.host_str()) {
            ("https", _) | ("http", Some("localhost" | "127.0.0.1" | "[::1]")) => Ok(Self(url)),
            _ => Err("the URL must begin with https://, or with http://localhost or http://127.0.0.1"),
        }
    }
}

/// The origin of a console that is served through a proxy.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "PrivateUrl")]
pub struct ConsoleUrl(pub Url);

impl TryFrom<PrivateUrl> for ConsoleUrl {
    type Error = &'static str;

    fn try_from(PrivateUrl(url): PrivateUrl) -> Result<Self, Self::Error> {
        if url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization()) {
            Ok(Self(url))
        } else {
            Err("give only the scheme, host and port, such as https://sayso.corp.example")
        }
    }
}
