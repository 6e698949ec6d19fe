//! HashLife's recursion. A square's *future* is its middle, 2^(level - 2) generations on, or fewer
//! if the jump is shorter. Nine overlapping squares of half the side give nine middles; those give
//! four squares, whose futures make the answer.
//!
//! Nearly all the time goes in waiting for memory, so squares are worked on in batches, whose
//! look-ups overlap. A square is `L` ids, one for each layer of cells: see [`super::streams`].

use prefetch_index::prefetch_index;

use super::jump::{Jump, Law};
use super::leaf::Evolve;
use super::memo::{BUSY, KNOWN, Question, REUSED};
use super::pool::Resize;
use super::streams::Traffic;
use super::writer::{Full, Writer};
use super::{CELL_LEVEL, Id, LEAF_LEVEL, Leaf, Tree};
use crate::work::Interrupted;

pub const BASE_LEVEL: u32 = LEAF_LEVEL + 1;

const BATCH: usize = if cfg!(test) { 3 } else { 32 };

/// With helpers, squares above this level are taken singly, which leaves their siblings to others.
const HIGHEST_BATCHED_LEVEL: u32 = if cfg!(test) { 7 } else { 10 };

/// An answer that is needed this many entries after it was made counts as reused.
const RECENT_ENTRIES: usize = if cfg!(test) { 64 } else { 1 << 16 };

const NODES_PER_CHECK: u64 = if cfg!(test) { 16 } else { 512 };

/// Why a recursion ended early. All that it has finished is remembered, so it can start again from
/// the root, and soon be where it was.
pub enum Stop {
    Paused,
    Full(Full),
    Interrupted,
}

impl From<Full> for Stop {
    fn from(full: Full) -> Self {
        Self::Full(full)
    }
}

/// The entries that a recursion is in the middle of using, which a collection must spare.
#[derive(Default)]
pub struct Pins {
    pub nodes: Vec<Id>,
    pub notes: Vec<Id>,
}

impl Pins {
    pub fn extend(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        self.notes.extend(other.notes);
    }
}

/// One thread's work on a jump.
pub struct Recursion<'a> {
    pub tree: &'a Tree,
    pub writer: Writer<'a>,
    pub jump: &'a Jump<'a>,
    is_helper: bool,
    pub computed: u64,
    /// It pauses after this many.
    max_computed: u64,
    next_check: u64,
    pub traffic: Traffic,
    pub pins: Pins,
    /// The first recent node, and the first recent note.
    first_recent: [usize; 2],
    spare_lists: Vec<Vec<Id>>,
    base_squares: Vec<[Leaf; 4]>,
}

impl<'a> Recursion<'a> {
    pub fn new(tree: &'a Tree, jump: &'a Jump<'a>, max_computed: u64, is_helper: bool) -> Self {
        let used = [tree.nodes.used(), tree.notes.used()];
        Self {
            tree,
            writer: Writer::new(tree),
            jump,
            is_helper,
            computed: 0,
            max_computed,
            next_check: NODES_PER_CHECK,
            traffic: Traffic::default(),
            pins: Pins::default(),
            first_recent: used.map(|used| used.saturating_sub(RECENT_ENTRIES)),
            spare_lists: Vec::new(),
            base_squares: Vec::new(),
        }
    }

    /// Replaces each of the `squares` by its future.
    pub fn futures<const L: usize>(&mut self, squares: &mut [Id], level: u32) -> Result<(), Stop> {
        let Jump { power, phase, .. } = *self.jump;
        if L == 1 && power >= level - 2 {
            self.pins.nodes.extend_from_slice(squares);
            self.solve::<L, false>(squares, level)?;
            for square in squares {
                [square.0] = self.tree.memo::<false>(*square).answer();
            }
            return Ok(());
        }
        if L == 2 && level == BASE_LEVEL {
            return self.sort_and_step(squares);
        }
        let (squares, _) = squares.as_chunks_mut::<L>();
        let question = Question::Future { layers: L, power: power.min(level - 2), phase };
        for (place, square) in squares.iter().enumerate() {
            self.writer.notes.ask(question.about(square), place);
        }
        let mut notes = self.list(squares.len());
        self.writer.notes.answer(|place, note| notes[place] = Id(note)).ok_or(Full::Notes)?;
        self.pins.notes.extend_from_slice(&notes);
        self.solve::<L, true>(&notes, level)?;
        for (square, &note) in squares.iter_mut().zip(&notes) {
            *square = self.tree.memo::<true>(note).answer().map(Id);
        }
        self.spare_lists.push(notes);
        Ok(())
    }

