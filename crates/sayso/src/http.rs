//! The one way to make an HTTP client.

use std::time::Duration;

/// A builder for clients that trust the system's certificates and follow no redirect, since a redirect would take a
/// request's credentials elsewhere.
pub fn http_client_builder() -> reqwest::ClientBuilder {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is much the smaller provider to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20))
}
