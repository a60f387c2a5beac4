//! Keeps web pages away from the gateway, also when their name has been made to point at it.

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use url::{Host, Url};

/// Whether a request with these headers is for this gateway, and from no foreign page.
///
/// A gateway that demands a token may go by any name, since a page has no token. `hosts` are the user's own names.
pub fn is_trusted(headers: &HeaderMap, hosts: &[String], demands_token: bool) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_listed =
        |url: &Url| hosts.iter().any(|host| url.host_str().is_some_and(|own| host.eq_ignore_ascii_case(own)));
    let Some(own) = text(HOST).and_then(|host| Url::parse(&format!("http://{host}")).ok()) else { return false };
    let origin_fits = text(ORIGIN).is_none_or(|origin| {
        Url::parse(origin)
            .is_ok_and(|origin| is_listed(&origin) || is_loopback(&origin) && origin.authority() == own.authority())
    });
    origin_fits && (demands_token || is_loopback(&own) || is_listed(&own))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
