//! Catagolue's soups: the SHA-256 digest of a seed, as 16 by 16 cells, perhaps with symmetry.

use sha2::{Digest, Sha256};

use crate::engine::objects::{Cell, sort_by_rows};
use crate::engine::ones;
use crate::error::{Error, Result, quote};

type Image = fn(Cell) -> Cell;

const FLIP_X: Image = |(x, y)| (-x, y);
const FLIP_Y: Image = |(x, y)| (x, -y);
const FLIP_X_EVEN: Image = |(x, y)| (-1 - x, y);
const FLIP_Y_EVEN: Image = |(x, y)| (x, -1 - y);
const HALF_TURN: Image = |(x, y)| (-x, -y);
const HALF_TURN_EVEN: Image = |(x, y)| (-1 - x, -1 - y);
const DIAGONAL: Image = |(x, y)| (y, x);

/// Each image in turn is added to all the cells so far.
const SYMMETRIES: [(&str, &[Image]); 14] = [
    ("C1", &[]),
    ("C2_1", &[HALF_TURN]),
    ("C2_2", &[|(x, y)| (-x, -1 - y)]),
    ("C2_4", &[HALF_TURN_EVEN]),
    ("C4_1", &[|(x, y)| (-y, x), HALF_TURN]),
    ("C4_4", &[|(x, y)| (-1 - y, x), HALF_TURN_EVEN]),
    ("D2_+1", &[FLIP_Y]),
    ("D2_+2", &[FLIP_Y_EVEN]),
    ("D2_x", &[DIAGONAL]),
    ("D4_+1", &[FLIP_X, FLIP_Y]),
    ("D4_+2", &[FLIP_X_EVEN, FLIP_Y]),
    ("D4_+4", &[FLIP_X_EVEN, FLIP_Y_EVEN]),
    ("D8_1", &[DIAGONAL, FLIP_X, FLIP_Y]),
    ("D8_4", &[DIAGONAL, FLIP_X_EVEN, FLIP_Y_EVEN]),
];

#[derive(Clone, Copy, Hash)]
pub struct Symmetry {
    name: &'static str,
    images: &'static [Image],
}

impl Symmetry {
    /// By Catagolue's name. An empty one means C1.
    pub fn named(name: &str, field: &'static str) -> Result<Self> {
        let found = SYMMETRIES
            .into_iter()
            .find(|(known, _)| name.is_empty() || known.eq_ignore_ascii_case(name));
        found.map(|(name, images)| Self { name, images }).ok_or_else(|| {
            let known = SYMMETRIES.map(|(name, _)| name).join(", ");
            Error::invalid(field, format!("{} is none of {known}", quote(name)))
        })
    }

    /// The live cells, in row order.
    pub fn soup(self, seed: &str) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(256);
        for (y, &row) in (0..).zip(Sha256::digest(seed).as_chunks().0) {
            let columns = ones(u16::from_be_bytes(row).reverse_bits().into());
            cells.extend(columns.map(|x| (x as i64, y)));
        }
        if self.name == "D2_x" || self.name.starts_with("D8") {
            cells.retain(|&(x, y)| x >= y);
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
