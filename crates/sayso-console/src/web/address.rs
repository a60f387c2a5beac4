//! Where a console is, and how `sayso console` finds the one that is served.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use sayso::Guard;
use sayso::config::CONSOLE_PATH;
use serde::{Deserialize, Serialize};

use super::sessions::random_token;
use crate::Error;

const SERVED: (&str, &str) = ("console", "served-1");

/// The instance of every process that serves one public address.
const FLEET: &str = "fleet";

const PROBE: Duration = Duration::from_secs(5);

/// Where one running console is. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    socket: SocketAddr,
    /// The origin that browsers on other machines use.
    public: Option<String>,
    /// Tells the console from whatever listens on its port after it, to which links and sessions are worthless.
    instance: String,
}

impl Address {
    /// A console for this machine, whose sessions end with its process.
    pub(super) fn local(mut socket: SocketAddr) -> Result<Self, Error> {
        if socket.ip().is_unspecified() {
            socket.set_ip(if socket.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        Ok(Self { socket, public: None, instance: random_token()? })
    }

    /// The console of `sayso serve`, published for [`served`](Self::served) to find.
    pub(super) fn publish(guard: &Guard, socket: SocketAddr) -> Result<Self, Error> {
        let config = guard.config();
        let mut address = Self::local(socket)?;
        if let Some(url) = &config.approvals.console_url {
            address.public = Some(url.0.origin().ascii_serialization());
            if url.0.scheme() == "https" || guard.has_shared_store() {
                FLEET.clone_into(&mut address.instance);
            }
        }
        // A certificate does not name a loopback address.
        let is_usable = address.public.is_some() || (address.socket.ip().is_loopback() && config.serve.tls.is_none());
        if is_usable {
            guard.keep(SERVED.0, SERVED.1, serde_json::to_vec(&address).ok().as_deref())?;
        }
        Ok(address)
    }

    /// The console of `sayso serve`, if one is running where a browser may use it.
    pub fn served(guard: &Guard) -> Result<Option<Self>, Error> {
        let kept = guard.default_tenant().kept(SERVED.0, SERVED.1)?;
        let last = kept.and_then(|kept| serde_json::from_slice::<Self>(&kept).ok());
        Ok(last.filter(|address| match address.instance.as_str() {
            FLEET => guard.has_shared_store() || TcpStream::connect_timeout(&address.socket, PROBE).is_ok(),
            own => address.running_instance().as_deref() == Some(own),
        }))
    }

    fn running_instance(&self) -> Option<String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        let client = sayso_oauth::http_client_builder().no_proxy().timeout(PROBE).build().ok()?;
        let request = client.get(format!("http://{}{CONSOLE_PATH}api/instance", self.socket));
        runtime.block_on(async { request.header("host", "localhost").send().await?.text().await }).ok()
    }

    /// The port to forward in order to use the console from another machine, unless it has a public address.
    pub fn local_port(&self) -> Option<u16> {
        self.public.is_none().then_some(self.socket.port())
    }

    /// Consoles on one host share their cookies, and replicas must agree on the name.
    pub(super) fn cookie_name(&self) -> String {
        let public_port = |origin: &String| origin.rsplit(':').next()?.parse().ok();
        format!("sayso-{}", self.public.as_ref().map_or(Some(self.socket.port()), public_port).unwrap_or(443))
    }

    pub(super) fn instance(&self) -> &str {
        &self.instance
    }

    /// What the store holds in place of a secret that is for this console.
    pub(super) fn digest(&self, guard: &Guard, purpose: &str, secret: &str) -> String {
        hex::encode(guard.mac(purpose, format!("{} {secret}", self.instance).as_bytes()))
    }

    /// The console's first page. It signs nobody in.
    pub fn url(&self) -> String {
        self.public.clone().unwrap_or_else(|| format!("http://{}", self.socket)) + CONSOLE_PATH
    }
}
