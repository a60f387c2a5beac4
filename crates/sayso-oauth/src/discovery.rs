//! From a server's URL to its issuer's endpoints (RFC 9728, RFC 8414 and OpenID Connect Discovery).

use std::collections::HashMap;

use regex::Regex;
use reqwest::header::HeaderMap;
use reqwest::{Client, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::Error;
use crate::error::quoted;
use crate::http::{fetch, follow, send, without_query};

pub(crate) const RESOURCE_METADATA: &str = "oauth-protected-resource";

/// What a server says about the tokens that it takes.
#[derive(Deserialize)]
pub(crate) struct Resource {
    pub resource: String,
    pub authorization_servers: Vec<String>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    /// It demands a token and describes nothing, as revision 2025-03-26 allows.
    #[serde(skip)]
    pub is_undescribed: bool,
}

/// What an issuer says about itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Issuer {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub userinfo_endpoint: Option<String>,
    pub jwks_uri: Option<String>,
    pub scopes_supported: Vec<String>,
    pub grant_types_supported: Vec<String>,
    pub code_challenge_methods_supported: Vec<String>,
    pub token_endpoint_auth_methods_supported: Vec<String>,
    pub authorization_response_iss_parameter_supported: bool,
}

impl Resource {
    pub async fn discover(http: &Client, server: &Url) -> Result<Self, Error> {
        let probe = http.post(server.clone()).header("accept", "application/json, text/event-stream");
        let response = send(probe.json(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"}))).await?;
        let challenge = challenge(response.headers())?;

        let places = match challenge.get("resource_metadata") {
            Some(address) => vec![follow(address, server)?],
            None => {
                vec![well_known(server, RESOURCE_METADATA, server.path()), well_known(server, RESOURCE_METADATA, "")]
            }
        };
        // Under revision 2025-03-26 a server has no such document, and is its own issuer.
        let mut found = first_document(http, places).await?.unwrap_or_else(|| Self {
            resource: without_query(server),
            authorization_servers: vec![server.origin().ascii_serialization()],
            scopes_supported: Vec::new(),
            is_undescribed: response.status() == StatusCode::UNAUTHORIZED,
        });
        if !covers(&found.resource, server) {
            let resource = quoted(&found.resource);
            return Err(Error::Protocol(format!("the server asks for a token that is meant for another: {resource}")));
        }
        if let Some(scope) = challenge.get("scope") {
            found.scopes_supported = scope.split_whitespace().map(str::to_owned).collect();
        }
        Ok(found)
    }
}

impl Issuer {
    /// The endpoints that revision 2025-03-26 prescribes for a server with no metadata.
    pub fn by_convention(origin: &str) -> Self {
        Self {
            issuer: origin.to_owned(),
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            code_challenge_methods_supported: vec!["S256".into()],
            ..Self::default()
        }
    }

    /// The metadata of the issuer called `name`, which is at `url`. None if it publishes none.
    pub async fn discover(http: &Client, name: &str, url: &Url) -> Result<Option<Self>, Error> {
        let inserted = |document| well_known(url, document, url.path());
        let places = vec![inserted("oauth-authorization-server"), inserted("openid-configuration"), openid_place(url)];
        Self::first_of(http, name, url, places).await
    }

    /// Its OpenID metadata, which alone is sure to name what a sign-in needs.
    pub async fn discover_openid(http: &Client, name: &str, url: &Url) -> Result<Option<Self>, Error> {
        Self::first_of(http, name, url, vec![openid_place(url)]).await
    }

    /// Whether a client's secret goes in the form, and not in a header.
    pub fn wants_secret_posted(&self) -> bool {
        let offers = |method| self.token_endpoint_auth_methods_supported.iter().any(|offered| offered == method);
        offers("client_secret_post") && !offers("client_secret_basic")
    }

    async fn first_of(http: &Client, name: &str, url: &Url, places: Vec<Url>) -> Result<Option<Self>, Error> {
        let Some(found) = first_document::<Self>(http, places).await? else { return Ok(None) };
        // With and without its final slash, an issuer has the same metadata URL.
        if found.issuer.trim_end_matches('/') != name.trim_end_matches('/') {
            let other = quoted(&found.issuer);
            return Err(Error::Protocol(format!("the metadata of {url} names another issuer: {other}")));
        }
        Ok(Some(found))
    }
}

fn openid_place(issuer: &Url) -> Url {
    let mut url = issuer.clone();
    url.set_path(&format!("{}/.well-known/openid-configuration", issuer.path().trim_end_matches('/')));
    url
}

pub(crate) fn well_known(origin: &Url, document: &str, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(&format!("/.well-known/{document}{}", path.trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    url
}

async fn first_document<T: DeserializeOwned>(http: &Client, mut places: Vec<Url>) -> Result<Option<T>, Error> {
    places.dedup();
    for url in places {
        let (status, mut body) = fetch(http.get(url.clone())).await?;
        if let Some(fields) = body.as_object_mut().filter(|_| status.is_success()) {
            fields.retain(|_, value| !value.is_null());
            let malformed =
                |error: serde_json::Error| Error::Protocol(format!("{url}: {}", quoted(&error.to_string())));
            return serde_json::from_value(body).map_err(malformed);
        }
    }
    Ok(None)
}

/// Whether `resource` names `server` or a part of its site that holds it.
fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|url| url.origin() == server.origin() && folder(server).starts_with(&folder(&url)))
}

/// The `name=value` pairs of the `WWW-Authenticate` headers.
pub(crate) fn challenge(headers: &HeaderMap) -> Result<HashMap<String, String>, Error> {
    let lines: Vec<_> = headers.get_all("www-authenticate").iter().filter_map(|line| line.to_str().ok()).collect();
    parameters(&lines.join(", "))
}

fn parameters(challenge: &str) -> Result<HashMap<String, String>, Error> {
    let pair = Regex::new(r#"([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))"#).map_err(Error::system)?;
    let pairs = pair.captures_iter(challenge).map(|found| found.extract());
    Ok(pairs.map(|(_, [name, value])| (name.to_ascii_lowercase(), value.replace('\\', ""))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_read_with_its_quoting() {
        let found = parameters(r#"Bearer error_description="no \"scope=x\", sorry", Scope="a b",realm=mcp"#).unwrap();
        assert_eq!((found["scope"].as_str(), found["realm"].as_str()), ("a b", "mcp"));
    }

    #[test]
    fn a_server_may_only_name_itself_as_the_resource() {
        let server = Url::parse("https://mcp.example/team/mcp?x=1").unwrap();
        assert!(covers("https://MCP.example", &server) && covers("https://mcp.example/team/mcp/", &server));
        assert!(!covers("https://mcp.example/tea", &server) && !covers("https://bank.example/team/mcp", &server));
    }
}
