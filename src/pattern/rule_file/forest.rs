//! Decision trees under construction. Equal nodes are shared, and the work is limited.

use foldhash::HashMap;

use crate::engine::relatives::{Table, default_colours};
use crate::error::{Reason, Result};
use crate::work::{Account, Host, PeriodicCheck, Reservation};

/// In entries: of a finished tree, and of all the nodes that are made or looked up on the way.
const MAX_ENTRIES: usize = 1 << 20;
const MAX_WORK: usize = 1 << 27;

/// What a node costs besides its entries, counted in entries.
const NODE_OVERHEAD: usize = 24;

/// On the lowest level, an entry for which no next state is known yet.
pub const UNDECIDED: u32 = 256;

pub struct Forest<'a> {
    pub states: usize,
    /// 5 or 9.
    pub levels: usize,
    pub root: u32,
    /// Each is its level, from 1 at the bottom, and then its entries: nodes, or on level 1 states.
    nodes: Vec<u32>,
    numbers: HashMap<Box<[u32]>, u32>,
    /// How many nodes the last collection kept.
    kept: usize,
    work: usize,
    memory: Reservation,
    checks: PeriodicCheck<'a>,
}

impl<'a> Forest<'a> {
    pub fn new(states: usize, has_corners: bool, account: &Account, host: &'a dyn Host) -> Self {
        Self {
            states,
            levels: if has_corners { 9 } else { 5 },
            root: 0,
            nodes: Vec::new(),
            numbers: HashMap::default(),
            kept: 0,
            work: 0,
            memory: account.empty_reservation(),
            checks: PeriodicCheck::new(host),
        }
    }

    /// A node's level, and then its entries.
    pub fn node(&self, number: u32) -> &[u32] {
        &self.nodes[number as usize * (self.states + 1)..][..self.states + 1]
    }

    /// Counts work, in entries.
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.checks.tick()?;
        self.work += work;
        if self.work > MAX_WORK {
            let cause = "the table takes too much work to compile; use fewer variables, or send it as a @TREE";
            return Err(Reason::LimitExceeded.because(cause));
        }
        Ok(())
    }

    /// Takes a node as [`Self::node`] gives it.
    pub fn add(&mut self, node: &[u32]) -> Result<u32> {
        self.spend(node.len() + NODE_OVERHEAD)?;
        if let Some(&number) = self.numbers.get(node) {
            return Ok(number);
        }
        let number = self.numbers.len();
        if number * self.states > 4 * MAX_ENTRIES {
            return Err(too_large());
        }
        // A node is held twice, in a list that doubles, and again during a collection.
        self.memory.grow_to((24 * (node.len() + 8) * number) as u64)?;
        self.nodes.extend(node);
        self.numbers.insert(node.into(), number as u32);
        Ok(number as u32)
    }

    /// Drops the nodes that the root no longer reaches, once they are most of all.
    pub fn collect_if_due(&mut self) -> Result<()> {
        if self.numbers.len() > 2 * self.kept + 1024 {
            self.collect(|_, next| next)
        } else {
            Ok(())
        }
    }

    /// Copies the root's tree, children first. `finish` maps a cell's state and its next state.
    fn collect(&mut self, finish: fn(u32, u32) -> u32) -> Result<()> {
        let old = std::mem::take(&mut self.nodes);
        let mut copies = vec![None; self.numbers.len()];
        self.numbers.clear();
        self.root = self.copy(self.root, &old, &mut copies, finish)?;
        self.kept = self.numbers.len();
        if self.kept * self.states > MAX_ENTRIES { Err(too_large()) } else { Ok(()) }
    }

    fn copy(
        &mut self,
        number: u32,
        old: &[u32],
        copies: &mut [Option<u32>],
        finish: fn(u32, u32) -> u32,
    ) -> Result<u32> {
        if let Some(copy) = copies[number as usize] {
            return Ok(copy);
        }
        let mut node = old[number as usize * (self.states + 1)..][..self.states + 1].to_vec();
        let is_lowest = node[0] == 1;
        for (state, entry) in (0..).zip(&mut node[1..]) {
            *entry = if is_lowest {
                finish(state, *entry)
            } else {
                self.copy(*entry, old, copies, finish)?
            };
        }
        Ok(*copies[number as usize].insert(self.add(&node)?))
    }

    /// A cell for which nothing is decided stays as it is.
    pub fn into_table(mut self, name: &str) -> Result<Table> {
        self.collect(|state, next| if next == UNDECIDED { state } else { next })?;
        let states = self.states as u32;
        let entries = self.nodes.chunks(self.states + 1).flat_map(|node| {
            node[1..].iter().map(|&entry| if node[0] == 1 { entry } else { entry * states })
        });
        Ok(Table {
            name: name.into(),
            colours: default_colours(states),
            has_corners: self.levels == 9,
            entries: entries.collect(),
        })
    }
}

fn too_large() -> crate::Error {
    Reason::LimitExceeded
        .because(format!("the rule's decision tree has more than {MAX_ENTRIES} entries"))
}
