//! TLS configuration: for serving, for authenticating clients, and for calling other replicas.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use tokio_rustls::TlsAcceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::settings::Security;
use crate::error::{Result, bad_setting, read_setting};

pub struct Tls {
    pub serving: TlsAcceptor,
    pub calling: ClientTlsConfig,
}

fn certificates(flag: &'static str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => {
            Err(bad_setting(flag, "the file holds no PEM certificate"))
        }
        outcome => outcome.map_err(|error| bad_setting(flag, error)),
    }
}

impl Tls {
    /// None if TLS is off.
    pub fn load(security: &Security) -> Result<Option<Self>> {
        let read = |flag, path: &Option<PathBuf>| {
            path.as_deref().map(|path| read_setting(flag, path)).transpose()
        };
        let (Some(chain), Some(key)) =
            (read("--tls-cert", &security.tls_cert)?, read("--tls-key", &security.tls_key)?)
        else {
            return Ok(None);
        };
        let clients = read("--tls-client-ca", &security.tls_client_ca)?;
        let peers = read("--tls-peer-ca", &security.tls_peer_ca)?;
        peers.as_deref().map(|pem| certificates("--tls-peer-ca", pem)).transpose()?;

        // A callers file may admit others by token, or with no credentials at all.
        let serving = serving(&chain, &key, clients.as_deref(), security.callers.is_some())?;
        let calling = ClientTlsConfig::new().identity(Identity::from_pem(chain, key));
        let calling = match peers.or(clients) {
            Some(authority) => calling.ca_certificate(Certificate::from_pem(authority)),
            None => calling.with_native_roots(),
        };
        Ok(Some(Self { serving: Arc::new(serving).into(), calling }))
    }
}

fn serving(
    chain: &[u8],
    key: &[u8],
    clients: Option<&[u8]>,
    client_certificate_is_optional: bool,
) -> Result<ServerConfig> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with cargo alone"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = match clients {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates("--tls-client-ca", pem)?);
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            let builder = if client_certificate_is_optional {
                builder.allow_unauthenticated()
            } else {
                builder
            };
            builder.build().map_err(|error| bad_setting("--tls-client-ca", error))?
        }
    };
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| {
        bad_setting("--tls-key", "the file holds no PEM private key for --tls-cert")
    })?;
    let chain = certificates("--tls-cert", chain)?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)
        })
        .map_err(|error| bad_setting("--tls-cert", error))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// The DNS names in the client's certificate, in lower case. None if it sent no certificate.
pub fn certificate_names(connection: &ServerConnection) -> Option<Arc<[String]>> {
    let certificate =
        webpki::EndEntityCert::try_from(connection.peer_certificates()?.first()?).ok()?;
    Some(certificate.valid_dns_names().map(str::to_lowercase).collect())
}
