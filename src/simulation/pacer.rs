//! Spaces events at a steady rate.

use std::time::{Duration, Instant};

/// Timers fire up to this late. That much is made up, so that high rates hold; more is not.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// Longer intervals would overflow the clock, and nobody will notice the difference.
const LONGEST_INTERVAL_SECONDS: f64 = 1e9;

#[derive(Clone, Copy)]
pub struct Pacer {
    interval: Duration,
    /// None until the first event, which is due at once.
    due: Option<Instant>,
}

impl Pacer {
    /// `per_second` is above 0.
    pub fn new(per_second: f64) -> Self {
        let interval = Duration::from_secs_f64(per_second.recip().min(LONGEST_INTERVAL_SECONDS));
        Self { interval, due: None }
    }

    /// When the next event is due, unless it is due already.
    pub fn wait(&self) -> Option<Instant> {
        self.due.filter(|&due| due > Instant::now())
    }

    /// Makes the next event due after `delay`.
    pub fn postpone(&mut self, delay: Duration) {
        self.due = Some(Instant::now() + delay);
    }

    /// Records that an event is happening now.
    pub fn tick(&mut self) {
        let now = Instant::now();
        let earliest = now.checked_sub(TIMER_SLACK).unwrap_or(now);
        self.due = Some(self.due.map_or(now, |due| due.max(earliest)) + self.interval);
    }
}
