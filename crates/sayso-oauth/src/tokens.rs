//! Requests to the token endpoint.

use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::discovery::Issuer;
use crate::http::ask_issuer;

pub(crate) const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

/// A token is replaced this many seconds before it expires, so that none expires on its way.
const MARGIN: u64 = 30;

/// sayso as one issuer knows it, asking for tokens to one resource.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Client {
    pub issuer: Issuer,
    pub resource: String,
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes in the form, and not in a header.
    pub posts_secret: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub scope: Option<String>,
    /// In seconds since 1970. None if the issuer did not say.
    stale_at: Option<u64>,
}

impl Tokens {
    pub fn is_fresh(&self) -> bool {
        self.stale_at.is_none_or(|stale_at| now() < stale_at)
    }

    fn read(reply: &Value) -> Result<Self, Error> {
        let text = |key| reply.get(key).and_then(Value::as_str).map(str::to_owned);
        let is_bearer = text("token_type").is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        let access = text("access_token").filter(|_| is_bearer);
        let lifetime = reply.get("expires_in").and_then(|it| it.as_u64().or_else(|| it.as_str()?.parse().ok()));
        Ok(Self {
            access: access.ok_or_else(|| Error::Protocol("the issuer's reply has no bearer token".into()))?,
            refresh: text("refresh_token"),
            scope: text("scope"),
            stale_at: lifetime.map(|seconds| now().saturating_add(seconds - MARGIN.min(seconds.div_ceil(2)))),
        })
    }
}

impl Client {
    pub async fn redeem(&self, http: &reqwest::Client, code: &str, verifier: &str, uri: &str) -> Result<Tokens, Error> {
        self.grant(http, "authorization_code", &[("code", code), ("code_verifier", verifier), ("redirect_uri", uri)])
            .await
    }

    pub async fn refresh(&self, http: &reqwest::Client, refresh_token: &str) -> Result<Tokens, Error> {
        self.grant(http, "refresh_token", &[("refresh_token", refresh_token)]).await
    }

    /// Trades `token` for one with only `scope` (RFC 8693).
    pub async fn exchange(&self, http: &reqwest::Client, token: &str, scope: &str) -> Result<Tokens, Error> {
        let types = [("subject_token_type", ACCESS_TOKEN), ("requested_token_type", ACCESS_TOKEN)];
        self.grant(http, TOKEN_EXCHANGE, &[[("subject_token", token), ("scope", scope)], types].concat()).await
    }

    /// Ends the tokens at the issuer (RFC 7009). False if it offers no way to.
    pub async fn revoke(&self, http: &reqwest::Client, tokens: &Tokens) -> Result<bool, Error> {
        let Some(endpoint) = &self.issuer.revocation_endpoint else { return Ok(false) };
        self.post(http, endpoint, vec![("token", tokens.refresh.as_ref().unwrap_or(&tokens.access))]).await?;
        Ok(true)
    }

    async fn grant(&self, http: &reqwest::Client, kind: &str, fields: &[(&str, &str)]) -> Result<Tokens, Error> {
        let form = [&[("grant_type", kind), ("resource", &self.resource)], fields].concat();
        Tokens::read(&self.post(http, &self.issuer.token_endpoint, form).await?)
    }

    pub async fn post<'a>(
        &'a self,
        http: &reqwest::Client,
        url: &str,
        mut form: Vec<(&str, &'a str)>,
    ) -> Result<Value, Error> {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
        let mut request = http.post(url);
        match &self.secret {
            Some(secret) if self.posts_secret => form.extend([("client_id", &*self.id), ("client_secret", secret)]),
            Some(secret) => {
                let encoded = |text| utf8_percent_encode(text, RESERVED);
                request = request.basic_auth(encoded(&self.id), Some(encoded(secret)));
            }
            None => form.push(("client_id", &self.id)),
        }
        ask_issuer(request.form(&form)).await
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
