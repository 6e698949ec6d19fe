//! A change of cells, for a session's log or a `Play` call's timeline. Sessions store it, so never
//! reuse or retype a tag.

mod spec;

use prost::Message;
use sha2::{Digest, Sha256};

use crate::engine::{Board, Drawing, Size, Word};
use crate::error::Result;
use crate::pattern::Soup;
use crate::saved::{compress, decompress};
use crate::work::{Account, Host, MeteredVec, PeriodicCheck};
pub use spec::{EditSpec, ParsedEdit};

/// Applied in the order of its fields. Cells are encoded by [`save_words`].
#[derive(Clone, PartialEq, Message)]
pub struct Edit {
    #[prost(bool, tag = 1)]
    pub clear_all: bool,
    #[prost(bytes, tag = 2)]
    pub clear: Vec<u8>,
    #[prost(message, optional, tag = 4)]
    pub soup: Option<SoupRecord>,
    #[prost(bytes, tag = 3)]
    pub set: Vec<u8>,
    /// Cells that each get a state, in order. See [`save_layers`].
    #[prost(bytes, tag = 7)]
    pub with_states: Vec<u8>,
    /// Cells that are made to differ from the background, as those of an RLE stamp are.
    #[prost(bytes, tag = 6)]
    pub contrast: Vec<u8>,
    /// If false, as before format 3, the whole edit is relative to the background.
    #[prost(bool, tag = 5)]
    pub sets_true_states: bool,
}

/// A soup is stored as its parameters, since `board.proto` fixes the generator for good.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct SoupRecord {
    #[prost(uint32, tag = 1)]
    pub width: u32,
    #[prost(uint32, tag = 2)]
    pub height: u32,
    #[prost(fixed64, tag = 3)]
    pub seed: u64,
    #[prost(double, tag = 4)]
    pub density: f64,
}

impl From<Soup> for SoupRecord {
    fn from(Soup { size: Size { width, height }, seed, density }: Soup) -> Self {
        Self { width, height, seed, density }
    }
}

impl From<SoupRecord> for Soup {
    fn from(SoupRecord { width, height, seed, density }: SoupRecord) -> Self {
        Self { size: Size { width, height }, seed, density }
    }
}

/// Encodes each word of 64 cells as its y, x and bits.
pub fn save_words(drawings: &[Drawing], scratch: &Account, host: &dyn Host) -> Result<Vec<u8>> {
    let words = drawings.iter().flat_map(Drawing::words);
    save_records(words.map(|Word { y, x, bits }| [y as u64, x as u64, bits]), scratch, host)
}

/// Like [`save_words`], with each word's state after its bits.
pub fn save_layers<'a>(
    layers: impl Iterator<Item = (u8, &'a Drawing)>,
    scratch: &Account,
    host: &dyn Host,
) -> Result<Vec<u8>> {
    let records = layers.flat_map(|(state, layer)| {
        layer.words().map(move |Word { y, x, bits }| [y as u64, x as u64, bits, state.into()])
    });
    save_records(records, scratch, host)
}

fn save_records<const N: usize>(
    records: impl Iterator<Item = [u64; N]>,
    scratch: &Account,
    host: &dyn Host,
) -> Result<Vec<u8>> {
    let (mut bytes, mut checks) = (MeteredVec::new(scratch), PeriodicCheck::new(host));
    for record in records {
        checks.tick()?;
        bytes.extend_from_slice(record.map(u64::to_le_bytes).as_flattened())?;
    }
    if bytes.is_empty() { Ok(Vec::new()) } else { compress(&bytes, scratch, host) }
}

impl Edit {
    /// Replaces the whole of a finite board with a new soup.
    pub fn reseed(size: Size, density: Option<f64>) -> Self {
        let seed = uuid::Uuid::new_v4().as_u64_pair().1;
        let soup = Soup { size, seed, density: density.unwrap_or(Soup::DEFAULT_DENSITY) };
        Self { clear_all: true, soup: Some(soup.into()), sets_true_states: true, ..Self::default() }
    }

    pub fn digest(&self) -> u64 {
        u64::from_le_bytes(Sha256::digest(self.encode_to_vec()).as_chunks().0[0])
    }

    pub fn apply(&self, board: &mut Board, scratch: &Account, host: &dyn Host) -> Result<()> {
        if !self.sets_true_states {
            board.xor_background(host)?;
        }
        if self.clear_all {
            board.clear(host)?;
        }
        paint_words(&self.clear, false, board, scratch, host)?;
        if let Some(soup) = self.soup {
            Soup::from(soup).lay_on(board, host)?;
        }
        paint_words(&self.set, true, board, scratch, host)?;
        paint_layers(&self.with_states, board, scratch, host)?;
        if !self.sets_true_states {
            board.xor_background(host)?;
        }
        paint_words(&self.contrast, !board.hides_background(), board, scratch, host)
    }
}

fn word_of([y, x, bits]: [[u8; 8]; 3]) -> Word {
    Word { y: i64::from_le_bytes(y), x: i64::from_le_bytes(x), bits: u64::from_le_bytes(bits) }
}

fn paint_words(
    saved: &[u8],
    alive: bool,
    board: &mut Board,
    scratch: &Account,
    host: &dyn Host,
) -> Result<()> {
    if saved.is_empty() {
        return Ok(());
    }
    let bytes = decompress(saved, scratch, host)?;
    let mut words = bytes.as_chunks().0.as_chunks().0.iter().copied().map(word_of);
    board.fill(alive, host, |sink| words.try_for_each(sink))
}

fn paint_layers(saved: &[u8], board: &mut Board, scratch: &Account, host: &dyn Host) -> Result<()> {
    if saved.is_empty() {
        return Ok(());
    }
    let mut words = MeteredVec::new(scratch);
    for &[y, x, bits, [state, ..]] in
        decompress(saved, scratch, host)?.as_chunks::<8>().0.as_chunks().0
    {
        words.push((word_of([y, x, bits]), state))?;
    }
    board.paint_in_order(&words, host)
}
