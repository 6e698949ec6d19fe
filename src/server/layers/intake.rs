//! Reads a request's body before tonic does, so that an oversized one gets our own error message,
//! and the memory to hold and decode it is reserved first.

use bytes::{BufMut, Bytes};
use bytesize::ByteSize;
use http::HeaderValue;
use http_body_util::{BodyExt, Full};
use tonic::body::Body;

use super::compression::{Algorithm, PREFIX_BYTES};
use super::footprint::DecodedSizes;
use super::protocols::Plain;
use super::{Middleware, Next, Request, Response, call_of, json, refuse};
use crate::error::{Error, Reason, Result};
use crate::grpc::{Call, Method, Service, Undecoded};
use crate::unpack::unpack;
use crate::work::{Turn, UNKNOWN_COST, cost_of};

const HEALTH_REQUEST_BYTES: u64 = 4 << 10;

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
            (Service::Health, _) => Limit { bytes: usual.bytes.min(HEALTH_REQUEST_BYTES), ..usual },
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
        let method = Method::at(request.uri().path()).filter(|method| !method.streams_requests);
        if let Some((method, call)) = method.zip(call_of(&request)) {
            let upload = receive(&mut request, method, &call, self.limit(method));
            if let Err(error) = call.limit_upload(upload).await {
                return refuse(request, error).await;
            }
        }
        next.run(request).await
    }
}

/// The request's one message, with gRPC's length prefix, which is added for a plain HTTP request.
async fn read_body(request: &mut Request, call: &Call, limit: Limit) -> Result<Vec<u8>> {
    let is_plain = request.extensions().get::<Plain>().is_some();
    let mut bytes = vec![0; if is_plain { PREFIX_BYTES } else { 0 }];
    let announced = |bytes: &[u8]| {
        let &[_, length @ ..]: &[u8; PREFIX_BYTES] = bytes.first_chunk()?;
        Some(if is_plain {
            bytes.len() - PREFIX_BYTES
        } else {
            u32::from_be_bytes(length) as usize
        })
    };
    while let Some(frame) = request.body_mut().frame().await {
        let frame = frame.map_err(|_| Reason::Cancelled.because("the request was cut short"))?;
        let Some(chunk) = frame.data_ref() else { continue };
        // Reserve as the bytes arrive, so that merely declaring a large length holds no memory.
        call.request_memory().grow_to((bytes.len() + chunk.len()) as u64)?;
        bytes.extend_from_slice(chunk);
        match announced(&bytes) {
            Some(length) if length as u64 > limit.bytes => return Err(limit.exceeded()),
            Some(length) if bytes.len() > length + PREFIX_BYTES => {
                return Err(malformed("the call must have exactly one request message"));
            }
            _ => {}
        }
    }
    if announced(&bytes).map(|length| length + PREFIX_BYTES) != Some(bytes.len()) {
        return Err(malformed("the request message is missing or cut short"));
    }
    if is_plain {
        let length = (bytes.len() - PREFIX_BYTES) as u32;
        bytes[0] = request.headers().contains_key("grpc-encoding").into();
        bytes[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
    }
    Ok(bytes)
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

/// Reads the request's one message, and converts it to uncompressed protobuf.
async fn receive(
    request: &mut Request,
    method: &'static Method,
    call: &Call,
    limit: Limit,
) -> Result<()> {
    let mut bytes = read_body(request, call, limit).await?;
    let encoding = request.headers_mut().remove("grpc-encoding");
    if bytes[0] == 1 {
        bytes = decompress(bytes, encoding, call, limit).await?;
        call.request_memory().resize(bytes.len() as u64)?;
    }
    if request.extensions().get() == Some(&Plain::Json) {
        let (account, cost) = (call.work.account.clone(), json::conversion_cost(&bytes));
        let convert = move |turn: &Turn| {
            json::to_protobuf(&bytes[PREFIX_BYTES..], method.descriptor.input(), &account, turn)
        };
        bytes = call.work.subtask().run(cost, convert).await?;
    }

    let bytes = Bytes::from(bytes);
    let message = bytes.slice(PREFIX_BYTES..);
    // Session handlers keep a clone of the request, in case it must be forwarded to the owner.
    let form = if method.service == Service::Sessions {
        DecodedSizes::STRUCTS_AND_CLONE
    } else {
        DecodedSizes::STRUCTS
    };
    let cost = cost_of(message.len(), 4);
    let measure = move |_: &Turn| Ok(form.bytes(&method.descriptor.input(), &message));
    let decoded_bytes = call.work.subtask().run(cost, measure).await?;
    call.request_memory().resize(bytes.len() as u64 + decoded_bytes)?;
    if method.service == Service::Health {
        *request.body_mut() = Body::new(Full::new(bytes));
    } else {
        // tonic would decode even a huge message on this network thread. So it gets an empty one,
        // and `Call::open` decodes the real one.
        request.extensions_mut().insert(Undecoded(bytes.slice(PREFIX_BYTES..)));
        *request.body_mut() = Body::new(Full::new(Bytes::from_static(&[0; PREFIX_BYTES])));
    }
    Ok(())
}
