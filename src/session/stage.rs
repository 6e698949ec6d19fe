//! A session's board and its audience. Watchers with the same view share one encoding.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::{broadcast, watch};

use super::record::{Position, Status};
use crate::budget::{Account, Reservation};
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::host::{Host, Impatient};
use crate::resources::Load;
use crate::simulation::Pacer;
use crate::view::{Camera, Frame, View};

/// A feed remembers about this much for watchers that lag. Beyond it they replay.
const FEED_BYTES: u64 = 4 << 20;
const MAX_FEED_SHOWINGS: u64 = 64;

/// A slice of running ends when it has made this much for one view.
const REEL_BYTES: u64 = 64 << 10;

/// The session waits while its frames are made, so a view that takes longer is refused.
const FRAME_TIME: Duration = Duration::from_secs(5);

/// Polling displays may each have a view of their own.
const MAX_STILLS: usize = 16;

/// Consecutive whole frames of one view.
pub struct Reel {
    pub parts: Vec<Frame>,
    memory: Reservation,
}

impl Reel {
    fn new(account: &Account) -> Self {
        Self { parts: Vec::new(), memory: account.sibling().nothing() }
    }

    fn shoot(
        &mut self,
        camera: &mut Camera,
        board: &Board,
        revision: u64,
        host: &dyn Host,
    ) -> Result<()> {
        let error = || {
            let message =
                format!("a frame took over {FRAME_TIME:?}; use a smaller viewport, or zoom out");
            Reason::LimitExceeded.because(message).in_field("view")
        };
        let host = &Impatient { host, deadline: Instant::now() + FRAME_TIME, error };
        loop {
            let mut part = camera.next_part(board, host)?;
            part.revision = Some(revision);
            self.memory.grow_to(self.memory.bytes() + part.memory_bytes())?;
            self.parts.push(part);
            if !camera.is_in_mid_frame() {
                return Ok(());
            }
        }
    }
}

#[derive(Clone)]
pub enum Showing {
    Frames(Arc<Reel>),
    News(Arc<Status>),
    /// This view cannot be shown any more.
    Failed(Error),
}

struct Feed {
    camera: Camera,
    audience: broadcast::Sender<Showing>,
    capacity: u64,
    unsent: Option<Reel>,
}

pub struct Stage {
    pub board: Board,
    /// What has been shown. The board is ahead of it only while a change is being saved.
    status: watch::Sender<Status>,
    pub revision: u64,
    feeds: HashMap<View, Feed>,
    /// Full frames of the present board.
    stills: HashMap<View, Arc<Reel>>,
    /// A model for the accounts of frames.
    pub scratch: Account,
}

impl Stage {
    pub fn new(
        board: Board,
        revision: u64,
        status: watch::Sender<Status>,
        scratch: Account,
    ) -> Self {
        Self {
            board,
            status,
            revision,
            feeds: HashMap::default(),
            stills: HashMap::default(),
            scratch,
        }
    }

    pub fn position(&self) -> Position {
        Position { generation: self.board.generation(), revision: self.revision }
    }

    /// How heavy it is to advance and show the result.
    pub fn load(&self, generations: u64) -> Load {
        let costs = self.feeds.values().map(|feed| feed.camera.cost(&self.board));
        Load::of(costs.fold(self.board.stepping_cost(generations), u64::saturating_add))
    }

    pub fn still_load(&self, view: View) -> Load {
        Load::of(Camera::new(view, self.scratch.clone()).cost(&self.board))
    }

    fn shoot_still(&self, view: View, host: &dyn Host) -> Result<(Camera, Arc<Reel>)> {
        let (mut camera, mut reel) =
            (Camera::new(view, self.scratch.sibling()), Reel::new(&self.scratch));
        reel.shoot(&mut camera, &self.board, self.revision, host)?;
        Ok((camera, reel.into()))
    }

