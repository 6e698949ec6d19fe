//! A stretch of time in which a computation runs: a *light* turn on the network thread that asked
//! for it, or a turn on a worker thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Alone, Host, Interrupted};
use crate::error::{Error, Result};

/// Work is light if it finishes within this.
pub const LIGHT_TIME: Duration = Duration::from_micros(250);

/// A loop that stops at [`LIGHT_TIME`] gets this much longer to finish its iteration.
const OVERTIME: Duration = Duration::from_micros(100);

/// Handing a board back and forth takes a tenth of an ordinary turn, so one that nobody waits for
/// may go on this much longer.
const EXTENSION: Duration = Duration::from_millis(40);

/// About what can be written to fresh memory in that time.
const LIGHT_BYTES: u64 = 256 << 10;

pub struct Turn<'a> {
    /// None in a light turn.
    worker: Option<&'a dyn Host>,
    began: Instant,
    ends: Instant,
    was_cut_short: AtomicBool,
}

impl<'a> Turn<'a> {
    pub fn on_worker(worker: &'a dyn Host, ends: Instant) -> Self {
        Self { worker: Some(worker), began: Instant::now(), ends, was_cut_short: false.into() }
    }

    /// Runs `compute` on this thread. None means that it took too long, and was interrupted.
    pub(super) fn light<T>(compute: impl FnOnce(&Turn) -> Result<T>) -> Option<Result<T>> {
        let began = Instant::now();
        let turn =
            Turn { worker: None, began, ends: began + LIGHT_TIME, was_cut_short: false.into() };
        match catch_unwind(AssertUnwindSafe(|| compute(&turn))) {
            Ok(outcome) => (!turn.was_cut_short.into_inner()).then_some(outcome),
            Err(_) => Some(Err(Error::panicked())),
        }
    }

    pub fn is_light(&self) -> bool {
        self.worker.is_none()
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
        let is_alone = self.worker.is_some_and(|worker| !worker.is_contended());
        Instant::now() >= if is_alone { self.ends + EXTENSION } else { self.ends }
    }

    /// Ends a light turn. The computation is called again on a worker thread.
    pub fn move_to_worker(&self) -> Interrupted {
        self.was_cut_short.store(true, Relaxed);
        Interrupted
    }

    /// A host for what cannot be done over, such as a step. It interrupts only if the call is
    /// cancelled, so in a light turn the work must be known to be small.
    pub fn patient_host(&self) -> &dyn Host {
        self.worker.unwrap_or(&Alone)
    }
}

impl Host for Turn<'_> {
    fn check(&self) -> Result<(), Interrupted> {
        match self.worker {
            Some(worker) => worker.check(),
            None if Instant::now() < self.ends + OVERTIME => Ok(()),
            None => Err(self.move_to_worker()),
        }
    }

    fn check_before_writing(&self, bytes: u64) -> Result<(), Interrupted> {
        if self.is_light() && bytes > LIGHT_BYTES {
            Err(self.move_to_worker())
        } else {
            self.check()
        }
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        if let Some(worker) = self.worker {
            return worker.share(next_piece);
        }
        while next_piece(true) {
            self.check()?;
        }
        Ok(())
    }
}
