//! Compresses plain HTTP replies, by the rules that `compression` has for gRPC's messages.

use std::io::Write;
use std::time::Instant;

use bytes::Bytes;
use flate2::write::DeflateEncoder;
use futures_util::{Stream, StreamExt, stream};
use http::HeaderMap;

use super::compression::{Algorithm, SMALLEST_BYTES, compression_cost, time_for_compressing};
use crate::error::{Error, Result};
use crate::server::page::accepts_encoding;
use crate::work::{Turn, Work, holding};

/// A minimal gzip header: deflate, with no file name and no timestamp.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_EMPTY_BLOCK: [u8; 2] = [3, 0];

/// The best algorithm that the client accepts. Streams use only gzip, which all clients can decode
/// incrementally.
pub fn accepted(headers: &HeaderMap, is_stream: bool) -> Option<Algorithm> {
    let known = [Algorithm::Zstd, Algorithm::Gzip].into_iter().skip(is_stream.into());
    known.into_iter().find(|algorithm| accepts_encoding(headers, algorithm.name()))
}

/// Compresses a unary reply. None if that is not worthwhile.
pub async fn whole(reply: Bytes, algorithm: Algorithm, work: &Work) -> Option<Bytes> {
    let plain = reply.clone();
    let packed =
        work.run(compression_cost(&reply), move |_: &Turn| Ok(algorithm.compress(&plain))).await;
    // Dropping the plain reply would release the call's charge for it too early.
    Some(holding(packed.ok()??, reply))
}

/// Deflate blocks that depend on no earlier ones and end on a whole byte, so that a client can read
/// them at once, and the stream needs no encoder between its lines.
fn blocks(plain: &[u8], compresses: bool) -> Result<Vec<u8>> {
    if compresses {
        let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::new(2));
        encoder.write_all(plain).and_then(|()| encoder.flush()).map_err(|_| Error::panicked())?;
        return Ok(std::mem::take(encoder.get_mut()));
    }
    let mut stored = Vec::new();
    for piece in plain.chunks(u16::MAX.into()) {
        let length = piece.len() as u16;
        stored.extend([&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), piece].concat());
    }
    Ok(stored)
}

/// The lines as one gzip file.
pub fn lines(
    lines: impl Stream<Item = Bytes> + Send + 'static,
    work: Work,
) -> impl Stream<Item = Result<Bytes>> {
    let state = (lines.boxed(), work, time_for_compressing(), flate2::Crc::new());
    let body = stream::try_unfold(Some(state), async |state| {
        let Some((mut lines, work, mut budget, mut checksum)) = state else { return Ok(None) };
        let Some(line) = lines.next().await else {
            let end = [
                &LAST_EMPTY_BLOCK[..],
                &checksum.sum().to_le_bytes(),
                &checksum.amount().to_le_bytes(),
            ];
            return Ok(Some((end.concat().into(), None)));
        };
        checksum.update(&line);
        let packed = if line.len() >= SMALLEST_BYTES && !budget.available().is_zero() {
            let (plain, started) = (line.clone(), Instant::now());
            let packed =
                work.run(compression_cost(&line), move |_: &Turn| blocks(&plain, true)).await?;
            budget.spend(started.elapsed());
            packed
        } else {
            blocks(&line, false)?
        };
        Ok(Some((holding(packed, line), Some((lines, work, budget, checksum)))))
    });
    stream::iter([Ok(Bytes::from_static(&GZIP_HEADER))]).chain(body)
}
