//! The plane as tiles of 64 by 64 cells, kept only where there is life.
//!
//! Each tile keeps its last flips. If neither it nor the edges around it differ from two
//! generations ago, its next flips are the same again, so it *sleeps*: still lifes and blinkers
//! cost nothing. Under slower rules, parts of a tile can sleep too.
//!
//! Tiles see each other only through their [`Face`]s, one for even generations and one for
//! odd. A step reads one and writes the other, so each tile commits right after its mark.

mod bodies;
mod face;
mod read;
mod step;
mod tile;
mod tile_bitset;
mod tile_step;

use foldhash::HashMap;

use super::Word;
use super::kernel::Stepper;
use crate::work::{Account, Halt, Host, Interrupted, OutOfMemory, PeriodicCheck, Reservation};
use bodies::Bodies;
use face::{DIRECTIONS, Face};
use step::Step;
use tile::{BandMask, Body, Layout};
use tile_bitset::TileBitset;

/// A tile with its share of the index and the lists.
pub const TILE_BYTES: u64 = (size_of::<Body>() + size_of::<Head>() + 96) as u64;

/// The index of a permanent empty tile, which stands in for missing neighbours.
const VOID: u32 = 0;

/// In tiles, not cells.
type Position = (i64, i64);

#[derive(Clone, Default)]
#[repr(C)]
struct Head {
    faces: [Face; 2],
    /// What is to be marked in the next step from an even generation, and from an odd one.
    awake: [BandMask; 2],
    neighbours: [u32; 8],
    position: Position,
    /// Listed in `Tiles::painted`.
    painted: bool,
}

#[derive(Clone, Default)]
struct Tiles {
    heads: Vec<Head>,
    bodies: Bodies,
    index: HashMap<Position, u32>,
    parity: usize,
    layout: Layout,
    /// At even and at odd generations.
    population: [u64; 2],
    /// To be marked in the next step.
    awake: TileBitset,
    /// Empty between steps.
    waking: TileBitset,
    /// Missing tiles that life has reached. They are made just before the next step,
    /// so that running out of memory leaves a whole generation behind.
    wanted: Vec<Position>,
    /// Edited since the last step. Their flips prove nothing for two more steps.
    painted: Vec<u32>,
    emptied: Vec<u32>,
    /// How many times a tile has been stepped.
    stepped: u64,
}

pub struct Sparse {
    tiles: Tiles,
    stepper: Stepper,
    reservation: Reservation,
}

