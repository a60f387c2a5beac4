//! Signing staff in through OpenID Connect: the authorisation code flow, with PKCE, state and nonce.
//!
//! All three derive from one secret that the browser keeps, so any replica can finish what another began.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sayso::config::{StaffRule, StaffSettings};
use sayso::{Guard, Timestamp};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use url::Url;

use crate::callers::has;
use crate::discovery::Issuer;
use crate::error::quoted;
use crate::http::{configured, fetch, follow};
use crate::jwt::{Failure, Provider};
use crate::tokens::Client;
use crate::{Error, http_client};

/// How long a person has at the provider.
pub const SIGN_IN_LASTS: Duration = Duration::from_secs(600);

const METADATA_LASTS: Duration = Duration::from_secs(600);
/// Anyone can begin a sign-in, so a provider that is down is asked no more often than this.
const FAILURE_LASTS: Duration = Duration::from_secs(5);

/// The `[staff]` of `sayso.toml`.
pub struct Staff {
    guard: Guard,
    settings: StaffSettings,
    url: Url,
    redirect_uri: String,
    http: reqwest::Client,
    /// What discovery last gave, and when that is stale.
    known: Arc<Mutex<Option<(Instant, Discovered)>>>,
}

type Discovered = Result<Arc<Known>, String>;

struct Known {
    client: Client,
    page: Url,
    keys: Arc<Provider>,
}

/// The query with which the provider sends the browser back.
#[derive(Deserialize)]
pub struct Callback {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

/// Someone whom the provider vouches for.
pub struct Person {
    pub name: String,
    pub subject: String,
    /// The rules that their claims match. With none, they are not staff.
    pub rules: Vec<StaffRule>,
}

impl Staff {
    /// Checks the settings. The provider is not contacted until someone signs in.
    pub fn new(guard: &Guard, settings: &StaffSettings, redirect_uri: String) -> Result<Self, Error> {
        let (url, http) = (configured(&settings.issuer)?, http_client()?);
        Ok(Self { guard: guard.clone(), settings: settings.clone(), url, redirect_uri, http, known: Arc::default() })
    }

