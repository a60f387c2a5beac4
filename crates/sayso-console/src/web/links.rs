//! Sign-in links. One works once, briefly, at one running console; the store holds only its digest.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use sayso::config::CONSOLE_PATH;
use sayso::{Guard, Timestamp};
use serde::{Deserialize, Serialize};

use super::sessions::random_token;
use crate::Error;
use crate::channels::desktop::Browser;

const LINKS: &str = "console-links-1";
const SERVED: (&str, &str) = ("console", "served-1");

/// Other processes can see a program's arguments, so this allows for a browser's cold start and no more.
const FOR_A_BROWSER: Duration = Duration::from_secs(20);
const FOR_COPYING: Duration = Duration::from_secs(300);

/// Where one running console is. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    socket: SocketAddr,
    /// The origin that browsers use, if a proxy stands in front.
    public: Option<String>,
    /// Tells the console from whatever listens on its port after it, to which a link is worthless.
    instance: String,
}

/// What a link grants.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    pub person: String,
    pub expires: Timestamp,
}

impl Address {
    pub(super) fn new(mut socket: SocketAddr, public: Option<String>, instance: String) -> Self {
        if socket.ip().is_unspecified() {
            socket.set_ip(if socket.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        Self { socket, public, instance }
    }

    /// The console of `sayso serve`, if one is running where a browser may use it.
    pub fn served(guard: &Guard) -> Result<Option<Self>, Error> {
        let last = guard.kept(SERVED.0, SERVED.1)?.and_then(|kept| serde_json::from_slice::<Self>(&kept).ok());
        let usable = last.filter(|address| address.public.is_some() || address.socket.ip().is_loopback());
        Ok(usable.filter(|address| address.running_instance().as_ref() == Some(&address.instance)))
    }

    pub(super) fn publish(&self, guard: &Guard) -> Result<(), Error> {
        Ok(guard.keep(SERVED.0, SERVED.1, serde_json::to_vec(self).ok().as_deref())?)
    }

    fn running_instance(&self) -> Option<String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        let client = sayso_oauth::http_client_builder().no_proxy().timeout(Duration::from_secs(5)).build().ok()?;
        let request = client.get(format!("http://{}{CONSOLE_PATH}api/instance", self.socket));
        runtime.block_on(async { request.header("host", "localhost").send().await?.text().await }).ok()
    }

    /// The port to forward in order to use the console from another machine, unless a proxy serves it.
    pub fn local_port(&self) -> Option<u16> {
        self.public.is_none().then_some(self.port())
    }

    pub(super) fn port(&self) -> u16 {
        self.socket.port()
    }

    pub(super) fn instance(&self) -> &str {
        &self.instance
    }

    /// The console's first page. It signs nobody in.
    pub fn url(&self) -> String {
        self.public.clone().unwrap_or_else(|| format!("http://{}", self.socket)) + CONSOLE_PATH
    }

    /// Signs `person` in with the user's browser; by default, this account's user.
    pub fn open(&self, guard: &Guard, person: Option<&str>) -> Result<(), Error> {
        self.open_in(&Browser::find(guard)?, guard, person)
    }

    pub(crate) fn open_in(&self, browser: &Browser, guard: &Guard, person: Option<&str>) -> Result<(), Error> {
        browser.open(&format!("{}#{}", self.url(), self.code(guard, person, FOR_A_BROWSER)?))
    }

    /// A link that signs `person` in within five minutes. It is a secret until it has been used.
    pub fn link(&self, guard: &Guard, person: Option<&str>) -> Result<String, Error> {
        Ok(format!("{}#{}", self.url(), self.code(guard, person, FOR_COPYING)?))
    }

    fn code(&self, guard: &Guard, person: Option<&str>, lifetime: Duration) -> Result<String, Error> {
        let account = || ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let invitation = Invitation {
            person: person.map(str::to_owned).or_else(account).unwrap_or_else(|| "owner".to_owned()),
            expires: Timestamp::now() + lifetime,
        };
        let code = random_token()?;
        let kept = serde_json::to_vec(&invitation).ok();
        guard.swap_kept(LINKS, &self.digest(guard, &code), kept.as_deref(), Some(lifetime))?;
        Ok(code)
    }

    /// Uses up `code`, if it is for this console.
    pub(super) fn redeem(&self, guard: &Guard, code: &str, now: Timestamp) -> Result<Option<Invitation>, Error> {
        let Some(kept) = guard.swap_kept(LINKS, &self.digest(guard, code), None, None)? else { return Ok(None) };
        Ok(serde_json::from_slice::<Invitation>(&kept).ok().filter(|invitation| now <= invitation.expires))
    }

    fn digest(&self, guard: &Guard, code: &str) -> String {
        hex::encode(guard.mac("console link", format!("{} {code}", self.instance).as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_works_once_briefly_and_at_its_own_console() {
        let home = tempfile::tempdir().unwrap();
        let guard = Guard::open_at(home.path()).unwrap();
        let socket = (Ipv4Addr::LOCALHOST, 1).into();
        let (console, successor) =
            (Address::new(socket, None, "a".to_owned()), Address::new(socket, None, "b".to_owned()));
        let now = Timestamp::now();

        let code = console.code(&guard, Some("dana"), FOR_A_BROWSER).unwrap();
        assert!(successor.redeem(&guard, &code, now).unwrap().is_none());
        assert_eq!(console.redeem(&guard, &code, now).unwrap().unwrap().person, "dana");
        assert!(console.redeem(&guard, &code, now).unwrap().is_none());

        let code = console.code(&guard, None, FOR_A_BROWSER).unwrap();
        assert!(console.redeem(&guard, &code, Timestamp::now() + Duration::from_secs(21)).unwrap().is_none());
    }
}
