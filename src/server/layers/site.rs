//! Answers the requests that are not RPCs: the web page, and probes from load balancers.

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body_util::Full;
use tonic::body::Body;
use tonic_health::pb::health_check_response::ServingStatus;

use super::{Middleware, Next, Request, Response, discard_body, peer_of};
use crate::grpc::{Health, Method};
use crate::proto::session_service_server;
use crate::server::page;
use crate::work::holding;

pub struct Site {
    pub health: Health,
}

fn text(status: StatusCode, text: &'static str) -> http::Response<Bytes> {
    let mut response = http::Response::new(Bytes::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Site {
    fn answer(&self, request: &Request) -> http::Response<Bytes> {
        let readiness = |service| match self.health.status(service) {
            ServingStatus::Serving => text(StatusCode::OK, "ok\n"),
            _ => text(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        };
        let not_allowed = |allowed, advice| {
            let mut response = text(StatusCode::METHOD_NOT_ALLOWED, advice);
            response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
            response
        };
        match request.uri().path() {
            path if Method::at(path).is_some() => {
                not_allowed("POST", "POST the request here, with content-type: application/json\n")
            }
            _ if ![http::Method::GET, http::Method::HEAD].contains(request.method()) => {
                not_allowed("GET, HEAD", "method not allowed\n")
            }
            "/healthz" => text(StatusCode::OK, "ok\n"),
            "/readyz" => readiness(""),
            "/readyz/sessions" => readiness(session_service_server::SERVICE_NAME),
            path => page::file(path, request.headers())
                .unwrap_or_else(|| text(StatusCode::NOT_FOUND, "not found\n")),
        }
    }
}

impl Middleware for Site {
    fn concerns(&self, request: &Request) -> bool {
        // The next layer answers OPTIONS, for browsers.
        ![http::Method::POST, http::Method::OPTIONS].contains(request.method())
    }

    async fn handle(&self, request: Request, _: impl Next) -> Response {
        let Ok(permit) = peer_of(&request).slot_outside_quotas() else {
            return text(StatusCode::TOO_MANY_REQUESTS, "").map(|_| Body::empty());
        };
        let mut response = self.answer(&request);
        if request.method() == http::Method::HEAD {
            let length = std::mem::take(response.body_mut()).len();
            response.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        discard_body(request).await;
        response.map(|bytes| Body::new(Full::new(holding(bytes, permit))))
    }
}
