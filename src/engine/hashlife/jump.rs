//! HashLife's recursion, which advances a tree by a power of two generations.

use super::leaf::Evolve;
use super::{Future, Id, LEAF_LEVEL, Tree};
use crate::engine::kernel::Stepper;
use crate::work::{Halt, Host};

/// Entries that one level of the recursion may add between two checks for free room.
const ENTRIES_PER_LEVEL: usize = 12;

enum Stop {
    OverBudget,
    Halted(Halt),
}

struct Jump<'a> {
    tree: &'a mut Tree,
    stepper: &'a Stepper,
    host: &'a dyn Host,
    /// The jump is 2^power generations.
    power: u32,
    /// Where it starts in the background's period.
    phase: u32,
    /// The tree's count of computed nodes at which the jump gives up.
    last_node: u64,
    headroom: usize,
}

impl Tree {
    /// Advances 2^`power` generations from `start`. Returns false if that needs the futures of more
    /// than `max_nodes` new nodes; the cells are then unchanged, and the futures found are kept.
    /// Where the background blinks, only a single step may start at an odd generation.
    pub fn jump(
        &mut self,
        start: u64,
        power: u32,
        max_nodes: u64,
        stepper: &Stepper,
        host: &dyn Host,
    ) -> Result<bool, Halt> {
        // Life spreads by a cell a generation at most, and must stay in the root's middle.
        let level = (self.level + 2).max(power + 3);
        let headroom = ENTRIES_PER_LEVEL * level as usize;
        self.collect_if_stale(host)?;
        self.make_room(headroom, host)?;
        let before = (self.root, self.level);
        self.pinned.push(self.root);
        while self.level < level {
            self.pad_root();
        }
        let root = self.root;
        let phase = stepper.phase(start) as u32;
        assert!(phase == 0 || power == 0, "remembered futures start on a dead background");
        let last_node = self.nodes_computed.saturating_add(max_nodes);
        let mut jump = Jump { tree: self, stepper, host, power, phase, last_node, headroom };
        let outcome = jump.future(root, level);
        self.pinned.clear();
        match outcome {
            Ok(future) => {
                (self.root, self.level) = (future, level - 1);
                self.fit_root();
                Ok(true)
            }
            Err(stop) => {
                (self.root, self.level) = before;
                if let Stop::Halted(halt) = stop { Err(halt) } else { Ok(false) }
            }
        }
    }
}

impl Jump<'_> {
    /// The middle of `node` after the jump, or after as much of it as its size allows.
    #[inline(always)]
    fn future(&mut self, node: Id, level: u32) -> Result<Id, Stop> {
        if node == Id::EMPTY {
            return Ok(Id::EMPTY);
        }
        if self.power < level - 2 {
            return self.near_future(node, level);
        }
        if let Some(future) = self.tree.nodes.entries[node.index()].value.future.get() {
            return Ok(future);
        }
        let future = self.compute::<true>(node, level)?;
        self.tree.nodes.entries[node.index()].value.future = Future(future);
        Ok(future)
    }

    fn near_future(&mut self, node: Id, level: u32) -> Result<Id, Stop> {
        let key = (node, 2 * self.power + self.phase);
        let slot = self.tree.near_futures.intern(key);
        if let Some(future) = self.tree.near_futures.entries[slot as usize].value.get() {
            return Ok(future);
        }
        let future = self.compute::<false>(node, level)?;
        // A collection may have emptied the pool meanwhile.
        let slot = self.tree.near_futures.intern(key);
        self.tree.near_futures.entries[slot as usize].value = Future(future);
        Ok(future)
    }

    /// Nine overlapping squares of half the side give nine middles; those give four
    /// squares, whose middles make the answer. Time passes in both rounds if `FAR`,
    /// and only in the second if not.
    fn compute<const FAR: bool>(&mut self, node: Id, level: u32) -> Result<Id, Stop> {
        let pins = self.tree.pinned.len();
        self.tree.pinned.push(node);
        self.pause()?;
        let tree = &mut *self.tree;
        let [nw, ne, sw, se] = tree.quadrants(node);
        if level == LEAF_LEVEL + 1 {
            tree.pinned.truncate(pins);
            let quadrants = [tree.leaf(nw), tree.leaf(ne), tree.leaf(sw), tree.leaf(se)];
            let leaf = self
                .stepper
                .run(self.phase.into(), Evolve { quadrants, generations: 1 << self.power.min(3) });
            return Ok(tree.intern_leaf(leaf));
        }

        let (a, b) = (tree.quadrants(nw), tree.quadrants(ne));
        let (c, d) = (tree.quadrants(sw), tree.quadrants(se));
        let (north, south) = ([a[1], b[0], a[3], b[2]], [c[1], d[0], c[3], d[2]]);
        let (west, east) = ([a[2], a[3], c[0], c[1]], [b[2], b[3], d[0], d[1]]);
        let middle = [a[3], b[2], c[1], d[0]];
        let mut nine = [Id::EMPTY; 9];
        if FAR {
            // All the look-ups come first, so that their cache misses overlap.
            let (north, west, middle) = (tree.join(north), tree.join(west), tree.join(middle));
            nine = [nw, north, ne, west, middle, tree.join(east), sw, tree.join(south), se];
            self.replace_by_futures(&mut nine, level - 1)?;
        } else {
            for (id, square) in nine.iter_mut().zip([a, north, b, west, middle, east, c, south, d])
            {
                *id = tree.centre(square, level - 2);
            }
        }
        let mut four =
            [0, 1, 3, 4].map(|i| self.tree.join([nine[i], nine[i + 1], nine[i + 3], nine[i + 4]]));
        self.replace_by_futures(&mut four, level - 1)?;
        self.tree.pinned.truncate(pins);
        Ok(self.tree.join(four))
    }

    #[inline(always)]
    fn replace_by_futures<const N: usize>(
        &mut self,
        squares: &mut [Id; N],
        level: u32,
    ) -> Result<(), Stop> {
        let first = self.tree.pinned.len();
        self.tree.pinned.extend_from_slice(squares);
        for (i, square) in squares.iter_mut().enumerate() {
            *square = self.future(*square, level)?;
            self.tree.pinned[first + i] = *square;
        }
        Ok(())
    }

    /// The one place where a jump is stopped, or its memory grown or collected.
    #[inline(always)]
    fn pause(&mut self) -> Result<(), Stop> {
        self.tree.nodes_computed += 1;
        if self.tree.nodes_computed.is_multiple_of(256) {
            self.host.check().map_err(|interrupted| Stop::Halted(interrupted.into()))?;
            if self.tree.nodes_computed > self.last_node {
                return Err(Stop::OverBudget);
            }
        }
        if !self.tree.has_room(self.headroom) {
            self.tree.make_room(self.headroom, self.host).map_err(Stop::Halted)?;
        }
        Ok(())
    }
}