    /// Makes sure that each task, a node or a note, knows its future. Those that another thread is
    /// busy with come last, and then this one joins in.
    fn solve<const L: usize, const IS_NOTE: bool>(
        &mut self,
        tasks: &[Id],
        level: u32,
    ) -> Result<(), Stop> {
        let (tree, mut batch) = (self.tree, self.list(0));
        let batch_size =
            if level > HIGHEST_BATCHED_LEVEL && self.jump.expects_helpers { 1 } else { BATCH };
        for joins_others in [false, true] {
            let mut has_skipped = false;
            for place in 0..tasks.len() {
                // Helpers start from the other end, to keep out of the way.
                let task = tasks[if self.is_helper { tasks.len() - 1 - place } else { place }];
                let memo = tree.memo::<IS_NOTE>(task);
                let flags = memo.flags();
                if flags & KNOWN != 0 {
                    let is_old = task.index() < self.first_recent[usize::from(IS_NOTE)];
                    if is_old & (flags & REUSED == 0) {
                        memo.set_flags(flags | REUSED);
                    }
                } else if flags & BUSY != 0 && (!joins_others || batch.contains(&task)) {
                    has_skipped = true;
                } else {
                    memo.set_flags(flags | BUSY);
                    batch.push(task);
                    if !IS_NOTE {
                        tree.prefetch_quadrants(task, level);
                    }
                    if batch.len() == batch_size {
                        self.finish::<L, IS_NOTE>(&mut batch, level)?;
                    }
                }
            }
            if !batch.is_empty() {
                self.finish::<L, IS_NOTE>(&mut batch, level)?;
            }
            if !has_skipped {
                break;
            }
        }
        self.spare_lists.push(batch);
        Ok(())
    }

    /// Works out a batch of tasks that this thread has marked as busy, and empties it.
    fn finish<const L: usize, const IS_NOTE: bool>(
        &mut self,
        batch: &mut Vec<Id>,
        level: u32,
    ) -> Result<(), Stop> {
        let (tree, pins) = (self.tree, self.pin_count());
        let mut squares = self.list(0);
        if IS_NOTE {
            for note in batch.iter() {
                squares.extend(&Question::squares(tree.notes.entries[note.index()].key())[..L]);
            }
        } else {
            squares.extend_from_slice(batch);
        }
        if let Err(stop) = self.compute::<L>(&mut squares, level) {
            let memos = batch.iter().map(|&task| tree.memo::<IS_NOTE>(task));
            memos.for_each(|memo| memo.set_flags(memo.flags() & !BUSY));
            return Err(stop);
        }
        for (&task, future) in batch.iter().zip(squares.as_chunks::<L>().0) {
            tree.memo::<IS_NOTE>(task).set(future.map(|id| id.0));
        }
        self.unpin(pins);
        self.spare_lists.push(squares);
        self.count(batch.drain(..).len())
    }

    /// Like [`Self::futures`], for squares whose futures are not remembered.
    fn compute<const L: usize>(&mut self, squares: &mut [Id], level: u32) -> Result<(), Stop> {
        match (L, level) {
            (1, BASE_LEVEL) => self.step_leaves(squares),
            (1, _) if !self.may_shift(level) => self.divide::<1>(squares, level),
            _ => self.compute_with_shortcuts::<L>(squares, level),
        }
    }

    fn step_leaves(&mut self, squares: &mut [Id]) -> Result<(), Stop> {
        let (tree, &Jump { law, power, phase, .. }) = (self.tree, self.jump);
        let leaves = |&square: &Id| tree.quadrants(square).map(|leaf| tree.leaf(leaf));
        self.base_squares.clear();
        self.base_squares.extend(squares.iter().map(leaves));
        let (squares_of_leaves, generations) = (&mut self.base_squares, 1 << power.min(3));
        match law {
            Law::Bits(stepper) => {
                stepper.run(phase.into(), Evolve { squares: squares_of_leaves, generations })
            }
            Law::States(rule) => squares_of_leaves.iter_mut().for_each(|leaves| {
                leaves[0] = Leaf::step_states(leaves, rule, generations as usize >> CELL_LEVEL);
            }),
        }
        for (place, [future, ..]) in self.base_squares.iter().enumerate() {
            self.writer.leaves.ask(future.0, place);
        }
        squares.fill(Id::EMPTY);
        let put = |place: usize, leaf| squares[place] = Id(leaf | Id::LEAF_TAG);
        Ok(self.writer.leaves.answer(put).ok_or(Full::Leaves)?)
    }

