//! Marking and committing one tile.

use fearless_simd::Simd;

use super::face::{Border, Face};
use super::tile::{BandMask, Body, Layout, SIDE, lanes_with_life};
use crate::engine::geometry::ones;
use crate::engine::kernel::{Block, Lanes, Mark, Row, commit};

/// The first lane's cells to the west and the east are `place` bits up in `sides`, and each other
/// lane's one bit higher. On AVX-512 these shifts pair up into single instructions.
#[inline(always)]
fn summed<S: Simd, V: Lanes<S>>(simd: S, cells: V, [west, east]: [V; 2], place: usize) -> Row<V> {
    let places = V::from_fn(simd, |lane| (place + lane) as u64);
    let (west, east) = (west >> places, east << (places ^ 63));
    Row::new(cells >> 1 | west << 63, cells, cells << 1 | east >> 63)
}

/// One tile's step from an `odd` or even generation.
pub struct TileStep<'a> {
    pub body: &'a mut Body,
    pub layout: Layout,
    pub odd: bool,
    pub border: &'a Border,
    /// It has the tile as it was two generations before, and takes the new one.
    pub face: &'a mut Face,
}

impl TileStep<'_> {
    /// Steps the tiers that have an `awake` band. Returns the bands that have a row in or beside
    /// those that now differ from two generations before.
    #[inline(always)]
    pub fn run<S: Simd, V: Lanes<S>>(
        mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        awake: BandMask,
    ) -> BandMask {
        let (bands, mut changed_bands) = (self.layout.bands(), 0);
        // Each tier's bands are gathered into the bit of its first.
        let awake =
            (0..V::LEN.ilog2()).fold(u64::from(awake), |bands, step| bands | bands >> (1 << step));
        for band in ones(if bands == V::LEN { 1 } else { awake & (0xffff / ((1 << V::LEN) - 1)) }) {
            changed_bands |= self.step_tier(simd, rule, band % bands / V::LEN) << band;
        }
        (changed_bands >> 1) as BandMask
    }

    /// Returns a bit for each band that has a changed row in it or next to it. Bit 0 is the band
    /// above the tier, and bit 1 the tier's first.
    #[inline(always)]
    fn step_tier<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        tier: usize,
    ) -> u64 {
        let Self { layout, odd, border, .. } = *self;
        let (band, first, end) = (tier * V::LEN, tier * layout.depth, (tier + 1) * layout.depth);
        let sides =
            [V::splat(simd, border.sides[0] >> band), V::splat(simd, border.sides[1] >> band)];
        let outer =
            [V::splat(simd, border.outer[0] >> band), V::splat(simd, border.outer[1] >> band)];

        // Above a band is the last row of the lane before, and below it the first of the next.
        let before =
            if tier == 0 { border.north } else { self.body.row((first * V::LEN - 1) % SIDE, odd) };
        let after = if end * V::LEN == SIDE {
            border.south
        } else {
            self.body.row(end * V::LEN % SIDE, odd)
        };
        let (top, bottom): (V, V) =
            (self.body.vector(simd, first, odd), self.body.vector(simd, end - 1, odd));
        let mut block = TileBlock {
            simd,
            body: self.body,
            layout,
            odd,
            first,
            sides,
            known: [
                summed(simd, bottom.after(V::splat(simd, before)), outer, 0),
                summed(simd, top, sides, 0),
            ],
            beneath: summed(simd, top.slide::<1>(V::splat(simd, after)), outer, 16),
            is_last: false,
            changes: V::splat(simd, 0),
            changed_bands: 0,
        };
        for row in (0..layout.depth / 4).map(|block| 4 * block) {
            (block.first, block.is_last) = (first + row, row + 4 == layout.depth);
            rule.mark(&mut block);
            block.sides = [
                block.sides[0] >> (4 * layout.bands() % 64) as u32,
                block.sides[1] >> (4 * layout.bands() % 64) as u32,
            ];
        }
        let changed_bands = block.changed_bands | lanes_with_life(block.changes) << 1;
        // Marking leaves no registers for this.
        self.face.redraw::<S, V>(simd, self.body, !odd, layout, tier);
        changed_bands
    }
}

/// Moves down a tier, and notes where it changes.
struct TileBlock<'a, S, V> {
    simd: S,
    body: &'a mut Body,
    layout: Layout,
    odd: bool,
    /// The vector of row 1, and the cells beside it.
    first: usize,
    sides: [V; 2],
    /// Rows 0 and 1, which have been read. Rows 4 and 5 take their places.
    known: [Row<V>; 2],
    /// Row 5 of the last block.
    beneath: Row<V>,
    is_last: bool,
    /// Where any row differs from two generations before.
    changes: V,
    /// Bands with a changed row just above or below them. Bit 0 is the band above the tier.
    changed_bands: u64,
}

impl<S: Simd, V: Lanes<S>> Block<V> for TileBlock<'_, S, V> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<V> {
        if y == 5 && self.is_last {
            return self.beneath;
        }
        if y >= 2 {
            let cells =
                self.body.vector(self.simd, (self.first + y - 1) % (SIDE / V::LEN), self.odd);
            self.known[y % 2] =
                summed(self.simd, cells, self.sides, (y - 1) * self.layout.bands() % 64);
        }
        self.known[y % 2]
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: V, flips: V) {
        let at = self.first + y - 1;
        let (changes, cells) =
            (flips ^ V::load(self.simd, &self.body.flips, at), commit(cells, flips));
        flips.store(&mut self.body.flips, at);
        if self.odd {
            cells.store(&mut self.body.even, at);
        }
        self.changes |= changes;
        self.changed_bands |= match (self.layout.depth, y) {
            (4, 1) => lanes_with_life(changes),
            (4, 4) => lanes_with_life(changes) << 2,
            _ => 0,
        };
    }
}
