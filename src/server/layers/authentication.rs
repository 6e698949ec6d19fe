//! Finds out who a request is from, and whether its origin and role allow it.

use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;

use super::{Middleware, Next, Request, Response, peer_of, refuse};
use crate::access::audit::AuditContext;
use crate::access::{Credentials, TokenDigest, digest};
use crate::error::Result;
use crate::grpc::{Arrival, Method, Peer, Service, forwarded_peer};
use crate::resources::Resources;
use crate::server::credentials::CredentialFiles;
use crate::server::origins::Origins;
use crate::server::proxies::Proxies;

pub struct Authentication {
    pub files: Arc<CredentialFiles>,
    pub origins: Origins,
    pub proxies: Proxies,
    /// The digest of the secret that other replicas send when they forward a call here.
    pub secret: TokenDigest,
    pub resources: Arc<Resources>,
}

fn bearer_token(headers: &HeaderMap) -> Option<TokenDigest> {
    let value = String::from_utf8_lossy(headers.get(AUTHORIZATION)?.as_bytes());
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| digest(token.trim()))
}

impl Authentication {
    fn credentials(&self, peer: &Peer, headers: &HeaderMap) -> Result<Credentials> {
        let (address, certificate) = match forwarded_peer(headers, &self.secret)? {
            Some(origin) => (origin.address, origin.certificate),
            None => (self.proxies.client_address(peer.address, headers), peer.certificate.clone()),
        };
        Ok(Credentials { address, token: bearer_token(headers), certificate })
    }

    fn check(&self, request: &Request) -> Result<Arrival> {
        let (peer, method) = (peer_of(request), Method::at(request.uri().path()));
        let audit_context: Arc<AuditContext> =
            request.extensions().get().cloned().unwrap_or_default();
        let credentials = self.credentials(&peer, request.headers())?;
        audit_context.address.get_or_init(|| credentials.address);
        self.origins.check(request, || self.files.access.admits_anonymous())?;
        let grant = match self.files.access.admit(&credentials) {
            // Load balancers probe without credentials.
            Err(_) if method.is_some_and(|method| method.service == Service::Health) => {
                self.files.access.anonymous_grant(&credentials)
            }
            outcome => outcome?,
        };
        audit_context.caller.get_or_init(|| grant.caller.clone());
        if let Some(method) = method {
            grant.role().check_at_least(method.least_role(), "run simulations")?;
        }
        Ok(Arrival {
            caller: self.resources.callers.get(&grant.caller),
            peer,
            grant,
            audit_context,
        })
    }
}

impl Middleware for Authentication {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        match self.check(&request) {
            Ok(arrival) => {
                request.extensions_mut().insert(arrival);
                next.run(request).await
            }
            Err(error) => refuse(request, error).await,
        }
    }
}
