//! The file of a backup, which `docs/store-format.md` describes.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use prost::Message;
use sha2::{Digest, Sha256};

use crate::proto::ExportSessionResponse;

const SIGNATURE: &str = "lifestream sessions ";
const VERSION: &str = "2\n";
/// Version 1 differs only in the encoding of cells, which is self-describing.
const FIRST_VERSION: &str = "1\n";

/// Checksums form a hash chain, so no record can be lost or reordered unnoticed.
fn checksum(previous: [u8; 32], body: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(previous).chain_update(body).finalize().into()
}

pub struct Writer<W> {
    file: W,
    checksum: [u8; 32],
}

impl<W: Write> Writer<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        write!(file, "{SIGNATURE}{VERSION}")?;
        Ok(Self { file, checksum: [0; 32] })
    }

    pub fn add(&mut self, export: &ExportSessionResponse) -> io::Result<()> {
        let body = export.encode_to_vec();
        self.checksum = checksum(self.checksum, &body);
        [&(body.len() as u64).to_le_bytes()[..], &body, &self.checksum]
            .into_iter()
            .try_for_each(|bytes| self.file.write_all(bytes))
    }

    /// An empty record marks the end.
    pub fn finish(mut self) -> io::Result<()> {
        self.add(&ExportSessionResponse::default())?;
        self.file.flush()
    }
}

pub struct Reader<R> {
    file: R,
    checksum: [u8; 32],
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut file: R) -> io::Result<Self> {
        let mut line = Vec::new();
        file.by_ref().take(64).read_until(b'\n', &mut line)?;
        match line.strip_prefix(SIGNATURE.as_bytes()) {
            Some(version) if [VERSION, FIRST_VERSION].map(str::as_bytes).contains(&version) => {
                Ok(Self { file, checksum: [0; 32] })
            }
            Some(_) => Err(invalid("it is damaged, or from a newer version of lifestream")),
            None => Err(invalid("it is not a file from `lifestream session export`")),
        }
    }

    /// The length may be corrupt, so the buffer grows only as bytes are read.
    fn bytes(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.file.by_ref().take(length).read_to_end(&mut bytes)? as u64 == length {
            true => Ok(bytes),
            false => Err(invalid("it is cut short, or damaged")),
        }
    }

    /// None at the end.
    pub fn read(&mut self) -> io::Result<Option<ExportSessionResponse>> {
        let length = bytemuck::pod_read_unaligned(&self.bytes(8)?);
        let body = self.bytes(u64::from_le_bytes(length))?;
        self.checksum = checksum(self.checksum, &body);
        if self.bytes(32)? != self.checksum {
            return Err(invalid("it is damaged: a checksum is wrong"));
        }
        if !body.is_empty() {
            return Ok(Some(ExportSessionResponse::decode(body.as_slice())?));
        }
        match self.file.fill_buf()? {
            [] => Ok(None),
            _ => Err(invalid("it is damaged: it goes on after its end")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(bytes: &[u8]) -> io::Result<Vec<ExportSessionResponse>> {
        let mut reader = Reader::new(bytes)?;
        std::iter::from_fn(|| reader.read().transpose()).collect()
    }

    #[test]
    fn every_flipped_bit_cut_and_lost_record_is_noticed() {
        let exports =
            [1, 2].map(|byte| ExportSessionResponse { session: None, cells: vec![byte; 8].into() });
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes).unwrap();
        exports.iter().for_each(|export| writer.add(export).unwrap());
        writer.finish().unwrap();
        assert_eq!(read_all(&bytes).unwrap(), exports);

        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(read_all(&flipped).is_err() && read_all(&bytes[..bit / 8]).is_err(), "{bit}");
        }
        let first = SIGNATURE.len() + VERSION.len();
        assert!(read_all(&[&bytes[..first], &bytes[first + 8 + 10 + 32..]].concat()).is_err());
        assert!(read_all(&bytes.repeat(2)).is_err());
    }
}
