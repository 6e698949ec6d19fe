//! Translates gRPC-Web and plain HTTP requests into gRPC, and their replies back.
//!
//! Plain calls follow the Connect protocol's unary form, and their streams are JSON lines. This
//! layer handles their headers and errors. The `intake` and `json` layers convert the messages
//! after admission, so that the memory and time are charged to the call.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::Layer;

use super::compression::{Algorithm, PREFIX_BYTES};
use super::{Middleware, Next, Request, Response, plain_compression, refuse};
use crate::error::{Error, Reason};
use crate::grpc::{Call, Method, code_name};
use crate::proto::DESCRIPTORS;
use crate::work::Work;

/// Marks a plain HTTP request, whose body is one message without gRPC's length prefix.
#[derive(Clone, Copy, PartialEq)]
pub enum Plain {
    Json,
    /// What Connect's clients for Node and Go send by default.
    Protobuf,
}

pub struct Protocols;

impl Middleware for Protocols {
    fn concerns(&self, request: &Request) -> bool {
        let is_grpc = request.headers().get(CONTENT_TYPE).is_some_and(|name| {
            let starts_with = |prefix: &str| {
                let start = name.as_bytes().get(..prefix.len());
                start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
            };
            starts_with("application/grpc") && !starts_with("application/grpc-web")
        });
        !is_grpc || request.version() < http::Version::HTTP_2
    }

    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let content_type = request.headers().get(CONTENT_TYPE).cloned();
        let full_type =
            content_type.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default();
        let media_type =
            full_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match (media_type.as_str(), content_type) {
            ("application/json", _) => call_plainly(Plain::Json, request, next).await,
            ("application/proto", _) => call_plainly(Plain::Protobuf, request, next).await,
            (name, Some(content_type)) if name.starts_with("application/grpc-web") => {
                if name.starts_with("application/grpc-web-text") {
                    // tonic-web replies in base64 text only if the Accept header asks for it too.
                    request.headers_mut().insert(ACCEPT, content_type);
                }
                tonic_web::GrpcWebLayer::new().layer(next).run(request).await
            }
            _ => {
                let advice = "send content-type: application/json, or use gRPC or gRPC-Web";
                let mut response =
                    refuse_plainly(request, Reason::Unsupported.because(advice)).await;
                *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
                response
            }
        }
    }
}

async fn refuse_plainly(request: Request, error: Error) -> Response {
    let refusal = refuse(request, error).await;
    failure(&error_in(refusal.headers()).unwrap_or_else(|| Status::unknown("")))
}

async fn call_plainly(plain: Plain, mut request: Request, next: impl Next) -> Response {
    let method = Method::at(request.uri().path());
    let is_stream = method.is_some_and(|method| method.streams_replies);
    if method
        .is_some_and(|method| method.streams_requests || (is_stream && plain == Plain::Protobuf))
    {
        let advice =
            "this call streams, so it needs gRPC or a WebSocket, or JSON if only its replies do";
        return refuse_plainly(request, Reason::Unimplemented.because(advice)).await;
    }
    if let Err(error) = translate_headers(request.headers_mut()) {
        return refuse_plainly(request, error).await;
    }
    request.extensions_mut().insert(plain);

    let accepted = plain_compression::accepted(request.headers(), is_stream);
    let (mut head, mut body) = next.run(request).await.into_parts();
    let compression =
        accepted.zip(head.extensions.remove::<Arc<Call>>().map(|call| call.work.clone()));
    // The HTTP status waits for the first message, since a failure may come in its place.
    let first = match error_in(&head.headers) {
        Some(status) => Err(status),
        None => first_message(&mut body).await,
    };
    match (first, plain) {
        (Err(status), _) if method.is_none() && status.code() == Code::Unimplemented => {
            with_status(StatusCode::NOT_FOUND, failure(&status))
        }
        (Err(status), _) => failure(&status),
        (Ok(first), _) if is_stream => lines(first, body, compression.map(|(_, work)| work)),
        (Ok(reply), plain) => {
            // Read the trailers, or the `outcome` layer would count the call as cancelled.
            drop(body.frame().await);
            let (content_type, reply) = match plain {
                Plain::Json => ("application/json", reply),
                Plain::Protobuf => ("application/proto", reply.slice(PREFIX_BYTES..)),
            };
            if let Some((algorithm, work)) = compression
                && let Some(packed) =
                    plain_compression::whole(reply.clone(), algorithm, &work).await
            {
                return encoded(algorithm, respond(content_type, Body::new(Full::new(packed))));
            }
            respond(content_type, Body::new(Full::new(reply)))
        }
    }
}

