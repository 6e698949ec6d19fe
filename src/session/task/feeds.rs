//! A feed is one view of a session, encoded once for all the watchers who have that view.
//!
//! Feeds are rendered by the session's task, so they get only a share of its time. A feed that
//! costs more, or fails in any way, is closed. Its watchers then render their own frames.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::picture::FrameBatch;
use crate::engine::Board;
use crate::session::state::Status;
use crate::view::{Camera, View};
use crate::work::{Account, Cost, Host, Interrupted, TimeBudget};

/// A feed buffers about this much for watchers that lag. Beyond it they replay.
const FEED_BYTES: u64 = 4 << 20;
const MAX_FEED_EVENTS: u64 = 64;

/// All of a session's feeds together get this long for one frame each, and at most a quarter of
/// wall-clock time.
const TIME_PER_FRAME: Duration = Duration::from_millis(5);
const CLOCK_SHARE: u32 = 4;

#[derive(Clone)]
pub enum FeedEvent {
    Frames(Arc<FrameBatch>),
    StatusUpdate(Arc<Status>),
}

struct Feed {
    view: View,
    camera: Camera,
    /// The account of the watcher who started it.
    account: Account,
    watchers: broadcast::Sender<FeedEvent>,
    capacity: u64,
    unsent: Option<FrameBatch>,
    /// The time that its last frame took to render.
    cost: Duration,
}

pub struct Feeds {
    /// Sorted by cost per watcher, so that the dearest is closed first.
    feeds: Vec<Feed>,
    budget: TimeBudget,
}

impl Feeds {
    pub fn new() -> Self {
        Self { feeds: Vec::new(), budget: TimeBudget::new(CLOCK_SHARE, 2 * TIME_PER_FRAME) }
    }

    pub fn subscribe(&mut self, view: View) -> Option<broadcast::Receiver<FeedEvent>> {
        self.feeds.retain(|feed| feed.watchers.receiver_count() > 0);
        self.feeds.iter().find(|feed| feed.view == view).map(|feed| feed.watchers.subscribe())
    }

    pub fn can_afford_another(&self) -> bool {
        self.budget.available() > TIME_PER_FRAME
    }

    pub fn frame_cost(&self, board: &Board) -> Cost {
        self.feeds.iter().fold(Cost::default(), |sum, feed| sum + feed.camera.frame_cost(board))
    }

    /// Starts a feed, and gives the present frame in full. None if that fails or is too slow.
    pub fn start(
        &mut self,
        view: View,
        account: Account,
        (board, revision): (&Board, u64),
        host: &dyn Host,
    ) -> Option<(FrameBatch, broadcast::Receiver<FeedEvent>)> {
        let (mut camera, mut frame) =
            (Camera::new(view, account.sibling()), FrameBatch::new(&account));
        let stopwatch = Stopwatch::start(host);
        let outcome = frame.add(&mut camera, board, revision, &stopwatch);
        let cost = stopwatch.read().max(time_to_write(frame.bytes()));
        self.budget.spend(cost.min(self.budget.available()));
        outcome.ok()?;
        let capacity = 1 << (FEED_BYTES / frame.bytes()).clamp(2, MAX_FEED_EVENTS).ilog2();
        let (watchers, receiver) = broadcast::channel(capacity as usize);
        self.feeds.push(Feed { view, camera, account, watchers, capacity, unsent: None, cost });
        Some((frame, receiver))
    }

    /// Adds the board to each feed's unsent frames, and returns the size of the largest batch.
    pub fn add_frame(&mut self, board: &Board, revision: u64, host: &dyn Host) -> u64 {
        if self.feeds.is_empty() {
            return 0;
        }
        let (stopwatch, mut spent, mut largest) = (Stopwatch::start(host), Duration::ZERO, 0);
        // A closed feed's unsent frames are lost with it. Its watchers replay them.
        self.feeds.retain_mut(|feed| {
            let batch = feed.unsent.get_or_insert_with(|| FrameBatch::new(&feed.account));
            let bytes_before = batch.bytes();
            let is_drawn = spent <= TIME_PER_FRAME
                && batch.add(&mut feed.camera, board, revision, &stopwatch).is_ok();
            feed.cost = stopwatch
                .read()
                .saturating_sub(spent)
                .max(time_to_write(batch.bytes() - bytes_before));
            (spent, largest) = (spent + feed.cost, largest.max(batch.bytes()));
            is_drawn
        });
        if spent <= self.budget.available() {
            self.budget.spend(spent);
        } else {
            self.sort();
            self.feeds.pop();
            // Leaves some budget, so that the remaining cheap feeds are not closed next.
            self.budget.reset_to(TIME_PER_FRAME / 5);
        }
        largest
    }

    fn sort(&mut self) {
        self.feeds
            .sort_by_cached_key(|feed| feed.cost / feed.watchers.receiver_count().max(1) as u32);
    }

    /// Sends the unsent frames.
    pub fn publish(&mut self) {
        self.feeds.retain_mut(|feed| {
            let Some(batch) = feed.unsent.take() else { return true };
            // If frames have grown too large for the channel's capacity, the feed closes. Its
            // watchers subscribe again and get a shorter channel.
            let is_outgrown = feed.capacity > 2 && batch.bytes() * feed.capacity > 4 * FEED_BYTES;
            feed.watchers.send(FeedEvent::Frames(batch.into())).is_ok() && !is_outgrown
        });
        self.sort();
    }

    pub fn send_status(&self, status: &Status) {
        let news = FeedEvent::StatusUpdate(status.clone().into());
        self.feeds.iter().for_each(|feed| drop(feed.watchers.send(news.clone())));
    }
}

/// A lower bound on rendering time. [`Stopwatch`] caps each gap between checks, so it undercounts
/// one large write.
fn time_to_write(bytes: u64) -> Duration {
    Duration::from_nanos(bytes / 2)
}

/// A host that interrupts after [`TIME_PER_FRAME`] of work. Each gap between checks is capped,
/// because a long one usually means that the thread was preempted.
struct Stopwatch<'a> {
    host: &'a dyn Host,
    /// The time of the last check, and the total until then.
    state: Mutex<(Instant, Duration)>,
}

impl<'a> Stopwatch<'a> {
    const LONGEST_LAP: Duration = Duration::from_micros(250);

    fn start(host: &'a dyn Host) -> Self {
        Self { host, state: (Instant::now(), Duration::ZERO).into() }
    }

    fn read(&self) -> Duration {
        let ((last, total), now) = (&mut *self.state.lock(), Instant::now());
        *total += (now - std::mem::replace(last, now)).min(Self::LONGEST_LAP);
        *total
    }
}

impl Host for Stopwatch<'_> {
    fn check(&self) -> Result<(), Interrupted> {
        self.host.check()?;
        if self.read() > TIME_PER_FRAME { Err(Interrupted) } else { Ok(()) }
    }
}
