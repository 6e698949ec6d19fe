//! Reads a request's body before tonic does, so that an oversized one gets our own error message,
//! and the memory to hold and decode it is reserved first.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderValue;
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use tonic::Status;
use tonic::body::Body;

use super::compression::{Algorithm, PREFIX_BYTES};
use super::footprint::DecodedSizes;
use super::protocols::Plain;
use super::websocket::{JSON_FLAG, WebSocketCall};
use super::{Middleware, Next, Request, Response, call_of, json, refuse};
use crate::error::{Error, Reason, Result};
use crate::grpc::{Call, Method, Service, Undecoded, UndecodedStream};
use crate::unpack::unpack;
use crate::work::{Reservation, Turn, UNKNOWN_COST, cost_of};

/// A request for health or reflection holds only a name.
const NAME_REQUEST_BYTES: u64 = 4 << 10;

fn malformed(message: &str) -> Error {
    Reason::ParseError.because(message)
}

/// The most bytes that a request may have, and the flag that sets that.
#[derive(Clone, Copy)]
struct Limit {
    bytes: u64,
    flag: &'static str,
    other_remedy: &'static str,
}

impl Limit {
    fn exceeded(self) -> Error {
        let Self { bytes, flag, other_remedy } = self;
        let message = format!(
            "the request is over the limit of {}; {other_remedy}raise {flag}",
            ByteSize(bytes)
        );
        Reason::LimitExceeded.because(message).with_limit(bytes, flag)
    }
}

pub struct Intake {
    pub max_request_bytes: u64,
    pub max_session_bytes: u64,
}

impl Intake {
    fn limit(&self, method: &Method) -> Limit {
        let usual = Limit {
            bytes: self.max_request_bytes,
            flag: "--max-request-bytes",
            other_remedy: "send the pattern as a gzip or macrocell file, or ",
        };
        match (method.service, method.name()) {
            (Service::Health | Service::Reflection, _) => {
                Limit { bytes: usual.bytes.min(NAME_REQUEST_BYTES), ..usual }
            }
            (Service::Sessions, "ImportSession") => Limit {
                bytes: usual.bytes.max(self.max_session_bytes.saturating_mul(2)),
                flag: "--max-session-bytes",
                other_remedy: "",
            },
            _ => usual,
        }
    }
}

impl Middleware for Intake {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let Some((method, call)) = Method::at(request.uri().path()).zip(call_of(&request)) else {
            return next.run(request).await;
        };
        if let Some(socket) = request.extensions().get::<Arc<WebSocketCall>>() {
            drop(socket.account.set(call.work.account.clone()));
        }
        let mut upload = Upload {
            encoding: request.headers_mut().remove("grpc-encoding"),
            plain: request.extensions().get().copied(),
            is_websocket: request.extensions().get::<Arc<WebSocketCall>>().is_some(),
            body: std::mem::take(request.body_mut()),
            unread: Bytes::new(),
            limit: self.limit(method),
            call: call.clone(),
            method,
        };
        // tonic would decode even a huge message on this network thread. So our own services get
        // theirs beside the body, and decode them with `Call`.
        let is_ours = matches!(method.service, Service::Life | Service::Sessions);
        if method.streams_requests {
            let messages = stream::try_unfold(upload, async |mut upload| {
                Ok(upload.next_message().await?.map(|message| (message, upload)))
            });
            if is_ours {
                let messages =
                    messages.map_ok(|(bytes, memory)| (bytes.slice(PREFIX_BYTES..), memory));
                request.extensions_mut().insert(UndecodedStream::new(messages.boxed()));
            } else {
                let frames = messages.map_ok(|(bytes, _)| Frame::data(bytes)).map_err(Status::from);
                *request.body_mut() = Body::new(StreamBody::new(frames));
            }
            return next.run(request).await;
        }
        let mut bytes = match call.limit_upload(upload.only_message()).await {
            Ok(bytes) => bytes,
            Err(error) => return refuse(request.map(|_| upload.body), error).await,
        };
        drop(upload);
        if is_ours {
            request.extensions_mut().insert(Undecoded(bytes.slice(PREFIX_BYTES..)));
            bytes = Bytes::from_static(&[0; PREFIX_BYTES]);
        }
        *request.body_mut() = Body::new(Full::new(bytes));
        next.run(request).await
    }
}

/// A request's body, read a message at a time.
struct Upload {
    body: Body,
    /// What has arrived beyond the last message.
    unread: Bytes,
    encoding: Option<HeaderValue>,
    plain: Option<Plain>,
    is_websocket: bool,
    method: &'static Method,
    limit: Limit,
    call: Arc<Call>,
}

