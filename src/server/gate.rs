//! What every request passes on its way to a service.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::maybe_done;
use http::{HeaderValue, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::runtime::Handle;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;

use super::access::Access;
use super::compression::{self, Algorithm};
use super::intake;
use crate::error::{Error, Result};
use crate::grpc::{Call, Calls};
use crate::host::Host;
use crate::resources::{Load, Resources};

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
        let (call, load) = match self.admit(&mut request).await {
            Ok(Some(admitted)) => admitted,
            Ok(None) => return self.routes.clone().oneshot(request).await,
            Err(refusal) => {
                intake::discard(request).await;
                return Ok(Status::from(refusal).into_http());
            }
        };
        request.extensions_mut().insert(call.clone());
        let algorithm = Algorithm::accepted(request.headers());
        let is_stream = STREAMS.iter().any(|method| request.uri().path().ends_with(method));
        let mut response = match self.route(request, load).await {
            Ok(response) => response,
            Err(error) => Status::from(error).into_http(),
        };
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

    /// tonic decodes a request when its service is first polled. For a large one that would
    /// hold up a network thread for a third of a second, so the first poll is work like any other.
    async fn route(&self, request: Request<Body>, load: Load) -> Result<Response<Body>> {
        let mut response = Box::pin(maybe_done(self.routes.clone().oneshot(request)));
        if load == Load::Heavy {
            let runtime = Handle::current();
            let decode = move |_: &dyn Host| {
                let _tasks_go_here = runtime.enter();
                response.as_mut().now_or_never();
                Ok(response)
            };
            response = self.resources.cores.run(load, decode).await?;
        }
        response.as_mut().await;
        let Ok(response) = response.as_mut().take_output().ok_or_else(Error::panicked)?;
        Ok(response)
    }

    /// Health and reflection are not counted as calls.
    async fn admit(&self, request: &mut Request<Body>) -> Result<Option<(Arc<Call>, Load)>> {
        self.access.check_origin(request.headers())?;
        // Load balancers probe without credentials, and must hear from a full server too.
        if request.uri().path().starts_with("/grpc.health.v1.Health/") {
            return Ok(None);
        }
        self.access.check_token(request.headers())?;
        if !request.uri().path().starts_with("/life.v1.") {
            return Ok(None);
        }
        let call = self.calls.admit(request.headers())?;
        let load = call.limit_upload(intake::receive(request, &call, &self.resources)).await?;
        Ok(Some((call, load)))
    }
}
