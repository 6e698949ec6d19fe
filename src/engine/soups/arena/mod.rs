//! A patch of the plane for running one soup after another, as cheaply as can be.
//!
//! It is made of columns 24 cells wide, each cut into *bands* of four rows. Any six adjacent bands
//! make a *window*. With a margin of four cells, a window fills a [`Square`], which goes through a
//! *lap* of four generations in registers. A band sleeps if all around it is as it was a lap ago,
//! so ash of period 1, 2 or 4 costs nothing.
//!
//! Windows are placed afresh for each lap, since a fixed grid would need more of them. A fixed grid
//! of *tiles*, of 24 by 24 cells, only records where life may be.

mod awake;
mod lap;

use fearless_simd::{Simd, SimdBase, SimdMask, u32x8};

use crate::engine::Rect;
use crate::engine::geometry::ones;
use crate::engine::kernel::Square;
use crate::engine::objects::{Cell, bounds_of};
use awake::Awake;
pub use lap::Laps;

pub const LAP: i64 = 4;
pub const TILE: i64 = 24;

/// Tiles each way.
pub const SIDE: usize = 48;

/// How many bands there are in a window or a tile.
pub const BANDS: usize = 6;

/// A column, and the first of its bands.
pub type Window = (usize, usize);

/// A window's own cells in a row of its square.
pub const OWN: u32 = 0x0fff_fff0;

/// List i of a column has its rows 4n + i, so a square is one unaligned vector of each. There is a
/// spare entry at each end.
type Column = [[u32; BANDS * SIDE + 2]; 4];

/// A bit for each tile: x chooses the word, and y the bit.
#[derive(Clone, Copy, PartialEq)]
pub struct TileSet {
    columns: [u64; SIDE],
    /// The columns that may have any.
    used: u64,
}

impl TileSet {
    pub const EMPTY: Self = Self { columns: [0; SIDE], used: 0 };

    #[inline(always)]
    fn add(&mut self, x: usize, rows: u64) {
        self.columns[x] |= rows;
        self.used |= u64::from(rows != 0) << x;
    }

    #[inline(always)]
    pub fn contains(&self, (x, y): (usize, usize)) -> bool {
        self.columns[x] >> y & 1 == 1
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        ones(self.used).flat_map(|x| ones(self.columns[x]).map(move |y| (x, y)))
    }
}

/// A square of tiles, whose top-left cell is (0, 0).
pub struct Arena {
    /// The cells after even and after odd numbers of laps.
    buffers: [Vec<Column>; 2],
    laps: usize,
    /// The bands to step from each buffer. Between laps, the older buffer has none.
    awake: [Awake; 2],
    /// The tiles that may have life. Each that is written to is added.
    occupied: TileSet,
    /// The tiles that were once in `occupied`, and may have stale cells in the older buffer.
    touched: TileSet,
    /// A window or a flip has come within two tiles of the edge, so nothing more may be done.
    pub is_full: bool,
}

impl Arena {
    pub const BYTES: u64 = (2 * SIDE * size_of::<Column>()) as u64;

    pub fn new() -> Self {
        let (buffers, none) = ([(); 2].map(|()| vec![[[0; _]; 4]; SIDE]), TileSet::EMPTY);
        Self {
            buffers,
            laps: 0,
            awake: [Awake::EMPTY; 2],
            occupied: none,
            touched: none,
            is_full: false,
        }
    }

    pub fn clear(&mut self) {
        for (x, y) in self.touched.iter().chain(self.occupied.iter()) {
            for list in self.buffers.iter_mut().flat_map(|buffer| &mut buffer[x]) {
                list[BANDS * y + 1..][..BANDS].fill(0);
            }
        }
        while self.awake[self.laps % 2].pop().is_some() {}
        [self.occupied, self.touched] = [TileSet::EMPTY; 2];
        (self.laps, self.is_full) = (0, false);
    }

    #[inline(always)]
    pub fn awake(&self) -> &Awake {
        &self.awake[self.laps % 2]
    }

    pub fn generation(&self) -> i64 {
        self.laps as i64 * LAP
    }

    /// Row `y` of the tiles in column `x`, with their leftmost cell in bit 27.
    #[inline(always)]
    pub fn row(&self, x: usize, y: usize) -> u32 {
        self.buffers[self.laps % 2][x][y % 4][y / 4 + 1]
    }

    /// The box around the occupied tiles.
    pub fn extent(&self) -> Option<Rect> {
        let rows = self.occupied.columns.iter().fold(0, |all, rows| all | rows);
        let columns = self.occupied.used;
        let range = |tiles: u64| {
            Some((
                i64::from(tiles.trailing_zeros()) * TILE,
                i64::from(tiles.checked_ilog2()? + 1) * TILE - 1,
            ))
        };
        range(columns).zip(range(rows)).map(|((left, right), (top, bottom))| Rect {
            left,
            top,
            right,
            bottom,
        })
    }

    #[inline]
    pub fn is_alive(&self, (x, y): Cell) -> bool {
        self.row(x as usize / 24, y as usize) >> (27 - x as usize % 24) & 1 == 1
    }

    /// The cells of the windows that are awake, to compare with a later call's.
    pub fn awake_rows(&self) -> Vec<u32> {
        let (buffer, mut rows) = (&self.buffers[self.laps % 2], Vec::with_capacity(256));
        self.awake().windows().for_each(|(x, band)| {
            buffer[x].iter().for_each(|list| rows.extend_from_slice(&list[band + 1..][..BANDS]))
        });
        rows
    }

