//! Looking at tiles without changing them.

use std::num::Wrapping;

use super::tile::SIDE;
use super::{Position, Sparse};
use crate::engine::geometry::ones;
use crate::engine::scan::{ScanError, Scanner};
use crate::engine::{Rect, Word, mix};
use crate::error::Result;
use crate::work::{Host, PeriodicCheck};

/// A cell at (x, y) adds `ACROSS^x * DOWN^y` to a fingerprint. Both are odd, so a shift
/// multiplies the sum by something that can be divided out again.
const ACROSS: u64 = 0x9e37_79b9_7f4a_7c15;
const DOWN: u64 = 0xd1b5_4a32_d192_ed03;

/// For each byte of a row and each of its values, its cells' sum of `ACROSS^x`.
static BYTE_SUMS: [[u64; 256]; 8] = {
    let mut sums = [[0; 256]; 8];
    let mut entry = 0;
    while entry < 8 * 256 {
        let (byte, value) = (entry / 256, entry % 256_usize);
        if value != 0 {
            let x = 8 * byte as u32 + 7 - value.trailing_zeros();
            sums[byte][value] =
                ACROSS.wrapping_pow(x).wrapping_add(sums[byte][value & (value - 1)]);
        }
        entry += 1;
    }
    sums
};

static ROW_FACTORS: [u64; SIDE] = {
    let mut factors = [1_u64; SIDE];
    let mut y = 1;
    while y < SIDE {
        factors[y] = factors[y - 1].wrapping_mul(DOWN);
        y += 1;
    }
    factors
};

/// Exponents wrap at 2^32, which at worst makes a false suggestion.
fn power(base: u64, exponent: i64) -> Wrapping<u64> {
    Wrapping(base.wrapping_pow(exponent as u32))
}

impl Sparse {
    fn row(&self, index: usize, y: usize) -> u64 {
        self.tiles.bodies[index].row(self.tiles.layout.place(y), self.tiles.parity == 1)
    }

    /// Bit y says whether row y has life.
    fn occupied_rows(&self, index: usize) -> u64 {
        (0..SIDE).fold(0, |rows, y| rows | u64::from(self.row(index, y) != 0) << y)
    }

    fn live_tiles(&self) -> impl Iterator<Item = (Position, usize)> {
        let heads = self.tiles.heads.iter().zip(0..);
        let live = heads.filter(|(head, _)| head.faces[self.tiles.parity].population() > 0);
        live.map(|(head, index)| (head.position, index))
    }

    pub fn bounds(&self) -> Option<Rect> {
        let outer = Rect::around(self.live_tiles().map(|((x, y), _)| Rect::cell(x, y)))?;
        let on_rim = |&((x, y), _): &(Position, usize)| {
            x == outer.left || x == outer.right || y == outer.top || y == outer.bottom
        };
        Rect::around(self.live_tiles().filter(on_rim).map(|((x, y), index)| {
            let rows = self.occupied_rows(index);
            let bits = ones(rows).fold(0, |bits, y| bits | self.row(index, y));
            let top = y * 64 + i64::from(rows.trailing_zeros());
            let bottom = y * 64 + i64::from(rows.ilog2());
            Rect { bottom, ..Word { y: top, x: x * 64, bits }.bounds() }
        }))
    }

    /// `cells` is unzoomed.
    pub fn scan<E: ScanError>(&self, cells: Rect, scanner: &mut Scanner<E>) -> Result<(), E> {
        let area = cells.zoomed_out(6);
        let mut found: Vec<(Position, usize)> = Vec::new();
        if area.width().saturating_mul(area.height()) < self.tile_count() / 4 {
            for y in area.top..=area.bottom {
                let at = |x| self.tiles.index.get(&(x, y)).map(|&index| ((x, y), index as usize));
                found.extend((area.left..=area.right).filter_map(at));
            }
        } else {
            found.extend(self.live_tiles().filter(|&((x, y), _)| area.contains(Rect::cell(x, y))));
        }

        // Beyond zoom 6, several rows of tiles make one row of the picture.
        let merged = scanner.zoom.saturating_sub(6);
        found.sort_unstable_by_key(|&((x, y), _)| (y >> merged, x));
        let mut squares = Vec::new();
        for row in found.chunk_by(|(a, _), (b, _)| a.1 >> merged == b.1 >> merged) {
            squares.clear();
            squares.extend(row.iter().map(|&((x, _), index)| (x * 64, index)));
            let ((_, y), _) = row[0];
            scanner.push_squares::<_, SIDE>(y * 64, &squares, |&index, y| self.row(index, y))?;
        }
        Ok(())
    }

    /// A hash of the cells that does not change when they are shifted.
    pub fn fingerprint(&self, host: &dyn Host) -> Result<u64> {
        let Some(bounds) = self.bounds() else { return Ok(0) };
        let (mut sum, mut checks) = (Wrapping(0), PeriodicCheck::new(host));
        for ((x, y), index) in self.live_tiles() {
            checks.tick()?;
            let mut tile_sum = Wrapping(0);
            for y in ones(self.occupied_rows(index)) {
                let bytes = self.row(index, y).to_be_bytes().into_iter().zip(&BYTE_SUMS);
                let row: Wrapping<u64> =
                    bytes.map(|(v, sums)| Wrapping(sums[usize::from(v)])).sum();
                tile_sum += row * Wrapping(ROW_FACTORS[y]);
            }
            // From a tile before the corner, so that no exponent is negative.
            let (dx, dy) = ((x * 64).wrapping_sub(bounds.left), (y * 64).wrapping_sub(bounds.top));
            sum += tile_sum * power(ACROSS, dx.wrapping_add(64)) * power(DOWN, dy.wrapping_add(64));
        }
        Ok(sum.0 ^ mix(mix(bounds.width()) ^ bounds.height()))
    }
}
