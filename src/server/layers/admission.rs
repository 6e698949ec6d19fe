//! Gives a call its place among `--max-streams` and its work context, or refuses it.

use std::sync::Arc;
use std::time::Duration;

use tonic::Status;

use super::{Middleware, Next, Request, Response, refuse};
use crate::error::Reason;
use crate::grpc::{Calls, Method};

/// A health check takes no place, so it must not be able to stay.
const HEALTH_CHECK_TIME: Duration = Duration::from_secs(5);

pub struct Admission {
    pub calls: Arc<Calls>,
}

impl Middleware for Admission {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let method = Method::at(request.uri().path()).filter(|method| !method.is_health_check());
        let Some((method, arrival)) = method.zip(request.extensions_mut().remove()) else {
            let answer = tokio::time::timeout(HEALTH_CHECK_TIME, next.run(request)).await;
            let late = || Reason::UnaryTimeout.because("the request did not arrive in time");
            return answer.unwrap_or_else(|_| Status::from(late()).into_http());
        };
        match self.calls.admit(arrival, method, request.headers()) {
            Ok(call) => {
                request.extensions_mut().insert(call);
                next.run(request).await
            }
            Err(error) => refuse(request, error).await,
        }
    }
}
