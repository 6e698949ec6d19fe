//! Gives each call a tracing span, so that whatever it logs names the method and the peer.

use tracing::Instrument;

use super::{Middleware, Next, Request, Response, method_name, peer_of};

pub struct Span;

impl Middleware for Span {
    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let (method, peer) = (method_name(&request), peer_of(&request).address);
        let span = tracing::info_span!("call", method, %peer);
        next.run(request).instrument(span).await
    }
}