    /// The present frame, in full.
    pub fn still(&mut self, view: View, host: &dyn Host) -> Result<Arc<Reel>> {
        if let Some(reel) = self.stills.get(&view) {
            return Ok(reel.clone());
        }
        let (_, reel) = self.shoot_still(view, host)?;
        if self.stills.len() < MAX_STILLS && reel.memory.bytes() <= FEED_BYTES {
            self.stills.insert(view, reel.clone());
        }
        Ok(reel)
    }

    /// The present frame in full, and all that follows it.
    pub fn join(
        &mut self,
        view: View,
        host: &dyn Host,
    ) -> Result<(Arc<Reel>, broadcast::Receiver<Showing>)> {
        self.feeds.retain(|_, feed| feed.audience.receiver_count() > 0);
        if let Some(feed) = self.feeds.get(&view) {
            let receiver = feed.audience.subscribe();
            return Ok((self.still(view, host)?, receiver));
        }
        let (camera, reel) = self.shoot_still(view, host)?;
        let capacity = 1 << (FEED_BYTES / reel.memory.bytes()).clamp(2, MAX_FEED_SHOWINGS).ilog2();
        let (audience, receiver) = broadcast::channel(capacity as usize);
        self.feeds.insert(view, Feed { camera, audience, capacity, unsent: None });
        Ok((reel, receiver))
    }

    /// Shows the board as it now is.
    pub fn show(&mut self, host: &dyn Host) {
        self.shoot(host);
        self.publish();
    }

    pub fn tell(&self, status: &Status) {
        let news = Showing::News(status.clone().into());
        self.feeds.values().for_each(|feed| drop(feed.audience.send(news.clone())));
    }

    /// Runs the generations that are due, up to `horizon`, for one slice of time.
    pub fn run(
        &mut self,
        mut pacer: Pacer,
        horizon: u64,
        load: Load,
        host: &dyn Host,
    ) -> Result<Pacer> {
        let deadline = Instant::now() + load.slice();
        while pacer.wait().is_none() && self.board.generation() < horizon {
            pacer.tick();
            let good = (self.position(), self.board.population());
            if let Err(error) = self.board.step(host) {
                self.publish_as(good);
                return Err(error);
            }
            let is_full = self.shoot(host) >= REEL_BYTES;
            if is_full
                || Instant::now() >= deadline
                || (load == Load::Light && self.load(1) == Load::Heavy)
            {
                break;
            }
        }
        self.publish();
        Ok(pacer)
    }

    /// Adds the board to each view's reel, and returns the size of the largest.
    fn shoot(&mut self, host: &dyn Host) -> u64 {
        self.stills.clear();
        let mut largest = 0;
        self.feeds.retain(|_, Feed { camera, audience, unsent, .. }| {
            if audience.receiver_count() == 0 {
                return false;
            }
            let reel = unsent.get_or_insert_with(|| Reel::new(&self.scratch));
            let whole_frames = reel.parts.len();
            let Err(error) = reel.shoot(camera, &self.board, self.revision, host) else {
                largest = largest.max(reel.memory.bytes());
                return true;
            };
            reel.parts.truncate(whole_frames);
            // Work is cancelled only with the stage, and watchers then ask again.
            if host.check().is_ok() {
                let last = unsent.take().map(|reel| Showing::Frames(reel.into()));
                last.into_iter()
                    .chain([Showing::Failed(error)])
                    .for_each(|showing| drop(audience.send(showing)));
            }
            false
        });
        largest
    }

    fn publish(&mut self) {
        self.publish_as((self.position(), self.board.population()));
    }

    fn publish_as(&mut self, now: (Position, u64)) {
        self.status.send_modify(|status| (status.position, status.population) = now);
        self.feeds.retain(|_, feed| {
            let Some(reel) = feed.unsent.take() else { return true };
            // When frames have outgrown a feed, its watchers join again and get a shorter one.
            let is_outgrown =
                feed.capacity > 2 && reel.memory.bytes() * feed.capacity > 4 * FEED_BYTES;
            feed.audience.send(Showing::Frames(reel.into())).is_ok() && !is_outgrown
        });
    }
}
