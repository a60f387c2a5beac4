//! Package registries, to download only.
//!
//! Most take uploads at the same host, so the supervisor answers in the registry's name and passes on only what reads.

use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{fs, io};

use hyper::body::Incoming;
use hyper::header::{self, HeaderName};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use reqwest::redirect::{Action, Attempt, Policy};
use tokio::io::{AsyncRead, AsyncWrite};
use url::Url;

use super::launch::Launch;
use super::publishing::Upload;
use super::supervisor::Outside;
use super::{alarm, trust};
use crate::lists;

const TLS_HANDSHAKE: u8 = 22;
const MOST_REDIRECTS: usize = 5;
const NEW_CRATE: &str = "/api/v1/crates/new";

/// Any other could carry a credential of the attacker's, or name another site on the same network of servers.
const PASSED_HEADERS: [HeaderName; 9] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::USER_AGENT,
    header::RANGE,
    header::IF_NONE_MATCH,
    header::IF_MODIFIED_SINCE,
    header::CACHE_CONTROL,
    header::CONTENT_TYPE,
    header::CONTENT_ENCODING,
];

/// The settings and variables in which a user names a mirror.
const SETTINGS: [&str; 7] = [
    "~/.npmrc",
    "~/.yarnrc.yml",
    "~/.config/pip/pip.conf",
    "~/.pip/pip.conf",
    "/etc/pip.conf",
    "~/.config/uv/uv.toml",
    "~/.cargo/config.toml",
];
const VARIABLES: [&str; 8] = [
    "npm_config_registry",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "GOPROXY",
];

pub struct Registries {
    listed: Vec<String>,
    uploads: Vec<Upload>,
    state: PathBuf,
    outside: Outside,
    mirrors: OnceLock<Vec<Mirror>>,
    engine: OnceLock<Option<Engine>>,
}

/// A registry in the user's own settings.
#[derive(Clone)]
struct Mirror {
    url: Url,
    token: Option<String>,
}

struct Engine {
    runtime: tokio::runtime::Handle,
    client: reqwest::Client,
}

/// The registry that one connection is meant for.
#[derive(Clone)]
struct Upstream {
    host: String,
    port: u16,
    mirror: Option<Mirror>,
    upload: Option<Upload>,
    client: reqwest::Client,
}

impl Registries {
    pub fn new(launch: &Launch, state: PathBuf, outside: Outside) -> Self {
        Self {
            listed: launch.job.rights.registries.clone(),
            uploads: launch.uploads.clone(),
            state,
            outside,
            mirrors: OnceLock::new(),
            engine: OnceLock::new(),
        }
    }

    pub fn has(&self, host: &str, port: u16) -> bool {
        let is_listed = |name: &str| self.listed.iter().any(|pattern| lists::fits(pattern, name));
        (port == 443 && (lists::has("registries", host) || is_listed(host)))
            || is_listed(&format!("{host}:{port}"))
            || self.mirror(host, port).is_some()
            || self.upload(host, port).is_some()
    }

    /// Answers the requests that arrive on `connection`.
    pub fn serve(&self, connection: TcpStream, host: String, port: u16) -> io::Result<()> {
        let engine = self.engine.get_or_init(|| self.outside.run(Engine::start).flatten().ok());
        let engine = engine.as_ref().ok_or(io::ErrorKind::HostUnreachable)?;
        let tls = trust::acceptor_for(&host, &self.state).map_err(io::Error::other)?;
        let (mirror, upload) = (self.mirror(&host, port).cloned(), self.upload(&host, port).cloned());
        let upstream = Upstream { mirror, upload, host, port, client: engine.client.clone() };
        connection.set_nonblocking(true)?;
        connection.set_nodelay(true)?;
        engine.runtime.spawn(async move {
            let (connection, mut first) = (tokio::net::TcpStream::from_std(connection)?, [0]);
            connection.peek(&mut first).await?;
            match first {
                [TLS_HANDSHAKE] => upstream.serve("https", tls.accept(connection).await?).await,
                _ => upstream.serve("http", connection).await,
            }
        });
        Ok(())
    }

    fn mirror(&self, host: &str, port: u16) -> Option<&Mirror> {
        let mirrors = self.mirrors.get_or_init(|| self.outside.run(mirrors).unwrap_or_default());
        mirrors.iter().find(|mirror| is_at(&mirror.url, host, port))
    }

    fn upload(&self, host: &str, port: u16) -> Option<&Upload> {
        self.uploads.iter().find(|upload| is_at(&upload.url, host, port))
    }
}

fn is_at(url: &Url, host: &str, port: u16) -> bool {
    let own = url.host_str().map(|own| if own == "127.0.0.1" { "localhost" } else { own });
    own == Some(host) && url.port_or_known_default() == Some(port)
}

impl Engine {
    fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = sayso::http_client_builder().redirect(Policy::custom(redirect)).referer(false);
        let engine = Self { runtime: runtime.handle().clone(), client: client.build().map_err(io::Error::other)? };
        std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(engine)
    }
}

