//! What every request passes on its way to a service.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderValue, Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;

use super::access::Access;
use super::compression::{self, Algorithm};
use super::intake;
use crate::error::Result;
use crate::grpc::Calls;
use crate::simulation::Resources;

pub struct Gate {
    pub access: Access,
    pub calls: Arc<Calls>,
    pub resources: Arc<Resources>,
    pub routes: Routes,
}

impl Gate {
    pub async fn pass(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Infallible> {
        let is_ours = request.uri().path().starts_with("/life.v1.");
        if let Err(refusal) = self.admit(&mut request, is_ours).await {
            intake::discard(request).await;
            return Ok(Status::from(refusal).into_http());
        }
        let algorithm = Algorithm::accepted(request.headers()).filter(|_| is_ours);
        let mut response = self.routes.clone().oneshot(request).await?;
        if is_ours {
            response
                .headers_mut()
                .insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
        }
        Ok(match algorithm {
            Some(algorithm) => compression::compress(response, algorithm, self.resources.clone()),
            None => response,
        })
    }

    async fn admit(&self, request: &mut Request<Body>, is_ours: bool) -> Result<()> {
        self.access.check_origin(request.headers())?;
        // Load balancers probe without credentials, and must hear from a full server too.
        if request.uri().path().starts_with("/grpc.health.v1.Health/") {
            return Ok(());
        }
        self.access.check_token(request.headers())?;
        if is_ours {
            let call = self.calls.admit(request.headers())?;
            call.limit_unary(intake::receive(request, &call, &self.resources)).await?;
            request.extensions_mut().insert(call);
        }
        Ok(())
    }
}
