//! TLS for the database, with libpq's meanings of `sslmode` and of the files of certificates.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{ALL_VERSIONS, ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::conninfo::{ConnInfo, bad, is_private};
use super::verifier::{Trust, Verifier};
use crate::error::Result;

static ONLY_TLS13: &[&SupportedProtocolVersion] = &[&TLS13];

/// Appended to the error from a failed handshake.
pub const CERTIFICATE_ADVICE: &str = "the database needs a certificate that is in date, has an RSA, \
    P-256, P-384 or Ed25519 key, has its host in subjectAltName, is not itself an authority, and \
    comes from a valid authority in sslrootcert if that is given. This issues a self-signed one, \
    which can be its own sslrootcert: openssl req -x509 -newkey rsa:2048 -nodes -days 365 \
    -keyout server.key -out server.crt -subj /CN=HOST -addext subjectAltName=DNS:HOST \
    -addext basicConstraints=CA:FALSE";

pub struct Tls {
    /// The modes to try over TCP, in order. The next is tried only if the database's access rules
    /// (`pg_hba.conf`) rejected the last, and never after a failed handshake.
    pub modes: &'static [SslMode],
    pub checks_name: bool,
    pub connector: MakeRustlsConnect,
}

fn certificates(keyword: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    match found.map_err(|error| bad(keyword, format!("{}: {error}", path.display())))? {
        found if found.is_empty() => {
            Err(bad(keyword, format!("{} has no PEM certificate", path.display())))
        }
        found => Ok(found),
    }
}

/// As in libpq, root certificates that are given are used in every mode but `disable`.
fn trust(info: &ConnInfo, mode: &str) -> Result<Option<Trust>> {
    let roots = match info.file("sslrootcert", ".postgresql/root.crt") {
        _ if mode == "disable" => return Ok(None),
        None if mode.starts_with("verify") => {
            return Err(bad(
                "sslmode",
                format!(
                    "{mode} needs authorities; name their file in sslrootcert, \
                     or give sslrootcert=system with verify-full"
                ),
            ));
        }
        None => return Ok(None),
        Some(path) if path != Path::new("system") => certificates("sslrootcert", &path)?,
        Some(_) if mode == "verify-full" => rustls_native_certs::load_native_certs().certs,
        Some(_) => {
            return Err(bad(
                "sslmode",
                "anyone can get a public certificate, so sslrootcert=system needs verify-full",
            ));
        }
    };
    if let Some(path) = info.file("sslcrl", ".postgresql/root.crl") {
        return Err(bad(
            "sslcrl",
            format!("revocation lists are not supported; run as a user without {}", path.display()),
        ));
    }
    Ok(Some(Trust { roots, checks_name: mode == "verify-full" }))
}

impl Tls {
    pub fn new(info: &ConnInfo) -> Result<Self> {
        let default =
            if info.get("sslrootcert") == Some("system") { "verify-full" } else { "prefer" };
        let mode = info.get("sslmode").unwrap_or(default);
        let modes: &[SslMode] = match mode {
            "disable" => &[Disable],
            "allow" => &[Disable, Require],
            "prefer" => &[Prefer, Disable],
            _ => &[Require],
        };
        if info.get("sslnegotiation") == Some("direct") && modes != [Require] {
            return Err(bad("sslnegotiation", "direct needs sslmode=require, or a stricter one"));
        }
        let only_tls13 = info.get("ssl_min_protocol_version") == Some("TLSv1.3");

        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with cargo alone"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier {
            trust: trust(info, mode)?,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(if only_tls13 { ONLY_TLS13 } else { ALL_VERSIONS })
            .map_err(|error| bad("TLS", error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let chain = info.file("sslcert", ".postgresql/postgresql.crt");
        let mut client = match chain.filter(|_| mode != "disable") {
            None => builder.with_no_client_auth(),
            Some(chain) => {
                let path = info
                    .file("sslkey", ".postgresql/postgresql.key")
                    .ok_or_else(|| bad("sslcert", "give sslkey too"))?;
                if !is_private(&path) {
                    let cause = format!("others can read {}; chmod it to 600", path.display());
                    return Err(bad("sslkey", cause));
                }
                let key =
                    PrivateKeyDer::from_pem_file(path).map_err(|error| bad("sslkey", error))?;
                let key = provider
                    .key_provider
                    .load_private_key(key)
                    .map_err(|error| bad("sslkey", error))?;
                // rustls's `with_client_auth_cert` would refuse an X.509 v1 certificate.
                let identity = CertifiedKey::new(certificates("sslcert", &chain)?, key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        client.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self {
            modes,
            checks_name: mode == "verify-full",
            connector: MakeRustlsConnect::new(client),
        })
    }
}
