//! Where requests go, and which headers travel with them.

use std::str::FromStr;

use axum::http::{HeaderMap, HeaderName, header};
use url::Url;

use crate::Error;

/// The owner of a family of APIs, which is served under its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    Gemini,
}

impl Vendor {
    /// Every vendor.
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Gemini];

    /// The name in paths and options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
        }
    }

    /// The variable that the vendor's SDKs take their base URL from.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::Gemini => "GOOGLE_GEMINI_BASE_URL",
        }
    }

    /// The variables that LangChain and LiteLLM read, some of them in preference to the vendor's own.
    pub fn other_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"],
            Self::OpenAi => &["OPENAI_API_BASE"],
            Self::Gemini => &[],
        }
    }

    /// The base URL for the vendor's SDKs, of a proxy at `origin`.
    pub fn base_url(self, origin: &str) -> String {
        format!("{origin}/{}{}", self.name(), if self == Self::OpenAi { "/v1" } else { "" })
    }

    fn own_server(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com",
        }
    }
}

/// A server to use in place of a vendor's own, written `PROVIDER=URL`. The URL is what an SDK would be given.
#[derive(Clone, Debug)]
pub struct Upstream {
    vendor: Vendor,
    base: String,
}

impl FromStr for Upstream {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, url) = text.split_once('=').ok_or(Error::Upstream)?;
        let vendor = Vendor::ALL.into_iter().find(|vendor| name.trim().eq_ignore_ascii_case(vendor.name()));
        let is_base =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
        let (vendor, url) = vendor.zip(Url::parse(url).ok().filter(is_base)).ok_or(Error::Upstream)?;
        let version = if vendor == Vendor::OpenAi && url.path() == "/" { "/v1" } else { "" };
        Ok(Self { vendor, base: [url.as_str().trim_end_matches('/'), version].concat() })
    }
}

/// The URL for `path`, which follows the vendor's name. Of several upstreams for one vendor, the last counts.
pub(crate) fn address(upstreams: &[Upstream], vendor: Vendor, path: &str, query: Option<&str>) -> String {
    let base = upstreams.iter().rfind(|own| own.vendor == vendor).map_or(vendor.own_server(), |own| &own.base);
    let has_version = path.starts_with("/v1/") && (vendor == Vendor::OpenAi || base.ends_with("/v1"));
    let path = path.strip_prefix("/v1").filter(|_| has_version).unwrap_or(path);
    // Some libraries take the version for part of Anthropic's base URL.
    let lacks_version = vendor == Vendor::Anthropic && path.starts_with("/messages") && !base.ends_with("/v1");
    let version = if lacks_version { "/v1" } else { "" };
    [base, version, path, query.map_or("", |_| "?"), query.unwrap_or_default()].concat()
}

/// `headers` without those that concern one connection, or sayso alone.
pub(crate) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let stays_here = |name: &HeaderName| {
        [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::TE, header::TRAILER, header::EXPECT]
            .contains(name)
            || matches!(name.as_str(), "keep-alive" | "upgrade" | "http2-settings" | "alt-svc")
            || ["proxy-", "x-sayso-"].iter().any(|prefix| name.as_str().starts_with(prefix))
    };
    headers.iter().filter(|(name, _)| !stays_here(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_there_once_however_either_side_writes_it() {
        for (upstream, path, expected) in [
            ("openai=http://localhost:1", "/v1/models", "http://localhost:1/v1/models"),
            ("OpenAI=http://localhost:1/v1/", "/models", "http://localhost:1/v1/models"),
            ("openai=http://localhost:1/v1beta/openai", "/v1/models", "http://localhost:1/v1beta/openai/models"),
            ("anthropic=http://localhost:1/llm", "/v1/models", "http://localhost:1/llm/v1/models"),
            ("anthropic=http://localhost:1", "/messages", "http://localhost:1/v1/messages"),
            ("anthropic=http://localhost:1/v1", "/v1/models", "http://localhost:1/v1/models"),
        ] {
            let upstream: Upstream = upstream.parse().unwrap();
            assert_eq!(address(std::slice::from_ref(&upstream), upstream.vendor, path, None), expected);
        }
        assert!("openai=localhost:1".parse::<Upstream>().is_err());
    }
}
