//! Tells who is calling the gateway, from a key or a token.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use sayso::config::{CallerSettings, TenantName};
use sayso::{Config, Guard};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::Error;
use crate::caller::{Caller, Usable};
use crate::discovery::{RESOURCE_METADATA, well_known};
use crate::jwt::{Failure, Provider};

const CHECK_AGAIN_EVERY: Duration = Duration::from_secs(3);

/// The `[callers]` of `sayso.toml`, as last loaded.
pub struct Callers {
    guard: Guard,
    /// The settings last seen, and the last callers that were usable.
    current: Mutex<(Arc<Config>, Arc<Known>)>,
}

struct Known {
    /// By digest, so the time that a look-up takes says nothing about a key.
    keys: HashMap<[u8; 32], Caller>,
    provider: Option<Arc<Provider>>,
    rules: Vec<Rule>,
    scopes: Vec<String>,
}

struct Rule {
    claims: BTreeMap<String, String>,
    may_use: Vec<Usable>,
    tenant: TenantName,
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
        let config = guard.config();
        let known = Arc::new(Known::new(&config.callers)?);
        Ok(Self { guard: guard.clone(), current: Mutex::new((config, known)) })
    }

    /// Checks settings that are to replace `old` while serving. A server that has callers may be listening beyond
    /// loopback, so it never goes over to serving everyone.
    pub fn check_change(old: &CallerSettings, new: &CallerSettings) -> Result<(), Error> {
        Known::new(old)?.successor(new).map(drop)
    }

    /// Whether no callers are configured, so that whoever can connect is served. Listen on loopback only, then.
    pub fn is_open(&self) -> bool {
        self.known().is_open()
    }

    /// Names the holder of `bearer`, who called the URL `resource`. That URL only shapes the rejection: it may come
    /// from a request's own headers, so tokens are checked against the configured audience.
    pub async fn identify(&self, bearer: Option<&str>, resource: &str) -> Result<Caller, Rejection> {
        self.known().identify(bearer, resource).await
    }

    /// Waits until `bearer` no longer stands for `caller`: it has expired, or a reload has changed what it may use.
    pub async fn lapse(&self, bearer: Option<&str>, caller: &Caller) {
        loop {
            tokio::time::sleep(CHECK_AGAIN_EVERY).await;
            if !self.identify(bearer, "").await.is_ok_and(|now| now == *caller) {
                return;
            }
        }
    }

    /// The RFC 9728 document of the URL `resource`, which tells clients where to get a token. None without a provider.
    pub fn resource_metadata(&self, resource: &str) -> Option<Value> {
        self.known().resource_metadata(resource)
    }

    fn known(&self) -> Arc<Known> {
        let (config, mut current) = (self.guard.config(), self.current.lock().unwrap_or_else(PoisonError::into_inner));
        if !Arc::ptr_eq(&config, &current.0) {
            let known = current.1.successor(&config.callers).map_or_else(|_| current.1.clone(), Arc::new);
            *current = (config, known);
        }
        current.1.clone()
    }
}

impl Known {
    fn successor(&self, settings: &CallerSettings) -> Result<Self, Error> {
        let opened = || Error::Settings("sayso.toml, [callers]: removing the last caller takes a restart".into());
        Some(Self::new(settings)?).filter(|new| self.is_open() || !new.is_open()).ok_or_else(opened)
    }

    fn new(settings: &CallerSettings) -> Result<Self, Error> {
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
            let caller = Caller {
                name: format!("key:{name}").into(),
                tenant: key.tenant.clone(),
                may_use: Some(usable(&key.may_use)?.into()),
            };
            if keys.insert(digest, caller).is_some() {
                return Err(mistake(&format!("{name} has the same key as another caller")));
            }
        }
        let rules = settings.rules.iter().map(|rule| {
            Ok(Rule { claims: rule.claims.clone(), may_use: usable(&rule.may_use)?, tenant: rule.tenant.clone() })
        });
        Ok(Self { keys, provider, rules: rules.collect::<Result<_, Error>>()?, scopes: settings.scopes.clone() })
    }

    fn is_open(&self) -> bool {
        self.keys.is_empty() && self.provider.is_none()
    }

    async fn identify(&self, bearer: Option<&str>, resource: &str) -> Result<Caller, Rejection> {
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
        let matching: Vec<_> = self
            .rules
            .iter()
            .filter(|rule| rule.claims.iter().all(|(name, value)| has(&claims, name, value)))
            .collect();
        let may_use: Arc<[Usable]> = matching.iter().flat_map(|rule| rule.may_use.iter().cloned()).collect();
        let forbidden = |why| reject(StatusCode::FORBIDDEN, Some("insufficient_scope"), why);
        let first = matching.first().filter(|_| !may_use.is_empty());
        let tenant = first.ok_or_else(|| forbidden("no rule gives this token a server"))?.tenant.clone();
        if matching.iter().any(|rule| rule.tenant != tenant) {
            return Err(forbidden("the rules give this token more than one tenant"));
        }
        let subject = claims.get("sub").and_then(Value::as_str).ok_or_else(|| invalid("the token has no subject"))?;
        Ok(Caller { name: format!("user:{subject}").into(), tenant, may_use: Some(may_use) })
    }

    fn resource_metadata(&self, resource: &str) -> Option<Value> {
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
pub(crate) fn has(claims: &Value, name: &str, wanted: &str) -> bool {
    match claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key))) {
        Some(Value::String(list)) if name == "scope" || name == "scp" => list.split(' ').any(|scope| scope == wanted),
        Some(Value::String(value)) => value == wanted,
        Some(Value::Array(values)) => values.iter().any(|value| value == wanted),
        Some(Value::Bool(value)) => wanted.parse() == Ok(*value),
        _ => false,
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.status, [(header::WWW_AUTHENTICATE, self.challenge)], self.message).into_response()
    }
}