impl Upload {
    /// False at the end of the body.
    async fn fill(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            let Some(frame) = self.body.frame().await else { return Ok(false) };
            let frame =
                frame.map_err(|_| Reason::Cancelled.because("the request was cut short"))?;
            self.unread = frame.into_data().unwrap_or_default();
        }
        Ok(true)
    }

    /// The next message as it came, with gRPC's prefix. A plain HTTP request is one message, and is
    /// given a prefix here.
    async fn read(&mut self, memory: &mut Reservation) -> Result<Option<Vec<u8>>> {
        let is_plain = self.plain.is_some();
        let mut bytes = vec![0; if is_plain { PREFIX_BYTES } else { 0 }];
        loop {
            let length = match bytes.first_chunk::<PREFIX_BYTES>() {
                Some(_) if is_plain => bytes.len() - PREFIX_BYTES,
                Some(&[_, length @ ..]) => u32::from_be_bytes(length) as usize,
                None => 0,
            };
            let missing = if is_plain { usize::MAX } else { PREFIX_BYTES + length - bytes.len() };
            if length as u64 > self.limit.bytes {
                return Err(self.limit.exceeded());
            } else if missing == 0 {
                return Ok(Some(bytes));
            } else if !self.fill().await? {
                break;
            }
            let chunk = self.unread.split_to(missing.min(self.unread.len()));
            // Reserve as the bytes arrive, so that merely declaring a large length holds no memory.
            memory.grow_to((bytes.len() + chunk.len()) as u64)?;
            bytes.extend_from_slice(&chunk);
        }
        if !is_plain {
            return if bytes.is_empty() { Ok(None) } else { Err(cut_short()) };
        }
        let length = (bytes.len() - PREFIX_BYTES) as u32;
        bytes[0] = self.encoding.is_some().into();
        bytes[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
        Ok(Some(bytes))
    }

    /// The next message as uncompressed protobuf, with the memory to hold and decode it.
    async fn next_message(&mut self) -> Result<Option<(Bytes, Reservation)>> {
        let (call, method) = (self.call.clone(), self.method);
        let mut memory = call.work.account.empty_reservation();
        let Some(mut bytes) = self.read(&mut memory).await? else { return Ok(None) };
        let is_json =
            self.plain == Some(Plain::Json) || (self.is_websocket && bytes[0] == JSON_FLAG);
        if bytes[0] == 1 {
            bytes = decompress(bytes, self.encoding.clone(), &call, self.limit).await?;
            memory.resize(bytes.len() as u64)?;
        }
        if is_json {
            let (account, cost) = (call.work.account.clone(), json::conversion_cost(&bytes));
            let convert = move |turn: &Turn| {
                json::to_protobuf(&bytes[PREFIX_BYTES..], method.descriptor.input(), &account, turn)
            };
            bytes = call.work.subtask().run(cost, convert).await?;
        }

        let bytes = Bytes::from(bytes);
        let message = bytes.slice(PREFIX_BYTES..);
        // Session handlers keep a clone of the request, in case it must be forwarded to the owner.
        let sizes = if method.service == Service::Sessions {
            DecodedSizes::STRUCTS_AND_CLONE
        } else {
            DecodedSizes::STRUCTS
        };
        let cost = cost_of(message.len(), 4);
        let measure = move |_: &Turn| Ok(sizes.bytes(&method.descriptor.input(), &message));
        let decoded_bytes = call.work.subtask().run(cost, measure).await?;
        memory.resize(bytes.len() as u64 + decoded_bytes)?;
        Ok(Some((bytes, memory)))
    }

    /// Its memory becomes the call's.
    async fn only_message(&mut self) -> Result<Bytes> {
        let (bytes, memory) = self.next_message().await?.ok_or_else(cut_short)?;
        *self.call.request_memory() = memory;
        if self.plain.is_none() && self.fill().await? {
            return Err(malformed("the call must have exactly one request message"));
        }
        Ok(bytes)
    }
}

fn cut_short() -> Error {
    malformed("the request message is missing or cut short")
}

async fn decompress(
    bytes: Vec<u8>,
    encoding: Option<HeaderValue>,
    call: &Call,
    limit: Limit,
) -> Result<Vec<u8>> {
    let algorithm = encoding.and_then(|name| Algorithm::named(name.to_str().ok()?));
    let unknown =
        || Reason::Unimplemented.because("requests may be compressed only with gzip or zstd");
    let (algorithm, account) = (algorithm.ok_or_else(unknown)?, call.work.account.clone());
    let inflate = move |turn: &Turn| {
        let reader =
            algorithm.reader(&bytes[PREFIX_BYTES..]).map_err(|_| malformed("cannot decompress"))?;
        let message =
            unpack(reader, limit.bytes, &account, turn)?.ok_or_else(|| limit.exceeded())?;
        let mut bytes = vec![0];
        bytes.put_u32(message.len() as u32);
        bytes.extend_from_slice(&message);
        Ok(bytes)
    };
    call.work.subtask().run(UNKNOWN_COST, inflate).await
}
