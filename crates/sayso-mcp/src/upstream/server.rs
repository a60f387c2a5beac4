//! Which server to reach, and how.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use sayso::Config;
use sha2::{Digest, Sha256};
use url::Url;

use crate::Error;

/// Programs that run the real server, and their subcommands.
const LAUNCHERS: [&str; 25] = [
    "npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "node", "tsx", "uv", "uvx", "pipx", "python", "py",
    "java", "docker", "podman", "env", "sh", "bash", "cmd", "run", "exec", "dlx",
];
/// Launchers' options that take a value.
const VALUED_OPTIONS: [&str; 12] = [
    "-e",
    "--env",
    "--env-file",
    "-v",
    "--volume",
    "--mount",
    "--name",
    "--network",
    "--from",
    "--with",
    "--python",
    "--package",
];
/// Names of files and folders that say nothing of the server.
const COMMONPLACE: [&str; 12] =
    ["index", "main", "__main__", "server", "cli", "app", "mcp", "dist", "build", "src", "lib", "bin"];

/// An MCP server to guard. Its name keys its pins, its permissions and its entry under `[servers]`.
#[derive(Clone, Debug)]
pub struct Server {
    pub(crate) name: String,
    pub(super) address: Address,
    pub(super) env: BTreeMap<String, String>,
    pub(crate) wants_capability: bool,
    folder: Option<PathBuf>,
    /// Its whole command or address, if its name was only derived from that.
    pub(crate) unnamed: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(super) enum Address {
    Command(OsString, Vec<OsString>),
    Url(Url, HeaderMap),
}

impl Address {
    /// All that says which server this is. One command, such as `npm start`, may run another in each `folder`.
    fn spelt_out(&self, folder: Option<&Path>) -> Vec<u8> {
        let parts: Vec<&[u8]> = match self {
            Self::Command(program, arguments) => {
                let words = std::iter::once(program).chain(arguments).map(OsString::as_os_str);
                folder.map(Path::as_os_str).into_iter().chain(words).map(OsStr::as_encoded_bytes).collect()
            }
            Self::Url(url, headers) => {
                let headers = headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
                std::iter::once(url.as_str().as_bytes()).chain(headers).collect()
            }
        };
        parts.join(&0)
    }
}

impl Server {
    /// The stdio server that `command` starts. With no `name`, it is named for its program or package.
    pub fn command(config: &Config, name: Option<String>, command: &[OsString]) -> Result<Self, Error> {
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| name_of(command));
        let (program, arguments) = command.split_first().ok_or_else(|| Error::Address(name.clone()))?;
        Ok(Self::new(config, name, is_named, Address::Command(program.clone(), arguments.to_vec())))
    }

    /// The HTTP server at `url`, to be sent `headers`. With no `name`, it is named for its host.
    pub fn url<'a>(
        config: &Config,
        name: Option<String>,
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let url = web_address(url).ok_or_else(|| Error::Url(name.clone()))?;
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| name_of_url(&url));
        let headers = headers.into_iter().map(|(name, value)| header(name, value)).collect::<Result<_, _>>()?;
        Ok(Self::new(config, name, is_named, Address::Url(url, headers)))
    }

    /// Every server under `[servers]` that has a command or a URL.
    pub fn configured(config: &Config) -> Result<Vec<Self>, Error> {
        let servers = config.servers.iter().filter_map(|(name, server)| match (&*server.command, &server.url) {
            ([], None) => None,
            ([], Some(url)) => {
                let headers = server.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
                Some(Self::url(config, Some(name.clone()), url, headers))
            }
            (command, None) => {
                Some(Self::command(config, Some(name.clone()), &command.iter().map(Into::into).collect::<Vec<_>>()))
            }
            (_, Some(_)) => Some(Err(Error::Address(name.clone()))),
        });
        servers.collect()
    }

    /// What the server is called in the log and in `sayso.toml`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where a server on this machine starts.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.address, Address::Url(..))
    }

    fn new(config: &Config, name: String, is_named: bool, address: Address) -> Self {
        let settings = config.servers.get(&name);
        let folder = std::env::current_dir().ok().filter(|_| matches!(address, Address::Command(..)));
        Self {
            unnamed: (!is_named).then(|| address.spelt_out(folder.as_deref())),
            folder,
            address,
            env: settings.map(|settings| settings.env.clone()).unwrap_or_default(),
            wants_capability: settings.is_some_and(|settings| settings.send_capability),
            name,
        }
    }
}

