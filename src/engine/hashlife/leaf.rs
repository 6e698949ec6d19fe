//! Squares of 16 by 16 cells, and the base case of the recursion.

use fearless_simd::{Bytes, Simd, SimdBase, SimdSplit, u16x16, u32x8, u64x4};

use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, Square, step_square};

/// Word `i` holds rows `i`, `4 + i`, `8 + i` and `12 + i`, from its low end. As in a
/// slab, that keeps vertical neighbours in the same lane.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Leaf(pub(super) [u64; 4]);

impl Leaf {
    /// The highest bit of a row is its leftmost cell.
    pub fn from_rows(row: impl Fn(usize) -> u16) -> Self {
        let word = |i: usize| (0..4).map(|lane| u64::from(row(4 * lane + i)) << (16 * lane)).sum();
        Self(std::array::from_fn(word))
    }

    pub fn row(&self, y: usize) -> u16 {
        (self.0[y % 4] >> (y / 4 * 16)) as u16
    }

    pub(super) fn population(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// The middle of four leaves.
    #[inline]
    pub(super) fn centre([nw, ne, sw, se]: [Self; 4]) -> Self {
        const LOW: u64 = 0x00ff_00ff_00ff_00ff;
        let join = |west: u64, east: u64| (west & LOW) << 8 | (east >> 8) & LOW;
        Self(std::array::from_fn(|i| join(nw.0[i], ne.0[i]) >> 32 | join(sw.0[i], se.0[i]) << 32))
    }
}

/// The rows of two leaves side by side, as 32 bits each: words 0 and 2, then 1 and 3.
#[inline(always)]
fn side_by_side<S: Simd>(simd: S, west: &Leaf, east: &Leaf) -> [u32x8<S>; 2] {
    let west: u16x16<S> = u64x4::load_array_ref(simd, &west.0).bitcast();
    let east: u16x16<S> = u64x4::load_array_ref(simd, &east.0).bitcast();
    [east.zip_low(west).bitcast(), east.zip_high(west).bitcast()]
}

#[inline(always)]
fn square_of<S: Simd>(simd: S, [nw, ne, sw, se]: &[Leaf; 4]) -> Square<S> {
    let ([north_01, north_23], [south_01, south_23]) =
        (side_by_side(simd, nw, ne), side_by_side(simd, sw, se));
    let ((n0, n1), (n2, n3)) = (north_01.split(), north_23.split());
    let ((s0, s1), (s2, s3)) = (south_01.split(), south_23.split());
    [
        simd.combine_u32x4(n0, s0),
        simd.combine_u32x4(n1, s1),
        simd.combine_u32x4(n2, s2),
        simd.combine_u32x4(n3, s3),
    ]
}

/// Replaces the first of each four leaves by their middle, up to 8 generations on, which errors
/// from the rim do not reach.
pub struct Evolve<'a> {
    pub squares: &'a mut [[Leaf; 4]],
    pub generations: u32,
}

impl Job for Evolve<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) {
        let mut rules = [circuits[0].wire(simd), circuits[1].wire(simd)];
        for leaves in self.squares {
            let mut cells = square_of(simd, leaves);
            for generation in 0..self.generations {
                cells = step_square(cells, &mut rules[generation as usize % 2]);
            }
            for (word, rows) in leaves[0].0.iter_mut().zip(cells) {
                let pairs: u64x4<S> = (rows >> 8 & 0xffff).bitcast();
                let packed = pairs | pairs >> 16;
                *word = packed[1] & 0xffff_ffff | packed[2] << 32;
            }
        }
    }
}

/// Gives the rows of four leaves, now and four generations on. The later ones are wrong within four
/// cells of the rim.
pub struct FourSteps<'a>(pub &'a [Leaf; 4]);

impl Job for FourSteps<'_> {
    type Output = [[u32; 32]; 2];

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) -> Self::Output {
        let mut rules = [circuits[0].wire(simd), circuits[1].wire(simd)];
        let before = square_of(simd, self.0);
        let mut after = before;
        for generation in 0..4 {
            after = step_square(after, &mut rules[generation % 2]);
        }
        [before, after].map(|cells| std::array::from_fn(|y| cells[y % 4][y / 4]))
    }
}
