//! The one way to make an HTTP client.

use std::time::Duration;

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
