//! The authority whose certificates the supervisor shows in a registry's name. Only a project's commands trust it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

use super::sys;
use crate::project::real;
use crate::{INSIDE, lists};

const KEY: &str = "authority.key";
/// The authority, with those that the machine trusts.
const BUNDLE: &str = "certificates.pem";
/// Node reads this at every start, in addition to its own.
const FOR_NODE: &str = "extra-certificates.pem";
const FOR_JAVA: &str = "cacerts";

fn authority() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "sayso's confinement");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority
}

pub fn furnish(state: &Path) -> io::Result<()> {
    let key = KeyPair::generate().map_err(io::Error::other)?;
    fs::write(state.join(KEY), key.serialize_der())?;
    let certificate = authority().self_signed(&key).map_err(io::Error::other)?.pem();
    let chosen = |variable| env::var_os(variable).map(PathBuf::from);
    let with_own = |bundle: Option<PathBuf>| {
        bundle.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default() + "\n" + &certificate
    };
    let bundles = Vec::from_iter(lists::paths("certificate_bundles").filter(|path| path.exists()));
    let (inside, all) = (Path::new(INSIDE), with_own(chosen("SSL_CERT_FILE").or(bundles.first().cloned())));
    fs::write(inside.join(BUNDLE), &all)?;
    fs::write(inside.join(FOR_NODE), with_own(chosen("NODE_EXTRA_CA_CERTS")))?;
    bundles.iter().try_for_each(|bundle| sys::bind(inside.join(BUNDLE), bundle))?;

    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("java"))
        .find(|java| java.exists());
    let homes = on_path
        .and_then(|java| Some(real(&java).ancestors().nth(2)?.to_owned()))
        .into_iter()
        .chain(chosen("JAVA_HOME"));
    let stores = Vec::from_iter(homes.map(|home| home.join("lib/security/cacerts")).filter(|store| store.exists()));
    if !stores.is_empty() {
        fs::write(inside.join(FOR_JAVA), java_store(&all))?;
    }
    Ok(stores.iter().try_for_each(|store| sys::bind(inside.join(FOR_JAVA), store))?)
}

pub fn variables() -> impl Iterator<Item = (OsString, OsString)> {
    let file = |name| Path::new(INSIDE).join(if name == "NODE_EXTRA_CA_CERTS" { FOR_NODE } else { BUNDLE });
    lists::words("certificate_variables").map(move |name| (name.into(), file(name).into()))
}

pub fn acceptor_for(host: &str, state: &Path) -> Result<TlsAcceptor, Box<dyn std::error::Error + Send + Sync>> {
    let issuer = Issuer::new(authority(), KeyPair::try_from(fs::read(state.join(KEY))?)?);
    let names = [host].into_iter().chain((host == "localhost").then_some("127.0.0.1")).map(str::to_owned);
    let (mut own, key) = (CertificateParams::new(Vec::from_iter(names))?, KeyPair::generate()?);
    own.use_authority_key_identifier_extension = true;
    own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let chain = vec![own.signed_by(&key, &issuer)?.der().clone()];
    let settings = rustls::ServerConfig::builder_with_provider(sayso::tls_provider().into());
    let settings = settings.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(settings.with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?).into())
}

/// The certificates of `bundle` in Java's JKS format. Java reads its default store without checking the closing digest.
fn java_store(bundle: &str) -> Vec<u8> {
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let mut store = [0xFEED_FEED, 2, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let (kind, time, length) =
            (TRUSTED_CERTIFICATE.to_be_bytes(), [0; 8], (certificate.len() as u32).to_be_bytes());
        store.extend([&kind[..], &text(&number.to_string()), &time, &text("X.509"), &length, certificate].concat());
    }
    store
}
