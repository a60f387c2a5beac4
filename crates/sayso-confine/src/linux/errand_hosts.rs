//! The hosts that an errand may reach, if its program obeys the project's files.
//!
//! They come from the words that the gate saw and from settings that no command can change. Any other becomes a question.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

use super::launch::Launch;
use crate::errand;
use crate::git::{self, Git};

/// Lets the errand reach the servers at `addresses`, which are URLs or have the form `user@host:path`.
pub fn allow<'a>(launch: &mut Launch, git: &Git, addresses: impl IntoIterator<Item = &'a str>) {
    let mut addresses = Vec::from_iter(addresses.into_iter().filter(|address| !git::is_local(address)));
    addresses.sort_unstable();
    addresses.dedup();
    for url in addresses.into_iter().filter_map(as_url) {
        let mut servers = Vec::from_iter(server_of(&url));
        if url.scheme().contains("ssh") {
            servers.extend(behind_ssh_alias(&url, git));
        }
        for (host, port) in servers {
            allow_server(launch, &host, port);
        }
    }
}

/// The user's own proxy, and the servers that their variables name.
pub fn allow_configured(launch: &mut Launch, git: &Git) {
    let is_listed = |name: &str| {
        let names = ["http_proxy", "https_proxy", "all_proxy", "gh_host", "gitlab_host", "npm_config_registry"];
        names.iter().any(|listed| name.eq_ignore_ascii_case(listed))
    };
    let set = launch.variables.iter().filter(|(name, _)| name.to_str().is_some_and(is_listed));
    let addresses = Vec::from_iter(set.map(|(_, value)| with_scheme(&value.to_string_lossy())));
    allow(launch, git, addresses.iter().map(String::as_str));
}

/// The servers in the repository's settings: those of the remotes among `words`, or else of all.
pub fn allow_remotes(launch: &mut Launch, git: &Git, folder: &Path, words: &[String]) {
    let ask = |arguments: &[&str]| git.run(folder, arguments, b"").unwrap_or_default();
    let listed = ask(&["remote", "-v"]);
    let remotes = Vec::from_iter(listed.lines().filter_map(|line| line.split_once('\t')));
    let is_named = |remote: &str| words.iter().any(|word| word == remote);
    let takes_all = !remotes.iter().any(|(remote, _)| is_named(remote)) || is_named("--all");
    let chosen = remotes.iter().filter(|(remote, _)| takes_all || is_named(remote));
    let mut addresses = Vec::from_iter(chosen.filter_map(|(_, rest)| rest.split(' ').next()).map(str::to_owned));

    let others = ask(&["config", "--get-regexp", r"^(http\.(.*\.)?proxy|lfs\.(push)?url|remote\..*\.lfs(push)?url)$"]);
    addresses.extend(others.lines().filter_map(|line| line.split_once(' ')).map(|(_, address)| with_scheme(address)));
    // After a remote's name come references, and after `submodule update` paths. Either can look like an address.
    let takes_paths =
        matches!(words, [first, rest @ ..] if first == "submodule" && rest.first().is_none_or(|it| it != "add"));
    let mut operands = words.iter().take_while(|word| !remotes.iter().any(|(remote, _)| word == remote));
    if let Some(word) = operands.find(|word| !takes_paths && !word.starts_with('-') && !git::is_local(word)) {
        addresses.extend([word.clone(), ask(&["ls-remote", "--get-url", word]).trim().to_owned()]);
    }
    allow(launch, git, addresses.iter().map(String::as_str));
}

/// The hosts that `gh` and `glab` are signed in to, and those that `words` link to.
pub fn allow_code_hosts(launch: &mut Launch, git: &Git, words: &[String]) {
    let settings = ["~/.config/gh/hosts.yml", "~/.config/glab-cli/config.yml"]
        .map(|path| fs::read_to_string(sayso::expand_tilde(path.as_ref())).unwrap_or_default());
    let headings = settings.iter().flat_map(|text| text.lines()).filter_map(|line| line.trim().strip_suffix(':'));
    for host in headings.filter(|host| host.contains('.')) {
        allow_server(launch, host, None);
        allow_server(launch, &format!("api.{host}"), None);
    }
    allow(launch, git, words.iter().map(String::as_str).filter(|word| word.starts_with("http")));
}

/// The registries in npm's settings and among `words`. A `package.json` could name any host.
pub fn allow_npm_registries(launch: &mut Launch, git: &Git, words: &[String]) {
    let files = [sayso::expand_tilde("~/.npmrc".as_ref()), launch.job.project.root.join(".npmrc")];
    let settings = files.map(|path| fs::read_to_string(path).unwrap_or_default());
    let mut addresses = Vec::new();
    for line in settings.iter().flat_map(|text| text.lines()).chain(words.iter().map(String::as_str)) {
        let value = line.split_once('=').map_or(line, |(_, value)| value).trim().trim_matches('"');
        match line.strip_prefix("//") {
            Some(signed_in) => addresses.push(with_scheme(signed_in)),
            None if value.starts_with("http") && !line.starts_with(['#', ';']) => addresses.push(value.to_owned()),
            None => {}
        }
    }
    allow(launch, git, addresses.iter().map(String::as_str));
}

/// Each port of this machine is another service. Elsewhere, one host serves git over both ssh and the web.
pub fn allow_server(launch: &mut Launch, host: &str, port: Option<u16>) {
    let reach = &mut launch.job.rights.reach;
    if ["localhost", "127.0.0.1", "[::1]"].contains(&host) {
        reach.extend(port.map(|port| format!("localhost:{port}")));
    } else if host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte)) {
        reach.push(host.to_lowercase());
        reach.extend_from_slice(errand::companions_of(host));
    }
}

pub fn server_of(url: &Url) -> Option<(String, Option<u16>)> {
    Some((url.host_str()?.to_lowercase(), url.port_or_known_default()))
}

fn with_scheme(address: &str) -> String {
    if address.contains("://") { address.to_owned() } else { format!("https://{address}") }
}

fn as_url(address: &str) -> Option<Url> {
    match address.contains("://") {
        true => Url::parse(address).ok(),
        false => Url::parse(&format!("ssh://{}", address.split_once(':')?.0)).ok(),
    }
}

/// Where the user's settings send ssh for `url`: to its real host, or to the first that it jumps through.
fn behind_ssh_alias(url: &Url, git: &Git) -> Option<(String, Option<u16>)> {
    let settings = ssh_settings(url, git)?;
    let value = |text: &str, key: &str| text.lines().find_map(|line| line.strip_prefix(key)).map(str::to_owned);
    let settings = match value(&settings, "proxyjump ") {
        Some(jumps) => ssh_settings(&Url::parse(&format!("ssh://{}", jumps.split(',').next()?)).ok()?, git)?,
        None => settings,
    };
    Some((value(&settings, "hostname ")?, value(&settings, "port ")?.parse().ok()))
}

fn ssh_settings(url: &Url, git: &Git) -> Option<String> {
    let mut ssh = Command::new("ssh");
    ssh.env("PATH", std::env::join_paths(&git.search_path).ok()?).current_dir("/").arg("-G");
    ssh.args(url.port().map(|port| format!("-p{port}"))).args(["--", url.host_str()?]);
    String::from_utf8(ssh.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?.stdout).ok()
}
