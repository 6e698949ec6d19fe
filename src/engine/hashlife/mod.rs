//! The plane as a quadtree in which equal squares are one node, and each node
//! remembers its future (Gosper's HashLife).
//!
//! A square of *level* n has side 2^n. Level 4 is a [`Leaf`]; a higher one is four
//! children. The root is centred on the origin. Its edges can lie beyond 64 bits, so
//! coordinates in here are `i128`.

mod build;
mod collect;
mod jump;
mod leaf;
mod pool;
mod read;

use crate::work::{Account, Halt, Host, OutOfMemory};
pub use build::TreeBuilder;
pub use leaf::Leaf;
use pool::{Key, Pool};
pub use read::Square;

pub const LEAF_LEVEL: u32 = 4;

/// Low enough for a small pattern, high enough that the root's grandchildren are leaves.
const MIN_ROOT_LEVEL: u32 = 6;

/// Names a square in one tree. The default is the empty square of any level.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

impl Id {
    pub const EMPTY: Self = Self(0);
    const LEAF_TAG: u32 = 1 << 31;

    fn is_leaf(self) -> bool {
        self.0 & Self::LEAF_TAG != 0
    }

    fn index(self) -> usize {
        (self.0 & !Self::LEAF_TAG) as usize
    }
}

/// North-west, north-east, south-west, south-east.
pub type Quadrants = [Id; 4];

impl Key for Quadrants {
    #[inline(always)]
    fn digest(&self, _seed: u64) -> (u64, u64) {
        let pair = |a: Id, b: Id| u64::from(a.0) | u64::from(b.0) << 32;
        (pair(self[0], self[1]), pair(self[2], self[3]))
    }
}

impl Key for (Id, u32) {
    #[inline(always)]
    fn digest(&self, _seed: u64) -> (u64, u64) {
        (self.0.0.into(), self.1.into())
    }
}

/// A square's future, if it is known. The empty square is a real answer.
#[derive(Clone, Copy)]
struct Future(Id);

impl Default for Future {
    fn default() -> Self {
        Self(Id(u32::MAX))
    }
}

impl Future {
    #[inline(always)]
    fn get(self) -> Option<Id> {
        (self.0 != Self::default().0).then_some(self.0)
    }
}

/// Packed so that a node fills half a cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Known {
    /// The middle of the square, 2^(level - 2) generations on.
    future: Future,
    /// 0 until counted. It saturates.
    population: u64,
}

pub struct Tree {
    nodes: Pool<Quadrants, Known>,
    leaves: Pool<Leaf, ()>,
    /// Futures short of 2^(level - 2) generations, by node and by the jump's length and phase.
    near_futures: Pool<(Id, u32), Future>,
    root: Id,
    level: u32,
    /// Squares in use by a jump in progress, which collection must spare.
    pinned: Vec<Id>,
    /// Nodes left by the last collection.
    survivors: usize,
    /// A running count of the work done: the futures that were not remembered.
    pub nodes_computed: u64,
    account: Account,
}

impl Tree {
    pub fn new(account: &Account) -> Self {
        Self {
            nodes: Pool::new(account),
            leaves: Pool::new(account),
            near_futures: Pool::new(account),
            root: Id::EMPTY,
            level: MIN_ROOT_LEVEL,
            pinned: Vec::new(),
            survivors: 0,
            nodes_computed: 0,
            account: account.clone(),
        }
    }

    /// The same tree, with all that it remembers.
    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        Ok(Self {
            nodes: self.nodes.copy_to(account)?,
            leaves: self.leaves.copy_to(account)?,
            near_futures: self.near_futures.copy_to(account)?,
            pinned: Vec::new(),
            account: account.clone(),
            ..*self
        })
    }

    /// Charges its memory to a sibling of its account from now on.
    pub fn move_to(&mut self, sibling: &Account) {
        self.nodes.move_to(sibling);
        self.leaves.move_to(sibling);
        self.near_futures.move_to(sibling);
        self.account = sibling.clone();
    }

    pub fn node_count(&self) -> u64 {
        self.nodes.used() as u64
    }

    pub fn add_leaf(&mut self, leaf: Leaf, host: &dyn Host) -> Result<Id, Halt> {
        self.leaves.grow(1, host)?;
        Ok(self.intern_leaf(leaf))
    }

    /// The quadrants must be of one level.
    pub fn add_node(&mut self, quadrants: Quadrants, host: &dyn Host) -> Result<Id, Halt> {
        self.nodes.grow(1, host)?;
        Ok(self.join(quadrants))
    }

    /// Makes a square, centred on the origin, the whole plane.
    pub fn set_root(&mut self, root: Id, level: u32, host: &dyn Host) -> Result<(), Halt> {
        self.nodes.grow(level as usize + 16, host)?;
        self.leaves.grow(4, host)?;
        (self.root, self.level) = (root, level);
        if level == LEAF_LEVEL {
            let (mut corners, leaf) = ([Id::EMPTY; 4], *self.leaf(root));
            for (quadrant, corner) in corners.iter_mut().enumerate() {
                let mut around = [Leaf::default(); 4];
                around[3 - quadrant] = leaf;
                *corner = self.intern_leaf(Leaf::centre(around));
            }
            (self.root, self.level) = (self.join(corners), level + 1);
        }
        self.fit_root();
        Ok(())
    }

    #[inline(always)]
    fn intern_leaf(&mut self, leaf: Leaf) -> Id {
        match self.leaves.intern(leaf) {
            0 => Id::EMPTY,
            index => Id(index | Id::LEAF_TAG),
        }
    }

    #[inline(always)]
    fn join(&mut self, quadrants: Quadrants) -> Id {
        Id(self.nodes.intern(quadrants))
    }

    #[inline(always)]
    fn quadrants(&self, node: Id) -> Quadrants {
        self.nodes.entries[node.0 as usize].key
    }

    #[inline(always)]
    fn leaf(&self, leaf: Id) -> &Leaf {
        &self.leaves.entries[leaf.index()].key
    }

    /// The middle of four squares of the given level.
    #[inline]
    fn centre(&mut self, quadrants: Quadrants, level: u32) -> Id {
        if level == LEAF_LEVEL {
            return self.intern_leaf(Leaf::centre(quadrants.map(|leaf| *self.leaf(leaf))));
        }
        self.join(std::array::from_fn(|i| self.quadrants(quadrants[i])[3 - i]))
    }

    /// Doubles the root's side with empty space.
    fn pad_root(&mut self) {
        let quadrants = self.quadrants(self.root);
        let padded = std::array::from_fn(|i| {
            let mut around = [Id::EMPTY; 4];
            around[3 - i] = quadrants[i];
            self.join(around)
        });
        (self.root, self.level) = (self.join(padded), self.level + 1);
    }

    /// Makes the root the smallest that holds all life.
    fn fit_root(&mut self) {
        while self.level < MIN_ROOT_LEVEL {
            self.pad_root();
        }
        while self.level > MIN_ROOT_LEVEL {
            let quadrants = self.quadrants(self.root);
            let only_inner = |i: usize| {
                (0..4).all(|j| j == 3 - i || self.quadrants(quadrants[i])[j] == Id::EMPTY)
            };
            if !(0..4).all(only_inner) {
                break;
            }
            (self.root, self.level) = (self.centre(quadrants, self.level - 1), self.level - 1);
        }
    }
}
