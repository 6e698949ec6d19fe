//! The *lanes* that a square's cells lie in: the lines along which ships of one direction fly.

use super::Leaf;
use crate::engine::ones;

/// Above this level, a lane's number would not fit in a note.
pub const HIGHEST_LANED_LEVEL: u32 = 25;

/// Cells that are further apart than this cannot affect each other within four generations.
const REACH: i64 = 8;

/// A direction, as any step along it.
type Axis = (i32, i32);

/// Counted from the square's top-left cell.
fn lane((dx, dy): Axis, (x, y): (i64, i64)) -> i64 {
    x * i64::from(dy.signum()) - y * i64::from(dx.signum())
}

/// A set that includes all of a square's lanes. Bit i stands for the 2^`scale` lanes from
/// (`first` + i) * 2^`scale` on, so it is the coarser the further the lanes are spread.
#[derive(Clone, Copy, Default)]
pub struct Lanes {
    bits: u64,
    first: i64,
    scale: u32,
}

impl Lanes {
    pub fn of_leaf(leaf: Leaf, axis: Axis) -> Self {
        let (mut bits, first) = (0, -32);
        for y in (0..16).filter(|_| leaf != Leaf::default()) {
            for x in ones(leaf.row(y).reverse_bits().into()) {
                bits |= 1 << (lane(axis, (x as i64, y as i64)) - first);
            }
        }
        Self { bits, first, scale: 0 }
    }

    /// For a square whose quadrants are of this `level`.
    pub fn of_quadrants(mut parts: [Self; 4], level: u32, axis: Axis) -> Self {
        for (corner, part) in (0..).zip(&mut parts) {
            part.first += lane(axis, (corner % 2, corner / 2)) << level >> part.scale;
        }
        let runs = || parts.iter().flat_map(|part| part.runs());
        let Some((low, high)) = runs().reduce(|all, run| (all.0.min(run.0), all.1.max(run.1)))
        else {
            return Self::default();
        };
        let scale = (0..).find(|scale| (high >> scale) - (low >> scale) < 64).unwrap_or_default();
        let frame = Self { bits: 0, first: low >> scale, scale };
        Self { bits: runs().fold(0, |bits, run| bits | frame.bits_over(run)), ..frame }
    }

    /// The first and last lane of each run of bits.
    fn runs(self) -> impl Iterator<Item = (i64, i64)> {
        let start = move |bit: usize| (self.first + bit as i64) << self.scale;
        let (firsts, lasts) = (self.bits & !(self.bits << 1), self.bits & !(self.bits >> 1));
        ones(firsts).zip(ones(lasts)).map(move |(first, last)| (start(first), start(last + 1) - 1))
    }

    /// The bits that stand for any of these lanes.
    fn bits_over(self, (low, high): (i64, i64)) -> u64 {
        let bit = |lane: i64| (lane >> self.scale) - self.first;
        let below = |bit: i64| ((1_u128 << bit.clamp(0, 64)) - 1) as u64;
        below(bit(high) + 1) & !below(bit(low))
    }

    /// Whether no cell in these lanes is within reach of one in the `other`.
    pub fn is_clear_of(self, other: Self, axis: Axis) -> bool {
        let reach = lane(axis, (REACH, 0)).abs() + lane(axis, (0, REACH)).abs();
        other.runs().all(|(low, high)| self.bits & self.bits_over((low - reach, high + reach)) == 0)
    }
}

impl From<Lanes> for [u32; 3] {
    fn from(Lanes { bits, first, scale }: Lanes) -> Self {
        [bits as u32, (bits >> 32) as u32, (first as u32) << 5 | scale]
    }
}

impl From<[u32; 3]> for Lanes {
    fn from([low, high, place]: [u32; 3]) -> Self {
        let (first, scale) = ((place as i32 >> 5).into(), place & 31);
        Self { bits: u64::from(high) << 32 | u64::from(low), first, scale }
    }
}
