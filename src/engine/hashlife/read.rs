//! Measuring and reading a tree. Only a scan costs more than its distinct nodes.

use foldhash::HashMap;

use super::pool::Resize;
use super::{Id, LEAF_LEVEL, Leaf, Root, Tree};
use crate::engine::scan::{ScanError, Scanner};
use crate::engine::{Rect, Word, coordinate};
use crate::error::{Reason, Result};
use crate::work::{Account, Halt, Host, MeteredVec, PeriodicCheck, Reservation};

/// The level of a tile of 64 by 64 cells.
const TILE_LEVEL: u32 = 6;

/// How large a square's life is. Both counts saturate.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    pub population: u64,
    /// How many tiles the cells would take.
    pub tiles: u64,
}

struct Measuring<'a> {
    tree: &'a Tree,
    done: HashMap<Id, Measure>,
    memory: Reservation,
    checks: PeriodicCheck<'a>,
}

impl Measuring<'_> {
    fn square(&mut self, id: Id, level: u32) -> Result<Measure, Halt> {
        let tree = self.tree;
        if id == Id::EMPTY {
            return Ok(Measure::default());
        }
        if level == TILE_LEVEL {
            let leaves = tree.quadrants(id).into_iter().flat_map(|child| tree.quadrants(child));
            let population =
                if tree.holds_states { Leaf::population_of_states } else { Leaf::population };
            let living = leaves.filter(|&leaf| leaf != Id::EMPTY);
            return Ok(Measure {
                population: living.map(|leaf| population(&tree.leaf(leaf))).sum(),
                tiles: 1,
            });
        }
        if let Some(&known) = self.done.get(&id) {
            return Ok(known);
        }
        self.checks.tick()?;
        let mut sum = Measure::default();
        for quadrant in tree.quadrants(id) {
            let Measure { population, tiles } = self.square(quadrant, level - 1)?;
            sum.population = sum.population.saturating_add(population);
            sum.tiles = sum.tiles.saturating_add(tiles);
        }
        self.memory.grow_to(48 * (self.done.len() + 1).next_power_of_two() as u64)?;
        self.done.insert(id, sum);
        Ok(sum)
    }
}

/// Takes a row's top, its level, and each square's left edge. Returns whether to go on into them.
type RowVisitor<'a, E> = &'a mut dyn FnMut(i128, u32, &[(i128, Id)]) -> Result<bool, E>;

/// A square as [`Tree::list`] reports it. Children go by the numbers that it was given.
pub enum Square<'a> {
    Leaf(&'a Leaf),
    Node { level: u32, quadrants: [u32; 4] },
}

impl Tree {
    /// What [`Self::measure`] last gave, unless the cells have changed since.
    pub fn measured(&self) -> Option<Measure> {
        self.measured.filter(|&(root, _)| root == self.root).map(|(_, measure)| measure)
    }

    /// Counts the cells, and checks that the count and every coordinate are in range.
    pub fn measure(&mut self, host: &dyn Host) -> Result<Measure, Halt> {
        if let Some(measure) = self.measured() {
            return Ok(measure);
        }
        if self.holds_states && self.root.level >= 63 {
            self.bounds_of_states()?;
        } else if self.root.level > 63 {
            self.bounds()?;
        }
        // The tree may fill its own account with futures.
        let (memory, checks) =
            (self.account.sibling().empty_reservation(), PeriodicCheck::new(host));
        let mut measuring = Measuring { tree: self, done: HashMap::default(), memory, checks };
        let measure = measuring.square(self.root.cells, self.root.level)?;
        if measure.population == u64::MAX {
            return Err(Reason::Overflow.because("the population has passed 2^64 - 2").into());
        }
        self.measured = Some((self.root, measure));
        Ok(measure)
    }

    pub fn bounds(&self) -> Result<Option<Rect>> {
        if self.root.cells == Id::EMPTY {
            return Ok(None);
        }
        if self.root.level > 64 {
            return Err(Reason::Overflow.because("cells lie off the plane, beyond ±2^62"));
        }
        let half = 1_i128 << (self.root.level - 1);
        let columns = |leaf: &Leaf| (0..16).fold(0, |all, y| all | leaf.row(y));
        let rows = |leaf: &Leaf| (0..16).fold(0, |all, y| all << 1 | u16::from(leaf.row(y) != 0));
        Ok(Some(Rect {
            left: coordinate(self.margin([0, 2], |leaf| columns(leaf).leading_zeros()) - half)?,
            top: coordinate(self.margin([0, 1], |leaf| rows(leaf).leading_zeros()) - half)?,
            right: coordinate(
                half - 1 - self.margin([1, 3], |leaf| columns(leaf).trailing_zeros()),
            )?,
            bottom: coordinate(half - 1 - self.margin([2, 3], |leaf| rows(leaf).trailing_zeros()))?,
        }))
    }

