//! Has rustls check as much of the database's certificate as `sslmode` asks for.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::BasicConstraints;

#[derive(Debug)]
pub struct Trust {
    pub roots: Vec<CertificateDer<'static>>,
    pub checks_name: bool,
}

#[derive(Debug)]
pub struct Verifier {
    /// If None, any certificate is accepted.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// Whether a root is an unexpired CA certificate. rustls does not check that for a trust anchor.
fn may_issue(root: &CertificateDer, now: UnixTime) -> bool {
    let Ok(Certificate { tbs_certificate: root, .. }) = Certificate::from_der(root) else {
        return false;
    };
    let [from, until] = [root.validity.not_before, root.validity.not_after]
        .map(|time| time.to_unix_duration().as_secs());
    let is_authority = match root.get::<BasicConstraints>() {
        Ok(Some((_, constraints))) => constraints.ca,
        // X.509 v1 has no extensions, and its roots are CAs by convention.
        _ => root.extensions.is_none(),
    };
    is_authority && (from..=until).contains(&now.as_secs())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(Trust { roots, checks_name }) = &self.trust {
            // A self-signed certificate may be its own root.
            let usable = roots.iter().filter(|&root| root == certificate || may_issue(root, now));
            let (mut store, parsed) =
                (RootCertStore::empty(), ParsedCertificate::try_from(certificate)?);
            store.add_parsable_certificates(usable.cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                intermediates,
                now,
                algorithms,
            )?;
            if *checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
