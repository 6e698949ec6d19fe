//! Admission control: gives a call a `--max-streams` permit and its work context, or refuses it.

use std::sync::Arc;

use super::{Middleware, Next, Request, Response, refuse};
use crate::error::{Reason, quote};
use crate::grpc::{Calls, Method};
use crate::server::burst_limiter::BurstLimiter;

/// Starting a batch of calls is a few milliseconds of work.
const CALLS_PER_BATCH: u64 = 32;

pub struct Admission {
    calls: Arc<Calls>,
    burst_limiter: BurstLimiter,
}

impl Admission {
    pub fn new(calls: Arc<Calls>) -> Self {
        Self { calls, burst_limiter: BurstLimiter::new(CALLS_PER_BATCH) }
    }
}

impl Middleware for Admission {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let method = Method::at(request.uri().path());
        let Some((method, arrival)) = method.zip(request.extensions_mut().remove()) else {
            let unknown = format!("there is no method {}", quote(request.uri().path()));
            return refuse(request, Reason::Unimplemented.because(unknown)).await;
        };
        match self.calls.admit(arrival, method, request.headers()) {
            Ok(call) => {
                request.extensions_mut().insert(call);
                if !method.is_health_check() {
                    self.burst_limiter.pass().await;
                }
                next.run(request).await
            }
            Err(error) => refuse(request, error).await,
        }
    }
}
