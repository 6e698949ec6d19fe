//! What long computations ask of whoever runs them.

use std::time::Instant;

use crate::error::{Error, Result};

/// Lets plain, blocking code be cancelled and share the cores without knowing
/// about tasks or threads.
pub trait Host: Sync {
    /// Called every few milliseconds of work at most. It may wait while others
    /// have their turn, and fails once the result is no longer wanted.
    fn check(&self) -> Result<()>;

    /// Calls `next_piece` until it returns false, from idle cores too if there are
    /// any. Its argument tells the calling thread (true) from its helpers.
    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<()> {
        while next_piece(true) {
            self.check()?;
        }
        Ok(())
    }
}

/// Runs everything on the calling thread, to its end.
pub struct Alone;

impl Host for Alone {
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Calls [`Host::check`] from a loop whose turns are too short to check on each.
pub struct Pulse<'a> {
    host: &'a dyn Host,
    beats: u32,
}

impl<'a> Pulse<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, beats: 0 }
    }

    #[inline]
    pub fn beat(&mut self) -> Result<()> {
        self.beats = self.beats.wrapping_add(1);
        if self.beats.is_multiple_of(4096) { self.host.check() } else { Ok(()) }
    }
}

/// Gives up on work that takes too long.
pub struct Impatient<'a> {
    pub host: &'a dyn Host,
    pub deadline: Instant,
    pub error: fn() -> Error,
}

impl Host for Impatient<'_> {
    fn check(&self) -> Result<()> {
        self.host.check()?;
        if Instant::now() > self.deadline { Err((self.error)()) } else { Ok(()) }
    }
}
