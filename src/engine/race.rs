//! Choosing between tiles and HashLife while a jump runs.
//!
//! Nobody can tell beforehand whether HashLife will pay, so it works on credit. It starts with a
//! share of what tiles have just spent, earns for each jump what tiles would have spent on it, and
//! pays for the nodes that it computes. When the credit runs out, tiles take over for twice as long
//! as before. Progress is kept either way, so the loser wastes less than the winner needs.
//!
//! Work is counted, not timed, so a busy machine makes the same choices as an idle one. Its unit is
//! about a nanosecond.

use super::hashlife::{Law, Tree};
use crate::work::{Halt, Host};

/// What a step or a jump costs however little there is to do.
const STEP_OVERHEAD: f64 = 30.0;
const JUMP_OVERHEAD: f64 = 300.0;

/// Moving one tile's cells into a tree and back.
const TILE_CONVERSION_COST: f64 = 4000.0;

/// The shortest stint that tiles get.
const FIRST_STINT: f64 = 300_000.0;

/// A pattern that comes as a tree first tries its whole jump at once, for up to this many times
/// what unpacking it would cost. Working up from short jumps would go over all of it many times.
const TRIAL_CONVERSIONS: f64 = 4.0;

/// Shorter jumps than this are left to tiles, if the cells are in tiles already.
const SHORTEST_JUMP: u64 = 16;

#[derive(Clone, Copy)]
pub struct Race {
    /// What stepping one tile costs, under this rule and kernel.
    tile_cost: f64,
    /// What a whole generation costs on tiles.
    generation_cost: f64,
    /// The length of the tiles' present stint, and how much of it they have had.
    stint: f64,
    spent: f64,
    /// What the tree may still spend.
    credit: f64,
    /// What it may spend, for free, on trying to make the whole jump at once.
    trial: f64,
}

impl Race {
    pub fn starting_on_tiles(tile_cost: f64) -> Self {
        Self {
            tile_cost,
            generation_cost: tile_cost,
            stint: 0.0,
            spent: 0.0,
            credit: 0.0,
            trial: 0.0,
        }
    }

    /// For a tree whose cells would fill `tile_count` tiles.
    pub fn starting_on_tree(tile_cost: f64, tile_count: u64) -> Self {
        let (race, credit) = (Self::starting_on_tiles(tile_cost), conversion_cost(tile_count));
        let generation_cost = STEP_OVERHEAD + tile_count as f64 * race.tile_cost;
        Self { generation_cost, stint: credit, credit, trial: TRIAL_CONVERSIONS * credit, ..race }
    }

    pub fn record_steps(&mut self, steps: u64, tiles_stepped: u64) {
        let cost = steps as f64 * STEP_OVERHEAD + tiles_stepped as f64 * self.tile_cost;
        self.generation_cost = cost / steps as f64;
        self.spent += cost;
    }

    /// Whether tiles have had their stint and the tree is worth trying. If so, it gets its credit.
    /// A jump from here may be 2^`alignment` of the `left` generations at most.
    pub fn switches_to_tree(&mut self, tile_count: u64, left: u64, alignment: u32) -> bool {
        let conversion = conversion_cost(tile_count);
        let is_aligned =
            alignment >= ((self.spent / self.generation_cost / 8.0) as u64).max(1).ilog2();
        let stint_is_over = is_aligned && self.spent > self.stint.max(2.0 * conversion);
        let is_worth_it =
            left >= SHORTEST_JUMP && left as f64 * self.generation_cost > conversion / 8.0;
        if stint_is_over && is_worth_it {
            (self.credit, self.stint, self.spent) = (self.spent / 3.0, self.spent * 2.0, 0.0);
        }
        stint_is_over && is_worth_it
    }

    /// Has the tree try the longest jump that its credit allows, of at most `most` generations from
    /// `now`. Returns the generations gained.
    pub fn run_tree(
        &mut self,
        tree: &mut Tree,
        now: u64,
        most: u64,
        law: Law,
        host: &dyn Host,
    ) -> Result<u64, Halt> {
        let trial = std::mem::take(&mut self.trial);
        let worthwhile =
            if trial > 0.0 { most } else { (2.0 * self.credit / self.generation_cost) as u64 };
        let (power, before) = (worthwhile.clamp(1, most).ilog2(), tree.nodes_computed);
        let max_nodes = (self.credit.max(trial) / self.node_cost(tree.node_count())) as u64;
        let gained = u64::from(tree.jump(now, power, max_nodes, law, host)?) << power;
        let cost = JUMP_OVERHEAD
            + (tree.nodes_computed - before) as f64 * self.node_cost(tree.node_count());
        self.credit += gained as f64 * self.generation_cost - if trial > 0.0 { 0.0 } else { cost };
        Ok(gained)
    }

    /// A node at the bottom steps its leaves, and a larger tree misses the caches more often.
    fn node_cost(&self, tree_size: u64) -> f64 {
        self.tile_cost + 30.0 + 25.0 * f64::from((tree_size >> 15).max(1).ilog2())
    }

    pub fn is_tree_out_of_credit(&self) -> bool {
        self.credit <= 0.0
    }

    /// For when the tree has lost, but its cells do not fit in tiles.
    pub fn extend_credit(&mut self) {
        self.stint *= 2.0;
        self.credit = self.stint;
    }

    /// For when tiles have outgrown their memory.
    pub fn favour_the_tree(&mut self) {
        self.credit = self.stint.max(self.spent).max(FIRST_STINT);
        self.stint = self.credit;
    }
}

fn conversion_cost(tile_count: u64) -> f64 {
    FIRST_STINT + tile_count as f64 * TILE_CONVERSION_COST
}