    /// Whether any tile that overlaps `area` is occupied.
    pub fn has_life_near(&self, area: Rect) -> bool {
        let tile = |edge: i64| edge.div_euclid(TILE).clamp(-1, SIDE as i64);
        let from = |first: i64| u64::MAX << first.max(0);
        let columns = from(tile(area.left)) & !from(tile(area.right) + 1) & self.occupied.used;
        let rows = from(tile(area.top)) & !from(tile(area.bottom) + 1);
        ones(columns).any(|x| self.occupied.columns[x] & rows != 0)
    }

    /// Brings the cells to life or kills them, whichever they are not. All of their box is woken.
    /// They must be `LAP` cells from the edge, as any ship is that can touch an arena that is not full.
    pub fn flip(&mut self, cells: impl Iterator<Item = Cell> + Clone) {
        let Some(bounds) = bounds_of(cells.clone()) else { return };
        for (x, y) in cells.map(|(x, y)| (x as usize, y as usize)) {
            self.buffers[self.laps % 2][x / 24][y % 4][y / 4 + 1] ^= 1 << (27 - x % 24);
        }
        let Rect { left, top, right, bottom } = bounds.widened(LAP);
        assert!(left >= 0 && top >= 0);
        for x in (left / TILE) as usize..=(right / TILE) as usize {
            for band in top as usize / 4..=bottom as usize / 4 {
                self.awake[self.laps % 2].add((x, band), [1]);
                self.occupied.add(x, 1 << (band / BANDS));
            }
        }
        self.is_full |= left.min(top) < 2 * TILE || right.max(bottom) >= (SIDE as i64 - 2) * TILE;
    }

    /// Takes the tiles that are empty out of those that may be occupied.
    pub fn forget_empty_tiles(&mut self) {
        let buffer = &self.buffers[self.laps % 2];
        for x in ones(std::mem::take(&mut self.occupied.used)) {
            let (rows, mut with_life) = (std::mem::take(&mut self.occupied.columns[x]), 0);
            for y in ones(rows) {
                let cells = buffer[x].iter().flat_map(|list| &list[BANDS * y + 1..][..BANDS]);
                with_life |= u64::from(cells.fold(0, |all, row| all | row) != 0) << y;
            }
            self.touched.add(x, rows);
            self.occupied.add(x, with_life);
        }
    }

    /// How many cells live in `area`.
    pub fn population_in(&self, area: Rect) -> u32 {
        let last = SIDE as i64 * TILE - 1;
        let Some(area) = area.intersection(Rect { left: 0, top: 0, right: last, bottom: last })
        else {
            return 0;
        };
        let (top, bottom) = (area.top as usize, area.bottom as usize);
        let mut count = 0;
        for x in (area.left / TILE) as usize..=(area.right / TILE) as usize {
            if (top / 24..=bottom / 24).any(|y| self.occupied.contains((x, y))) {
                let from =
                    |column: i64| (u32::MAX >> 4) >> (column - x as i64 * TILE).clamp(0, TILE);
                let mask = from(area.left) & !from(area.right + 1);
                count += (top..=bottom).map(|y| (self.row(x, y) & mask).count_ones()).sum::<u32>();
            }
        }
        count
    }

    pub fn live_cells(&self) -> impl Iterator<Item = Cell> {
        let rows =
            self.occupied.iter().flat_map(|(x, y)| (24 * y..24 * y + 24).map(move |y| (x, y)));
        rows.flat_map(|(x, y)| {
            ones(self.row(x, y).into()).map(move |bit| ((24 * x + 27 - bit) as i64, y as i64))
        })
    }

    /// The square around a window that is clear of the outermost tiles, now or a lap ago.
    #[inline(always)]
    pub fn square<S: Simd>(&self, simd: S, laps_ago: usize, window: Window) -> Square<S> {
        square(simd, &self.buffers[(self.laps + laps_ago) % 2], window)
    }

    /// The tiles in which anything can live during the next lap, once every band sleeps.
    pub fn near_life(&self) -> TileSet {
        let mut near = TileSet::EMPTY;
        for x in ones(self.touched.used | self.occupied.used) {
            let rows = self.occupied.columns[x - 1]
                | self.occupied.columns[x]
                | self.occupied.columns[x + 1];
            near.add(
                x,
                (rows << 1 | rows | rows >> 1)
                    & (self.touched.columns[x] | self.occupied.columns[x]),
            );
        }
        near
    }
}

#[inline(always)]
fn square<S: Simd>(simd: S, buffer: &[Column], (x, band): Window) -> Square<S> {
    let (columns, mut square) = (&buffer[x - 1..x + 2], [u32x8::splat(simd, 0); 4]);
    for (list, rows) in square.iter_mut().enumerate() {
        let west = u32x8::from_slice(simd, &columns[0][list][band..][..8]);
        let east = u32x8::from_slice(simd, &columns[2][list][band..][..8]);
        *rows = west << 24 | u32x8::from_slice(simd, &columns[1][list][band..][..8]) | east >> 24;
    }
    square
}

/// A bit for each of a square's own lanes that has any cell.
#[inline(always)]
pub fn lanes_with_life<S: Simd>(cells: u32x8<S>) -> u64 {
    !cells.simd_eq(0).to_bitmask() >> 1 & 0x3f
}
