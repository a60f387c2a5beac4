//! The actions that the reader reports, and network destinations.

use sayso_action::values::{CONSOLE_PATH, CONSOLE_PORT};
use sayso_action::{Action, Content, Effect, Intent, Kind, Source, Target};
use url::{Host, Url};

use super::invoke::Call;
use super::text::{SECRET, SETTING, UNKNOWN, is_known, is_listed, shown};
use super::{Reader, harmless};

/// More than a person could check in one question.
const MOST_ACTIONS: usize = 400;

/// Services on this machine that can do anything: Docker's API, a kubelet, a browser's debugger.
const POWERFUL_PORTS: [u16; 5] = [2375, 2376, 10250, 9222, 9229];

/// No project's own server is taken to listen on these, whatever the conversation has run.
const SERVICE_PORTS: [u16; 10] = [2379, 3306, 5432, 5672, 6379, 8200, 8500, 9200, 11211, 27017];

/// Registries and namespaces that take no uploads.
const HARMLESS_HOSTS: &str =
    "pypi.org files.pythonhosted.org download.pytorch.org proxy.golang.org www.w3.org json-schema.org";

/// Where a connection goes.
pub enum Destination {
    Development,
    /// Anything else on this machine. It may be read, and holds the user's data.
    LocalService,
    /// The user's own environment says where.
    Configured,
    Remote,
    /// It has been reported already, as sayso's console or as unresolved.
    Reported,
}

impl Destination {
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Development | Self::LocalService)
    }
}

pub fn target(name: &str, kind: Kind, value: &str) -> Target {
    Target::new(name, kind, shown(value))
}

/// Something of the project's own. As a `scope` it only says where the action happens.
pub fn project_target(name: &str, value: &str, scope: bool) -> Target {
    Target { scope, ..target(name, Kind::Object, value).vouched_by(Source::Project) }
}

