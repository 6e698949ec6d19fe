//! Measuring and reading a tree. Only a scan costs more than its distinct nodes.

use super::{Id, LEAF_LEVEL, Leaf, Tree};
use crate::engine::scan::{ScanError, Scanner};
use crate::engine::{Rect, Word, coordinate};
use crate::error::{Reason, Result};
use crate::work::{Account, Host, Interrupted, MeteredVec, PeriodicCheck};

/// A square as [`Tree::list`] reports it. Children go by the numbers that it was given.
pub enum Square<'a> {
    Leaf(&'a Leaf),
    Node { level: u32, quadrants: [u32; 4] },
}

impl Tree {
    /// Counts the cells, and checks that the count and every coordinate are in range.
    pub fn measure(&mut self, host: &dyn Host) -> Result<u64> {
        if self.level > 63 {
            self.bounds()?;
        }
        match self.count(self.root, &mut PeriodicCheck::new(host))? {
            u64::MAX => Err(Reason::Overflow.because("the population has passed 2^64 - 2")),
            population => Ok(population),
        }
    }

    fn count(&mut self, id: Id, checks: &mut PeriodicCheck) -> Result<u64> {
        if id.is_leaf() || id == Id::EMPTY {
            return Ok(self.leaf(id).population());
        }
        let mut population = self.nodes.entries[id.index()].value.population;
        if population == 0 {
            checks.tick()?;
            for quadrant in self.quadrants(id) {
                population = population.saturating_add(self.count(quadrant, checks)?);
            }
            self.nodes.entries[id.index()].value.population = population;
        }
        Ok(population)
    }

    /// How many 64 by 64 tiles the cells would take. It saturates.
    pub fn tile_count(&self, host: &dyn Host) -> Result<u64, Interrupted> {
        let mut layer = vec![(self.root, u64::from(self.root != Id::EMPTY))];
        for _ in 6..self.level {
            host.check()?;
            let children = |&(id, copies): &(Id, u64)| self.quadrants(id).map(|id| (id, copies));
            layer = layer.iter().flat_map(children).filter(|&(id, _)| id != Id::EMPTY).collect();
            layer.sort_unstable();
            layer.dedup_by(|later, kept| {
                let same = later.0 == kept.0;
                kept.1 = kept.1.saturating_add(if same { later.1 } else { 0 });
                same
            });
        }
        Ok(layer.iter().fold(0, |sum, &(_, copies)| sum.saturating_add(copies)))
    }

    pub fn bounds(&self) -> Result<Option<Rect>> {
        if self.root == Id::EMPTY {
            return Ok(None);
        }
        if self.level > 64 {
            return Err(Reason::Overflow.because("cells lie off the plane, beyond ±2^62"));
        }
        let half = 1_i128 << (self.level - 1);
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
        let (mut front, mut margin) = (vec![self.root], 0);
        for level in (LEAF_LEVEL..self.level).rev() {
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
        margin + i128::from(front.iter().map(|&id| leaf_margin(self.leaf(id))).min().unwrap_or(0))
    }

    /// Gives the scanner the live cells in `cells`, which is in unzoomed coordinates.
    pub fn scan<E: ScanError>(&self, cells: Rect, scanner: &mut Scanner<E>) -> Result<(), E> {
        let corner = -(1_i128 << (self.level - 1));
        // The tree may fill its own account with futures.
        let scratch = self.account.sibling();
        self.scan_halves(&[(corner, self.root)], (corner, self.level), cells, &scratch, scanner)
    }

    /// Splits a row of squares into its upper and lower half, so that rows come in order.
    fn scan_halves<E: ScanError>(
        &self,
        row: &[(i128, Id)],
        (top, level): (i128, u32),
        cells: Rect,
        scratch: &Account,
        scanner: &mut Scanner<E>,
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
                scanner.checks.tick()?;
                for (x, &id) in [x, x + side].into_iter().zip(&self.quadrants(id)[first_quadrant..])
                {
                    if id != Id::EMPTY && overlaps(x, cells.left, cells.right) {
                        half.push((x, id))?;
                    }
                }
            }
            if level <= scanner.zoom {
                let y = top as i64 >> scanner.zoom;
                half.iter().try_for_each(|&(x, _)| scanner.push(x as i64, y, Word::LEFTMOST))?;
            } else if level == LEAF_LEVEL {
                let leaves: Vec<_> =
                    half.iter().map(|&(x, id)| (x as i64, self.leaf(id))).collect();
                let row = |leaf: &&Leaf, y| u64::from(leaf.row(y)) << 48;
                scanner.push_squares::<_, 16>(top as i64, &leaves, row)?;
            } else if !half.is_empty() {
                self.scan_halves(&half, (top, level), cells, scratch, scanner)?;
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
        let counts = [self.nodes.entries.len(), self.leaves.entries.len()];
        let _memory = scratch.reserve(4 * (counts[0] + counts[1]) as u64)?;
        let mut numbers = counts.map(|count| vec![0; count]);
        self.list_from(self.root, self.level, &mut numbers, &mut PeriodicCheck::new(host), number)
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
                number(Square::Leaf(self.leaf(id)))?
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
