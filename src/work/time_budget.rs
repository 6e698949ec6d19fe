//! A token bucket of time, for work that may take only a share of the clock.

use std::time::{Duration, Instant};

pub struct TimeBudget {
    /// It earns one part in this many of the time that passes.
    parts: u32,
    /// The most that it can save up.
    capacity: Duration,
    /// When it will be full again, if nothing more is spent.
    full_at: Instant,
}

impl TimeBudget {
    /// It starts full.
    pub fn new(parts: u32, capacity: Duration) -> Self {
        Self { parts, capacity, full_at: Instant::now() }
    }

    pub fn available(&self) -> Duration {
        self.capacity
            .saturating_sub(self.full_at.saturating_duration_since(Instant::now()) / self.parts)
    }

    /// It may be overdrawn, and then has nothing until it has earned that back.
    pub fn spend(&mut self, time: Duration) {
        self.full_at = self.full_at.max(Instant::now()) + time * self.parts;
    }

    /// Forgives any debt, and leaves `time` to spend.
    pub fn reset_to(&mut self, time: Duration) {
        self.full_at = Instant::now() + self.capacity.saturating_sub(time) * self.parts;
    }
}
