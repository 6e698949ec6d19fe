//! Catagolue's soups: the SHA-256 digest of a seed, as 256 cells, perhaps with symmetry.

use sha2::{Digest, Sha256};

use crate::engine::objects::{Cell, sort_by_rows};
use crate::engine::ones;
use crate::error::{Error, Result, quote};

use Lower::{Dropped, Kept, Moved};

type Image = fn(Cell) -> Cell;

const FLIP_X: Image = |(x, y)| (-x, y);
const FLIP_Y: Image = |(x, y)| (x, -y);
const FLIP_X_EVEN: Image = |(x, y)| (-1 - x, y);
const FLIP_Y_EVEN: Image = |(x, y)| (x, -1 - y);
const HALF_TURN: Image = |(x, y)| (-x, -y);
const HALF_TURN_EVEN: Image = |(x, y)| (-1 - x, -1 - y);
const DIAGONAL: Image = |(x, y)| (y, x);

/// What becomes of a square's cells below its diagonal, before any images are added.
#[derive(Clone, Copy, Hash)]
enum Lower {
    Kept,
    Dropped,
    /// Together with those on the diagonal.
    Moved(Image),
}

/// A name, how many of the digest's bits make a row, and the images. Each image in turn is added to
/// all the cells so far.
const SYMMETRIES: [(&str, usize, Lower, &[Image]); 20] = [
    ("C1", 16, Kept, &[]),
    ("C2_1", 16, Kept, &[HALF_TURN]),
    ("C2_2", 16, Kept, &[|(x, y)| (-x, -1 - y)]),
    ("C2_4", 16, Kept, &[HALF_TURN_EVEN]),
    ("C4_1", 16, Kept, &[|(x, y)| (-y, x), HALF_TURN]),
    ("C4_4", 16, Kept, &[|(x, y)| (-1 - y, x), HALF_TURN_EVEN]),
    ("D2_+1", 16, Kept, &[FLIP_Y]),
    ("D2_+2", 16, Kept, &[FLIP_Y_EVEN]),
    ("D2_x", 16, Dropped, &[DIAGONAL]),
    ("D4_+1", 16, Kept, &[FLIP_X, FLIP_Y]),
    ("D4_+2", 16, Kept, &[FLIP_X_EVEN, FLIP_Y]),
    ("D4_+4", 16, Kept, &[FLIP_X_EVEN, FLIP_Y_EVEN]),
    ("D4_x1", 16, Moved(FLIP_Y), &[DIAGONAL, HALF_TURN]),
    ("D4_x4", 16, Moved(FLIP_Y_EVEN), &[DIAGONAL, HALF_TURN_EVEN]),
    ("D8_1", 16, Dropped, &[DIAGONAL, FLIP_X, FLIP_Y]),
    ("D8_4", 16, Dropped, &[DIAGONAL, FLIP_X_EVEN, FLIP_Y_EVEN]),
    ("8x32", 32, Kept, &[]),
    ("4x64", 64, Kept, &[]),
    ("2x128", 128, Kept, &[]),
    ("1x256", 256, Kept, &[]),
];

#[derive(Clone, Copy, Hash)]
pub struct Symmetry {
    name: &'static str,
    width: usize,
    lower: Lower,
    images: &'static [Image],
}

impl Symmetry {
    /// By Catagolue's name. An empty one means C1.
    pub fn named(name: &str, field: &'static str) -> Result<Self> {
        let found = SYMMETRIES
            .into_iter()
            .find(|(known, ..)| name.is_empty() || known.eq_ignore_ascii_case(name));
        found.map(|(name, width, lower, images)| Self { name, width, lower, images }).ok_or_else(
            || {
                let known = SYMMETRIES.map(|(name, ..)| name).join(", ");
                Error::invalid(field, format!("{} is none of {known}", quote(name)))
            },
        )
    }

    /// The live cells, in row order.
    pub fn soup(self, seed: &str) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(256);
        let row_shift = self.width.ilog2();
        for (first, &bytes) in (0..).step_by(64).zip(Sha256::digest(seed).as_chunks().0) {
            let bits = ones(u64::from_be_bytes(bytes).reverse_bits()).map(|bit| first + bit);
            cells.extend(
                bits.map(|bit| ((bit & (self.width - 1)) as i64, (bit >> row_shift) as i64)),
            );
        }
        if !matches!(self.lower, Kept) {
            let lower = Vec::from_iter(cells.iter().copied().filter(|&(x, y)| x <= y));
            cells.retain(|&(x, y)| x >= y);
            if let Moved(image) = self.lower {
                cells.extend(lower.into_iter().map(image));
            }
        }
        let images: &[Image] = match self.name {
            // Catagolue makes these the other way round.
            "C2_2" if seed.starts_with("l_") => &[|(x, y)| (-1 - x, -y)],
            _ => self.images,
        };
        for image in images {
            cells.extend(cells.clone().into_iter().map(image));
            sort_by_rows(&mut cells);
            cells.dedup();
        }
        cells
    }
}
