//! A token bucket of time, for work that may take only a fraction of the wall-clock time.

use std::time::{Duration, Instant};

pub struct TimeBudget {
    /// The bucket refills at 1/`parts` of the time that passes.
    parts: u32,
    /// The most time that can be saved up.
    capacity: Duration,
    /// When the bucket will be full again, if nothing more is spent.
    full_at: Instant,
}

impl TimeBudget {
    /// The bucket starts full.
    pub fn new(parts: u32, capacity: Duration) -> Self {
        Self { parts, capacity, full_at: Instant::now() }
    }

    pub fn available(&self) -> Duration {
        self.capacity
            .saturating_sub(self.full_at.saturating_duration_since(Instant::now()) / self.parts)
    }

    /// Overspending is allowed. Nothing is then available until the debt has been refilled.
    pub fn spend(&mut self, time: Duration) {
        self.full_at = self.full_at.max(Instant::now()) + time * self.parts;
    }

    /// Spends `time` if it is there at `now`, and else tells how long that will take.
    pub fn try_spend(&mut self, time: Duration, now: Instant) -> Result<(), Duration> {
        let full_at = self.full_at.max(now) + time * self.parts;
        match (full_at - now).saturating_sub(self.capacity * self.parts) {
            Duration::ZERO => self.full_at = full_at,
            wait => return Err(wait),
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.full_at <= Instant::now()
    }

    /// Forgives any debt, and leaves `time` to spend.
    pub fn reset_to(&mut self, time: Duration) {
        self.full_at = Instant::now() + self.capacity.saturating_sub(time) * self.parts;
    }
}
