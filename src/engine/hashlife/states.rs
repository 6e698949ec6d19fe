//! Trees of cells with more than two states. A cell is a square of four by four bits, whose first two
//! rows are its state. Time is scaled by four likewise, so only the stepping of leaves differs from
//! Life's.

use foldhash::HashMap;

use super::{Id, LEAF_LEVEL, Leaf, Square, Tree, TreeBuilder};
use crate::engine::relatives::{Relative, StateSink, lower_state};
use crate::engine::{MAX_COORDINATE, Rect, Word};
use crate::error::{Error, Reason, Result};
use crate::work::{Account, Host, PeriodicCheck};

/// A cell is a square of this level.
pub const CELL_LEVEL: u32 = 2;

/// The cells that such a tree can hold.
pub const STATE_PLANE: Rect = {
    let reach = (MAX_COORDINATE >> CELL_LEVEL) - 1;
    Rect { left: -reach, top: -reach, right: reach, bottom: reach }
};

impl Leaf {
    /// From four rows of four cells.
    pub fn from_states(states: [u8; 16]) -> Self {
        let nibbles = |shift: u32| {
            (0..16).map(|cell| u64::from(states[cell] >> shift & 15) << (4 * (cell ^ 3))).sum()
        };
        Self([nibbles(4), nibbles(0), 0, 0])
    }

    pub fn states(&self) -> [u8; 16] {
        let nibble = |word: usize, cell: usize| (self.0[word] >> (4 * (cell ^ 3))) as u8 & 15;
        std::array::from_fn(|cell| nibble(0, cell) << 4 | nibble(1, cell))
    }

    pub(super) fn population_of_states(&self) -> u64 {
        let bits = self.0[0] | self.0[1];
        ((bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111_1111_1111).count_ones().into()
    }

    /// The middle of four leaves, one or two generations on.
    pub(super) fn step_states(quadrants: &[Self; 4], rule: &Relative, generations: usize) -> Self {
        let mut cells = [0; 64];
        for (corner, leaf) in quadrants.iter().enumerate() {
            for (y, row) in leaf.states().as_chunks::<4>().0.iter().enumerate() {
                cells[(corner / 2 * 4 + y) * 8 + corner % 2 * 4..][..4].copy_from_slice(row);
            }
        }
        for rim in 3 - generations..3 {
            let old = cells;
            for middle in (rim..8 - rim).flat_map(|y| (rim..8 - rim).map(move |x| 8 * y + x)) {
                cells[middle] =
                    rule.next([0, 1, 2, 8, 9, 10, 16, 17, 18].map(|place| old[middle - 9 + place]));
            }
        }
        Self::from_states(std::array::from_fn(|cell| cells[18 + cell / 4 * 8 + cell % 4]))
    }
}

/// The bits of some cells of a row, and with each word all the bits that it covers.
fn words_of((x, y): (i64, i64), states: &[u8]) -> impl Iterator<Item = (Word, u64)> {
    (x..).step_by(16).zip(states.chunks(16)).flat_map(move |(x, states)| {
        [0, 1].map(|row| {
            let nibbles = (0..)
                .zip(states)
                .map(|(cell, state)| u64::from(state >> (4 - 4 * row) & 15) << (60 - 4 * cell));
            (
                Word { x: x << CELL_LEVEL, y: (y << CELL_LEVEL) + row, bits: nibbles.sum() },
                u64::MAX << (64 - 4 * states.len()),
            )
        })
    })
}

impl Tree {
    pub fn of_states(account: &Account) -> Self {
        Self { holds_states: true, ..Self::new(account) }
    }

    pub fn holds_states(&self) -> bool {
        self.holds_states
    }

    pub fn check_states_fit(cells: Rect) -> Result<()> {
        let cause = "under this rule, cells must stay within 2^60 of the origin";
        if STATE_PLANE.contains(cells) { Ok(()) } else { Err(Reason::Overflow.because(cause)) }
    }

    /// The highest state in it, or None if it has bits that are no part of a state.
    pub fn highest_state(&self, host: &dyn Host) -> Result<Option<u8>> {
        let mut highest = Some(0);
        self.list::<Error>(&self.account.sibling(), host, &mut |square| {
            if let Square::Leaf(leaf) = square {
                let own = leaf.states().into_iter().max().filter(|_| leaf.0[2..] == [0; 2]);
                highest = highest.zip(own).map(|(highest, own)| highest.max(own));
            }
            Ok(1)
        })?;
        Ok(highest)
    }

