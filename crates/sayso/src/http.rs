//! The one way to make an HTTP client.

use std::io::{BufReader, Read};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

const LARGEST_COMPLETION: u64 = 16 << 20;

/// A builder for clients that trust the system's certificates and follow no redirect, since a redirect would take a
/// request's credentials elsewhere.
pub fn http_client_builder() -> reqwest::ClientBuilder {
    // This fails only if a provider is installed already.
    let _ = tls_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20))
}

/// The cryptography under TLS, for clients and servers.
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is much the smaller provider to build")]
    rustls::crypto::ring::default_provider()
}

/// The text with which a Chat Completions server answers `request`. No error quotes either. It blocks, and may not run
/// on a thread of an async runtime.
pub(crate) fn complete_chat(
    base: &Url,
    key: Option<SecretString>,
    request: &Value,
    timeout: Duration,
) -> Result<String, String> {
    let failed = |error: reqwest::Error| match error.is_timeout() {
        true => "it did not answer in time".to_owned(),
        false => error.without_url().to_string(),
    };
    let mut url = base.clone();
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    let client = reqwest::blocking::ClientBuilder::from(http_client_builder()).build().map_err(failed)?;
    let mut post = client.post(url).json(request).timeout(timeout);
    if let Some(key) = key {
        post = post.bearer_auth(key.expose_secret());
    }
    let response = post.send().map_err(failed)?;
    if !response.status().is_success() {
        return Err(format!("its server answered {}", response.status()));
    }
    let reply: Value = serde_json::from_reader(BufReader::new(response.take(LARGEST_COMPLETION)))
        .map_err(|_| "its server sent no whole JSON reply")?;
    Ok(reply.pointer("/choices/0/message/content").and_then(Value::as_str).unwrap_or_default().to_owned())
}
