//! Sorting a sleeping arena's cells into groups, by all the cells that ever live.

use fearless_simd::{Simd, SimdBase};

use super::arena::{Arena, BANDS, LAP, OWN, SIDE, TILE, lanes_with_life};
use crate::engine::geometry::ones;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, step_square};
use crate::engine::objects::{Cell, sort_by_rows};

const ROWS: usize = SIDE * TILE as usize;
const ROW_BYTES: usize = ROWS / 8;

/// The cells that live at any time in a lap, and are in no group yet.
pub struct Ash {
    /// A bit a cell, from the lowest bit of each byte.
    rows: Vec<[u8; ROW_BYTES]>,
    /// At least one cell of each group.
    seeds: Vec<(usize, usize)>,
    frontier: Vec<(usize, usize)>,
    group: Group,
}

/// Both lists are in row order.
#[derive(Default)]
pub struct Group {
    pub envelope: Vec<Cell>,
    pub live: Vec<Cell>,
}

impl Ash {
    pub const BYTES: u64 = (ROWS * ROW_BYTES) as u64;

    pub fn new() -> Self {
        Self {
            rows: vec![[0; _]; ROWS],
            seeds: Vec::new(),
            frontier: Vec::new(),
            group: Group::default(),
        }
    }

    /// Moves the cells within `reach` of this one to the frontier. `reach` is 1 or 2.
    #[inline]
    fn take_around(&mut self, (x, y): (usize, usize), reach: usize) {
        let (byte, columns) = ((x - reach) / 8, ((2 << (2 * reach)) - 1) << ((x - reach) % 8));
        let mut found = 0;
        for (index, row) in self.rows[y - reach..=y + reach].iter_mut().enumerate() {
            let cells = u16::from_le_bytes([row[byte], row[byte + 1]]);
            [row[byte], row[byte + 1]] = (cells & !columns).to_le_bytes();
            found |= u64::from(cells & columns) << (12 * index);
        }
        self.frontier.extend(ones(found).map(|bit| (8 * byte + bit % 12, y - reach + bit / 12)));
    }

    /// The next group of cells that are linked by steps of at most `reach`.
    #[inline]
    pub fn next_group(&mut self, arena: &Arena, reach: usize) -> Option<&Group> {
        let seed = std::iter::from_fn(|| self.seeds.pop())
            .find(|&(x, y)| self.rows[y][x / 8] >> (x % 8) & 1 == 1)?;
        self.group.envelope.clear();
        self.rows[seed.1][seed.0 / 8] ^= 1 << (seed.0 % 8);
        self.frontier.push(seed);
        while let Some((x, y)) = self.frontier.pop() {
            self.group.envelope.push((x as i64, y as i64));
            self.take_around((x, y), reach);
        }
        let Group { envelope, live } = &mut self.group;
        sort_by_rows(envelope);
        live.clear();
        live.extend(envelope.iter().filter(|&&cell| arena.is_alive(cell)));
        Some(&self.group)
    }
}

/// Fills the ash from an arena in which every band sleeps.
pub struct Gather<'a>(pub &'a mut Ash, pub &'a Arena);

impl Job for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) {
        let Self(ash, arena) = self;
        let mut rules = [circuits[0].wire(simd), circuits[1].wire(simd)];
        for (x, y) in arena.near_life().iter() {
            let mut square = arena.square(simd, 0, (x, BANDS * y));
            if (square[0] | square[1] | square[2] | square[3]).reduce_max() == 0 {
                continue;
            }
            let mut envelope = square;
            for generation in 0..LAP as usize - 1 {
                square = step_square(square, &mut rules[generation % 2]);
                envelope.iter_mut().zip(square).for_each(|(all, rows)| *all |= rows);
            }
            let mut with_life = 0;
            for (list, rows) in envelope.into_iter().enumerate() {
                with_life |= lanes_with_life(rows & OWN) << (8 * list);
            }
            for row in ones(with_life).map(|bit| bit % 8 * 4 + bit / 8) {
                let cells = (envelope[row % 4][row / 4 + 1] << 4).reverse_bits() & 0xff_ffff;
                let y = 24 * y + row;
                ash.rows[y][3 * x..3 * x + 3].copy_from_slice(&cells.to_le_bytes()[..3]);
                ash.seeds.extend(ones((cells & !(cells << 1)).into()).map(|bit| (24 * x + bit, y)));
            }
        }
    }
}
