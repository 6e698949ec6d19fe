//! The callers, token and TLS files, which are read at startup and again on each reload.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::settings::{Security, Settings};
use super::tls::Tls;
use crate::access::file::{self, CallersFile};
use crate::access::{Access, Directory, read_tokens};
use crate::error::{Result, bad_setting};
use crate::grpc::Forwarder;
use crate::resources::Resources;
use crate::work::Quota;

/// What is built from the callers, token and TLS files, and what is needed to build it again.
pub struct CredentialFiles {
    pub access: Access,
    pub forwarder: Arc<Forwarder>,
    acceptor: Mutex<Option<TlsAcceptor>>,
    security: Security,
    /// Whether a token would cross the network in the clear, without the operator's consent.
    exposes_tokens: bool,
    resources: Arc<Resources>,
    /// The server's own limits, of which the default quotas are shares.
    limits: Quota,
}

impl CredentialFiles {
    pub fn load(
        Settings { listen, security, .. }: &Settings,
        resources: Arc<Resources>,
        limits: Quota,
        shutdown: CancellationToken,
    ) -> Result<Self> {
        let is_on_network = !listen.ip().to_canonical().is_loopback();
        if security.is_open() && is_on_network && !security.allow_anonymous {
            let message = format!(
                "anyone who can reach {listen} could use this server; give --callers, --token-file \
                 or --tls-client-ca, or accept that with --allow-anonymous"
            );
            return Err(bad_setting("--listen", message));
        }
        let files = Self {
            access: Access::new(Directory::default(), shutdown),
            forwarder: Arc::default(),
            acceptor: Mutex::default(),
            security: security.clone(),
            exposes_tokens: is_on_network
                && security.tls_cert.is_none()
                && !security.allow_plaintext,
            resources,
            limits,
        };
        files.reload().map(|()| files)
    }

    /// Reads every file before it uses any, so that a bad one changes nothing.
    pub fn reload(&self) -> Result<()> {
        let Security { callers, token_file, tls_client_ca, own_token, .. } = &self.security;
        let read_callers = |path| CallersFile::parse(&file::read_text(path)?, path);
        let callers = callers.as_deref().map(read_callers).transpose()?;
        let entries = || callers.iter().flat_map(|file| file.callers.values());
        let takes_tokens =
            token_file.is_some() || entries().any(|entry| !entry.token_sha256.0.is_empty());
        if takes_tokens && self.exposes_tokens {
            let message = "beyond loopback, tokens would cross the network in the clear; give \
                           --tls-cert and --tls-key, or --allow-plaintext if the network is private";
            return Err(bad_setting("--listen", message));
        }
        if tls_client_ca.is_none() && entries().any(|entry| !entry.certificate_names.is_empty()) {
            return Err(bad_setting(file::FLAG, "certificate_names needs --tls-client-ca"));
        }
        let mut tokens = token_file.as_deref().map(read_tokens).transpose()?.unwrap_or_default();
        tokens.extend(own_token.clone());
        let (serving, calling) =
            Tls::load(&self.security)?.map(|tls| (tls.serving, tls.calling)).unzip();

        self.resources.callers.set_quotas(Directory::quotas(callers.as_ref(), self.limits));
        self.access.replace(Directory::new(callers.as_ref(), &tokens, tls_client_ca.is_some()));
        self.forwarder.set_tls(calling);
        *self.acceptor.lock() = serving;
        Ok(())
    }

    /// None if TLS is off.
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.acceptor.lock().clone()
    }
}
