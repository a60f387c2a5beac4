//! The server's certificate, which a reload replaces for new connections.

use std::path::Path;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sayso::config::TlsFiles;
use tokio_rustls::TlsAcceptor;

use crate::Error;

pub struct Tls(ArcSwap<ServerConfig>);

impl Tls {
    pub fn new(home: &Path, files: &TlsFiles) -> Result<Self, Error> {
        Ok(Self(ArcSwap::from_pointee(read(home, files)?)))
    }

    /// On an error the old certificate stays.
    pub fn reload(&self, home: &Path, files: &TlsFiles) -> Result<(), Error> {
        self.0.store(read(home, files)?.into());
        Ok(())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}

fn read(home: &Path, files: &TlsFiles) -> Result<ServerConfig, Error> {
    let failed = |name: &str, cause| Error::Tls { path: home.join(name), cause };
    let chain = CertificateDer::pem_file_iter(home.join(&files.certificate))
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| failed(&files.certificate, unreadable(error, "certificate")))?;
    let key = PrivateKeyDer::from_pem_file(home.join(&files.key))
        .map_err(|error| failed(&files.key, unreadable(error, "unencrypted private key")))?;
    let mut config = ServerConfig::builder_with_provider(sayso::tls_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => failed(&files.key, "it is not the certificate's key".to_owned()),
            other => failed(&files.certificate, other.to_string()),
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// The parser's own messages can quote the file.
fn unreadable(error: pem::Error, wanted: &str) -> String {
    match error {
        pem::Error::Io(cause) => cause.to_string(),
        _ => format!("it holds no whole {wanted} in PEM form"),
    }
}
