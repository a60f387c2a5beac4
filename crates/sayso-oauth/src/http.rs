//! The HTTP client, and which addresses discovery may lead to.

use std::time::Duration;

use reqwest::{RequestBuilder, Response, StatusCode};
use sayso::http_client_builder;
use serde_json::Value;
use url::{Host, Url};

use crate::Error;
use crate::error::quoted;

const DEADLINE: Duration = Duration::from_secs(20);
const LARGEST_DOCUMENT: usize = 1 << 20;

/// A client from [`http_client_builder`]. Making one reads the system's certificates, so keep it.
pub fn http_client() -> Result<reqwest::Client, Error> {
    http_client_builder().build().map_err(Error::Client)
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Error> {
    request.timeout(DEADLINE).send().await.map_err(unreachable)
}

/// The status and the body, which is null unless it is JSON.
pub(crate) async fn fetch(request: RequestBuilder) -> Result<(StatusCode, Value), Error> {
    let mut response = send(request.header("accept", "application/json")).await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_DOCUMENT {
            return Err(Error::Protocol(format!("{} sent more than 1 MiB", response.url().authority())));
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

/// Posts to an endpoint of the issuer, and turns an OAuth error into ours.
pub(crate) async fn ask_issuer(request: RequestBuilder) -> Result<Value, Error> {
    let (status, body) = fetch(request).await?;
    let text = |key| body.get(key).and_then(Value::as_str);
    match text("error") {
        Some(code) => Err(Error::refused(code, text("error_description"))),
        None if status.is_success() => Ok(body),
        None => Err(Error::Protocol(format!("the issuer answered {status}"))),
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
    Error::Unreachable { host, source: error.without_url() }
}

/// Reads an address that the party at `named_by` gave. A remote party may not point at this machine or a private
/// address, and everything off this machine needs HTTPS. A name that resolves inward is stopped by its certificate.
pub(crate) fn follow(address: &str, named_by: &Url) -> Result<Url, Error> {
    let refuse = |why| Err(Error::Protocol(format!("refusing to use \"{}\": {why}", quoted(address))));
    let Ok(url) = Url::parse(address) else { return refuse("it is not a URL") };
    match (url.scheme(), place(&url)) {
        (_, here) if here < place(named_by) => refuse("a remote server may not point at a local or private address"),
        ("https", _) | ("http", Network::ThisMachine) => Ok(url),
        _ => refuse("it is not HTTPS"),
    }
}

/// A server's address as OAuth knows it. A query may hold a key.
pub(crate) fn without_query(server: &Url) -> String {
    format!("{}{}", server.origin().ascii_serialization(), server.path().trim_end_matches('/'))
}

/// Reads an address that the user gave.
pub(crate) fn configured(address: &str) -> Result<Url, Error> {
    let url = Url::parse(address).map_err(|error| Error::Settings(format!("{address} is not a URL: {error}")))?;
    follow(address, &url)
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Network {
    ThisMachine,
    Private,
    Internet,
}

pub(crate) fn place(url: &Url) -> Network {
    use std::net::IpAddr::{V4, V6};
    let address = match url.host() {
        Some(Host::Ipv4(address)) => V4(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        Some(Host::Domain(name)) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
            return Network::ThisMachine;
        }
        _ => return Network::Internet,
    };
    match address {
        _ if address.is_loopback() || address.is_unspecified() => Network::ThisMachine,
        V4(address) if address.is_private() || address.is_link_local() => Network::Private,
        V6(address) if address.is_unique_local() || address.is_unicast_link_local() => Network::Private,
        _ => Network::Internet,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discovery_never_leads_inward_or_to_plain_http() {
        let remote = Url::parse("https://mcp.example/mcp").unwrap();
        let local = Url::parse("http://127.0.0.1:3000/mcp").unwrap();
        for address in [
            "http://login.example/",
            "https://localhost./",
            "https://a.localhost/",
            "https://0x7f.1/",
            "https://[::ffff:10.0.0.1]/",
            "https://192.168.1.1/",
            "file:///etc/hosts",
            "javascript:alert(1)",
        ] {
            assert!(follow(address, &remote).is_err(), "{address}");
        }
        assert!(follow("https://login.example/", &remote).is_ok());
        assert!(follow("http://localhost:4000/", &local).is_ok());
        assert!(follow("http://login.example/", &local).is_err());
    }
}
