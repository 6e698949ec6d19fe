//! Checks a request's origin and token, and notes who its caller is.

use std::sync::Arc;

use super::{Middleware, Next, Request, Response, refuse};
use crate::error::Result;
use crate::grpc::{Method, Service};
use crate::resources::Resources;
use crate::server::access::Access;
use crate::server::listener::peer_address;
use crate::work::CallerId;

pub struct Authentication {
    pub access: Access,
    pub resources: Arc<Resources>,
}

impl Authentication {
    fn check(&self, request: &Request) -> Result<()> {
        self.access.check_origin(request.headers())?;
        match Method::at(request.uri().path()) {
            // Load balancers probe without credentials.
            Some(method) if method.service == Service::Health => Ok(()),
            _ => self.access.check_token(request.headers()),
        }
    }
}

impl Middleware for Authentication {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        if let Err(error) = self.check(&request) {
            return refuse(request, error).await;
        }
        let caller = self.resources.callers.get(CallerId::Address(peer_address(&request)));
        request.extensions_mut().insert(caller);
        next.run(request).await
    }
}
