//! The tower layers that every request passes on its way to a service, one job each.

mod admission;
mod authentication;
mod backlog;
mod compression;
mod intake;
mod offload;
mod outcome;
mod span;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;

use tower::{Layer, Service, ServiceBuilder, ServiceExt};

use crate::error::Error;
use crate::grpc::{Call, Calls, Method, Peer};
pub use authentication::Authentication;

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

const DISCARD_TIME: Duration = Duration::from_secs(5);

/// The layers around `router`, outermost first.
pub fn stack(router: impl Next, authentication: Authentication, calls: Arc<Calls>) -> impl Next {
    let max_request_bytes = authentication.resources.max_request_bytes;
    ServiceBuilder::new()
        .layer(authentication.origins.cors())
        .layer(tonic_web::GrpcWebLayer::new())
        .layer(layer(span::Span))
        .layer(layer(outcome::Outcome))
        .layer(layer(authentication))
        .layer(layer(admission::Admission { calls }))
        .layer(layer(intake::Intake { max_request_bytes }))
        .layer(layer(backlog::Backlog))
        .layer(layer(compression::Compression))
        .layer(layer(offload::Offload))
        .service(router)
}

/// The service inside a layer.
pub trait Next:
    Service<Request, Response = Response, Error = Infallible, Future: Send>
    + Clone
    + Send
    + Sync
    + 'static
{
    fn run(self, request: Request) -> impl Future<Output = Response> + Send {
        async {
            let Ok(response) = self.oneshot(request).await;
            response
        }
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
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let (middleware, next) = (self.0.clone(), S::clone(&self.1));
        Box::pin(async move { Ok(middleware.handle(request, next).await) })
    }
}

fn peer_of(request: &Request) -> Arc<Peer> {
    request.extensions().get().cloned().expect("every request came over a connection")
}

/// For logs and metrics. The path is the client's text, so only a method that we know is named.
fn method_name(request: &Request) -> &'static str {
    Method::at(request.uri().path()).map_or("unknown", Method::name)
}

/// None for health checks and unknown methods, which are not admitted as calls.
fn call_of(request: &Request) -> Option<Arc<Call>> {
    request.extensions().get().cloned()
}

/// A status among the headers means that there is no body.
fn has_body(response: &Response) -> bool {
    !response.headers().contains_key("grpc-status")
}

/// Answers with `error`. It first reads the rest of an HTTP/1 request, within reason: otherwise
/// the connection is reset in mid-upload, and a browser never shows the refusal.
async fn refuse(request: Request, error: Error) -> Response {
    if request.version() < http::Version::HTTP_2 {
        let mut body = request.into_body();
        let drain = async { while let Some(Ok(_)) = body.frame().await {} };
        drop(tokio::time::timeout(DISCARD_TIME, drain).await);
    }
    Status::from(error).into_http()
}