    /// The two rounds. Time passes in the first only if the jump is long enough for this level.
    pub fn divide<const L: usize>(&mut self, squares: &mut [Id], level: u32) -> Result<(), Stop> {
        let (tree, is_far) = (self.tree, self.jump.power >= level - 2);
        let (mut nines, mut fours) = (self.list(9 * squares.len()), self.list(4 * squares.len()));
        // Where part `i` of the id at `place` goes, in a list with `parts` for each square.
        let slot = |place: usize, parts: usize, i: usize| (place / L * parts + i) * L + place % L;
        for (place, &square) in squares.iter().enumerate() {
            let quadrants = tree.quadrants(square);
            let nine = tree.nine_within(quadrants);
            if is_far {
                for (i, corner) in [0, 2, 6, 8].into_iter().zip(quadrants) {
                    nines[slot(place, 9, i)] = corner;
                }
                for i in [1, 3, 4, 5, 7] {
                    self.writer.nodes.ask(bytemuck::cast(nine[i]), slot(place, 9, i));
                }
            } else {
                for (i, part) in nine.into_iter().enumerate() {
                    nines[slot(place, 9, i)] = self.writer.centre(part, level - 2)?;
                }
            }
        }
        if is_far {
            self.joined(&mut nines)?;
            self.futures::<L>(&mut nines, level - 1)?;
        }

        for place in 0..squares.len() {
            let nine: [Id; 9] = std::array::from_fn(|i| nines[slot(place, 9, i)]);
            for (i, first) in [0, 1, 3, 4].into_iter().enumerate() {
                let quadrants = [nine[first], nine[first + 1], nine[first + 3], nine[first + 4]];
                self.writer.nodes.ask(bytemuck::cast(quadrants), slot(place, 4, i));
            }
        }
        self.joined(&mut fours)?;
        self.futures::<L>(&mut fours, level - 1)?;

        for place in 0..squares.len() {
            let quadrants: [Id; 4] = std::array::from_fn(|i| fours[slot(place, 4, i)]);
            self.writer.nodes.ask(bytemuck::cast(quadrants), place);
        }
        squares.fill(Id::EMPTY);
        self.spare_lists.extend([nines, fours]);
        self.joined(squares)
    }

    /// Puts the nodes that were asked for in their places.
    pub fn joined(&mut self, list: &mut [Id]) -> Result<(), Stop> {
        Ok(self.writer.nodes.answer(|place, node| list[place] = Id(node)).ok_or(Full::Nodes)?)
    }

    /// A list of empty squares. Give it back to [`Self::recycle`], to save allocating the next.
    pub fn list(&mut self, length: usize) -> Vec<Id> {
        let mut list = self.spare_lists.pop().unwrap_or_default();
        list.clear();
        list.resize(length, Id::EMPTY);
        list
    }

    pub fn recycle(&mut self, list: Vec<Id>) {
        self.spare_lists.push(list);
    }

    pub fn pin_count(&self) -> [usize; 2] {
        [self.pins.nodes.len(), self.pins.notes.len()]
    }

    pub fn unpin(&mut self, [nodes, notes]: [usize; 2]) {
        self.pins.nodes.truncate(nodes);
        self.pins.notes.truncate(notes);
    }

    /// Counts finished work. This is the one place where a recursion pauses or is interrupted.
    #[inline(always)]
    pub fn count(&mut self, finished: usize) -> Result<(), Stop> {
        self.computed += finished as u64;
        if self.computed >= self.next_check {
            self.next_check = self.computed + NODES_PER_CHECK;
            if !self.is_helper {
                self.jump.host.check().map_err(|Interrupted| Stop::Interrupted)?;
            }
            if self.computed > self.max_computed || self.jump.is_round_over() {
                return Err(Stop::Paused);
            }
        }
        Ok(())
    }
}

impl Tree {
    #[inline(always)]
    fn prefetch_quadrants(&self, node: Id, level: u32) {
        for child in self.quadrants(node) {
            match level {
                BASE_LEVEL => prefetch_index(&self.leaves.entries, child.index()),
                _ => prefetch_index(&self.nodes.entries, child.index()),
            }
        }
    }
}
