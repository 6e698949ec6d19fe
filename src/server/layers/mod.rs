//! The tower layers that every request passes on its way to a service, one job each.

mod admission;
mod authentication;
mod backlog;
mod compression;
mod footprint;
mod intake;
mod json;
mod outcome;
mod plain_compression;
mod protocols;
mod site;
mod span;
mod websocket;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::Status;
use tonic::body::Body;
use tower::{Layer, Service, ServiceBuilder};

use crate::error::Error;
use crate::grpc::{Call, Calls, Health, Method, Peer};
pub use authentication::Authentication;

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

const DISCARD_TIME: Duration = Duration::from_secs(5);

/// The layers around `router`, outermost first.
pub fn stack(
    router: impl Next,
    authentication: Authentication,
    calls: Arc<Calls>,
    health: Health,
    max_session_bytes: u64,
) -> impl Next {
    let max_request_bytes = authentication.resources.max_request_bytes;
    ServiceBuilder::new()
        .layer(layer(websocket::WebSocket { max_request_bytes }))
        .layer(layer(site::Site { health }))
        .layer(authentication.origins.cors())
        .layer(layer(protocols::Protocols))
        .layer(layer(span::Span))
        .layer(layer(outcome::Outcome))
        .layer(layer(authentication))
        .layer(layer(admission::Admission::new(calls)))
        .layer(layer(intake::Intake { max_request_bytes, max_session_bytes }))
        .layer(layer(backlog::Backlog))
        .layer(layer(json::Json))
        .layer(layer(compression::Compression))
        .service(router)
}

/// The inner service of a layer. It is always ready: the `admission` layer limits calls instead.
pub trait Next:
    Service<Request, Response = Response, Error = Infallible, Future: Send>
    + Clone
    + Send
    + Sync
    + 'static
{
    fn run(mut self, request: Request) -> impl Future<Output = Response> + Send {
        self.call(request).map(|Ok(response)| response)
    }
}

impl<S> Next for S where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// A tower layer, written as one async function.
trait Middleware: Send + Sync + 'static {
    /// Whether to handle the request. Others go straight to the next layer, with no boxed future.
    fn concerns(&self, _request: &Request) -> bool {
        true
    }

    fn handle(&self, request: Request, next: impl Next) -> impl Future<Output = Response> + Send;
}

fn layer<M: Middleware, S>(middleware: M) -> impl Layer<S, Service = Layered<M, S>> {
    let middleware = Arc::new(middleware);
    tower::layer::layer_fn(move |next| Layered(middleware.clone(), Arc::new(next)))
}

struct Layered<M, S>(Arc<M>, Arc<S>);

impl<M, S> Clone for Layered<M, S> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<M: Middleware, S: Next> Service<Request> for Layered<M, S> {
    type Response = Response;
    type Error = Infallible;
    type Future = Either<BoxFuture<'static, Result<Response, Infallible>>, S::Future>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let mut next = S::clone(&self.1);
        if !self.0.concerns(&request) {
            return Either::Right(next.call(request));
        }
        let middleware = self.0.clone();
        Either::Left(Box::pin(async move { Ok(middleware.handle(request, next).await) }))
    }
}

fn peer_of(request: &Request) -> Arc<Peer> {
    request.extensions().get().cloned().expect("every request came over a connection")
}

/// For logs and metrics. The path is the client's text, so only a method that we know is named.
fn method_name(request: &Request) -> &'static str {
    Method::at(request.uri().path()).map_or("unknown", Method::name)
}

/// None before admission.
fn call_of(request: &Request) -> Option<Arc<Call>> {
    request.extensions().get().cloned()
}

/// A `grpc-status` in the headers marks a trailers-only response, which has no body.
fn has_body(response: &Response) -> bool {
    !response.headers().contains_key("grpc-status")
}

/// Replaces each chunk of a reply. If that fails, the reply ends with the error.
fn map_chunks<F: Future<Output = Result<Bytes, Error>> + Send>(
    body: Body,
    convert: impl FnMut(Bytes) -> F + Send + 'static,
) -> Body {
    let frames =
        futures_util::stream::try_unfold((body, convert), async |(mut body, mut convert)| {
            let Some(frame) = body.frame().await.transpose()? else { return Ok(None) };
            let frame = match frame.into_data() {
                Ok(chunk) => convert(chunk).await.map(Frame::data).or_else(|error| {
                    body = Body::empty();
                    trailers_for(error)
                })?,
                Err(trailers) => trailers,
            };
            Ok::<_, Status>(Some((frame, (body, convert))))
        });
    Body::new(StreamBody::new(frames))
}

fn trailers_for(error: Error) -> Result<Frame<Bytes>, Status> {
    let mut trailers = http::HeaderMap::new();
    Status::from(error).add_header(&mut trailers).map(|()| Frame::trailers(trailers))
}

/// Drains the body of a refused request, for up to `DISCARD_TIME`. Otherwise the upload is reset,
/// and browsers and curl never show the error. gRPC clients (HTTP/2 with no content-length) do not
/// need this.
async fn discard_body(request: Request) {
    if request.version() < http::Version::HTTP_2
        || request.headers().contains_key(http::header::CONTENT_LENGTH)
    {
        let mut body = request.into_body();
        let drain = async { while let Some(Ok(_)) = body.frame().await {} };
        drop(tokio::time::timeout(DISCARD_TIME, drain).await);
    }
}

async fn refuse(request: Request, error: Error) -> Response {
    discard_body(request).await;
    let mut response = Status::from(error).into_http();
    compression::list_algorithms(response.headers_mut());
    response
}