impl Reader<'_> {
    pub fn report(&mut self, mut action: Action) {
        // The same action in another place is no new one.
        let quote = action.quote.take();
        let is_same = |known: &mut Action| {
            let own = known.quote.take();
            let is_same = *known == action;
            known.quote = own;
            is_same
        };
        if self.actions.len() <= MOST_ACTIONS && !self.actions.iter_mut().any(is_same) {
            self.actions.push(Action { quote: quote.or_else(|| self.quoting.quote()), ..action });
        }
    }

    /// A doubt about one program, host or file, which a standing permission can name.
    pub fn doubt_about(&mut self, why: &str, target: Target) {
        if !self.is_confined() {
            self.unless_named(why, target);
        }
    }

    /// A doubt that the user lifts by naming `target`. Confinement does not, since the action widens it.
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
    pub fn add_content(&mut self, action: &mut Action, name: &str, text: &str) {
        if text.contains([SETTING, SECRET]) {
            self.doubt("It sends a value from the environment, which may be a secret.");
        }
        action.content.push(Content { argument: name.to_owned(), text: shown(text) });
    }

    /// `address` is a URL, or a host with or without user, port and path.
    pub fn destination(&mut self, address: &str) -> Destination {
        let rest = address.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(address, |(_, rest)| rest);
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if host.starts_with(SETTING)
            && host.chars().all(|c| c == SETTING || c == SECRET || c == ':' || c.is_ascii_digit())
        {
            return Destination::Configured;
        }
        // Clients disagree on where a host ends if these occur.
        if authority.contains(|c: char| c == UNKNOWN || c.is_whitespace() || "\\{".contains(c)) || user.contains('@') {
            self.doubt("It connects to a host that is only known when it runs.");
            return Destination::Reported;
        }
        let has_own_port = host.ends_with(SETTING);
        let host = host.strip_suffix(SETTING).and_then(|host| host.strip_suffix(':')).unwrap_or(host);
        let url = Url::parse(&format!("http://{host}/{}", shown(path).trim_start_matches('/'))).ok();
        let url = url.filter(|_| is_known(host));
        let is_local = host == "::1"
            || (self.is_on_other_machine && is_bare_name(host))
            || url.as_ref().and_then(Url::host).is_some_and(is_loopback);
        let port = url.as_ref().and_then(Url::port);
        let path = percent_encoding::percent_decode_str(url.as_ref().map_or(path, Url::path)).decode_utf8_lossy();
        if format!("{path}/").contains(CONSOLE_PATH) || (is_local && port == Some(CONSOLE_PORT)) {
            self.tampering();
            return Destination::Reported;
        }
        if !is_local || port.is_some_and(|port| POWERFUL_PORTS.contains(&port)) {
            Destination::Remote
        } else if has_own_port || port.is_some_and(|port| self.is_development_port(port)) {
            Destination::Development
        } else {
            Destination::LocalService
        }
    }

    pub fn is_development_port(&mut self, port: u16) -> bool {
        harmless::has("[development ports]", &port.to_string())
            || self.notebook.recall(&format!("port {port}")).is_some()
    }

    /// A port that one of the project's programs is told to use is taken for a development server's.
    pub fn note_ports(&mut self, call: &Call<'_>) {
        let words = call.words.iter().map(String::as_str).chain(call.scope.get("PORT"));
        let ports = words.filter_map(|word| word.rsplit(['=', ':']).next()?.parse::<u16>().ok());
        for port in ports.filter(|port| *port > 1024 && !SERVICE_PORTS.contains(port)) {
            self.notebook.note(&format!("port {port}"), "");
        }
    }

    /// Opens `url`, and sends nothing else.
    pub fn fetch(&mut self, url: &str) {
        match self.destination(url) {
            Destination::Development | Destination::LocalService | Destination::Reported => {}
            Destination::Remote if self.is_in_own_repository(url) => {
                let own = target("url", Kind::Url, url).vouched_by(Source::Project);
                self.report(Action::new(Effect::Fetch, &[]).with(own));
            }
            Destination::Remote if is_known(url) && !url.contains(SECRET) => {
                self.report(Action::new(Effect::Fetch, &[]).with(target("url", Kind::Url, url)));
            }
            _ => self.doubt("It opens a URL that is only known when it runs."),
        }
    }

    /// Only GitHub sees what is asked of its API about the project's own repository.
    fn is_in_own_repository(&self, url: &str) -> bool {
        let plain = Url::parse(url).ok().filter(|parsed| parsed.as_str() == url && !url.contains(['%', '{', '[']));
        let Some(rest) = plain.and(url.strip_prefix("https://api.github.com/repos/")) else { return false };
        let name: Vec<&str> = rest.split(['/', '?']).take(2).collect();
        self.project.has_remote(&format!("https://github.com/{}", name.join("/")))
    }

    /// Talks to `address` in a way that could carry anything there.
    pub fn connect_to(&mut self, address: &str) {
        match self.destination(address) {
            Destination::Development | Destination::LocalService | Destination::Reported => {}
            Destination::Configured if address.chars().all(|c| c == SETTING || c == SECRET) => {}
            _ if host_of(address).is_some_and(|host| is_listed(HARMLESS_HOSTS, host)) => {}
            _ if !is_known(address) => self.doubt("It connects to an address that is only known when it runs."),
            _ => self
                .doubt_about("It connects to a host that the user did not name.", target("host", Kind::Url, address)),
        }
    }

    /// Reports `action` with `address` as a target, unless that is a development server.
    pub fn send_to(&mut self, address: &str, action: Action) {
        match self.destination(address) {
            Destination::Development | Destination::Reported => {}
            _ if !is_known(address) => self.doubt("It sends to an address that is only known when it runs."),
            _ => self.report(action.with(target("url", Kind::Url, address))),
        }
    }

    /// The actions that `work` reports, taken back out. It is for commands that run in a container or on a server.
    pub fn on_other_machine(&mut self, work: impl FnOnce(&mut Self)) -> Vec<Action> {
        let outer = (std::mem::take(&mut self.actions), std::mem::take(&mut self.changes));
        let was_elsewhere = std::mem::replace(&mut self.is_on_other_machine, true);
        work(self);
        (self.is_on_other_machine, self.changes) = (was_elsewhere, outer.1);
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
