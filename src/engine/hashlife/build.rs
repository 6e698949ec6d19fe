//! Making trees from cells, and changing their cells.

use foldhash::HashMap;

use super::recursion::Pins;
use super::writer::{Full, Writer};
use super::{CELL_LEVEL, Id, LEAF_LEVEL, Leaf, Root, Square, Tree};
use crate::engine::Word;
use crate::error::Result;
use crate::work::{Account, Halt, Host, MeteredVec, PeriodicCheck, Reservation};

/// A square, and its place in units of its own side.
type Placed = (i64, i64, Id);

/// Replaces a tree's cells with words that come in row order.
pub struct TreeBuilder<'a> {
    tree: &'a mut Tree,
    host: &'a dyn Host,
    /// The aligned words of the current 16 rows.
    band: MeteredVec<Word>,
    squares: MeteredVec<Placed>,
}

impl<'a> TreeBuilder<'a> {
    pub fn new(tree: &'a mut Tree, host: &'a dyn Host) -> Self {
        let (band, squares) = (MeteredVec::new(&tree.account), MeteredVec::new(&tree.account));
        Self { tree, host, band, squares }
    }

    pub fn add(&mut self, word: Word) -> Result<(), Halt> {
        if self.band.first().is_some_and(|first| first.y >> 4 != word.y >> 4) {
            self.flush_band()?;
        }
        Ok(word.aligned().try_for_each(|word| self.band.push(word))?)
    }

    fn flush_band(&mut self) -> Result<(), Halt> {
        self.band.sort_unstable_by_key(|word| word.x);
        for column in self.band.chunk_by(|a, b| a.x == b.x) {
            let mut rows = [0; 16];
            column.iter().for_each(|word| rows[(word.y & 15) as usize] |= word.bits);
            for part in 0..4 {
                let leaf = Leaf::from_rows(|y| (rows[y] >> (48 - 16 * part)) as u16);
                let id = self.tree.add_leaf(leaf, self.host)?;
                if id != Id::EMPTY {
                    self.squares.push(((column[0].x >> 4) + part, column[0].y >> 4, id))?;
                }
            }
        }
        self.band.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), Halt> {
        self.flush_band()?;
        let (mut level, mut count) = (LEAF_LEVEL, self.squares.len());
        let mut checks = PeriodicCheck::new(self.host);
        let at_origin = |&(x, y, _): &Placed| (-1..=0).contains(&x) && (-1..=0).contains(&y);
        while !self.squares[..count].iter().all(at_origin) {
            // Squares stay in row order, so each pair of rows is sorted on its own.
            let (squares, mut parents) = (&mut self.squares[..count], 0);
            for rows in squares.chunk_by_mut(|a, b| a.1 >> 1 == b.1 >> 1) {
                self.host.check()?;
                rows.sort_by_key(|&(x, ..)| x);
            }
            let mut next = 0;
            while let Some(&(x, y, _)) = squares.get(next) {
                checks.tick()?;
                let (parent, mut quadrants) = ((x >> 1, y >> 1), [Id::EMPTY; 4]);
                while let Some(&(x, y, id)) =
                    squares.get(next).filter(|s| (s.0 >> 1, s.1 >> 1) == parent)
                {
                    quadrants[((y & 1) * 2 + (x & 1)) as usize] = id;
                    next += 1;
                }
                squares[parents] = (parent.0, parent.1, self.tree.add_node(quadrants, self.host)?);
                parents += 1;
            }
            (level, count) = (level + 1, parents);
        }
        let mut quadrants = [Id::EMPTY; 4];
        for &(x, y, id) in &self.squares[..count] {
            quadrants[((y + 1) * 2 + x + 1) as usize] = id;
        }
        let root = self.tree.add_node(quadrants, self.host)?;
        self.tree.set_root(root, level + 1, self.host)
    }
}

impl Tree {
    /// The same cells in a new tree, without garbage or remembered futures.
    pub fn compact_copy(&self, account: &Account, host: &dyn Host) -> Result<Self, Halt> {
        let mut copy = Self { holds_states: self.holds_states, ..Self::new(account) };
        let mut last = Id::EMPTY;
        self.list::<Halt>(account, host, &mut |square| {
            last = match square {
                Square::Leaf(leaf) => copy.add_leaf(*leaf, host)?,
                Square::Node { quadrants, .. } => copy.add_node(quadrants.map(Id), host)?,
            };
            Ok(last.0)
        })?;
        copy.set_root(last, self.root.level, host)?;
        Ok(copy)
    }

