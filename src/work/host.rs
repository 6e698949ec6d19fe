//! The interface between a computation and the scheduler, and the errors that stop a computation.

use super::OutOfMemory;
use crate::error::{Error, Reason};

/// Lets plain, blocking code be interrupted and share the cores without knowing about tasks or
/// threads.
pub trait Host: Sync {
    /// A cancellation and yield point, to be called about every millisecond of work or more often.
    /// It may block while other jobs use the core.
    fn check(&self) -> Result<(), Interrupted>;

    /// Whether other work is waiting for this thread's core.
    fn is_contended(&self) -> bool {
        true
    }

    /// Calls `next_piece` until it returns false, in parallel on any idle cores. Its argument is
    /// true on the calling thread and false on helper threads.
    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        while next_piece(true) {
            self.check()?;
        }
        Ok(())
    }
}

/// The host wants the computation to stop. A board that it was changing may be half changed.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted;

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Reason::Cancelled.because("the call was cancelled")
    }
}

/// Why a change to a board stopped. A function returns this, and not a plain [`Error`], only if
/// running out of memory leaves its board as it was.
#[derive(Debug)]
pub enum Halt {
    /// The board is intact, so the change may be retried, or done in another way.
    OutOfMemory(OutOfMemory),
    /// Anything else, an interruption included. The board must be thrown away.
    Spoiled(Error),
}

impl From<OutOfMemory> for Halt {
    fn from(shortage: OutOfMemory) -> Self {
        Self::OutOfMemory(shortage)
    }
}

impl From<Interrupted> for Halt {
    fn from(interrupted: Interrupted) -> Self {
        Self::Spoiled(interrupted.into())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Spoiled(error)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::OutOfMemory(shortage) => shortage.into(),
            Halt::Spoiled(error) => error,
        }
    }
}

/// A [`Host`] that never interrupts, never yields and uses no helper threads.
pub struct Uninterrupted;

impl Host for Uninterrupted {
    fn check(&self) -> Result<(), Interrupted> {
        Ok(())
    }
}

/// Calls [`Host::check`] from a loop whose iterations are too short to check on each.
pub struct PeriodicCheck<'a> {
    host: &'a dyn Host,
    ticks: u32,
}

impl<'a> PeriodicCheck<'a> {
    /// Tests check often, so that small boards are interrupted in every loop.
    const TICKS_PER_CHECK: u32 = if cfg!(test) { 16 } else { 512 };

    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, ticks: 0 }
    }

    #[inline]
    pub fn tick(&mut self) -> Result<(), Interrupted> {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks.is_multiple_of(Self::TICKS_PER_CHECK) { self.host.check() } else { Ok(()) }
    }
}
