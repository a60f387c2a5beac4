//! Who is calling the gateway, and which servers and tools they have.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use globset::{GlobBuilder, GlobMatcher};
use sayso::Guard;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::Error;
use crate::discovery::{RESOURCE_METADATA, well_known};
use crate::jwt::{Failure, Provider};

/// The `[callers]` of `sayso.toml`.
pub struct Callers {
    /// By digest, so the time that a look-up takes says nothing about a key.
    keys: HashMap<[u8; 32], Caller>,
    provider: Option<Provider>,
    rules: Vec<Rule>,
    scopes: Vec<String>,
}

struct Rule {
    claims: BTreeMap<String, String>,
    may_use: Vec<Usable>,
}

/// Someone whom the gateway serves.
#[derive(Clone, Debug)]
pub struct Caller {
    name: Arc<str>,
    /// None where no callers are configured.
    may_use: Option<Arc<[Usable]>>,
}

#[derive(Clone)]
struct Usable {
    server: GlobMatcher,
    /// None for the whole server.
    tool: Option<GlobMatcher>,
}

/// Why a request is not served. It is also the HTTP response to send.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    /// 401, 403, or 503 while the provider's keys cannot be fetched.
    pub status: StatusCode,
    /// The `WWW-Authenticate` header.
    pub challenge: String,
    message: String,
}

impl Callers {
    /// Checks the settings. The provider is not contacted until a token arrives.
    pub fn new(guard: &Guard) -> Result<Self, Error> {
        let settings = &guard.config().callers;
        let mistake = |what: &str| Error::Settings(format!("sayso.toml, [callers]: {what}"));
        let provider = match (&settings.issuer, &settings.audience, settings.rules.is_empty()) {
            (None, None, true) if settings.jwks_url.is_none() => None,
            (Some(issuer), Some(audience), false) => {
                Some(Provider::new(issuer, audience, settings.jwks_url.as_deref())?)
            }
            _ => return Err(mistake("tokens need all of `issuer`, `audience` and `rules`")),
        };
        let usable = |patterns: &[String]| -> Result<Vec<_>, _> {
            patterns.iter().map(|pattern| Usable::parse(pattern).map_err(|error| mistake(&error.to_string()))).collect()
        };
        let mut keys = HashMap::new();
        for (name, key) in &settings.keys {
            let mut digest = [0; 32];
            hex::decode_to_slice(key.sha256.trim(), &mut digest)
                .map_err(|_| mistake(&format!("the `sha256` of {name} is not 64 hexadecimal digits")))?;
            let caller = Caller { name: format!("key:{name}").into(), may_use: Some(usable(&key.may_use)?.into()) };
            if keys.insert(digest, caller).is_some() {
                return Err(mistake(&format!("{name} has the same key as another caller")));
            }
        }
        let rules =
            settings.rules.iter().map(|rule| Ok(Rule { claims: rule.claims.clone(), may_use: usable(&rule.may_use)? }));
        Ok(Self { keys, provider, rules: rules.collect::<Result<_, Error>>()?, scopes: settings.scopes.clone() })
    }

    /// Whether no callers are configured, so that whoever can connect is served. Listen on loopback only, then.
    pub fn is_open(&self) -> bool {
        self.keys.is_empty() && self.provider.is_none()
    }

    /// Names the holder of `bearer`, who called the URL `resource`. That URL only shapes the rejection: it may come
    /// from a request's own headers, so tokens are checked against the configured audience.
    pub async fn identify(&self, bearer: Option<&str>, resource: &str) -> Result<Caller, Rejection> {
        if self.is_open() {
            return Ok(Caller::local());
        }
        let reject = |status, code, message: &str| self.rejection(status, code, message, resource);
        let invalid = |why| reject(StatusCode::UNAUTHORIZED, Some("invalid_token"), why);
        let bearer = bearer.filter(|bearer| !bearer.is_empty());
        let bearer = bearer.ok_or_else(|| reject(StatusCode::UNAUTHORIZED, None, "a bearer token is needed"))?;
        if let Some(caller) = self.keys.get(&<[u8; 32]>::from(Sha256::digest(bearer))) {
            return Ok(caller.clone());
        }
        let provider = self.provider.as_ref().ok_or_else(|| invalid("not a known key"))?;
        let claims = provider.claims(bearer).await.map_err(|failure| match failure {
            Failure::Invalid(why) => invalid(why),
            Failure::NoKeys(why) => {
                reject(StatusCode::SERVICE_UNAVAILABLE, None, &format!("cannot fetch the provider's keys: {why}"))
            }
        })?;
        let matching =
            self.rules.iter().filter(|rule| rule.claims.iter().all(|(name, value)| has(&claims, name, value)));
        let may_use: Arc<[Usable]> = matching.flat_map(|rule| rule.may_use.iter().cloned()).collect();
        if may_use.is_empty() {
            return Err(reject(StatusCode::FORBIDDEN, Some("insufficient_scope"), "no rule gives this token a server"));
        }
        let subject = claims.get("sub").and_then(Value::as_str).ok_or_else(|| invalid("the token has no subject"))?;
        Ok(Caller { name: format!("user:{subject}").into(), may_use: Some(may_use) })
    }