fn translate_headers(headers: &mut HeaderMap) -> Result<(), Error> {
    headers.remove("grpc-accept-encoding");
    headers.remove("grpc-encoding");
    if let Some(encoding) = headers
        .remove(CONTENT_ENCODING)
        .filter(|name| !name.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        headers.insert("grpc-encoding", encoding);
    }
    let Some(timeout) = headers.get("connect-timeout-ms") else { return Ok(()) };
    // gRPC's header has room for eight digits.
    let timeout = match timeout.to_str().ok().and_then(|text| text.parse::<u64>().ok()) {
        Some(milliseconds @ ..100_000_000) => format!("{milliseconds}m"),
        Some(milliseconds) => format!("{}S", (milliseconds / 1000).min(99_999_999)),
        None => return Err(Error::invalid("connect-timeout-ms", "it is not a whole number")),
    };
    headers.extend(HeaderValue::try_from(timeout).ok().map(|value| (Some(GRPC_TIMEOUT), value)));
    Ok(())
}

const GRPC_TIMEOUT: http::HeaderName = http::HeaderName::from_static("grpc-timeout");

pub fn error_in(headers: &HeaderMap) -> Option<Status> {
    Status::from_header_map(headers).filter(|status| status.code() != Code::Ok)
}

/// A frame's bytes, which are empty for a normal end, or the error that it carries.
pub fn contents(frame: Frame<Bytes>) -> Result<Bytes, Status> {
    frame
        .into_data()
        .or_else(|last| last.trailers_ref().and_then(error_in).map_or(Ok(Bytes::new()), Err))
}

async fn first_message(body: &mut Body) -> Result<Bytes, Status> {
    body.frame().await.transpose()?.map_or(Ok(Bytes::new()), contents)
}

fn respond(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn with_status(status: StatusCode, mut response: Response) -> Response {
    *response.status_mut() = status;
    response
}

fn encoded(algorithm: Algorithm, mut response: Response) -> Response {
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(algorithm.name()));
    response
}

/// A JSON lines response. With `compressing`, it is gzipped, and that call is charged for the work.
fn lines(first: Bytes, rest: Body, compressing: Option<Work>) -> Response {
    const LINES: &str = "application/x-ndjson";
    let last_line = |status| Bytes::from(format!("{}\n", json!({"error": error_object(&status)})));
    let rest =
        BodyStream::new(rest).map(move |frame| frame.and_then(contents).unwrap_or_else(last_line));
    let lines = stream::iter([first]).chain(rest);
    let mut response = match compressing {
        Some(work) => {
            let frames =
                plain_compression::lines(lines, work).map_ok(Frame::data).map_err(Status::from);
            encoded(Algorithm::Gzip, respond(LINES, Body::new(StreamBody::new(frames))))
        }
        None => {
            let frames = lines.map(|line| Ok::<_, Status>(Frame::data(line)));
            respond(LINES, Body::new(StreamBody::new(frames)))
        }
    };
    // Otherwise nginx would hold the lines back.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub fn failure(status: &Status) -> Response {
    let code = match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => 400,
        Code::Unauthenticated => 401,
        Code::PermissionDenied => 403,
        Code::NotFound => 404,
        Code::AlreadyExists | Code::Aborted => 409,
        Code::ResourceExhausted => 429,
        Code::Cancelled => 499,
        Code::Unimplemented => 501,
        Code::Unavailable => 503,
        Code::DeadlineExceeded => 504,
        Code::Ok | Code::Unknown | Code::Internal | Code::DataLoss => 500,
    };
    let body = Body::new(Full::new(Bytes::from(format!("{}\n", error_object(status)))));
    with_status(
        StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        respond("application/json", body),
    )
}

pub fn error_object(status: &Status) -> Value {
    let detail = |any: &prost_types::Any| {
        let name = any.type_url.rsplit('/').next().unwrap_or_default();
        let descriptor = DESCRIPTORS.get_message_by_name(name);
        let debug = descriptor
            .and_then(|descriptor| DynamicMessage::decode(descriptor, &any.value[..]).ok());
        json!({"type": name, "value": BASE64_STANDARD_NO_PAD.encode(&any.value), "debug": debug})
    };
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let code = code_name(status.code()).to_lowercase().replace("cancelled", "canceled");
    json!({"code": code, "message": status.message(), "details": Value::from_iter(details.iter().map(detail))})
}
