//! Gives each call a tracing span, so that whatever it logs names the method and the peer.

use tracing::Instrument;

use super::{Middleware, Next, Request, Response};
use crate::grpc::Method;
use crate::server::listener::peer_address;

pub struct Span;

impl Middleware for Span {
    async fn handle(&self, request: Request, next: impl Next) -> Response {
        // The path is the client's text, so only a method that we know is logged.
        let method = Method::at(request.uri().path()).map_or("unknown", Method::name);
        let span = tracing::info_span!("call", method, peer = %peer_address(&request));
        next.run(request).instrument(span).await
    }
}
