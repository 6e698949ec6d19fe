//! Making squares out of others. Each thread that adds to a tree has a [`Writer`].

use super::memo::Question;
use super::pool::Cursor;
use super::{Id, LEAF_LEVEL, Leaf, MIN_ROOT_LEVEL, Quadrants, Root, Tree};

/// The pool that has no room. The work can be repeated once it has.
#[derive(Clone, Copy, Debug)]
pub enum Full {
    Nodes,
    Leaves,
    Notes,
}

pub struct Writer<'a> {
    pub tree: &'a Tree,
    pub nodes: Cursor<'a, 2, 2>,
    pub leaves: Cursor<'a, 4, 0>,
    pub notes: Cursor<'a, 2, 4>,
}

/// Like `array::map`, which stops at the first error.
pub fn try_map<T: Copy, E, const N: usize>(
    items: [T; N],
    mut change: impl FnMut(T) -> Result<Id, E>,
) -> Result<[Id; N], E> {
    let mut changed = [Id::EMPTY; N];
    for (id, item) in changed.iter_mut().zip(items) {
        *id = change(item)?;
    }
    Ok(changed)
}

impl<'a> Writer<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let (nodes, leaves, notes) =
            (tree.nodes.cursor(), tree.leaves.cursor(), tree.notes.cursor());
        Self { tree, nodes, leaves, notes }
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Result<Id, Full> {
        self.leaves.intern(leaf.0).map(Id::of_leaf).ok_or(Full::Leaves)
    }

    pub fn join(&mut self, quadrants: Quadrants) -> Result<Id, Full> {
        self.nodes.intern(bytemuck::cast(quadrants)).map(Id).ok_or(Full::Nodes)
    }

    pub fn note(&mut self, question: Question, squares: &[Id]) -> Result<Id, Full> {
        self.notes.intern(question.about(squares)).map(Id).ok_or(Full::Notes)
    }

    /// The middle of four squares of the given level.
    pub fn centre(&mut self, quadrants: Quadrants, level: u32) -> Result<Id, Full> {
        if level == LEAF_LEVEL {
            return self.leaf(Leaf::centre(quadrants.map(|leaf| self.tree.leaf(leaf))));
        }
        self.join(std::array::from_fn(|i| self.tree.quadrants(quadrants[i])[3 - i]))
    }

    /// The square of this `level` that lies at (x, y) within four of them. Both are multiples of a
    /// leaf's side, and less than the square's.
    pub fn window(
        &mut self,
        around: Quadrants,
        level: u32,
        (x, y): (u128, u128),
    ) -> Result<Id, Full> {
        if (x, y) == (0, 0) || around == [Id::EMPTY; 4] {
            return Ok(around[0]);
        }
        let (nine, half) = (self.tree.nine_within(around), 1 << (level - 1));
        let first = (3 * (y / half) + x / half) as usize;
        let quadrants = try_map([0, 1, 3, 4], |step| {
            self.window(nine[first + step], level - 1, (x % half, y % half))
        })?;
        self.join(quadrants)
    }

    /// Doubles a square's side with empty space.
    fn padded(&mut self, square: Id, level: u32) -> Result<Id, Full> {
        let quadrants = try_map([0, 1, 2, 3], |corner| {
            let mut around = [Id::EMPTY; 4];
            if level == LEAF_LEVEL {
                around[3 - corner] = square;
                return self.centre(around, level);
            }
            around[3 - corner] = self.tree.quadrants(square)[corner];
            self.join(around)
        })?;
        self.join(quadrants)
    }

    pub fn pad(&mut self, mut root: Root, level: u32) -> Result<Root, Full> {
        while root.level < level {
            let cells = self.padded(root.cells, root.level)?;
            let layers = try_map(root.layers, |layer| self.padded(layer, root.level))?;
            root = Root { cells, layers, level: root.level + 1 };
        }
        Ok(root)
    }

    /// The smallest root that holds all life.
    pub fn fit(&mut self, root: Root) -> Result<Root, Full> {
        let (tree, mut root) = (self.tree, self.pad(root, MIN_ROOT_LEVEL)?);
        let has_empty_rim = |square: Id| {
            let grandchildren = tree.quadrants(square).map(|child| tree.quadrants(child));
            (0..4).all(|i| (0..4).all(|j| j == 3 - i || grandchildren[i][j] == Id::EMPTY))
        };
        while root.level > MIN_ROOT_LEVEL && has_empty_rim(root.cells) {
            let level = root.level - 1;
            let mut middle = |square| self.centre(tree.quadrants(square), level);
            root =
                Root { cells: middle(root.cells)?, layers: try_map(root.layers, middle)?, level };
        }
        Ok(root)
    }
}
