//! Hands out the user's token for one remote server, renewed and narrowed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use reqwest::header::HeaderMap;
use sayso::{Effect, Guard, Permit};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;
use url::Url;

use crate::discovery::challenge;
use crate::http::without_query;
use crate::logins::{Login, LoginPlace};
use crate::tokens::Tokens;
use crate::{Error, http_client, scopes};

const MOST_LACKING_SCOPES: usize = 64;

/// By server. A process's requests queue here, so that only one of them waits for the store's lock.
static QUEUES: Mutex<BTreeMap<String, Queue>> = Mutex::new(BTreeMap::new());

/// Holds when and why a renewal last failed.
type Queue = Arc<tokio::sync::Mutex<Option<(Instant, String)>>>;

/// The tokens for one remote server. The sign-in is read anew for each request, so `sayso login` needs no restart.
#[derive(Clone)]
pub struct Upstream(Arc<Shared>);

struct Shared {
    guard: Guard,
    /// The URL, for messages.
    server: String,
    place: LoginPlace,
    queue: Queue,
    http: OnceCell<reqwest::Client>,
    narrowed: Mutex<Narrowed>,
}

/// Tokens by scope, all exchanged for the token `from`.
#[derive(Default)]
struct Narrowed {
    from: String,
    by_scope: HashMap<String, Tokens>,
}

impl Upstream {
    /// Reads nothing until a token is asked for.
    pub fn new(guard: &Guard, server_url: &Url) -> Self {
        let server = without_query(server_url);
        let queue = QUEUES.lock().unwrap_or_else(PoisonError::into_inner).entry(server.clone()).or_default().clone();
        Self(Arc::new(Shared {
            guard: guard.clone(),
            server,
            queue,
            place: LoginPlace::of(guard, server_url),
            http: OnceCell::new(),
            narrowed: Mutex::default(),
        }))
    }

    /// The token for the handshake and for lists: one that can only read, where the issuer can narrow it.
    /// None if the user has not signed in.
    pub async fn standing_token(&self) -> Result<Option<SecretString>, Error> {
        self.token(|_, granted| scopes::for_reading(granted)).await
    }

    /// The token for the call that `permit` allows. None if the user has not signed in.
    pub async fn token_for(&self, permit: &Permit) -> Result<Option<SecretString>, Error> {
        self.token(|login, granted| match login.tool_scopes.get(&permit.call().tool) {
            Some(chosen) => chosen.clone(),
            None if permit.effect() == Effect::Read => scopes::for_reading(granted),
            None => scopes::for_acting(granted),
        })
        .await
    }

    /// Reports that the server answered 401 to `token`. True if it is worth asking for a token and sending again.
    pub async fn rejected(&self, token: &SecretString) -> Result<bool, Error> {
        let from = {
            let mut narrowed = self.narrowed();
            let is_narrowed = narrowed.by_scope.values().any(|tokens| tokens.access == token.expose_secret());
            if is_narrowed { std::mem::take(&mut *narrowed).from } else { token.expose_secret().to_owned() }
        };
        Ok(self.renew(from).await?.is_some())
    }

    /// Reports the headers of a 403. Scopes that they call for are asked for at the next `sayso login`, never sooner.
    pub async fn forbidden(&self, headers: &HeaderMap) -> Result<(), Error> {
        let challenge = challenge(headers)?;
        let is_about_scope = challenge.get("error").is_some_and(|error| error == "insufficient_scope");
        let Some(scope) = challenge.get("scope").filter(|_| is_about_scope) else { return Ok(()) };
        let (_first, turn) = (self.0.queue.lock().await, self.0.place.turn().await?);
        let Some(mut login) = self.0.place.read()? else { return Ok(()) };
        let room = MOST_LACKING_SCOPES.saturating_sub(login.lacking.len());
        login.lacking.extend(scope.split_whitespace().take(room).map(str::to_owned));
        turn.write(&login)
    }

