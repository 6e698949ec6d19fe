//! Where a computation runs, and for how long at a stretch.

use std::num::Saturating;
use std::time::{Duration, Instant};

use super::{Host, Interrupted};

/// The most work that a computation can be, known before it starts. The unit is what stepping 64
/// cells takes, about a nanosecond.
pub type Cost = Saturating<u64>;

/// For work that a small input can make large, such as reading a pattern or proving a fate.
pub const UNKNOWN_COST: Cost = Saturating(u64::MAX);

/// Up to this cost, handing work to a worker thread would take about as long as the work.
pub(super) const MAX_INLINE_COST: Cost = Saturating(1 << 15);

/// The length of a turn on a network thread.
pub const INLINE_TURN: Duration = Duration::from_micros(250);

/// Handing a board back and forth takes a tenth of a worker's turn, so a turn that nobody is
/// waiting for may go on this much longer.
const EXTENSION: Duration = Duration::from_millis(40);

/// The cost of going through `count` things, at `each` units apiece.
pub fn cost_of(count: usize, each: u64) -> Cost {
    Saturating(count as u64) * Saturating(each)
}

/// One stretch of a computation's time on a thread.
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

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Whether a loop should return, so that others get the thread.
    pub fn is_over(&self) -> bool {
        Instant::now() >= self.ends
    }

    /// Like [`Self::is_over`], for a loop whose own task has nothing else to do.
    pub fn is_needed_by_others(&self) -> bool {
        Instant::now() >= if self.host.is_contended() { self.ends } else { self.ends + EXTENSION }
    }
}

impl Host for Turn<'_> {
    fn check(&self) -> Result<(), Interrupted> {
        self.host.check()
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        self.host.share(next_piece)
    }
}
