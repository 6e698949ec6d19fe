//! The certificates that PostgreSQL's manual makes, which rustls refuses: self-signed or of X.509
//! version 1, and naming their host in the common name. A chain that asks for more than is checked
//! here, such as a constraint on names, is refused.

use rustls::pki_types::{
    CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error};
use webpki::RawPublicKeyEntity;
use x509_cert::Certificate;
use x509_cert::der::asn1::Any;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

const MAX_INTERMEDIATES: u8 = 6;

pub struct PlainCertificate {
    fields: Certificate,
    pub key: SubjectPublicKeyInfoDer<'static>,
}

fn refusal(cause: &str) -> Error {
    Error::General(format!("the database's certificate {cause}"))
}

impl PlainCertificate {
    pub fn parse(der: &CertificateDer) -> Result<Self, Error> {
        let fields = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
        let key = fields.tbs_certificate.subject_public_key_info.to_der();
        Ok(Self { key: key.map_err(|_| CertificateError::BadEncoding)?.into(), fields })
    }

    fn extensions(&self) -> impl Iterator<Item = &Extension> {
        self.fields.tbs_certificate.extensions.iter().flatten()
    }

    pub fn has_alternative_names(&self) -> bool {
        self.extensions().any(|extension| extension.extn_id == SubjectAltName::OID)
    }

    /// None if it lacks the extension. One that cannot be read fails the test.
    fn passes<'a, T: Decode<'a> + AssociatedOid>(
        &'a self,
        test: impl Fn(T) -> bool,
    ) -> Option<bool> {
        let found = self.fields.tbs_certificate.get::<T>().transpose()?;
        Some(found.is_ok_and(|(_, extension)| test(extension)))
    }

    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        mut algorithms: impl Iterator<Item = Algorithm>,
    ) -> bool {
        RawPublicKeyEntity::try_from(&self.key).is_ok_and(|key| {
            algorithms.any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok())
        })
    }

    fn check_usable(&self, now: UnixTime) -> Result<(), Error> {
        let validity = self.fields.tbs_certificate.validity;
        let [from, until] =
            [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        let understood =
            [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
        let asks_for_more = |extension: &Extension| {
            extension.extn_id == NameConstraints::OID
                || (extension.critical && !understood.contains(&extension.extn_id))
        };
        if !(from..=until).contains(&now.as_secs()) {
            Err(refusal("or its authority has expired, or is not valid yet"))
        } else if self.extensions().any(asks_for_more) {
            Err(refusal(
                "has constraints that are checked only if it has a subjectAltName; \
                 issue one that has",
            ))
        } else if self.passes(|usage: ExtendedKeyUsage| usage.0.contains(&ID_KP_SERVER_AUTH))
            == Some(false)
        {
            Err(refusal("is not for a server"))
        } else {
            Ok(())
        }
    }

    fn is_issuer_of(&self, child: &Self, algorithms: &[Algorithm]) -> bool {
        let Certificate { tbs_certificate: body, signature_algorithm, signature } = &child.fields;
        let named = Any::encode_from(signature_algorithm);
        let is_named = |algorithm: &Algorithm| {
            named.as_ref().is_ok_and(|named| named.value() == &*algorithm.signature_alg_id())
        };
        body.issuer == self.fields.tbs_certificate.subject
            && body.to_der().is_ok_and(|body| {
                self.has_signed(
                    &body,
                    signature.raw_bytes(),
                    algorithms.iter().copied().filter(is_named),
                )
            })
    }

    /// `below` is how many intermediates lie between it and the server's certificate.
    fn may_issue(&self, below: u8, is_root: bool) -> bool {
        let is_authority = |limits: BasicConstraints| {
            limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most)
        };
        self.passes(is_authority).unwrap_or(is_root && self.extensions().next().is_none())
            && self.passes(|usage: KeyUsage| usage.key_cert_sign()) != Some(false)
    }

    pub fn verify_chain(
        &self,
        intermediates: &[CertificateDer],
        roots: &[CertificateDer],
        now: UnixTime,
        algorithms: &[Algorithm],
    ) -> Result<(), Error> {
        let [intermediates, roots] = [intermediates, roots]
            .map(|list| list.iter().flat_map(Self::parse).collect::<Vec<_>>());
        self.check_usable(now)?;
        if roots.iter().any(|root| root.fields == self.fields) {
            return Ok(());
        }
        let mut child = self;
        for below in 0..=MAX_INTERMEDIATES {
            let issued = |issuer: &Self, is_root| {
                issuer.may_issue(below, is_root) && issuer.is_issuer_of(child, algorithms)
            };
            let usable_roots =
                roots.iter().filter(|root| issued(root, true)).map(|root| root.check_usable(now));
            if let Some(outcome) = usable_roots.reduce(Result::or) {
                return outcome;
            }
            let Some(issuer) = intermediates.iter().find(|issuer| issued(issuer, false)) else {
                break;
            };
            issuer.check_usable(now)?;
            child = issuer;
        }
        Err(refusal("is not from an authority in sslrootcert"))
    }

    /// As in libpq, the first common name counts, and `*.` stands for one label.
    pub fn verify_common_name(&self, host: &str) -> Result<(), Error> {
        let mut attributes =
            self.fields.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
        let name = attributes
            .find(|attribute| attribute.oid == COMMON_NAME)
            .map_or(&[][..], |name| name.value.value());
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let mut forms = wildcard.as_deref().into_iter().chain([host]);
        if forms.any(|form| name.eq_ignore_ascii_case(form.as_bytes())) {
            return Ok(());
        }
        Err(refusal(&format!("is for {:?}, not for {host:?}", String::from_utf8_lossy(name))))
    }
}
