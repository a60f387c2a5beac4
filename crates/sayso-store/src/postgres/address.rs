//! A `postgresql://` URL, read as settings for the client and for TLS.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

use super::{describe, passfile};
use crate::Error;

const PROBE_EVERY: Duration = Duration::from_secs(10);

/// Settings that the client does not know. Its encoding is always UTF-8, whatever the URL's other users want.
const OF_LIBPQ: [&str; 5] = ["sslmode", "sslrootcert", "gssencmode", "client_encoding", "passfile"];

pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// A server on another machine must show a valid certificate for its name, unless the URL has `sslmode=disable`.
    pub fn parse(url: &str) -> Result<Self, Error> {
        if !["postgresql://", "postgres://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Error::Url("it must start with postgresql://".into()));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let setting =
            |name| form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value);
        let is_for_client = |pair: &&str| !OF_LIBPQ.contains(&pair.split('=').next().unwrap_or(pair));
        let rest: Vec<_> = query.split('&').filter(is_for_client).collect();
        let mut config: Config =
            format!("{base}?{}", rest.join("&")).parse().map_err(|error| Error::Url(describe(&error)))?;
        if setting("gssencmode").is_some_and(|mode| mode == "require") {
            return Err(Error::Url(
                "sayso has no GSSAPI encryption; use sslmode=require in place of gssencmode".into(),
            ));
        }
        if let Some(file) = setting("passfile").filter(|_| config.get_password().is_none()) {
            let text = std::fs::read_to_string(&*file);
            let text = text.map_err(|error| Error::Url(format!("cannot read passfile {file}: {error}")))?;
            if let Some(password) = passfile::password(&text, &config) {
                config.password(password);
            }
        }

        let authority = setting("sslrootcert");
        let encrypted = match setting("sslmode").as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => authority.is_some() || !is_on_this_machine(&config),
            Some(_) => return Err(Error::Url("sslmode must be disable, require or verify-full".into())),
        };
        config.ssl_mode(if encrypted { SslMode::Require } else { SslMode::Disable });
        if config.get_application_name().is_none() {
            config.application_name("sayso");
        }
        // After a silent failover, each idle connection would otherwise cost a refused call, for up to two hours.
        if setting("keepalives_idle").is_none() {
            config.keepalives_idle(PROBE_EVERY).keepalives_interval(PROBE_EVERY).keepalives_retries(2);
        }
        let mut roots = RootCertStore::empty();
        if encrypted {
            roots.add_parsable_certificates(authorities(authority.as_deref())?);
        }
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is much the smaller provider to build"
        )]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Database(error.to_string()))?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth()) })
    }
}

fn authorities(file: Option<&str>) -> Result<Vec<CertificateDer<'static>>, Error> {
    match file {
        None | Some("system") => Ok(rustls_native_certs::load_native_certs().certs),
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| Error::Url(format!("cannot read sslrootcert {file}: {error}"))),
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}
