//! Opens a link in the client's era if the server has it, and else in the other.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::http::Http;
use super::link::{Link, Terms};
use crate::wire::revision::{CAPABILITIES, CLIENT_INFO, Era, LATEST_LEGACY, MODERN, VERSION};
use crate::wire::{Fault, Kind, Message};

/// Long enough for a package runner to download the server.
const START: Duration = Duration::from_secs(180);

/// Some legacy servers ignore a method that they do not know.
const PROBE: Duration = Duration::from_secs(3);

/// How a client introduced itself.
pub struct Hello {
    pub era: Era,
    pub capabilities: Value,
    info: Value,
    initialize: Option<Message>,
}

/// A link whose server has answered. Dropping it closes the link.
pub struct Connection {
    pub link: Arc<Link>,
    pub era: Era,
    /// The result of `initialize` or `server/discover`, not yet scanned.
    pub greeting: Message,
    pub capabilities: Value,
    pub hello: Arc<Hello>,
    _owner: Owned,
}

/// A link that is closed when this is dropped.
pub(super) struct Owned(pub Arc<Link>);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.close(self.0.context.fault("was stopped"));
    }
}

impl Hello {
    /// What the client's first request says of it.
    pub fn from(request: &Message) -> Self {
        let era = Era::of(request);
        let (capabilities, info) = match era {
            Era::Legacy => (request.value(&["capabilities"]), request.value(&["clientInfo"])),
            Era::Modern => (request.value(&["_meta", CAPABILITIES]), request.value(&["_meta", CLIENT_INFO])),
        };
        let or = |value: Value, default| if value.is_object() { value } else { default };
        Self {
            era,
            capabilities: or(capabilities, json!({})),
            info: or(info, json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")})),
            initialize: (request.method() == "initialize").then(|| request.clone()),
        }
    }

    /// `request` with the `_meta` that a modern server requires.
    pub fn describe(&self, request: &Message) -> Message {
        request
            .with(&["_meta", VERSION], json!(MODERN))
            .with(&["_meta", CAPABILITIES], self.capabilities_in(Era::Modern))
            .with(&["_meta", CLIENT_INFO], &self.info)
    }

    /// Tasks differ between the eras, so they are not offered across them.
    fn capabilities_in(&self, era: Era) -> Value {
        let mut capabilities = self.capabilities.clone();
        if era != self.era {
            without_tasks(&mut capabilities);
            if let (Era::Legacy, Some(roots)) = (era, capabilities.get_mut("roots")) {
                *roots = json!({"listChanged": true});
            }
        }
        capabilities
    }

    fn initialize(&self) -> Message {
        self.initialize.clone().unwrap_or_else(|| {
            let capabilities = self.capabilities_in(Era::Legacy);
            let params =
                json!({"protocolVersion": LATEST_LEGACY, "capabilities": capabilities, "clientInfo": self.info});
            Message::request("null", "initialize", params)
        })
    }
}

pub fn without_tasks(capabilities: &mut Value) {
    capabilities.as_object_mut().map(|capabilities| capabilities.remove("tasks"));
    let extensions = capabilities.get_mut("extensions").and_then(Value::as_object_mut);
    extensions.map(|extensions| extensions.remove("io.modelcontextprotocol/tasks"));
}

impl Connection {
    /// A request of sayso's own, in the server's era.
    pub fn own_request(&self, method: &str, params: &Value) -> Message {
        let request = Message::request("null", method, params);
        if self.era == Era::Modern { self.hello.describe(&request) } else { request }
    }

    /// Whether the server declared the capability at the JSON pointer `path`.
    pub fn offers(&self, path: &str) -> bool {
        self.capabilities.pointer(path).is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }
}

pub(super) async fn greet(owner: Owned, hello: &Arc<Hello>, first: Era) -> Result<Connection, Fault> {
    let link = owner.0.clone();
    let (era, greeting) =
        timeout(START, negotiate(&link, hello, first)).await.map_err(|_| link.silent_for(START))??;
    let initialized = Message::notification("notifications/initialized", "{}");
    match (era, Http::of(&link)) {
        (Era::Legacy, None) => link.send(initialized),
        (Era::Legacy, Some(http)) => {
            http.speak(&greeting.string(&["protocolVersion"]).unwrap_or_default());
            timeout(START, http.deliver(&initialized)).await.map_err(|_| link.silent_for(START))??;
            http.listen();
        }
        (Era::Modern, None) => {}
        (Era::Modern, Some(http)) => http.speak(MODERN),
    }
    let capabilities = greeting.value(&["capabilities"]);
    Ok(Connection { link, era, greeting, capabilities, hello: hello.clone(), _owner: owner })
}

async fn negotiate(link: &Arc<Link>, hello: &Hello, first: Era) -> Result<(Era, Message), Fault> {
    let (initializing, mut discovering) = (initialize(link, hello), std::pin::pin!(discover(link, hello)));
    let outcome = match first {
        Era::Legacy => match initializing.await {
            Err(fault) if is_refusal(&fault) => {
                timeout(PROBE, discovering).await.ok().and_then(Result::ok).ok_or(fault)
            }
            settled => settled,
        },
        Era::Modern => match timeout(PROBE, &mut discovering).await {
            Ok(Err(_)) => initializing.await,
            Ok(discovered) => discovered,
            // The server may only be slow to start. If it takes `initialize`, that settles its era.
            Err(_) => match initializing.await {
                Err(fault) => timeout(PROBE, discovering).await.ok().and_then(Result::ok).ok_or(fault),
                initialized => initialized,
            },
        },
    };
    match (outcome, Http::of(link)) {
        (Err(fault), Some(http)) if is_refusal(&fault) => match timeout(PROBE, http.fall_back()).await {
            Ok(Ok(())) => initialize(link, hello).await,
            _ => Err(fault),
        },
        (settled, _) => settled,
    }
}

/// Whether the server is there, but did not take this greeting.
fn is_refusal(fault: &Fault) -> bool {
    fault.code != Fault::INTERNAL
}

async fn initialize(link: &Arc<Link>, hello: &Hello) -> Result<(Era, Message), Fault> {
    let reply = link.open(hello.initialize(), &Terms { keeps_id: true, ..Terms::default() }).reply().await?;
    if reply.kind() == Kind::Error {
        let fault = link.context.quoting("refused to initialize", &reply.string(&["message"]).unwrap_or_default());
        return Err(Fault { code: Fault::INVALID_REQUEST, ..fault });
    }
    Ok((Era::Legacy, reply))
}

async fn discover(link: &Arc<Link>, hello: &Hello) -> Result<(Era, Message), Fault> {
    let request = hello.describe(&Message::request("null", "server/discover", "{}"));
    let reply = link.open(request, &Terms::default()).reply().await?;
    let versions = reply.value(&["supportedVersions"]);
    if !versions.as_array().is_some_and(|versions| versions.contains(&json!(MODERN))) {
        return Err(link.context.fault(format_args!("does not speak revision {MODERN}")));
    }
    Ok((Era::Modern, reply))
}
