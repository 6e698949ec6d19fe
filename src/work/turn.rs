//! Cost estimates, which decide where a computation runs, and turns, which are its time slices.

use std::num::Saturating;
use std::time::{Duration, Instant};

use super::{Host, Interrupted};

/// An upper bound on a computation's work, known before it starts. One unit is the work of stepping
/// 64 cells, about a nanosecond.
pub type Cost = Saturating<u64>;

/// For work that the size of its input does not bound, such as parsing or analysing a pattern.
pub const UNKNOWN_COST: Cost = Saturating(u64::MAX);

/// Up to this cost, handing work to a worker thread would take about as long as the work.
pub(super) const MAX_INLINE_COST: Cost = Saturating(1 << 15);

/// Up to this cost, the work is less than that of sending its result.
pub(super) const TRIVIAL_COST: Cost = Saturating(1 << 11);

/// The length of a turn on a network thread.
pub const INLINE_TURN: Duration = Duration::from_micros(250);

/// How much longer a turn may run while no other job is waiting. Moving a board to a worker thread
/// and back costs about a tenth of a normal turn.
const EXTENSION: Duration = Duration::from_millis(40);

/// The cost of processing `count` items, at `each` units apiece.
pub fn cost_of(count: usize, each: u64) -> Cost {
    Saturating(count as u64) * Saturating(each)
}

/// One time slice of a computation on a thread.
pub struct Turn<'a> {
    host: &'a dyn Host,
    began: Instant,
    ends: Instant,
}

impl<'a> Turn<'a> {
    pub fn new(host: &'a dyn Host, length: Duration) -> Self {
        let began = Instant::now();
        Self { host, began, ends: began + length }
    }

    /// The same turn, with its checks going to `host`.
    pub fn through<'b>(&self, host: &'b dyn Host) -> Turn<'b> {
        Turn { host, began: self.began, ends: self.ends }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Whether a loop should return, so that others get the thread.
    pub fn is_over(&self) -> bool {
        Instant::now() >= self.ends
    }

    /// Like [`Self::is_over`], but the turn is extended while no other job waits. For a loop whose
    /// async task has nothing else to attend to.
    pub fn is_needed_by_others(&self) -> bool {
        Instant::now() >= if self.host.is_contended() { self.ends } else { self.ends + EXTENSION }
    }
}

impl Host for Turn<'_> {
    fn check(&self) -> Result<(), Interrupted> {
        self.host.check()
    }

    fn is_contended(&self) -> bool {
        self.host.is_contended()
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        self.host.share(next_piece)
    }
}
