//! Checks as much of the database's certificate as `sslmode` asks for.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::plain_certificate::PlainCertificate;

#[derive(Debug)]
pub struct Trust {
    pub roots: Vec<CertificateDer<'static>>,
    pub checks_name: bool,
}

#[derive(Debug)]
pub struct Verifier {
    /// Without it, any certificate will do.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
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
        let Some(Trust { roots, checks_name }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let plain = PlainCertificate::parse(certificate)?;
        let has_names = plain.has_alternative_names();
        if has_names && !roots.contains(certificate) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        } else {
            plain.verify_chain(intermediates, roots, now, self.algorithms.all)?;
        }
        match (checks_name, has_names) {
            (false, _) => {}
            (true, true) => verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?,
            (true, false) => plain.verify_common_name(&name.to_str())?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let of_scheme =
            self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = of_scheme.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let plain = PlainCertificate::parse(certificate)?;
        match plain.has_signed(message, signed.signature(), algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let plain = PlainCertificate::parse(certificate)?;
        verify_tls13_signature_with_raw_key(message, &plain.key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