    /// The empty space between life and the side of the root where `outer` quadrants lie.
    fn margin(&self, outer: [usize; 2], leaf_margin: impl Fn(&Leaf) -> u32) -> i128 {
        let (mut front, mut margin) = (vec![self.root.cells], 0);
        for level in (LEAF_LEVEL..self.root.level).rev() {
            let living = |side: [usize; 2]| -> Vec<Id> {
                let children = front.iter().flat_map(|&id| side.map(|i| self.quadrants(id)[i]));
                children.filter(|&id| id != Id::EMPTY).collect()
            };
            let mut next = living(outer);
            if next.is_empty() {
                next = living(outer.map(|i| 3 - i));
                margin += 1 << level;
            }
            next.sort_unstable();
            next.dedup();
            front = next;
        }
        margin + i128::from(front.iter().map(|&id| leaf_margin(&self.leaf(id))).min().unwrap_or(0))
    }

    /// Gives the scanner the live cells in `cells`, which is in unzoomed coordinates.
    pub fn scan<E: ScanError>(&self, cells: Rect, scanner: &mut Scanner<E>) -> Result<(), E> {
        self.walk_rows(cells, &mut |top, level, squares| {
            squares.iter().try_for_each(|_| scanner.checks.tick())?;
            if level <= scanner.zoom {
                let y = top as i64 >> scanner.zoom;
                squares.iter().try_for_each(|&(x, _)| scanner.push(x as i64, y, Word::LEFTMOST))?;
            } else if level == LEAF_LEVEL {
                let leaves: Vec<_> =
                    squares.iter().map(|&(x, id)| (x as i64, self.leaf(id))).collect();
                let row = |leaf: &Leaf, y| u64::from(leaf.row(y)) << 48;
                scanner.push_squares::<_, 16>(top as i64, &leaves, row)?;
            }
            Ok(level > scanner.zoom.max(LEAF_LEVEL))
        })
    }

    /// Visits the rows of squares that overlap `cells`, from the top.
    pub(super) fn walk_rows<E: ScanError>(
        &self,
        cells: Rect,
        visit: RowVisitor<E>,
    ) -> Result<(), E> {
        let Root { cells: root, level, .. } = self.root;
        let corner = -(1_i128 << (level - 1));
        // The tree may fill its own account with futures.
        self.walk_halves(&[(corner, root)], (corner, level), cells, &self.account.sibling(), visit)
    }

    /// Splits a row of squares into its upper and lower half, so that rows come in order.
    fn walk_halves<E: ScanError>(
        &self,
        row: &[(i128, Id)],
        (top, level): (i128, u32),
        cells: Rect,
        scratch: &Account,
        visit: RowVisitor<E>,
    ) -> Result<(), E> {
        let (level, side) = (level - 1, 1_i128 << (level - 1));
        let overlaps = |start: i128, first: i64, last: i64| {
            start <= i128::from(last) && start + side > i128::from(first)
        };
        for (first_quadrant, top) in [(0, top), (2, top + side)] {
            if !overlaps(top, cells.top, cells.bottom) {
                continue;
            }
            let mut half = MeteredVec::new(scratch);
            for &(x, id) in row {
                for (x, &id) in [x, x + side].into_iter().zip(&self.quadrants(id)[first_quadrant..])
                {
                    if id != Id::EMPTY && overlaps(x, cells.left, cells.right) {
                        half.push((x, id))?;
                    }
                }
            }
            if !half.is_empty() && visit(top, level, &half)? {
                self.walk_halves(&half, (top, level), cells, scratch, visit)?;
            }
        }
        Ok(())
    }

    /// Reports each distinct square once, children first and the root last. `number`
    /// names it with anything but 0, which stands for an empty square.
    pub fn list<E: ScanError>(
        &self,
        scratch: &Account,
        host: &dyn Host,
        number: &mut dyn FnMut(Square) -> Result<u32, E>,
    ) -> Result<(), E> {
        let counts = [self.nodes.used(), self.leaves.used()];
        let _memory = scratch.reserve(4 * (counts[0] + counts[1]) as u64)?;
        let mut numbers = counts.map(|count| vec![0; count]);
        self.list_from(
            self.root.cells,
            self.root.level,
            &mut numbers,
            &mut PeriodicCheck::new(host),
            number,
        )
        .map(drop)
    }

    fn list_from<E: ScanError>(
        &self,
        id: Id,
        level: u32,
        numbers: &mut [Vec<u32>; 2],
        checks: &mut PeriodicCheck,
        number: &mut dyn FnMut(Square) -> Result<u32, E>,
    ) -> Result<u32, E> {
        let kind = usize::from(id.is_leaf());
        if id != Id::EMPTY && numbers[kind][id.index()] == 0 {
            checks.tick()?;
            numbers[kind][id.index()] = if id.is_leaf() {
                number(Square::Leaf(&self.leaf(id)))?
            } else {
                let mut quadrants = [0; 4];
                for (name, child) in quadrants.iter_mut().zip(self.quadrants(id)) {
                    *name = self.list_from(child, level - 1, numbers, checks, number)?;
                }
                number(Square::Node { level, quadrants })?
            };
        }
        Ok(numbers[kind][id.index()])
    }
}
