//! Who may call: TLS, bearer tokens and browser origins.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::{AUTHORIZATION, ORIGIN};
use http::{HeaderMap, HeaderName, Method};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::bad_setting;
use super::settings::{Security, Settings};
use crate::error::{Reason, Result, quote};

pub struct Access {
    /// Digests, so that comparing takes the same time whatever the lengths.
    tokens: Vec<[u8; 32]>,
    origins: Vec<String>,
}

fn read(flag: &'static str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| bad_setting(flag, format!("cannot read {}: {error}", path.display())))
}

/// The tokens in a file: one a line, without blank lines and `#` comments.
pub fn read_tokens(path: &Path) -> Result<Vec<String>> {
    let bytes = read("--token-file", path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut tokens = Vec::new();
    for (index, token) in text.lines().map(str::trim).enumerate() {
        if token.is_empty() || token.starts_with('#') {
            continue;
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let message =
                format!("line {} of {} is not one word of ASCII", index + 1, path.display());
            return Err(bad_setting("--token-file", message));
        }
        tokens.push(token.to_owned());
    }
    if tokens.is_empty() {
        return Err(bad_setting("--token-file", format!("{} holds no token", path.display())));
    }
    Ok(tokens)
}

impl Access {
    pub fn new(Settings { listen, security, .. }: &Settings) -> Result<Self> {
        let mut tokens =
            security.token_file.as_deref().map(read_tokens).transpose()?.unwrap_or_default();
        tokens.extend(security.own_token.clone());
        let is_open = tokens.is_empty() && security.tls_client_ca.is_none();
        if is_open && !listen.ip().to_canonical().is_loopback() && !security.allow_anonymous {
            let message = format!(
                "anyone who can reach {listen} could use this server; give --token-file or \
                 --tls-client-ca, or accept that with --allow-anonymous"
            );
            return Err(bad_setting("--listen", message));
        }
        let origin = |text: &String| {
            let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
            match origin.split_once("://") {
                Some((_, host)) if !host.contains(['/', '*']) => Ok(origin),
                None if origin == "*" || origin == "null" => Ok(origin),
                _ => Err(bad_setting(
                    "--allow-origin",
                    format!("{text:?} is not like https://example.com:8443"),
                )),
            }
        };
        let origins = security.allow_origin.iter().map(origin).collect::<Result<_>>()?;
        Ok(Self {
            tokens: tokens.iter().map(|token| Sha256::digest(token).into()).collect(),
            origins,
        })
    }

    fn allows_origin(origins: &[String], origin: &[u8]) -> bool {
        origins
            .iter()
            .any(|allowed| allowed == "*" || allowed.as_bytes().eq_ignore_ascii_case(origin))
    }

    /// CORS only hides the answer from a page. This keeps the page from causing the work.
    pub fn check_origin(&self, headers: &HeaderMap) -> Result<()> {
        match headers.get(ORIGIN).map(|origin| origin.as_bytes()) {
            Some(origin) if !Self::allows_origin(&self.origins, origin) => {
                let origin = quote(&String::from_utf8_lossy(origin));
                Err(Reason::OriginNotAllowed
                    .because(format!("--allow-origin does not list {origin}")))
            }
            _ => Ok(()),
        }
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<()> {
        if self.tokens.is_empty() {
            return Ok(());
        }
        let offered =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Reason::BadToken
                .because("this server needs the header 'authorization: Bearer TOKEN'"));
        };
        let digest = Sha256::digest(token.trim());
        let known = self
            .tokens
            .iter()
            .fold(Choice::from(0), |known, token| known | token.ct_eq(&digest[..]));
        if known.into() {
            Ok(())
        } else {
            Err(Reason::BadToken.because("the bearer token is not known"))
        }
    }

    pub fn cors(&self) -> CorsLayer {
        let origins = self.origins.clone();
        let exposed = ["grpc-status", "grpc-message", "grpc-status-details-bin"];
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| {
                Self::allows_origin(&origins, origin.as_bytes())
            }))
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed.map(HeaderName::from_static))
            .max_age(Duration::from_secs(600))
    }
}

impl Security {
    /// The configuration for serving, and the one for calling other replicas.
    pub fn tls(&self) -> Result<Option<(ServerTlsConfig, ClientTlsConfig)>> {
        let (Some(cert), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let identity = Identity::from_pem(read("--tls-cert", cert)?, read("--tls-key", key)?);
        let authority = |flag, path: &Option<PathBuf>| {
            path.as_deref().map(|path| read(flag, path).map(Certificate::from_pem)).transpose()
        };
        let clients = authority("--tls-client-ca", &self.tls_client_ca)?;
        let peers = authority("--tls-peer-ca", &self.tls_peer_ca)?.or(clients.clone());

        let serving =
            ServerTlsConfig::new().identity(identity.clone()).timeout(Duration::from_secs(10));
        let calling = ClientTlsConfig::new().identity(identity);
        Ok(Some((
            clients.into_iter().fold(serving, ServerTlsConfig::client_ca_root),
            match peers {
                Some(authority) => calling.ca_certificate(authority),
                None => calling.with_native_roots(),
            },
        )))
    }
}