    async fn token(&self, needed: impl FnOnce(&Login, &str) -> String) -> Result<Option<SecretString>, Error> {
        let login = match self.0.place.read()? {
            Some(login) if !login.tokens.is_fresh() => self.renew(login.tokens.access).await?,
            login => login,
        };
        let Some(login) = login else { return Ok(None) };
        if !login.exchanges {
            return self.release("", login.tokens.access);
        }
        let scope = needed(&login, login.tokens.scope.as_deref().unwrap_or_default());
        let token = match self.narrow(&login, &scope).await {
            // The token may have been revoked before its time.
            Err(Error::Refused { .. }) => match self.renew(login.tokens.access).await? {
                Some(login) => self.narrow(&login, &scope).await?,
                None => return Ok(None),
            },
            token => token?,
        };
        self.release(&scope, token)
    }

    /// A server that echoes its token must not show it to the model.
    fn release(&self, scope: &str, token: String) -> Result<Option<SecretString>, Error> {
        let token = token.into();
        self.0.guard.conceal(&format!("the sign-in to {} {scope}", self.0.server), &token).map_err(Error::system)?;
        Ok(Some(token))
    }

    async fn narrow(&self, login: &Login, scope: &str) -> Result<String, Error> {
        let from = &login.tokens.access;
        let known = Some(self.narrowed()).filter(|it| it.from == *from).and_then(|it| it.by_scope.get(scope).cloned());
        if let Some(tokens) = known.filter(Tokens::is_fresh) {
            return Ok(tokens.access);
        }
        let tokens = login.client.exchange(self.http().await?, from, scope).await?;
        let mut narrowed = self.narrowed();
        if narrowed.from != *from {
            *narrowed = Narrowed { from: from.clone(), by_scope: HashMap::new() };
        }
        narrowed.by_scope.insert(scope.to_owned(), tokens.clone());
        Ok(tokens.access)
    }

    /// Requests that queued behind a renewal share its outcome, or each would wait in turn for an issuer that is down.
    async fn renew(&self, stale: String) -> Result<Option<Login>, Error> {
        let (this, queued) = (self.clone(), Instant::now());
        let mut failure = self.0.queue.clone().lock_owned().await;
        let login = self.0.place.read()?;
        if login.as_ref().is_none_or(|login| login.tokens.access != stale) {
            return Ok(login);
        } else if let Some((_, why)) = failure.as_ref().filter(|(failed, _)| *failed > queued) {
            return Err(Error::system(why));
        }
        // A task of its own: were it cancelled with the request, a rotated refresh token would be lost.
        let renewal = async move {
            this.replace(&stale).await.inspect_err(|error| *failure = Some((Instant::now(), error.to_string())))
        };
        tokio::spawn(renewal).await.map_err(Error::system)?
    }

    /// Replaces the token `stale`, unless another process already has.
    async fn replace(&self, stale: &str) -> Result<Option<Login>, Error> {
        let turn = self.0.place.turn().await?;
        let mut login = match self.0.place.read()? {
            Some(login) if login.tokens.access == stale => login,
            other => return Ok(other),
        };
        let expired = || Error::Expired { server: self.0.server.clone() };
        let refresh_token = login.tokens.refresh.take().ok_or_else(expired)?;
        let mut tokens = match login.client.refresh(self.http().await?, &refresh_token).await {
            Err(Error::Refused { code, .. }) if code == "invalid_grant" || code == "invalid_client" => Err(expired()),
            tokens => tokens,
        }?;
        tokens.refresh.get_or_insert(refresh_token);
        tokens.scope = tokens.scope.or(login.tokens.scope);
        login.tokens = tokens;
        turn.write(&login)?;
        Ok(Some(login))
    }

    async fn http(&self) -> Result<&reqwest::Client, Error> {
        self.0.http.get_or_try_init(|| async { http_client() }).await
    }

    fn narrowed(&self) -> MutexGuard<'_, Narrowed> {
        self.0.narrowed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
