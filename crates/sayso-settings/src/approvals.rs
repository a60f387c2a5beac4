//! How a question reaches a person when the host has no dialog, and where the console is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Credential, TenantName};

/// How questions reach a person when the host has no dialog.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// The most seconds that a call is held for an answer; the host's own deadline may cut it shorter. With 0 the
    /// model is told at once that the call is waiting, and no page is opened.
    pub wait: Option<u32>,
    /// Whether the proxy asks in the chat. Left out, it does, unless a webhook or a `wait` above 0 is set.
    pub chat: Option<ChatApprovals>,
    /// Opens the question in a browser. A command gets the link as its last argument.
    pub browser: Launcher,
    /// Raises a desktop notification. A command gets the message as its last argument.
    pub notify: Launcher,
    /// Announces each question to a service of yours.
    pub webhook: Option<Webhook>,
    /// Tenants' own webhooks, by name. `webhook` gets only the default tenant's questions.
    #[schemars(with = "BTreeMap<String, Webhook>")]
    pub tenant_webhooks: BTreeMap<TenantName, Webhook>,
    /// Where people on other machines reach `sayso serve`, such as `https://sayso.corp.example`.
    #[schemars(with = "Option<String>")]
    pub console_url: Option<ConsoleUrl>,
}

/// How the user answers the proxy's questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChatApprovals {
    /// In the chat, with a plain yes where sayso can tell that its text was shown last, and else with a code.
    Yes,
    /// In the chat, always with a code.
    Code,
    /// Elsewhere, while the call is held.
    Off,
}

impl Approvals {
    /// The setting in force. A webhook or a wait says that someone answers elsewhere.
    pub fn chat(&self) -> ChatApprovals {
        let is_elsewhere = self.webhooks().next().is_some() || self.wait.is_some_and(|seconds| seconds > 0);
        self.chat.unwrap_or(if is_elsewhere { ChatApprovals::Off } else { ChatApprovals::Yes })
    }

    /// Where `tenant`'s questions are announced, and the place of that setting.
    pub fn webhook_of(&self, tenant: &str) -> Option<(String, &Webhook)> {
        // A tenant without a webhook must not have its questions shown to another's staff.
        let general = || self.general_webhook().filter(|_| tenant.is_empty());
        self.tenant_webhooks.iter().find(|(name, _)| name.as_str() == tenant).map(placed).or_else(general)
    }

    /// Every webhook, with the place of its setting.
    pub fn webhooks(&self) -> impl Iterator<Item = (String, &Webhook)> {
        self.general_webhook().into_iter().chain(self.tenant_webhooks.iter().map(placed))
    }

    fn general_webhook(&self) -> Option<(String, &Webhook)> {
        self.webhook.as_ref().map(|webhook| ("approvals.webhook".to_owned(), webhook))
    }
}

fn placed<'a>((tenant, webhook): (&TenantName, &'a Webhook)) -> (String, &'a Webhook) {
    (format!("approvals.tenant_webhooks.{}", tenant.as_str()), webhook)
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
