//! Advancing a tree by a power of two generations, on all the cores that are idle.
//!
//! Every thread runs the same recursion from the root, and takes first what no other is busy with.
//! They share all that they work out. Between *rounds* one thread has the tree alone, and can grow
//! or collect it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::recursion::{Pins, Recursion, Stop};
use super::streams::Traffic;
use super::{CELL_LEVEL, Root, Tree};
use crate::engine::kernel::Stepper;
use crate::engine::relatives::Relative;
use crate::work::{Halt, Host, Interrupted};

/// In nodes computed. The first round has no helpers, as it may be all that there is to do. Each is
/// as long as all before it, up to the longest, after which cores that have fallen idle may join.
const FIRST_ROUND: u64 = if cfg!(test) { 32 } else { 1 << 12 };
const LONGEST_ROUND: u64 = 1 << 19;

/// A helper stops after this many nodes, in case its core is needed.
const HELPER_PIECE: u64 = if cfg!(test) { 32 } else { 1 << 14 };

/// Shorter jumps are over before sorting cells into layers could pay.
const LEAST_LAYERED_POWER: u32 = 6;

/// How the smallest squares step.
#[derive(Clone, Copy)]
pub enum Law<'a> {
    Bits(&'a Stepper),
    /// For a tree of [`states`](super::states).
    States(&'a Relative),
}

/// What the threads of one round share.
pub struct Jump<'a> {
    pub law: Law<'a>,
    pub host: &'a dyn Host,
    /// The jump is 2^power generations.
    pub power: u32,
    /// Where it starts in the background's period.
    pub phase: u32,
    /// Whether the last round had any.
    pub expects_helpers: bool,
    has_helpers: AtomicBool,
    is_layered: bool,
    is_round_over: AtomicBool,
}

/// What came of a round, on the calling thread.
struct Round {
    outcome: Result<Root, Stop>,
    computed: u64,
    traffic: Traffic,
    pins: Pins,
}

impl Jump<'_> {
    pub fn is_round_over(&self) -> bool {
        self.is_round_over.load(Relaxed)
    }

    fn future_of_root(&self, recursion: &mut Recursion) -> Result<Root, Stop> {
        // Life spreads by a cell a generation at most, and must stay in the root's middle.
        let root = recursion.tree.root;
        let level = (root.level + 2).max(self.power + 3);
        let Root { cells, mut layers, .. } = recursion.writer.pad(root, level)?;
        let future = if self.is_layered {
            recursion.futures::<2>(&mut layers, level)?;
            Root { cells: recursion.union(layers, level - 1)?, layers, level: level - 1 }
        } else {
            let mut cells = [cells];
            recursion.futures::<1>(&mut cells, level)?;
            Root::new(cells[0], level - 1)
        };
        Ok(recursion.writer.fit(future)?)
    }

    fn run_alone(&self, tree: &Tree, max_nodes: u64, is_helper: bool) -> Round {
        let mut recursion = Recursion::new(tree, self, max_nodes, is_helper);
        let outcome = self.future_of_root(&mut recursion);
        let Recursion { computed, traffic, pins, .. } = recursion;
        Round { outcome, computed, traffic, pins }
    }

    fn run_with_helpers(&self, tree: &Tree, max_nodes: u64) -> Result<Round, Interrupted> {
        let (own_round, helpers_pins) = (Mutex::new(None), Mutex::new(Pins::default()));
        self.host.share(&|is_calling_thread| {
            if is_calling_thread {
                *own_round.lock() = Some(self.run_alone(tree, max_nodes, false));
                self.is_round_over.store(true, Relaxed);
                return false;
            }
            self.has_helpers.store(true, Relaxed);
            let Round { outcome, pins, .. } = self.run_alone(tree, HELPER_PIECE, true);
            let goes_on = matches!(outcome, Err(Stop::Paused)) && !self.is_round_over();
            if !goes_on {
                helpers_pins.lock().extend(pins);
            }
            goes_on
        })?;
        let mut round = own_round.into_inner().expect("the calling thread takes part");
        round.pins.extend(helpers_pins.into_inner());
        Ok(round)
    }
}

impl Tree {
    /// One generation on from `start`.
    pub fn step(&mut self, start: u64, law: Law, host: &dyn Host) -> Result<(), Halt> {
        self.collect_if_stale(host)?;
        self.jump(start, 0, u64::MAX, law, host).map(drop)
    }

    /// Advances 2^`power` generations from `start`. Returns false if that needs the futures of more
    /// than `max_nodes` new nodes; the cells are then unchanged, and the futures found are kept.
    /// Where the background blinks, only a single step may start at an odd generation.
    pub fn jump(
        &mut self,
        start: u64,
        power: u32,
        max_nodes: u64,
        law: Law,
        host: &dyn Host,
    ) -> Result<bool, Halt> {
        let (phase, power) = match law {
            Law::Bits(stepper) => (stepper.phase(start) as u32, power),
            Law::States(_) => (0, power + CELL_LEVEL),
        };
        assert!(phase == 0 || power == 0, "remembered futures start on a dead background");
        let (mut computed, mut fruitless_collections, mut expects_helpers) = (0, 0, false);
        while computed <= max_nodes {
            let is_layered = self.traffic.is_layered && power >= LEAST_LAYERED_POWER;
            let jump = Jump {
                law,
                host,
                power,
                phase,
                expects_helpers,
                has_helpers: false.into(),
                is_layered,
                is_round_over: false.into(),
            };
            let length = computed.clamp(FIRST_ROUND, LONGEST_ROUND).min(max_nodes - computed);
            let round = match computed {
                ..FIRST_ROUND => jump.run_alone(self, length, false),
                _ => jump.run_with_helpers(self, length)?,
            };
            expects_helpers = jump.has_helpers.into_inner();
            computed += round.computed;
            self.nodes_computed += round.computed;
            self.traffic.record(round.traffic, round.computed);
            if round.computed > 0 {
                fruitless_collections = 0;
            }
            match round.outcome {
                Ok(root) => {
                    self.root = root;
                    self.traffic.end_jump();
                    return Ok(true);
                }
                Err(Stop::Paused) => {}
                Err(Stop::Full(full)) => {
                    self.make_room(full, &round.pins, &mut fruitless_collections, host)?
                }
                Err(Stop::Interrupted) => return Err(Interrupted.into()),
            }
        }
        Ok(false)
    }
}
