//! Reads a request before tonic does, so that its size is refused in our words and its
//! memory, decoding included, is reserved first.

use bytes::{BufMut, Bytes};
use bytesize::ByteSize;
use http_body_util::{BodyExt, Full};
use prost::Message;
use tonic::body::Body;

use super::compression::{Algorithm, PREFIX_BYTES};
use super::{Middleware, Next, Request, Response, call_of, refuse};
use crate::error::{Error, Reason, Result};
use crate::grpc::{Call, MAX_STAMPS, Method, Service};
use crate::unpack::unpack;
use crate::work::Turn;

/// How many times its size a request may take while it is decoded. An empty row of a
/// grid is two bytes that become 24, and a point's byte becomes eight.
const LIST_FACTOR: u64 = 14;
/// An edit's points are copied, so that the request is still there to be forwarded.
const EDIT_FACTOR: u64 = 18;
const BYTES_FACTOR: u64 = 2;

/// Below this size, decoding is brief and the worst factor is simply assumed.
pub const SMALL_REQUEST_BYTES: usize = 64 << 10;

/// Enough of `LifeService`'s requests to see whether the board is made of lists.
#[derive(Message)]
struct Outline {
    #[prost(message, tag = 1)]
    board: Option<BoardOutline>,
}

#[derive(Message)]
struct BoardOutline {
    #[prost(message, tag = 3)]
    grid: Option<()>,
    #[prost(message, tag = 5)]
    points: Option<()>,
}

/// Enough of an edit to count its stamps. An empty one is two bytes that become over a hundred.
#[derive(Message)]
struct EditOutline {
    #[prost(message, repeated, tag = 11)]
    stamps: Vec<()>,
}

fn malformed(message: &str) -> Error {
    Reason::ParseError.because(message)
}

fn too_large(limit: u64) -> Error {
    let message = format!(
        "the request is over the limit of {}; send the pattern as a gzip or macrocell file, or \
         raise --max-request-bytes",
        ByteSize(limit)
    );
    Reason::LimitExceeded.because(message).with_limit(limit, "--max-request-bytes")
}

pub struct Intake {
    pub max_request_bytes: u64,
}

impl Middleware for Intake {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let method = Method::at(request.uri().path()).filter(|method| !method.streams_requests);
        if let Some((method, call)) = method.zip(call_of(&request)) {
            let upload = receive(&mut request, method, &call, self.max_request_bytes);
            if let Err(error) = call.limit_upload(upload).await {
                return refuse(request, error).await;
            }
        }
        next.run(request).await
    }
}

/// Replaces the request's body with its one message, whole and not compressed.
async fn receive(request: &mut Request, method: &Method, call: &Call, limit: u64) -> Result<()> {
    let mut bytes = Vec::new();
    let mut expected = None;
    while let Some(frame) = request.body_mut().frame().await {
        let frame = frame.map_err(|_| Reason::Cancelled.because("the request was cut short"))?;
        let Some(chunk) = frame.data_ref() else { continue };
        // Charged as it comes, so that announcing a large request holds nothing.
        call.request_memory().grow_to((bytes.len() + chunk.len()) as u64)?;
        bytes.extend_from_slice(chunk);
        expected = bytes
            .first_chunk()
            .map(|&[_, length @ ..]: &[u8; PREFIX_BYTES]| u32::from_be_bytes(length));
        match expected.map(u64::from) {
            Some(length) if length > limit => return Err(too_large(limit)),
            Some(length) if bytes.len() as u64 > length + PREFIX_BYTES as u64 => {
                return Err(malformed("the call must have exactly one request message"));
            }
            _ => {}
        }
    }
    if expected.map(|length| length as usize + PREFIX_BYTES) != Some(bytes.len()) {
        return Err(malformed("the request message is missing or cut short"));
    }

    let encoding = request.headers_mut().remove("grpc-encoding");
    if bytes[0] == 1 {
        let algorithm = encoding.and_then(|name| Algorithm::named(name.to_str().ok()?));
        let unknown =
            || Reason::Unsupported.because("requests may be compressed only with gzip or zstd");
        let algorithm = algorithm.ok_or_else(unknown)?;
        let account = call.request_memory().account().clone();
        let inflate = move |turn: &Turn| {
            let reader = algorithm
                .reader(&bytes[PREFIX_BYTES..])
                .map_err(|_| malformed("cannot decompress"))?;
            let message = unpack(reader, limit, &account, turn)?.ok_or_else(|| too_large(limit))?;
            let mut bytes = vec![0];
            bytes.put_u32(message.len() as u32);
            bytes.extend_from_slice(&message);
            Ok(bytes)
        };
        bytes = call.work.subtask().attempt(true, inflate).await?;
    }

    let bytes = Bytes::from(bytes);
    let message = bytes.slice(PREFIX_BYTES..);
    let factor = match method.service {
        Service::Sessions if method.name() == "EditSession" => {
            let is_small = message.len() < SMALL_REQUEST_BYTES;
            call.work.subtask().attempt(is_small, move |_| check_stamp_count(&message)).await?;
            EDIT_FACTOR
        }
        Service::Life if message.len() >= SMALL_REQUEST_BYTES => {
            call.work.subtask().run(move |_| Ok(board_factor(&message))).await?
        }
        _ => LIST_FACTOR,
    };
    call.request_memory().resize(bytes.len() as u64 * factor)?;
    call.set_request_bytes(bytes.len());
    *request.body_mut() = Body::new(Full::new(bytes));
    Ok(())
}

fn board_factor(message: &[u8]) -> u64 {
    let is_plain =
        |outline: Outline| outline.board.is_none_or(|board| board.grid.or(board.points).is_none());
    if Outline::decode(message).is_ok_and(is_plain) { BYTES_FACTOR } else { LIST_FACTOR }
}

fn check_stamp_count(message: &[u8]) -> Result<()> {
    match EditOutline::decode(message).map_or(0, |outline| outline.stamps.len()) {
        ..=MAX_STAMPS => Ok(()),
        count => Err(Error::invalid(
            "stamps",
            format!("there are {count}, and an edit takes at most {MAX_STAMPS}"),
        )),
    }
}
