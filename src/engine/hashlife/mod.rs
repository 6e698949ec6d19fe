//! The plane as a quadtree in which equal squares are one node, and each node
//! remembers its future (Gosper's HashLife).
//!
//! A square of *level* n has side 2^n. Level 4 is a [`Leaf`]; a higher one is four
//! children. The root is centred on the origin. Its edges can lie beyond 64 bits, so
//! coordinates in here are `i128`.
//!
//! [`recursion`] is the algorithm, [`streams`] has its shortcuts for spaceships in flight, and
//! [`jump`] runs it on the cores and within the memory that it is given.

mod build;
mod collect;
mod jump;
mod lanes;
mod leaf;
mod memo;
mod pool;
mod read;
mod recursion;
mod states;
mod streams;
#[cfg(test)]
mod tests;
mod writer;

use bytemuck::{Pod, Zeroable};

use crate::work::{Account, Halt, Host, OutOfMemory};
pub use build::TreeBuilder;
pub use jump::Law;
pub use leaf::Leaf;
use memo::{EMPTY_FLAGS, Memo};
use pool::{Pool, Resize};
pub use read::{Measure, Square};
pub use states::{CELL_LEVEL, STATE_PLANE};
use writer::{Full, Writer};

pub const LEAF_LEVEL: u32 = 4;

/// Low enough for a small pattern, high enough that the root's grandchildren are leaves.
const MIN_ROOT_LEVEL: u32 = 6;

/// Names a square in one tree. The default is the empty square of any level.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Id(u32);

impl Id {
    pub const EMPTY: Self = Self(0);
    const LEAF_TAG: u32 = 1 << 31;

    #[inline(always)]
    fn of_leaf(index: u32) -> Self {
        Self(if index == 0 { 0 } else { index | Self::LEAF_TAG })
    }

    fn is_leaf(self) -> bool {
        self.0 & Self::LEAF_TAG != 0
    }

    #[inline(always)]
    fn index(self) -> usize {
        (self.0 & !Self::LEAF_TAG) as usize
    }
}

/// North-west, north-east, south-west, south-east.
pub type Quadrants = [Id; 4];

/// The whole plane.
#[derive(Clone, Copy, PartialEq)]
struct Root {
    cells: Id,
    /// The same cells in two parts, as the last jump sorted them. See [`streams`].
    layers: [Id; 2],
    level: u32,
}

impl Root {
    fn new(cells: Id, level: u32) -> Self {
        Self { cells, layers: [cells, Id::EMPTY], level }
    }
}

pub struct Tree {
    nodes: Pool<2, 2>,
    leaves: Pool<4, 0>,
    notes: Pool<2, 4>,
    root: Root,
    /// Whether its bits stand for cells with more [`states`].
    holds_states: bool,
    /// The entries of each pool that the last collection left.
    survivors: [usize; 3],
    traffic: streams::Traffic,
    /// The last root that was measured, with the result.
    measured: Option<(Root, Measure)>,
    /// A running count of the work done: the answers that were not remembered.
    pub nodes_computed: u64,
    account: Account,
}

impl Tree {
    pub fn new(account: &Account) -> Self {
        Self {
            nodes: Pool::new(account, [EMPTY_FLAGS, 0]),
            leaves: Pool::new(account, []),
            notes: Pool::new(account, [EMPTY_FLAGS, 0, 0, 0]),
            root: Root::new(Id::EMPTY, MIN_ROOT_LEVEL),
            holds_states: false,
            survivors: [0; 3],
            traffic: streams::Traffic::default(),
            measured: None,
            nodes_computed: 0,
            account: account.clone(),
        }
    }

    /// The same tree, with all that it remembers.
    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        Ok(Self {
            nodes: self.nodes.copy_to(account)?,
            leaves: self.leaves.copy_to(account)?,
            notes: self.notes.copy_to(account)?,
            account: account.clone(),
            ..*self
        })
    }

    /// Charges its memory to a sibling of its account from now on.
    pub fn move_to(&mut self, sibling: &Account) {
        self.nodes.move_to(sibling);
        self.leaves.move_to(sibling);
        self.notes.move_to(sibling);
        self.account = sibling.clone();
    }

    pub fn node_count(&self) -> u64 {
        self.nodes.used() as u64
    }

    /// Runs `write` again until the pools have grown enough for it.
    fn write<T>(
        &mut self,
        host: &dyn Host,
        write: impl Fn(&mut Writer) -> Result<T, Full>,
    ) -> Result<T, Halt> {
        loop {
            let outcome = write(&mut Writer::new(self));
            match outcome {
                Ok(result) => return Ok(result),
                Err(full) => self.grow(full, host)?,
            }
        }
    }

    pub fn add_leaf(&mut self, leaf: Leaf, host: &dyn Host) -> Result<Id, Halt> {
        self.write(host, |writer| writer.leaf(leaf))
    }

    /// The quadrants must be of one level.
    pub fn add_node(&mut self, quadrants: Quadrants, host: &dyn Host) -> Result<Id, Halt> {
        self.write(host, |writer| writer.join(quadrants))
    }

    /// Makes a square, centred on the origin, the whole plane.
    pub fn set_root(&mut self, root: Id, level: u32, host: &dyn Host) -> Result<(), Halt> {
        self.root = self.write(host, |writer| writer.fit(Root::new(root, level)))?;
        Ok(())
    }

    #[inline(always)]
    fn quadrants(&self, node: Id) -> Quadrants {
        bytemuck::cast(self.nodes.entries[node.0 as usize].key())
    }

    #[inline(always)]
    fn leaf(&self, leaf: Id) -> Leaf {
        Leaf(self.leaves.entries[leaf.index()].key())
    }

    /// The memo of a note or of a node.
    #[inline(always)]
    fn memo<const IS_NOTE: bool>(&self, entry: Id) -> Memo<'_> {
        match IS_NOTE {
            true => Memo(&self.notes.entries[entry.0 as usize].value),
            false => Memo(&self.nodes.entries[entry.0 as usize].value),
        }
    }

    /// The quadrants of the nine squares of half the side that overlap in a node, row by row.
    #[inline(always)]
    fn nine_within(&self, [nw, ne, sw, se]: Quadrants) -> [Quadrants; 9] {
        let (a, b) = (self.quadrants(nw), self.quadrants(ne));
        let (c, d) = (self.quadrants(sw), self.quadrants(se));
        let (north, south) = ([a[1], b[0], a[3], b[2]], [c[1], d[0], c[3], d[2]]);
        let (west, east) = ([a[2], a[3], c[0], c[1]], [b[2], b[3], d[0], d[1]]);
        [a, north, b, west, [a[3], b[2], c[1], d[0]], east, c, south, d]
    }
}
