//! Signing in to a remote server: the authorisation code flow, with PKCE and a resource indicator.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sayso::Guard;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::discovery::{Issuer, Resource};
use crate::http::{ask_issuer, configured, follow};
use crate::logins::{Login, LoginPlace};
use crate::redirect::Redirect;
use crate::scopes::{OFFLINE_ACCESS, for_reading};
use crate::tokens::{Client, TOKEN_EXCHANGE};
use crate::{Error, http_client};

/// What discovery cannot find out.
#[derive(Default)]
pub struct SignInOptions {
    /// A client registered by hand, or the URL of a client metadata document. Without it, sayso registers itself.
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
    /// The loopback URI registered for `client_id`.
    pub redirect_uri: Option<Url>,
    /// Stands in for the issuer that the server names.
    pub issuer: Option<String>,
    /// Stand in for the scopes that the server names.
    pub scopes: Vec<String>,
    /// By tool, the scopes that its calls are narrowed to.
    pub tool_scopes: BTreeMap<String, String>,
}

/// A sign-in that waits for the user to visit [`SignIn::url`].
pub struct SignIn {
    http: reqwest::Client,
    place: LoginPlace,
    client: Client,
    redirect: Redirect,
    url: Url,
    state: String,
    verifier: String,
    scope: String,
    tool_scopes: BTreeMap<String, String>,
}

/// What a sign-in obtained.
pub struct SignedIn {
    /// The granted scopes, as the issuer spelled them.
    pub scope: String,
    /// Whether sayso can renew the token unattended.
    pub refreshes: bool,
    /// Whether calls get narrower tokens.
    pub narrows: bool,
}