impl Upstream {
    async fn serve(self, scheme: &'static str, connection: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let service =
            hyper::service::service_fn(|request| async { io::Result::Ok(self.answer(scheme, request).await) });
        hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(connection), service)
            .await
            .map_err(io::Error::other)
    }

    async fn answer(&self, scheme: &str, request: Request<Incoming>) -> Response<Body> {
        let (request, body) = request.into_parts();
        let path = request.uri.path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
        let Some(url) = path.and_then(|path| Url::parse(&format!("{scheme}://{}:{}{path}", self.host, self.port)).ok())
        else {
            return refusal(StatusCode::BAD_REQUEST, "this is no request for a package".into());
        };
        let is_question =
            request.method == Method::POST && lists::words("registry_questions").any(|path| url.path() == path);
        let upload = self.upload.as_ref().filter(|upload| upload.url.scheme() == scheme);
        let is_upload = upload.is_some() && request.method == Method::PUT && url.path().ends_with(NEW_CRATE);
        if !is_question && !is_upload && ![Method::GET, Method::HEAD].contains(&request.method) {
            let why = format!(
                "this command may only download from {}. The user can add it to `reach` under [sandbox]",
                self.host
            );
            return refusal(StatusCode::FORBIDDEN, why);
        }
        if lists::has("go_proxies", &self.host) && !is_known_go_module(url.path()) {
            let why = format!(
                "{0} would fetch this module from a host that sayso does not know. The user can add \"{0}\" to `reach` under [sandbox]",
                self.host
            );
            return refusal(StatusCode::FORBIDDEN, why);
        }
        let mut onward = self.client.request(request.method, url);
        for (name, value) in request.headers.iter().filter(|(name, _)| PASSED_HEADERS.contains(name)) {
            onward = onward.header(name, value);
        }
        match self.mirror.as_ref().filter(|mirror| mirror.url.scheme() == scheme) {
            _ if let Some(upload) = upload => onward = onward.header(header::AUTHORIZATION, &upload.token),
            Some(Mirror { token: Some(token), .. }) => onward = onward.bearer_auth(token),
            Some(Mirror { url, .. }) if !url.username().is_empty() => {
                onward = onward.basic_auth(decoded(url.username()), url.password().map(decoded))
            }
            _ => {}
        }
        if is_question || is_upload {
            onward = onward.body(Body::wrap(body));
        }
        match onward.send().await {
            Ok(response) => {
                let mut response = Response::from(response);
                response.headers_mut().remove(header::CONNECTION);
                response
            }
            Err(error) => {
                refusal(StatusCode::BAD_GATEWAY, format!("cannot reach {}: {}", self.host, error.without_url()))
            }
        }
    }
}

/// Registries keep their files on other hosts, to which no credential goes along. But a host that the request itself
/// names could be one of the command's choice.
fn redirect(attempt: Attempt<'_>) -> Action {
    let (host, first) = (attempt.url().host_str().unwrap_or_default(), attempt.previous().first());
    let is_chosen = first.is_none_or(|first| {
        first.host_str() != Some(host) && decoded(&first[url::Position::BeforePath..]).to_lowercase().contains(host)
    });
    if is_chosen || attempt.previous().len() > MOST_REDIRECTS { attempt.stop() } else { attempt.follow() }
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn refusal(status: StatusCode, why: String) -> Response<Body> {
    let line = format!("sayso: {why}.");
    if status == StatusCode::FORBIDDEN {
        alarm::say(&line);
    }
    let mut response = Response::new(Body::from(line + "\n"));
    *response.status_mut() = status;
    response
}

fn is_known_go_module(path: &str) -> bool {
    let path = path.strip_prefix("/sumdb/sum.golang.org").unwrap_or(path);
    let first = path.strip_prefix("/lookup").unwrap_or(path).split(['/', '@']).nth(1).unwrap_or_default();
    ["supported", "latest", "tile"].contains(&first) || lists::has("go_hosts", first)
}

/// The project's own settings do not count here: a repository could name any host.
fn mirrors() -> Vec<Mirror> {
    let settings = String::from_iter(
        SETTINGS.iter().flat_map(|path| fs::read_to_string(sayso::expand_tilde(path.as_ref()))).map(|text| text + "\n"),
    );
    let names_one = |line: &&str| {
        let key = line.split(['=', ' ']).next().unwrap_or_default().to_lowercase();
        !key.starts_with(['#', ';'])
            && (key == "url" || key.contains("index") || key.ends_with("registry") || key.contains("registryserver"))
    };
    let texts = settings
        .lines()
        .map(str::trim)
        .filter(names_one)
        .map(str::to_owned)
        .chain(VARIABLES.iter().flat_map(std::env::var));
    let mut mirrors = Vec::new();
    for text in texts.chain(["https://registry.npmjs.org".to_owned()]) {
        let addresses = text.split([' ', ',', '|', '"', '\'', '=']).map(|word| word.trim_start_matches("sparse+"));
        for url in addresses.filter(|word| word.starts_with("http")).flat_map(Url::parse) {
            let start = format!("//{}/", &url[url::Position::BeforeHost..url::Position::AfterPort]);
            let token = settings.lines().find_map(|line| line.strip_prefix(&start)?.split_once(":_authToken="));
            let token = token.and_then(|(_, token)| match token.trim().strip_prefix("${") {
                Some(variable) => std::env::var(variable.trim_end_matches('}')).ok(),
                None => Some(token.trim().to_owned()),
            });
            mirrors.push(Mirror { url, token });
        }
    }
    mirrors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gos_proxy_is_not_sent_to_a_host_of_the_commands_choice() {
        for path in
            ["/github.com/a/b/@v/list", "/sumdb/sum.golang.org/lookup/golang.org/x/text@v0.3.0", "/tile/8/0/001"]
        {
            assert!(is_known_go_module(path), "{path}");
        }
        for path in [
            "/drop.test/secret/@v/list",
            "/lookup/drop.test/a@v1.0.0",
            "/github.com.drop.test/a/@latest",
            "//drop.test/a",
        ] {
            assert!(!is_known_go_module(path), "{path}");
        }
    }
}