impl Sparse {
    pub fn new(stepper: Stepper, account: &Account) -> Self {
        let (heads, mut bodies) = (vec![Head::default()], Bodies::default());
        bodies.push_empty();
        let tiles = Tiles {
            heads,
            bodies,
            layout: Layout::new(stepper.kernel.lanes().max(4), stepper.slowness() > 1),
            ..Tiles::default()
        };
        Self { tiles, stepper, reservation: account.empty_reservation() }
    }

    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        let reservation = account.reserve(self.tile_count() * TILE_BYTES)?;
        Ok(Self { tiles: self.tiles.clone(), stepper: self.stepper.clone(), reservation })
    }

    pub fn population(&self) -> u64 {
        self.tiles.population[self.tiles.parity]
    }

    pub fn tile_count(&self) -> u64 {
        self.tiles.heads.len() as u64 - 1
    }

    /// A running count of the work done, which leaves out tiles that slept.
    pub fn tiles_stepped(&self) -> u64 {
        self.tiles.stepped
    }

    /// Takes an aligned word. Call [`Self::finish_painting`] after the last.
    pub fn paint(&mut self, word: Word, alive: bool) -> Result<(), OutOfMemory> {
        let position = (word.x >> 6, word.y >> 6);
        if !alive && !self.tiles.index.contains_key(&position) {
            return Ok(());
        }
        let index = self.tile_at(position)?;
        let tiles = &mut self.tiles;
        let (head, body) = (&mut tiles.heads[index as usize], &mut tiles.bodies[index as usize]);
        if !std::mem::replace(&mut head.painted, true) {
            tiles.painted.push(index);
        }
        let (place, odd) = (tiles.layout.place((word.y & 63) as usize), tiles.parity == 1);
        let cells = body.row(place, odd);
        body.edit(place, odd, word.bits & if alive { !cells } else { cells });
        Ok(())
    }

    pub fn finish_painting(&mut self, host: &dyn Host) -> Result<(), Interrupted> {
        let (tiles, mut checks) = (&mut self.tiles, PeriodicCheck::new(host));
        for at in 0..tiles.painted.len() {
            checks.tick()?;
            let index = tiles.painted[at];
            if std::mem::take(&mut tiles.heads[index as usize].painted) {
                let (body, parity) = (&tiles.bodies[index as usize], tiles.parity);
                let face = Face::of(body, parity == 1, tiles.layout);
                let before =
                    std::mem::replace(&mut tiles.heads[index as usize].faces[parity], face);
                tiles.population[parity] =
                    tiles.population[parity] + face.population() - before.population();

                tiles.wake_around(index, before);
            }
        }
        // Edits may pile up for ever on a board that never steps.
        tiles.painted.sort_unstable();
        tiles.painted.dedup();
        tiles.wanted.sort_unstable();
        tiles.wanted.dedup();
        Ok(())
    }

    /// The step from `generation`. The tiles that it needs are made before any cell changes.
    pub fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        let mut checks = PeriodicCheck::new(host);
        while let Some(&position) = self.tiles.wanted.last() {
            checks.tick()?;
            let index = self.tile_at(position)?;
            self.tiles.wake_whole(index);
            self.tiles.wanted.pop();
        }
        self.stepper.run(generation, Step { tiles: &mut self.tiles, host })?;
        while let Some(index) = self.tiles.painted.pop() {
            checks.tick()?;
            self.tiles.wake_around(index, Face::default());
        }
        if !self.tiles.emptied.is_empty() {
            self.free_empty_tiles();
        }
        Ok(())
    }

    fn tile_at(&mut self, position: Position) -> Result<u32, OutOfMemory> {
        if let Some(&index) = self.tiles.index.get(&position) {
            return Ok(index);
        }
        let count = self.tile_count() + 1;
        if self.reservation.bytes() < count * TILE_BYTES {
            let roomy = count + count / 4 + 4;
            let room = match self.reservation.grow_to(roomy * TILE_BYTES) {
                Ok(()) => roomy,
                Err(_) => self.reservation.grow_to(count * TILE_BYTES).map(|()| count)?,
            };
            // Near the limit the heads still grow by a share, in pages not yet touched.
            if room > count || self.tiles.heads.spare_capacity_mut().is_empty() {
                self.tiles.heads.reserve_exact((roomy - count) as usize + 1);
            }
        }
        Ok(self.tiles.add(position))
    }

    fn free_empty_tiles(&mut self) {
        let tiles = &mut self.tiles;
        // Highest first, because a removal renumbers the last tile.
        tiles.emptied.sort_unstable();
        while let Some(index) = tiles.emptied.pop() {
            if !tiles.awake.contains(index) {
                tiles.remove(index);
            }
        }
        let room = 2 * tiles.heads.len() + 16;
        if tiles.heads.capacity() > 2 * room {
            tiles.heads.shrink_to(room);
            tiles.bodies.shrink_to_fit();
            tiles.index.shrink_to(room);
            self.reservation.shrink_to(room as u64 * TILE_BYTES);
        }
    }
}

impl Tiles {
    fn add(&mut self, position @ (x, y): Position) -> u32 {
        let index = self.heads.len() as u32;
        let neighbours =
            DIRECTIONS.map(|(dx, dy)| self.index.get(&(x + dx, y + dy)).copied().unwrap_or(VOID));
        self.heads.push(Head { neighbours, position, ..Head::default() });
        self.bodies.push_empty();
        self.awake.fit(self.heads.len());
        self.waking.fit(self.heads.len());
        self.index.insert(position, index);
        self.relink(index, index);
        index
    }

    fn remove(&mut self, index: u32) {
        let last = self.heads.len() as u32 - 1;
        self.relink(index, VOID);
        self.index.remove(&self.heads[index as usize].position);
        self.heads.swap_remove(index as usize);
        self.bodies.swap_remove(index as usize);
        if index != last {
            self.relink(index, index);
            self.index.insert(self.heads[index as usize].position, index);
            if self.awake.remove(last) {
                self.awake.add(index);
            }
        }
    }

    /// Tells the neighbours of tile `index` that it is now called `name`.
    fn relink(&mut self, index: u32, name: u32) {
        for (direction, neighbour) in self.heads[index as usize].neighbours.into_iter().enumerate()
        {
            if neighbour != VOID {
                self.heads[neighbour as usize].neighbours[7 - direction] = name;
            }
        }
    }

    fn wake_whole(&mut self, index: u32) {
        self.heads[index as usize].awake[self.parity] = BandMask::MAX;
        self.awake.add(index);
    }

    /// Wakes a tile and every neighbour that either of its faces may affect. Cells that die can
    /// cause births too, so the face that it had `before` an edit counts as well.
    fn wake_around(&mut self, index: u32, before: Face) {
        let Head { faces, neighbours, position: (x, y), .. } = self.heads[index as usize];
        self.wake_whole(index);
        for (direction, (dx, dy)) in DIRECTIONS.into_iter().enumerate() {
            match neighbours[direction] {
                VOID if [faces[0], faces[1], before].iter().any(|face| face.touches((dx, dy))) => {
                    self.wanted.push((x + dx, y + dy))
                }
                VOID => {}
                neighbour => self.wake_whole(neighbour),
            }
        }
    }
}
