//! Compresses the messages for which it pays. tonic would compress all of a stream or
//! none, and small messages go two hundred times slower compressed.

use std::io::{self, Read, Write};
use std::time::Instant;

use bytes::{BufMut, Bytes};
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, StreamBody};
use tonic::Status;
use tonic::body::Body;

use super::{Middleware, Next, Request, Response, call_of, has_body};
use crate::work::{Turn, Work};

/// A flag for compression, and a length.
pub const PREFIX_BYTES: usize = 5;

const SMALLEST_BYTES: usize = 4 << 10;

/// Compressing cannot be interrupted, so only this much is done in a light turn.
const LIGHT_BYTES: usize = 16 << 10;

/// The share of a stream's time that compressing may take. On a slow link that is time
/// spent waiting anyway, so all is compressed; on a fast one little is, and little is lost.
const TIME_SHARE: f64 = 0.1;
const MOST_CREDIT_SECONDS: f64 = 0.01;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Gzip,
    Zstd,
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Zstd, Self::Gzip].into_iter().find(|algorithm| algorithm.name() == name.trim())
    }

    /// The best that the client accepts.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let lists = headers
            .get_all("grpc-accept-encoding")
            .into_iter()
            .filter_map(|list| list.to_str().ok());
        let known = lists.flat_map(|list| list.split(',')).filter_map(Self::named);
        known.max_by_key(|algorithm| matches!(algorithm, Self::Zstd))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    pub fn reader(self, compressed: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(compressed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
        })
    }

    fn compress(self, message: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Zstd => zstd::bulk::compress(message, 1),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                encoder.write_all(message)?;
                encoder.finish()
            }
        }
    }
}

/// The messages in a chunk of a response, with their prefixes. tonic never splits one.
pub fn messages(mut chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let &[_, length @ ..]: &[u8; PREFIX_BYTES] = chunk.first_chunk()?;
        chunk.split_off(..PREFIX_BYTES + u32::from_be_bytes(length) as usize)
    })
}

fn compress_chunk(algorithm: Algorithm, chunk: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for message in messages(chunk) {
        let packed =
            (message.len() >= SMALLEST_BYTES).then(|| algorithm.compress(&message[PREFIX_BYTES..]));
        match packed {
            Some(Ok(packed)) if packed.len() < message.len() / 8 * 7 => {
                out.put_u8(1);
                out.put_u32(packed.len() as u32);
                out.extend(packed);
            }
            _ => out.extend(message),
        }
    }
    out
}

struct Compressor {
    body: Body,
    algorithm: Algorithm,
    work: Work,
    credit_seconds: f64,
    credited_at: Instant,
}

impl Compressor {
    async fn compress(&mut self, chunk: &mut Bytes) -> Result<(), Status> {
        if !messages(chunk).any(|message| message.len() >= SMALLEST_BYTES) {
            return Ok(());
        }
        let earned =
            std::mem::replace(&mut self.credited_at, Instant::now()).elapsed().as_secs_f64()
                * TIME_SHARE;
        self.credit_seconds = (self.credit_seconds + earned).min(MOST_CREDIT_SECONDS);
        if self.credit_seconds > 0.0 {
            let (algorithm, plain) = (self.algorithm, chunk.clone());
            let compress = move |_: &Turn| Ok(compress_chunk(algorithm, &plain));
            *chunk = self.work.attempt(chunk.len() <= LIGHT_BYTES, compress).await?.into();
            self.credit_seconds -= self.credited_at.elapsed().as_secs_f64();
        }
        Ok(())
    }
}

/// Says what requests may be compressed with.
pub fn list_algorithms(headers: &mut HeaderMap) {
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
}

pub struct Compression;

impl Middleware for Compression {
    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let Some(call) = call_of(&request) else { return next.run(request).await };
        let algorithm = Algorithm::accepted(request.headers());
        let mut response = next.run(request).await;
        list_algorithms(response.headers_mut());
        match algorithm.filter(|_| has_body(&response)) {
            Some(algorithm) => compress(response, algorithm, call.work.clone()),
            None => response,
        }
    }
}

fn compress(mut response: Response, algorithm: Algorithm, work: Work) -> Response {
    response.headers_mut().insert("grpc-encoding", HeaderValue::from_static(algorithm.name()));
    response.map(|body| {
        let (credit_seconds, credited_at) = (MOST_CREDIT_SECONDS, Instant::now());
        let compressor = Compressor { body, algorithm, work, credit_seconds, credited_at };
        let frames = futures_util::stream::try_unfold(compressor, async |mut compressor| {
            let Some(mut frame) = compressor.body.frame().await.transpose()? else {
                return Ok(None);
            };
            if let Some(chunk) = frame.data_mut() {
                compressor.compress(chunk).await?;
            }
            Ok::<_, Status>(Some((frame, compressor)))
        });
        Body::new(StreamBody::new(frames))
    })
}