impl SignIn {
    /// Finds the issuer of `server`, registers there if need be, and listens for the browser.
    pub async fn begin(guard: &Guard, server: &Url, mut options: SignInOptions) -> Result<Self, Error> {
        configured(&server.origin().ascii_serialization())?;
        let http = http_client()?;
        let resource = Resource::discover(&http, server).await?;
        let (issuer, mut url) = find_issuer(&http, server, &resource, &options).await?;

        let place = LoginPlace::of(guard, server);
        let earlier = place.read().ok().flatten().filter(|login| login.client.issuer.issuer == issuer.issuer);
        let mut scopes = std::mem::take(&mut options.scopes);
        if scopes.is_empty() {
            scopes = wanted_scopes(resource.scopes_supported, earlier.as_ref());
        }
        if let Some(earlier) = earlier.filter(|_| options.tool_scopes.is_empty()) {
            options.tool_scopes = earlier.tool_scopes;
        }
        // Alone, this scope would displace the issuer's default ones.
        if !scopes.is_empty() && has(&issuer.scopes_supported, OFFLINE_ACCESS) && !has(&scopes, OFFLINE_ACCESS) {
            scopes.push(OFFLINE_ACCESS.into());
        }
        let redirect = Redirect::listen(options.redirect_uri.as_ref()).await?;
        let mut client = Client {
            id: options.client_id.take().unwrap_or_default(),
            secret: options.client_secret.map(|secret| secret.expose_secret().to_owned()),
            posts_secret: issuer.wants_secret_posted(),
            resource: resource.resource,
            issuer,
        };
        if client.id.is_empty() {
            register(&http, &mut client, &redirect.uri).await?;
        }

        let (state, verifier, scope) = (random()?, random()?, scopes.join(" "));
        let parameters = [
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", &redirect.uri),
            ("state", &state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
            ("resource", &client.resource),
            ("scope", &scope),
            // OpenID Connect ignores `offline_access` without this.
            ("prompt", if has(&scopes, OFFLINE_ACCESS) { "consent" } else { "" }),
        ];
        url.query_pairs_mut().extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        Ok(Self { http, place, client, redirect, url, state, verifier, scope, tool_scopes: options.tool_scopes })
    }

    /// The issuer's page, on which the user consents.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The scopes that the user is asked for.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Waits for the browser, and keeps the tokens.
    pub async fn finish(self) -> Result<SignedIn, Error> {
        let Self { http, client, tool_scopes, .. } = self;
        let uri = self.redirect.uri.clone();
        let code = self.redirect.code(self.state, &client.issuer).await?;
        let mut tokens = client.redeem(&http, &code, &self.verifier, &uri).await?;
        let scope = tokens.scope.get_or_insert(self.scope).clone();

        // Issuers advertise exchange that they allow to few clients. Settling it now means that a later refusal
        // fails the call, and never falls back to the wider token.
        let exchanges = has(&client.issuer.grant_types_supported, TOKEN_EXCHANGE)
            && !for_reading(&scope).is_empty()
            && match client.exchange(&http, &tokens.access, &for_reading(&scope)).await {
                Err(Error::Refused { .. }) => false,
                exchanged => exchanged.map(|_| true)?,
            };
        if !exchanges && !tool_scopes.is_empty() {
            return Err(Error::Settings("--tool-scope needs token exchange, which the issuer does not allow".into()));
        }
        let signed_in = SignedIn { scope, refreshes: tokens.refresh.is_some(), narrows: exchanges };
        self.place.turn().await?.write(&Login { client, tokens, exchanges, tool_scopes, lacking: BTreeSet::new() })?;
        Ok(signed_in)
    }
}

/// Forgets the sign-in to `server`. None if there was none; otherwise, whether the issuer revoked its tokens too.
pub async fn sign_out(guard: &Guard, server: &Url) -> Result<Option<bool>, Error> {
    let place = LoginPlace::of(guard, server);
    let turn = place.turn().await?;
    let Some(login) = place.read().transpose() else { return Ok(None) };
    turn.remove()?;
    let Ok(login) = login else { return Ok(Some(false)) };
    Ok(Some(login.client.revoke(&http_client()?, &login.tokens).await.unwrap_or(false)))
}

/// Asking for more must not lose what was granted before.
fn wanted_scopes(named_by_server: Vec<String>, earlier: Option<&Login>) -> Vec<String> {
    let mut scopes = BTreeSet::from_iter(named_by_server);
    if let Some(Login { tokens, lacking, .. }) = earlier {
        scopes.extend(tokens.scope.iter().flat_map(|granted| granted.split_whitespace()).map(str::to_owned));
        scopes.extend(lacking.iter().cloned());
    }
    scopes.into_iter().collect()
}

/// The issuer, with every endpoint checked, and its page for the user.
async fn find_issuer(
    http: &reqwest::Client,
    server: &Url,
    resource: &Resource,
    options: &SignInOptions,
) -> Result<(Issuer, Url), Error> {
    let (name, url) = match (&options.issuer, resource.authorization_servers.as_slice()) {
        (Some(name), _) => (name, configured(name)?),
        // Otherwise the server would choose who receives the secret.
        (None, [name, ..]) if options.client_secret.is_some() => {
            let named = follow(name, server)?;
            return Err(Error::Settings(format!("a client secret needs --issuer; the server names {named}")));
        }
        (None, [name, ..]) => (name, follow(name, server)?),
        (None, []) => return Err(Error::Protocol("the server names no issuer; give one with --issuer".into())),
    };
    let issuer = match Issuer::discover(http, name, &url).await? {
        Some(issuer) => issuer,
        None if resource.is_undescribed && options.issuer.is_none() => Issuer::by_convention(name),
        None => return Err(Error::Protocol(format!("{url} publishes no OAuth metadata"))),
    };
    // Microsoft Entra ID does PKCE without saying so. Whoever registered a client by hand has chosen the issuer.
    let is_unstated = issuer.code_challenge_methods_supported.is_empty();
    let is_presumed = is_unstated && options.client_id.is_some();
    if !has(&issuer.code_challenge_methods_supported, "S256") && !is_presumed {
        let advice = if is_unstated { "; if it does, register a client there, and pass --client-id" } else { "" };
        return Err(Error::Protocol(format!("{url} does not offer PKCE with S256, which MCP requires{advice}")));
    }
    for endpoint in [&issuer.registration_endpoint, &issuer.revocation_endpoint].into_iter().flatten() {
        follow(endpoint, &url)?;
    }
    follow(&issuer.token_endpoint, &url)?;
    let page = follow(&issuer.authorization_endpoint, &url)?;
    Ok((issuer, page))
}

/// Dynamic client registration (RFC 7591).
async fn register(http: &reqwest::Client, client: &mut Client, redirect_uri: &str) -> Result<(), Error> {
    let issuer = &client.issuer;
    let by_hand = |why| Error::Settings(format!("{why}; register a client there, and pass --client-id"));
    let endpoint = issuer.registration_endpoint.as_ref();
    let endpoint = endpoint.ok_or_else(|| by_hand("the issuer does not let sayso register itself".to_owned()))?;
    let methods = ["none", "client_secret_basic", "client_secret_post"];
    let method = methods.into_iter().find(|method| has(&issuer.token_endpoint_auth_methods_supported, method));
    let request = async |grants: &[&str]| {
        let description = json!({
            "client_name": "sayso",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "response_types": ["code"],
            "grant_types": grants,
            "token_endpoint_auth_method": method.unwrap_or("none"),
        });
        ask_issuer(http.post(endpoint).json(&description)).await
    };
    let mut grants = vec!["authorization_code", "refresh_token", TOKEN_EXCHANGE];
    grants.retain(|grant| match issuer.grant_types_supported.as_slice() {
        [] => *grant != TOKEN_EXCHANGE,
        supported => has(supported, grant),
    });
    let mut reply = request(&grants).await;
    if matches!(reply, Err(Error::Refused { .. })) && grants.pop_if(|grant| *grant == TOKEN_EXCHANGE).is_some() {
        reply = request(&grants).await;
    }
    let reply = reply.map_err(|error| by_hand(error.to_string()))?;

    let text = |key| reply.get(key).and_then(Value::as_str);
    let method = text("token_endpoint_auth_method").or(method);
    client.id = text("client_id").ok_or_else(|| by_hand("the issuer gave no client id".to_owned()))?.to_owned();
    client.secret = text("client_secret").filter(|_| method != Some("none")).map(str::to_owned);
    client.posts_secret = method == Some("client_secret_post");
    Ok(())
}

fn has(list: &[String], item: &str) -> bool {
    list.iter().any(|listed| listed == item)
}

fn random() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::system)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
