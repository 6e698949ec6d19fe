//! The engine for Rust programs that need no server.

use std::fmt;

use bytes::Bytes;

use crate::engine::{self, Kernel, Rect};
use crate::error::Error;
use crate::pattern::{BoardSpec, Loader, Source, rle};
use crate::work::{Account, MeteredVec, Uninterrupted};

const DEFAULT_LIMIT_BYTES: u64 = 1 << 30;

/// A Game of Life board that steps on the calling thread.
///
/// A board that fails to advance is left half done, so the methods that advance it take it
/// and give it back.
///
/// ```
/// let glider = lifestream::Board::parse("bo$2bo$3o!")?.advance(4_000_000_000)?.step()?;
/// assert_eq!((glider.generation(), glider.population()), (4_000_000_001, 5));
/// assert_eq!(glider.cells()?[0], (1_000_000_000, 1_000_000_001));
///
/// let refusal = lifestream::Board::parse("x = 3, y = 1\n3o?").unwrap_err();
/// assert_eq!(refusal.reason_name(), "PARSE_ERROR");
/// # Ok::<(), lifestream::Error>(())
/// ```
pub struct Board(engine::Board);

impl Board {
    /// Reads a pattern file in any format that the server takes. The board may use 1 GiB.
    pub fn parse(file: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse_with_limit(file, DEFAULT_LIMIT_BYTES)
    }

    /// Like [`Board::parse`], for a board that may use `max_bytes` of memory.
    pub fn parse_with_limit(file: impl AsRef<[u8]>, max_bytes: u64) -> Result<Self, Error> {
        Self::load(file.as_ref(), None, max_bytes)
    }

    /// Like [`Board::parse`], under the rule in the text of one of Golly's `.rule` files.
    pub fn parse_with_rule_file(file: impl AsRef<[u8]>, rule_file: &str) -> Result<Self, Error> {
        Self::load(file.as_ref(), Some(rule_file.into()), DEFAULT_LIMIT_BYTES)
    }

    fn load(file: &[u8], rule_file: Option<String>, max_bytes: u64) -> Result<Self, Error> {
        let account = &Account::server(u64::MAX).part(max_bytes, "max_bytes");
        let loader = Loader {
            kernel: Kernel::fastest(),
            account,
            max_request_bytes: max_bytes,
            rules: None,
            host: &Uninterrupted,
        };
        let source = Source::File(Bytes::copy_from_slice(file));
        loader
            .load(&BoardSpec { source, rule_file, ..BoardSpec::default() })
            .map(|(board, _)| Self(board))
    }

    /// One generation on, by one mark and one commit.
    pub fn step(mut self) -> Result<Self, Error> {
        self.0.step(&Uninterrupted)?;
        Ok(self)
    }

    /// Any number of generations on, by the fastest exact means.
    pub fn advance(mut self, generations: u64) -> Result<Self, Error> {
        self.0.advance(generations, &Uninterrupted).map(|()| self)
    }

    /// This board's generation number.
    pub fn generation(&self) -> u64 {
        self.0.generation()
    }

    /// How many cells are alive, which is in any state but 0.
    pub fn population(&self) -> u64 {
        self.0.population()
    }

    /// The live cells as (x, y), sorted by y and then x.
    pub fn cells(&self) -> Result<Vec<(i64, i64)>, Error> {
        Ok(self.0.live_cells(&Uninterrupted)?.to_vec())
    }

    /// Extended RLE, from which [`Board::parse`] and Golly restore the board.
    pub fn to_rle(&self) -> Result<String, Error> {
        let mut text = MeteredVec::new(&self.0.setup().account.sibling());
        rle::write(&self.0, Rect::PLANE, &Uninterrupted, &mut |piece| {
            Ok(text.extend_from_slice(piece)?)
        })?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

impl fmt::Debug for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summary = f.debug_struct("Board");
        summary.field("generation", &self.generation()).field("population", &self.population());
        summary.finish_non_exhaustive()
    }
}
