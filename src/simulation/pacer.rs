//! Spaces events at a steady rate.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Timers fire up to this late. The pacer catches up by this much, or by half an interval if that
/// is more, so that the rate holds without bursts.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// Wake-ups are rounded up to a shared tick of at most this length, so that the frames of slow
/// streams on one connection share one write.
const LONGEST_BEAT_MILLISECONDS: u128 = 16;

/// Longer intervals would overflow the clock, and nobody will notice the difference.
const LONGEST_INTERVAL_SECONDS: f64 = 1e9;

#[derive(Clone, Copy)]
pub struct Pacer {
    interval: Duration,
    /// None until the first event, which is due at once.
    due: Option<Instant>,
}

impl Pacer {
    /// `per_second` must be above 0.
    pub fn new(per_second: f64) -> Self {
        let interval = Duration::from_secs_f64(per_second.recip().min(LONGEST_INTERVAL_SECONDS));
        Self { interval, due: None }
    }

    /// Like [`Self::new`], but the first event is one interval away.
    pub fn after_one_interval(per_second: f64) -> Self {
        let mut pacer = Self::new(per_second);
        pacer.tick();
        pacer
    }

    /// When to wake for the next event, unless it is due already.
    pub fn wait(&self) -> Option<Instant> {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let due = self.due.filter(|&due| due > Instant::now())?;
        let Some(power) =
            (self.interval.as_millis() / 10).min(LONGEST_BEAT_MILLISECONDS).checked_ilog2()
        else {
            return Some(due);
        };
        let beat = 1_000_000_u64 << power;
        let past_beat =
            (due.saturating_duration_since(*EPOCH).as_nanos() % u128::from(beat)) as u64;
        Some(due + Duration::from_nanos((beat - past_beat) % beat))
    }

    /// How many events fall due within `time` from now.
    pub fn events_within(&self, time: Duration) -> u64 {
        let wait =
            self.due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
        time.checked_sub(wait)
            .map_or(0, |left| (left.div_duration_f64(self.interval) as u64).saturating_add(1))
    }

    /// Makes the next event due after `delay`.
    pub fn postpone(&mut self, delay: Duration) {
        self.due = Some(Instant::now() + delay);
    }

    /// Records that an event is happening now.
    pub fn tick(&mut self) {
        let now = Instant::now();
        let earliest = now.checked_sub(TIMER_SLACK.max(self.interval / 2)).unwrap_or(now);
        self.due = Some(self.due.map_or(now, |due| due.max(earliest)) + self.interval);
    }
}
