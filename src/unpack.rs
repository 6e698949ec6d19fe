//! Decompressing within a limit, since a few bytes can unpack to any size.

use std::io::Read;

use crate::error::{Reason, Result};
use crate::work::{Account, Host, MeteredVec};

/// The decoder's whole output, or None if that is over `limit` bytes.
pub fn unpack(
    mut decoder: impl Read,
    limit: u64,
    account: &Account,
    host: &dyn Host,
) -> Result<Option<MeteredVec<u8>>> {
    let (mut unpacked, mut chunk) = (MeteredVec::new(account), vec![0; 1 << 16]);
    while unpacked.len() as u64 <= limit {
        host.check()?;
        let damaged = |cause| {
            Reason::ParseError.because(format!("the gzip or zstd data is damaged: {cause}"))
        };
        match decoder.read(&mut chunk).map_err(damaged)? {
            0 => return Ok(Some(unpacked)),
            length => unpacked.extend_from_slice(&chunk[..length])?,
        }
    }
    Ok(None)
}