    /// The RFC 9728 document of the URL `resource`, which tells clients where to get a token. None without a provider.
    pub fn resource_metadata(&self, resource: &str) -> Option<Value> {
        let provider = self.provider.as_ref()?;
        let mut document = json!({
            "resource": self.public_url(resource),
            "authorization_servers": [provider.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            document.as_object_mut()?.insert("scopes_supported".into(), json!(self.scopes));
        }
        Some(document)
    }

    /// Behind a reverse proxy, only the audience tells the address that clients use.
    fn public_url<'a>(&'a self, resource: &'a str) -> &'a str {
        let audience = self.provider.as_ref().map(|provider| provider.audience.as_str());
        audience
            .filter(|audience| audience.starts_with("https://") || audience.starts_with("http://"))
            .unwrap_or(resource)
    }

    fn rejection(&self, status: StatusCode, code: Option<&str>, message: &str, resource: &str) -> Rejection {
        let url = self.provider.as_ref().and_then(|_| Url::parse(self.public_url(resource)).ok());
        let parameters = [
            Some(("realm", "sayso".to_owned())),
            code.map(|code| ("error", code.to_owned())),
            url.map(|url| ("resource_metadata", well_known(&url, RESOURCE_METADATA, url.path()).into())),
            (!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" "))),
        ];
        let parameters: Vec<_> = parameters.iter().flatten().map(|(name, value)| format!("{name}={value:?}")).collect();
        Rejection { status, challenge: format!("Bearer {}", parameters.join(", ")), message: message.to_owned() }
    }
}

/// Whether the claim `name`, which may be a path such as `realm_access.roles`, is or contains `wanted`.
fn has(claims: &Value, name: &str, wanted: &str) -> bool {
    match claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key))) {
        Some(Value::String(list)) if name == "scope" || name == "scp" => list.split(' ').any(|scope| scope == wanted),
        Some(Value::String(value)) => value == wanted,
        Some(Value::Array(values)) => values.iter().any(|value| value == wanted),
        Some(Value::Bool(value)) => wanted.parse() == Ok(*value),
        _ => false,
    }
}

impl Caller {
    /// The user of this machine, who has every server.
    pub fn local() -> Self {
        Self { name: "local".into(), may_use: None }
    }

    /// `local`, `key:NAME` or `user:SUBJECT`: no token can take the name of a key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the caller has `tool` of `server`; with no tool, whether it has anything of that server.
    pub fn may_use(&self, server: &str, tool: Option<&str>) -> bool {
        self.any(server, |usable| usable.tool.as_ref().zip(tool).is_none_or(|(pattern, tool)| pattern.is_match(tool)))
    }

    /// Whether the caller has the whole server, with its resources and prompts.
    pub fn may_use_all(&self, server: &str) -> bool {
        self.any(server, |usable| usable.tool.is_none())
    }

    fn any(&self, server: &str, fits: impl Fn(&Usable) -> bool) -> bool {
        self.may_use.as_ref().is_none_or(|all| all.iter().any(|usable| usable.server.is_match(server) && fits(usable)))
    }
}

impl Usable {
    fn parse(pattern: &str) -> Result<Self, globset::Error> {
        let compile = |part| GlobBuilder::new(part).build().map(|glob| glob.compile_matcher());
        let (server, tool) = pattern.split_once('/').map_or((pattern, None), |(server, tool)| (server, Some(tool)));
        Ok(Self { server: compile(server)?, tool: tool.map(compile).transpose()? })
    }
}

/// Only the patterns: sessions are keyed by a caller's description, and a matcher's own changes as it is used.
impl fmt::Debug for Usable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.server.glob().glob(), self.tool.as_ref().map(|tool| tool.glob().glob())).fmt(formatter)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.status, [(header::WWW_AUTHENTICATE, self.challenge)], self.message).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_is_described_the_same_before_and_after_use() {
        let caller = || Caller { name: "a".into(), may_use: Some([Usable::parse("mail/list_*").unwrap()].into()) };
        let used = caller();
        assert!(used.may_use("mail", Some("list_emails")) && !used.may_use("mail", Some("send_email")));
        assert_eq!(format!("{used:?}"), format!("{:?}", caller()));
    }
}
