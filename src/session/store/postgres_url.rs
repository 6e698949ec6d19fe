//! Reads a `postgres://` URL. tokio-postgres leaves certificates to its caller, so libpq's
//! parameters for them are handled here, with libpq's meanings.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Reason, Result, causes};

const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// It never repeats the URL, which may hold a password.
fn bad(what: &str, cause: impl Display) -> Error {
    Reason::BadSetting.because(format!("bad {what} for PostgreSQL: {cause}"))
}

pub fn parse(url: &str) -> Result<(Config, MakeRustlsConnect)> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(bad("URL", "it must start with postgres://"));
    }
    let query_start = url.find('@').unwrap_or(0);
    let (base, query) = url[query_start..]
        .find('?')
        .map_or((url, ""), |at| (&url[..query_start + at], &url[query_start + at + 1..]));
    let (mut tls, mut others) = (HashMap::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').filter(|(key, _)| TLS_PARAMETERS.contains(key)) {
            Some((key, value)) => {
                drop(tls.insert(key, percent_decode_str(value).decode_utf8_lossy().into_owned()))
            }
            None => others.push(pair),
        }
    }
    let mut config: Config = format!("{base}?{}", others.join("&"))
        .parse()
        .map_err(|error| bad("URL", causes(&error)))?;
    if config.get_application_name().is_none() {
        config.application_name("lifestream");
    }

    let root_file = tls.get("sslrootcert").map(String::as_str);
    let default_mode = if root_file == Some("system") { "verify-full" } else { "prefer" };
    let mode = tls.get("sslmode").map_or(default_mode, String::as_str);
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(bad("sslmode", "use disable, prefer, require, verify-ca or verify-full")),
    });
    let roots = (root_file.is_some() || mode.starts_with("verify"))
        .then(|| roots(root_file))
        .transpose()?;

    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with cargo alone"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: mode == "verify-full", algorithms };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|error| bad("TLS", error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let client = match (tls.get("sslcert"), tls.get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| bad("sslkey", error))?;
            builder
                .with_client_auth_cert(certificates("sslcert", chain)?, key)
                .map_err(|error| bad("sslcert", error))?
        }
        _ => return Err(bad("URL", "give both sslcert and sslkey, or neither")),
    };
    Ok((config, MakeRustlsConnect::new(client)))
}

fn certificates(parameter: &str, path: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| bad(parameter, error))
}

fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(path) => certificates("sslrootcert", path)?,
    });
    Ok(roots)
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
