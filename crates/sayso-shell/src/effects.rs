//! The actions that the reader reports, and network destinations.

use sayso_action::values::{CONSOLE_PATH, CONSOLE_PORT};
use sayso_action::{Action, Content, Effect, Intent, Kind, Source, Target};
use url::{Host, Url};

use super::Reader;
use super::text::{SETTING, UNKNOWN, is_known, is_listed, shown};

/// More than a person could check in one question.
const MOST_ACTIONS: usize = 400;

/// Services on this machine that can do anything: Docker's API, a kubelet, a browser's debugger.
const POWERFUL_PORTS: [u16; 5] = [2375, 2376, 10250, 9222, 9229];

/// Registries and namespaces that take no uploads.
const HARMLESS_HOSTS: &str =
    "pypi.org files.pythonhosted.org download.pytorch.org proxy.golang.org www.w3.org json-schema.org";

/// Where a connection goes.
pub enum Destination {
    /// A development server.
    Local,
    /// The user's own environment says where.
    Configured,
    Remote,
    /// It has been reported already, as sayso's console or as unresolved.
    Reported,
}

pub fn target(name: &str, kind: Kind, value: &str) -> Target {
    Target::new(name, kind, shown(value))
}

/// Something of the project's own. As a `scope` it only says where the action happens.
pub fn projects(name: &str, value: &str, scope: bool) -> Target {
    Target { scope, ..target(name, Kind::Object, value).vouched_by(Source::Project) }
}

impl Reader<'_> {
    pub fn report(&mut self, action: Action) {
        if self.actions.len() <= MOST_ACTIONS && !self.actions.contains(&action) {
            self.actions.push(action);
        }
    }

    pub fn doubt(&mut self, why: &str) {
        self.report(Action::doubtful(why));
    }

    /// A doubt that the user lifts by naming `target`.
    pub fn unless_named(&mut self, why: &str, target: Target) {
        self.report(Action::doubtful(why).with(target));
    }

    pub fn tampering(&mut self) {
        self.report(Action { tampers: true, ..Action::new(Effect::Unknown, &[]) });
    }

    /// It prints a credential that is in no file.
    pub fn reveals_secret(&mut self) {
        self.report(Action { protected: true, ..Action::new(Effect::Read, &[]) });
    }

    /// Adds `text` to what `action` takes out of the machine.
    pub fn carry(&mut self, action: &mut Action, name: &str, text: &str) {
        if text.contains(SETTING) {
            self.doubt("It sends a value from the environment, which may be a secret.");
        }
        action.content.push(Content { argument: name.to_owned(), text: shown(text) });
    }

    /// `address` is a URL, or a host with or without user, port and path.
    pub fn destination(&mut self, address: &str) -> Destination {
        let rest = address.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(address, |(_, rest)| rest);
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if host.starts_with(SETTING) && host.chars().all(|c| c == SETTING || c == ':' || c.is_ascii_digit()) {
            return Destination::Configured;
        }
        // Clients disagree on where a host ends if these occur.
        if authority.contains(|c: char| c == UNKNOWN || c.is_whitespace() || "\\{".contains(c)) || user.contains('@') {
            self.doubt("It connects to a host that is only known when it runs.");
            return Destination::Reported;
        }
        let host = host.strip_suffix(SETTING).and_then(|host| host.strip_suffix(':')).unwrap_or(host);
        let url = Url::parse(&format!("http://{host}/{}", shown(path).trim_start_matches('/'))).ok();
        let url = url.filter(|_| is_known(host));
        let is_local = host == "::1"
            || (self.is_elsewhere && is_bare_name(host))
            || url.as_ref().and_then(Url::host).is_some_and(is_loopback);
        let port = url.as_ref().and_then(Url::port);
        let path = percent_encoding::percent_decode_str(url.as_ref().map_or(path, Url::path)).decode_utf8_lossy();
        if format!("{path}/").contains(CONSOLE_PATH) || (is_local && port == Some(CONSOLE_PORT)) {
            self.tampering();
            return Destination::Reported;
        }
        match is_local && !port.is_some_and(|port| POWERFUL_PORTS.contains(&port)) {
            true => Destination::Local,
            false => Destination::Remote,
        }
    }

    /// Opens `url`, and sends nothing else.
    pub fn fetch(&mut self, url: &str) {
        match self.destination(url) {
            Destination::Local | Destination::Reported => {}
            Destination::Remote if is_known(url) => {
                self.report(Action::new(Effect::Fetch, &[]).with(target("url", Kind::Url, url)));
            }
            _ => self.doubt("It opens a URL that is only known when it runs."),
        }
    }

    /// Talks to `address` in a way that could carry anything there.
    pub fn contact(&mut self, address: &str) {
        match self.destination(address) {
            Destination::Local | Destination::Reported => {}
            Destination::Configured if address.chars().all(|c| c == SETTING) => {}
            _ if host_of(address).is_some_and(|host| is_listed(HARMLESS_HOSTS, host)) => {}
            _ if !is_known(address) => self.doubt("It connects to an address that is only known when it runs."),
            _ => self
                .unless_named("It connects to a host that the user did not name.", target("host", Kind::Url, address)),
        }
    }

    /// Reports `action` with `address` as a target, unless that is a development server.
    pub fn send_to(&mut self, address: &str, action: Action) {
        match self.destination(address) {
            Destination::Local | Destination::Reported => {}
            _ if !is_known(address) => self.doubt("It sends to an address that is only known when it runs."),
            _ => self.report(action.with(target("url", Kind::Url, address))),
        }
    }

    /// The actions that `work` reports, taken back out. It is for commands that run in a container or on a server.
    pub fn elsewhere(&mut self, work: impl FnOnce(&mut Self)) -> Vec<Action> {
        let outer = (std::mem::take(&mut self.actions), std::mem::take(&mut self.changes));
        let was_elsewhere = std::mem::replace(&mut self.is_elsewhere, true);
        work(self);
        (self.is_elsewhere, self.changes) = (was_elsewhere, outer.1);
        std::mem::replace(&mut self.actions, outer.0)
    }

    pub fn finish(mut self) -> Vec<Action> {
        if self.actions.len() > MOST_ACTIONS {
            self.actions.push(Action::doubtful("The command does too many things to check."));
        }
        self.actions
    }
}

/// What asks for sending data to a site.
pub fn upload() -> Action {
    Action::new(Effect::Send, &[Intent::Send, Intent::Submit, Intent::Run, Intent::Deploy])
}

/// Whether the word starts like a URL.
pub fn is_url(word: &str) -> bool {
    word.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The URLs anywhere in `text`.
pub fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("://").filter_map(|(at, _)| {
        let (before, rest) = text.split_at(at);
        let start = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').len();
        let end = at + rest.find(|c: char| c.is_whitespace() || "'\"`<>)".contains(c)).unwrap_or(rest.len());
        let is_local_scheme = ["file", "sqlite", "sqlite3", "unix"].contains(&before.get(start..)?.split('+').next()?);
        text.get(start..end).filter(|_| start < at && !is_local_scheme)
    })
}

/// The host of a plain URL.
pub fn host_of(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split('/').next()
}

/// A name that only a container's or an office's own network can resolve.
pub fn is_bare_name(host: &str) -> bool {
    host.starts_with(|c: char| c.is_ascii_alphabetic())
        && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_:".contains(&b))
}

fn is_scheme(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte))
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost" || name == "host.docker.internal" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
    }
}
