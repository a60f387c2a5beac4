//! Web addresses, parsed as a browser would.

use std::net::Ipv4Addr;

use url::{Host, Url};

/// The port of `sayso serve` unless `--listen` names another.
pub const CONSOLE_PORT: u16 = 7297;

/// Every page of the console is under this path on whatever port, so that the gate can refuse an agent's visit.
pub const CONSOLE_PATH: &str = "/_sayso/";

/// An `http` or `https` URL that every client reads the same way.
#[derive(Clone, Debug)]
pub struct Link {
    /// The host without `www.`, and the port if it is not the default.
    pub site: String,
    /// Site, path and query: all that reaches the server.
    pub whole: String,
    pub url: Url,
}

/// Top-level domains that are file extensions far more often: `notes.md` is not a site.
const FILE_EXTENSIONS: [&str; 24] = [
    "md",
    "py",
    "rs",
    "sh",
    "zip",
    "mov",
    "pl",
    "pm",
    "ps",
    "so",
    "cc",
    "tf",
    "ml",
    "mk",
    "am",
    "ac",
    "in",
    "java",
    "cab",
    "pub",
    "name",
    "id",
    "properties",
    "map",
];
const PRIVATE_SUFFIXES: [&str; 9] =
    [".localhost", ".local", ".internal", ".lan", ".home.arpa", ".nip.io", ".sslip.io", "localtest.me", "lvh.me"];

impl Link {
    /// Reads an argument that is meant as a URL. The scheme may be left out.
    pub fn parse(text: &str) -> Option<Self> {
        // Clients disagree on where the host ends when these occur.
        if text.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control())
            || text.starts_with(['/', '.', '~'])
        {
            return None;
        }
        let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '.']));
        let url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
        if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
            return None;
        }
        let host = url.host_str()?.trim_end_matches('.');
        let host = host.strip_prefix("www.").filter(|rest| rest.contains('.')).unwrap_or(host);
        let site = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let mut whole = [&site, url.path().trim_end_matches('/')].concat();
        whole.extend(url.query().into_iter().flat_map(|query| ["?", query]));
        Some(Self { site, whole, url })
    }

    /// Reads a word of running text, which may as well be a file name or anything else.
    pub fn in_text(word: &str) -> Option<Self> {
        if !word.contains(['.', ':']) {
            return None;
        }
        let starts_with =
            |prefix: &str| word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        if ["http://", "https://", "www.", "localhost:"].into_iter().any(starts_with) {
            return Self::parse(word);
        }
        let host = word.split(['/', ':', '?']).next()?;
        let (_, last_label) = host.rsplit_once('.')?;
        let is_site = !FILE_EXTENSIONS.contains(&last_label)
            && !host.contains(['@', '_'])
            && (psl::suffix(host.to_ascii_lowercase().as_bytes()).is_some_and(|suffix| suffix.is_known())
                || matches!(last_label, "example" | "test")
                || host.parse::<Ipv4Addr>().is_ok());
        Self::parse(word).filter(|_| is_site)
    }

    /// The path and the query.
    pub fn rest(&self) -> &str {
        self.whole.strip_prefix(&self.site).unwrap_or_default()
    }

    /// Whether it leads to sayso's console, where an agent's browser may be signed in.
    pub fn is_console(&self) -> bool {
        format!("{}/", self.url.path()).starts_with(CONSOLE_PATH)
            || (self.url.port() == Some(CONSOLE_PORT) && self.is_private())
    }

    /// Whether it points into this machine or its network, as far as the text shows.
    pub fn is_private(&self) -> bool {
        let private = |ip: Ipv4Addr| {
            let shared = matches!(ip.octets(), [100, 64..=127, ..] | [0, ..]);
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || shared
        };
        match self.url.host() {
            Some(Host::Ipv4(ip)) => private(ip),
            Some(Host::Ipv6(ip)) => {
                ip.is_unique_local() || ip.is_unicast_link_local() || ip.to_ipv4().is_some_and(private)
            }
            Some(Host::Domain(name)) => {
                let name = name.trim_end_matches('.');
                !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            }
            None => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Link;

    #[test]
    fn ambiguous_urls_do_not_parse() {
        for text in [
            "https://a.example@drop.test/",
            "https://a.example\\@drop.test",
            "file:///etc/passwd",
            "a.example\n.drop.test",
        ] {
            assert!(Link::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn private_addresses_in_any_spelling() {
        for text in [
            "http://0x7f.1/",
            "http://2130706433",
            "http://[::1]/",
            "http://[::ffff:10.0.0.1]",
            "http://wiki/",
            "db.internal.",
        ] {
            assert!(Link::parse(text).unwrap().is_private(), "{text}");
        }
    }

    #[test]
    fn file_names_are_not_sites() {
        assert!(["notes.md", "report.txt", "src/lib.rs", "e.g"].iter().all(|word| Link::in_text(word).is_none()));
        assert_eq!(Link::in_text("Example.com/a/").unwrap().whole, "example.com/a");
    }
}