    /// Takes an aligned word.
    pub fn paint(&mut self, word: Word, alive: bool, host: &dyn Host) -> Result<()> {
        let mut collections = 0;
        loop {
            let outcome = Writer::new(self).paint(word, alive);
            match outcome {
                Ok(root) => self.root = root,
                Err(full) => self.make_room(full, &Pins::default(), &mut collections, host)?,
            }
            if outcome.is_ok() {
                return Ok(());
            }
        }
    }

    /// Moves every cell one row down or up, without expanding the tree. Macrocell
    /// files are centred one row off the origin.
    pub fn shift_one_row(&mut self, down: bool, host: &dyn Host) -> Result<()> {
        let small = self.root;
        let Root { cells: root, level, .. } =
            self.write(host, |writer| writer.pad(small, small.level + 1))?;
        let memory = self.account.empty_reservation();
        let mut shift = Shift { tree: self, down, done: HashMap::default(), memory, host };
        let root = shift.square(root, Id::EMPTY, level)?;
        Ok(self.set_root(root, level, host)?)
    }
}

impl Writer<'_> {
    fn paint(&mut self, word: Word, alive: bool) -> Result<Root, Full> {
        let reach = word.x.unsigned_abs().max(word.y.unsigned_abs()) + 64;
        let Root { mut cells, level, .. } = self.pad(self.tree.root, reach.ilog2() + 2)?;
        let half = 1_i128 << (level - 1);
        for part in 0..4 {
            let bits = (word.bits >> (48 - 16 * part)) as u16;
            if bits != 0 {
                let (x, y) = (i128::from(word.x) + 16 * part + half, i128::from(word.y) + half);
                cells = self.painted(cells, level, (x, y), bits, alive)?;
            }
        }
        self.fit(Root::new(cells, level))
    }

    fn painted(
        &mut self,
        id: Id,
        level: u32,
        (x, y): (i128, i128),
        bits: u16,
        alive: bool,
    ) -> Result<Id, Full> {
        if level == LEAF_LEVEL {
            let old = self.tree.leaf(id);
            return self.leaf(Leaf::from_rows(|row| match old.row(row) {
                cells if row as i128 != y & 15 => cells,
                cells if alive => cells | bits,
                cells => cells & !bits,
            }));
        }
        let mut quadrants = self.tree.quadrants(id);
        let quadrant = ((y >> (level - 1) & 1) * 2 + (x >> (level - 1) & 1)) as usize;
        quadrants[quadrant] = self.painted(quadrants[quadrant], level - 1, (x, y), bits, alive)?;
        self.join(quadrants)
    }
}

struct Shift<'a> {
    tree: &'a mut Tree,
    down: bool,
    done: HashMap<(Id, Id), Id>,
    memory: Reservation,
    host: &'a dyn Host,
}

impl Shift<'_> {
    /// `behind` is the neighbouring square from which a row enters.
    fn square(&mut self, id: Id, behind: Id, level: u32) -> Result<Id> {
        if let Some(&shifted) = self.done.get(&(id, behind)) {
            return Ok(shifted);
        }
        if self.done.len().is_multiple_of(1024) {
            self.host.check()?;
            self.memory.grow_to(32 * self.done.len() as u64)?;
        }
        let shifted = if level == LEAF_LEVEL {
            let (own, other) = (self.tree.leaf(id), self.tree.leaf(behind));
            let rows = if self.tree.holds_states { 1 << CELL_LEVEL } else { 1 };
            let leaf = Leaf::from_rows(|y| match self.down {
                true if y < rows => other.row(16 + y - rows),
                true => own.row(y - rows),
                false if y + rows >= 16 => other.row(y + rows - 16),
                false => own.row(y + rows),
            });
            self.tree.add_leaf(leaf, self.host)?
        } else {
            let (own, other) = (self.tree.quadrants(id), self.tree.quadrants(behind));
            let mut quadrants = own;
            for (i, quadrant) in quadrants.iter_mut().enumerate() {
                let at_entry = (i < 2) == self.down;
                let behind = if at_entry { other[i ^ 2] } else { own[i ^ 2] };
                *quadrant = self.square(*quadrant, behind, level - 1)?;
            }
            self.tree.add_node(quadrants, self.host)?
        };
        self.done.insert((id, behind), shifted);
        Ok(shifted)
    }
}
