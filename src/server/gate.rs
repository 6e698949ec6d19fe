//! What every request passes on its way to a service.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;

use super::access::Access;
use super::compression::{self, Algorithm};
use super::intake;
use crate::error::Result;
use crate::grpc::{Call, Calls};
use crate::simulation::Resources;

/// Their outboxes pay for what is in transit.
const STREAMS: [&str; 2] = ["/Simulate", "/WatchSession"];

/// A reply, which keeps its call's place and memory until the transport lets go of it.
struct Charged {
    bytes: Bytes,
    _call: Arc<Call>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Otherwise a client could ask for any number of large replies, and read none.
async fn charge(response: Response<Body>, call: Arc<Call>) -> Result<Response<Body>, Status> {
    if response.headers().contains_key("grpc-status") {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let whole = body.collect().await?;
    let (trailers, bytes) = (whole.trailers().cloned().map(Frame::trailers), whole.to_bytes());
    call.request_memory().resize(bytes.len() as u64)?;
    let data = Frame::data(Bytes::from_owner(Charged { bytes, _call: call }));
    // A body of known length would get a Content-Length, which cuts off gRPC-Web's trailers.
    let frames = std::iter::once(data).chain(trailers).map(Ok::<_, Infallible>);
    Ok(Response::from_parts(head, Body::new(StreamBody::new(tokio_stream::iter(frames)))))
}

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
        if let Err(refusal) = self.admit(&mut request).await {
            intake::discard(request).await;
            return Ok(Status::from(refusal).into_http());
        }
        let Some(call) = request.extensions().get::<Arc<Call>>().cloned() else {
            return self.routes.clone().oneshot(request).await;
        };
        let algorithm = Algorithm::accepted(request.headers());
        let is_stream = STREAMS.iter().any(|method| request.uri().path().ends_with(method));
        let mut response = self.routes.clone().oneshot(request).await?;
        response
            .headers_mut()
            .insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
        if let Some(algorithm) = algorithm {
            response = compression::compress(response, algorithm, self.resources.clone());
        }
        Ok(if is_stream {
            response
        } else {
            charge(response, call).await.unwrap_or_else(Status::into_http)
        })
    }

    async fn admit(&self, request: &mut Request<Body>) -> Result<()> {
        self.access.check_origin(request.headers())?;
        // Load balancers probe without credentials, and must hear from a full server too.
        if request.uri().path().starts_with("/grpc.health.v1.Health/") {
            return Ok(());
        }
        self.access.check_token(request.headers())?;
        if request.uri().path().starts_with("/life.v1.") {
            let call = self.calls.admit(request.headers())?;
            call.limit_unary(intake::receive(request, &call, &self.resources)).await?;
            request.extensions_mut().insert(call);
        }
        Ok(())
    }
}
