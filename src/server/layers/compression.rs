//! Compresses only the reply messages that are worth it. tonic would compress all of a stream or
//! none, and small messages go two hundred times slower compressed.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, StreamBody};
use strum::{EnumString, IntoStaticStr};
use tonic::Status;
use tonic::body::Body;

use super::protocols::Plain;
use super::{Middleware, Next, Request, Response, call_of, has_body};
use crate::work::{Cost, TimeBudget, Turn, Work, cost_of};

/// gRPC's message prefix: a one-byte compressed flag, and a four-byte length.
pub const PREFIX_BYTES: usize = 5;

pub const SMALLEST_BYTES: usize = 4 << 10;

pub fn compression_cost(bytes: &[u8]) -> Cost {
    cost_of(bytes.len(), 2)
}

/// Compressing may take a tenth of a stream's time. On a slow link the stream is waiting anyway, so
/// every message is compressed. On a fast link few are, and throughput barely drops.
pub fn time_for_compressing() -> TimeBudget {
    TimeBudget::new(10, Duration::from_millis(10))
}

#[derive(Clone, Copy, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Algorithm {
    Gzip,
    Zstd,
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        name.trim().parse().ok()
    }

    /// The best algorithm that the client accepts.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let lists = headers
            .get_all("grpc-accept-encoding")
            .into_iter()
            .filter_map(|list| list.to_str().ok());
        let known = lists.flat_map(|list| list.split(',')).filter_map(Self::named);
        known.max_by_key(|algorithm| matches!(algorithm, Self::Zstd))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn reader(self, compressed: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(compressed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
        })
    }

    /// None if the message is small, or if compressing saves less than an eighth.
    pub fn compress(self, message: &[u8]) -> Option<Vec<u8>> {
        let packed = (message.len() >= SMALLEST_BYTES).then(|| self.encode(message).ok())?;
        packed.filter(|packed| packed.len() < message.len() / 8 * 7)
    }

    fn encode(self, message: &[u8]) -> io::Result<Vec<u8>> {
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
        match algorithm.compress(&message[PREFIX_BYTES..]) {
            Some(packed) => {
                out.put_u8(1);
                out.put_u32(packed.len() as u32);
                out.extend(packed);
            }
            None => out.extend(message),
        }
    }
    out
}

struct Compressor {
    body: Body,
    algorithm: Algorithm,
    work: Work,
    budget: TimeBudget,
}

impl Compressor {
    async fn compress(&mut self, chunk: &mut Bytes) -> Result<(), Status> {
        if !messages(chunk).any(|message| message.len() >= SMALLEST_BYTES) {
            return Ok(());
        }
        if !self.budget.available().is_zero() {
            let (algorithm, plain, started) = (self.algorithm, chunk.clone(), Instant::now());
            let compress = move |_: &Turn| Ok(compress_chunk(algorithm, &plain));
            *chunk = self.work.run(compression_cost(chunk), compress).await?.into();
            self.budget.spend(started.elapsed());
        }
        Ok(())
    }
}

/// Advertises the algorithms that requests may be compressed with.
pub fn list_algorithms(headers: &mut HeaderMap) {
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
}

pub struct Compression;

impl Middleware for Compression {
    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let Some(call) = call_of(&request) else { return next.run(request).await };
        let algorithm = Algorithm::accepted(request.headers());
        let is_plain = request.extensions().get::<Plain>().is_some();
        let mut response = next.run(request).await;
        list_algorithms(response.headers_mut());
        if is_plain {
            // The `protocols` layer compresses a plain HTTP reply, once it has its final form.
            response.extensions_mut().insert(call);
            return response;
        }
        match algorithm.filter(|_| has_body(&response)) {
            Some(algorithm) => compress(response, algorithm, call.work.clone()),
            None => response,
        }
    }
}

fn compress(mut response: Response, algorithm: Algorithm, work: Work) -> Response {
    response.headers_mut().insert("grpc-encoding", HeaderValue::from_static(algorithm.name()));
    response.map(|body| {
        let compressor = Compressor { body, algorithm, work, budget: time_for_compressing() };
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