/// A header whose value is kept out of debug output.
pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Error> {
    match (name.trim().parse(), HeaderValue::from_str(value.trim())) {
        (Ok(name), Ok(mut value)) => {
            value.set_sensitive(true);
            Ok((name, value))
        }
        _ => Err(Error::Header(name.to_owned())),
    }
}

fn name_of(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let mut words = words.iter().flat_map(|word| {
        // A shell's script is words too.
        let is_script = !Path::new(&**word).exists();
        word.split(move |letter: char| is_script && letter.is_whitespace())
    });
    while let Some(word) = words.next() {
        if VALUED_OPTIONS.contains(&word) {
            words.next();
        } else if let Some(name) = name_of_program(word) {
            // One bridge, such as mcp-remote, reaches many servers.
            return match words.find_map(web_address) {
                Some(url) => format!("{name}-{}", name_of_url(&url)),
                None => name,
            };
        }
    }
    "server".to_owned()
}

/// None for a launcher or an option.
fn name_of_program(word: &str) -> Option<String> {
    let telling = |path: &str| {
        let mut parts = path.rsplit(['/', '\\']).map(stem);
        parts.find(|part| !part.is_empty() && !COMMONPLACE.contains(part)).map(String::from)
    };
    let last = word.rsplit(['/', '\\']).map(stem).find(|part| !part.is_empty())?;
    let is_launcher = LAUNCHERS.contains(&last.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    if is_launcher || word.starts_with('-') || word.contains('=') || word == "/c" {
        return None;
    }
    let by_folder = || telling(Path::new(word).canonicalize().ok()?.to_str()?);
    Some(telling(word).or_else(by_folder).unwrap_or_else(|| last.to_owned()))
}

/// The host and port, and a digest of any path that is more than the usual: the path itself may hold a key.
fn name_of_url(url: &Url) -> String {
    let is_usual = matches!(url.path().trim_matches('/'), "" | "mcp" | "sse");
    let path = (!is_usual).then(|| hex::encode(Sha256::digest(url.path()).split_at(3).0));
    let parts = [url.host_str().map(String::from), url.port().map(|port| port.to_string()), path];
    parts.into_iter().flatten().collect::<Vec<_>>().join("-")
}

fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// `part` without a scope's mark, a version, a tag or an extension.
fn stem(part: &str) -> &str {
    part.trim_start_matches('@')
        .split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter))
        .next()
        .unwrap_or(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_named_for_what_it_runs() {
        for (command, name) in [
            ("npx -y @modelcontextprotocol/server-filesystem@latest /tmp", "server-filesystem"),
            ("npx @playwright/mcp", "playwright"),
            ("uvx --from git+https://example.com/x mcp-server-git --repository .", "mcp-server-git"),
            ("/usr/bin/python3.12 -m notes", "notes"),
            ("node /opt/weather/dist/index.js", "weather"),
            ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1", "github-mcp-server"),
            ("env TOKEN=secret ./mail", "mail"),
            ("python server.py", "server"),
            ("node src/lib.rs", "sayso-mcp"),
            ("npx mcp-remote https://notes.example/mcp", "mcp-remote-notes.example"),
        ] {
            assert_eq!(name_of(&command.split(' ').map(Into::into).collect::<Vec<_>>()), name);
        }
    }
}