    pub fn replace_states(
        &mut self,
        host: &dyn Host,
        source: impl FnOnce(StateSink) -> Result<()>,
    ) -> Result<()> {
        let mut builder = TreeBuilder::new(self, host);
        source(&mut |cell, states| {
            Self::check_states_fit(Rect {
                right: cell.0 + states.len() as i64 - 1,
                ..Rect::cell(cell.0, cell.1)
            })?;
            let mut words = words_of(cell, states).filter(|(word, _)| word.bits != 0);
            Ok(words.try_for_each(|(word, _)| builder.add(word))?)
        })?;
        Ok(builder.finish()?)
    }

    pub fn paint_states(&mut self, cell: (i64, i64), states: &[u8], host: &dyn Host) -> Result<()> {
        host.check()?;
        Self::check_states_fit(Rect {
            right: cell.0 + states.len() as i64 - 1,
            ..Rect::cell(cell.0, cell.1)
        })?;
        for (word, covered) in words_of(cell, states) {
            Word { bits: covered & !word.bits, ..word }
                .aligned()
                .try_for_each(|word| self.paint(word, false, host))?;
            word.aligned().try_for_each(|word| self.paint(word, true, host))?;
        }
        Ok(())
    }

    pub fn bounds_of_states(&self) -> Result<Option<Rect>> {
        // Bits that are off the plane would be reported in their own coordinates.
        let cells = self
            .bounds()
            .map_or(Some(Rect::PLANE), |bits| bits.map(|bits| bits.zoomed_out(CELL_LEVEL)));
        cells.map_or(Ok(()), Self::check_states_fit).map(|()| cells)
    }

    /// Reports the unzoomed `cells`, each square of side 2^`zoom` as its lowest state that is not 0.
    pub fn scan_states(
        &self,
        cells: Rect,
        zoom: u32,
        host: &dyn Host,
        sink: StateSink,
    ) -> Result<()> {
        let Some(bits) = cells.zoomed_in(CELL_LEVEL) else { return Ok(()) };
        let (area, mut checks, mut lowest) =
            (cells.zoomed_out(zoom), PeriodicCheck::new(host), HashMap::default());
        let mut memory = self.account.sibling().empty_reservation();
        self.walk_rows(bits, &mut |top, level, squares| {
            squares.iter().try_for_each(|_| checks.tick())?;
            let unit = zoom + CELL_LEVEL;
            if level > unit.max(LEAF_LEVEL) {
                return Ok(true);
            }
            // Each square gives this many cells each way.
            let side = 1_usize << level.saturating_sub(unit);
            for (row, y) in (0..side)
                .zip((top >> unit) as i64..)
                .filter(|(_, y)| (area.top..=area.bottom).contains(y))
            {
                for &(left, id) in squares {
                    let (x, mut states) = ((left >> unit) as i64, [0; 4]);
                    if side == 1 {
                        memory.grow_to(32 * lowest.len() as u64)?;
                        states[0] = self.lowest_state(id, &mut lowest);
                    } else {
                        let rows = self
                            .leaf(id)
                            .states()
                            .into_iter()
                            .enumerate()
                            .filter(|(cell, _)| (cell / 4) >> zoom == row);
                        rows.for_each(|(cell, state)| {
                            states[(cell % 4) >> zoom] =
                                lower_state(states[(cell % 4) >> zoom], state)
                        });
                    }
                    let (first, last) = (x.max(area.left), (x + side as i64 - 1).min(area.right));
                    sink((first, y), &states[(first - x) as usize..=(last - x) as usize])?;
                }
            }
            Ok(false)
        })
    }

    fn lowest_state(&self, id: Id, known: &mut HashMap<Id, u8>) -> u8 {
        if id.is_leaf() || id == Id::EMPTY {
            return self.leaf(id).states().into_iter().fold(0, lower_state);
        }
        if let Some(&lowest) = known.get(&id) {
            return lowest;
        }
        let lowest = self.quadrants(id).into_iter().fold(0, |lowest, child| match lowest {
            1 => 1,
            _ => lower_state(lowest, self.lowest_state(child, known)),
        });
        known.insert(id, lowest);
        lowest
    }
}