    /// The provider's page for a browser that keeps `secret`.
    pub async fn begin(self: &Arc<Self>, secret: &str) -> Result<Url, Error> {
        let known = self.known().await?;
        let state = self.state(secret, (Timestamp::now() + SIGN_IN_LASTS).as_second());
        let scopes = self.settings.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        let mut page = known.page.clone();
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &known.client.id),
            ("redirect_uri", &self.redirect_uri),
            ("scope", &["openid"].into_iter().chain(scopes).collect::<Vec<_>>().join(" ")),
            ("state", &state),
            ("nonce", &self.derive("nonce", secret)),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(self.derive("verifier", secret)))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(page)
    }

    /// Who came back from the provider in the browser that keeps `secret`.
    pub async fn finish(self: &Arc<Self>, secret: &str, callback: &Callback) -> Result<Person, Error> {
        let wrong = |why: &str| Error::Protocol(why.to_owned());
        let expires = callback.state.split('.').next().and_then(|second| second.parse().ok()).unwrap_or(0);
        // Digests are compared, so that the time it takes says nothing about the state.
        let is_ours = Sha256::digest(&callback.state) == Sha256::digest(self.state(secret, expires));
        if !is_ours || expires < Timestamp::now().as_second() {
            return Err(wrong("this sign-in has expired, or was begun in another browser"));
        }
        let Known { client, keys, .. } = &*self.known().await?;
        let issuer = &client.issuer;
        let must_name = issuer.authorization_response_iss_parameter_supported;
        if callback.iss.as_ref().map_or(must_name, |named| *named != issuer.issuer) {
            return Err(wrong("the reply came from another issuer"));
        }
        let refused = || Error::refused(callback.error.as_deref().unwrap_or("no code"), None);
        let code = callback.code.as_ref().ok_or_else(refused)?;
        let verifier = self.derive("verifier", secret);
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &verifier),
            ("redirect_uri", &self.redirect_uri),
        ];
        let tokens = client.post(&self.http, &issuer.token_endpoint, form).await?;
        let token = text(&tokens, "id_token").ok_or_else(|| wrong("the provider gave no ID token"))?;
        let claims = keys.claims(token).await.map_err(|failure| match failure {
            Failure::Invalid(why) => wrong(why),
            Failure::NoKeys(why) => wrong(&format!("cannot fetch the provider's keys: {why}")),
        })?;
        if text(&claims, "nonce") != Some(&self.derive("nonce", secret)) {
            return Err(wrong("the ID token is from another sign-in"));
        } else if text(&claims, "azp").is_some_and(|party| party != client.id) {
            return Err(wrong("the ID token was issued to another client"));
        }
        let more = self.user_info(issuer, &tokens, &claims).await?;
        Ok(self.person(more.into_iter().chain(claims.as_object().cloned().unwrap_or_default()).collect()))
    }

    /// Many providers keep groups and e-mail addresses out of the ID token. Some do not let every client ask.
    async fn user_info(&self, issuer: &Issuer, tokens: &Value, claims: &Value) -> Result<Map<String, Value>, Error> {
        let (Some(endpoint), Some(token)) = (&issuer.userinfo_endpoint, text(tokens, "access_token")) else {
            return Ok(Map::new());
        };
        let (status, info) = fetch(self.http.get(follow(endpoint, &self.url)?).bearer_auth(token)).await?;
        let is_theirs = status.is_success() && info.get("sub") == claims.get("sub");
        Ok(info.as_object().filter(|_| is_theirs).cloned().unwrap_or_default())
    }

    fn person(&self, mut claims: Map<String, Value>) -> Person {
        // Anyone can type an address into their profile.
        if claims.get("email_verified").is_some_and(|verified| verified != true && verified != "true") {
            claims.remove("email");
        }
        let claims = Value::Object(claims);
        let subject = text(&claims, "sub").unwrap_or_default();
        let matches = |rule: &&StaffRule| rule.claims.iter().all(|(name, value)| has(&claims, name, value));
        Person {
            name: text(&claims, &self.settings.name_claim).unwrap_or(subject).to_owned(),
            subject: subject.to_owned(),
            rules: self.settings.rules.iter().filter(matches).cloned().collect(),
        }
    }

    fn state(&self, secret: &str, expires: i64) -> String {
        format!("{expires}.{}", self.derive(&format!("state until {expires}"), secret))
    }

    fn derive(&self, purpose: &str, secret: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.guard.mac(&format!("staff {purpose}"), secret.as_bytes()))
    }

    async fn known(self: &Arc<Self>) -> Result<Arc<Known>, Error> {
        let mut known = self.known.clone().lock_owned().await;
        if let Some((_, found)) = known.as_ref().filter(|(stale, _)| Instant::now() < *stale) {
            return found.clone().map_err(Error::Protocol);
        }
        let this = self.clone();
        // A task of its own, so that an attempt counts even if its browser hangs up.
        let attempt = tokio::spawn(async move {
            let found = this.discover().await.map(Arc::new).map_err(|error| error.to_string());
            *known = Some((Instant::now() + if found.is_ok() { METADATA_LASTS } else { FAILURE_LASTS }, found.clone()));
            found
        });
        attempt.await.map_err(Error::system)?.map_err(Error::Protocol)
    }

    async fn discover(&self) -> Result<Known, Error> {
        let StaffSettings { issuer: name, client_id, client_secret, .. } = &self.settings;
        let issuer = Issuer::discover_openid(&self.http, name, &self.url).await?;
        let issuer = issuer.ok_or_else(|| Error::Protocol(format!("{} publishes no OpenID metadata", quoted(name))))?;
        follow(&issuer.token_endpoint, &self.url)?;
        let page = follow(&issuer.authorization_endpoint, &self.url)?;
        let key_set = issuer.jwks_uri.as_deref().map(|address| follow(address, &self.url)).transpose()?;
        let keys = Provider::new(&issuer.issuer, client_id, key_set.as_ref().map(Url::as_str))?;
        let secret = client_secret.as_ref().map(|secret| self.guard.credential("staff.client_secret", secret));
        let secret = secret.transpose().map_err(Error::system)?.map(|secret| secret.expose_secret().to_owned());
        let (id, posts_secret) = (client_id.clone(), issuer.wants_secret_posted());
        Ok(Known { client: Client { issuer, resource: String::new(), id, secret, posts_secret }, page, keys })
    }
}

fn text<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}
