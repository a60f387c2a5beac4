//! Checks tokens against the identity provider's published keys.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use crate::discovery::Issuer;
use crate::http::{configured, fetch, follow};
use crate::{Error, http_client};

/// How long a key that the provider has withdrawn may still be believed.
const KEYS_LAST: Duration = Duration::from_secs(600);
/// Anyone can name an unknown key, so the provider is asked no more often than this.
const BETWEEN_FETCHES: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 30;

pub(crate) struct Provider {
    pub issuer: String,
    pub audience: String,
    url: Url,
    jwks_url: Option<Url>,
    http: reqwest::Client,
    keys: RwLock<Option<(Instant, Arc<[Key]>)>>,
    /// When it ended, and why it failed if it did.
    last_attempt: Arc<Mutex<Option<(Instant, String)>>>,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
}

pub(crate) enum Failure {
    Invalid(&'static str),
    NoKeys(String),
}

impl Provider {
    pub fn new(issuer: &str, audience: &str, jwks_url: Option<&str>) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            issuer: issuer.to_owned(),
            audience: audience.to_owned(),
            url: configured(issuer)?,
            jwks_url: jwks_url.map(configured).transpose()?,
            http: http_client()?,
            keys: RwLock::default(),
            last_attempt: Arc::default(),
        }))
    }

    /// The claims of a token that this provider signed for this gateway.
    pub async fn claims(self: &Arc<Self>, token: &str) -> Result<Value, Failure> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Failure::Invalid("not a known key or a JWT"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;

        for key in self.keys_for(&header).await?.iter().filter(|key| key.fits(&header)) {
            let why = match jsonwebtoken::decode(token, &key.key, &validation).map_err(|error| error.into_kind()) {
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => "the token has expired",
                Err(ErrorKind::ImmatureSignature) => "the token is not valid yet",
                Err(ErrorKind::InvalidAudience) => "the token is meant for another audience",
                Err(ErrorKind::InvalidIssuer) => "the token is from another issuer",
                Err(ErrorKind::MissingRequiredClaim(_)) => "the token lacks iss, aud, exp or sub",
                Err(_) => continue,
            };
            return Err(Failure::Invalid(why));
        }
        Err(Failure::Invalid("the identity provider did not sign this token"))
    }

    async fn keys_for(self: &Arc<Self>, header: &Header) -> Result<Arc<[Key]>, Failure> {
        if let Some(keys) = self.known_keys().filter(|keys| keys.iter().any(|key| key.fits(header))) {
            return Ok(keys);
        }
        let mut last_attempt = self.last_attempt.clone().lock_owned().await;
        if last_attempt.as_ref().is_none_or(|(then, _)| then.elapsed() > BETWEEN_FETCHES) {
            let this = self.clone();
            // A task of its own, so that an attempt counts even if its client hangs up.
            let attempt = tokio::spawn(async move {
                let keep =
                    |keys| *this.keys.write().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), keys));
                let failure = this.fetch_keys().await.map(keep).err();
                *last_attempt = Some((Instant::now(), failure.map(|error| error.to_string()).unwrap_or_default()));
                last_attempt
            });
            last_attempt = attempt.await.map_err(|error| Failure::NoKeys(error.to_string()))?;
        }
        self.known_keys().ok_or_else(|| Failure::NoKeys(last_attempt.clone().map(|(_, why)| why).unwrap_or_default()))
    }

    fn known_keys(&self) -> Option<Arc<[Key]>> {
        let (fetched, keys) = self.keys.read().unwrap_or_else(PoisonError::into_inner).clone()?;
        (fetched.elapsed() < KEYS_LAST).then_some(keys)
    }

    async fn fetch_keys(&self) -> Result<Arc<[Key]>, Error> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => {
                let issuer = Issuer::discover(&self.http, &self.issuer, &self.url).await?;
                let missing = || Error::Settings("the provider publishes no jwks_uri; set callers.jwks_url".into());
                follow(&issuer.and_then(|issuer| issuer.jwks_uri).ok_or_else(missing)?, &self.url)?
            }
        };
        let (status, set) = fetch(self.http.get(url.clone())).await?;
        let keys = set.get("keys").and_then(Value::as_array).filter(|_| status.is_success());
        let keys = keys.ok_or_else(|| Error::Protocol(format!("{url} is not a key set ({status})")))?;
        Ok(keys.iter().filter_map(Key::read).collect())
    }
}

impl Key {
    /// None for a key of an unknown kind, one for encryption, and a shared one, with which any reader could sign.
    fn read(published: &Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(published.clone()).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let signs = jwk.common.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature);
        signs.then_some(Self { id: jwk.common.key_id, key })
    }

    fn fits(&self, header: &Header) -> bool {
        self.key.family().algorithms().contains(&header.alg) && (header.kid.is_none() || header.kid == self.id)
    }
}
