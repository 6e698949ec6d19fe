//! Single frames of a session's present board. The session hands out a copy of the board, and the
//! caller draws its view from that, so no view can hold the session up.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::engine::Board;
use crate::error::Result;
use crate::view::{Camera, Frame, View};
use crate::work::{Account, Host, Reservation, Turn, Work};

/// Polling displays may each have a view of their own.
const MAX_CACHED_VIEWS: usize = 16;
const MAX_CACHED_FRAME_BYTES: u64 = 4 << 20;

/// Consecutive whole frames of one view.
pub struct FrameBatch {
    pub parts: Vec<Frame>,
    memory: Reservation,
}

impl FrameBatch {
    /// The batch gets its own memory account, with the same limit as `account`.
    pub fn new(account: &Account) -> Self {
        Self { parts: Vec::new(), memory: account.sibling().empty_reservation() }
    }

    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// Adds a frame in all its parts. After an error, the batch may end in mid-frame.
    pub fn add(
        &mut self,
        camera: &mut Camera,
        board: &Board,
        revision: u64,
        host: &dyn Host,
    ) -> Result<()> {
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

/// The full frames that callers have drawn of one board, for others with the same view.
#[derive(Clone, Default)]
pub struct FrameCache(Arc<Mutex<HashMap<View, Arc<FrameBatch>>>>);

impl FrameCache {
    pub fn get(&self, view: &View) -> Option<Arc<FrameBatch>> {
        self.0.lock().get(view).cloned()
    }

    pub fn offer(&self, view: View, frame: &Arc<FrameBatch>) {
        let mut frames = self.0.lock();
        if frames.len() < MAX_CACHED_VIEWS && frame.bytes() <= MAX_CACHED_FRAME_BYTES {
            frames.insert(view, frame.clone());
        }
    }
}

/// A copy of a session's board, shared by all who are looking at that position.
pub struct Snapshot {
    pub board: Board,
    pub revision: u64,
    pub cache: FrameCache,
}

pub enum Picture {
    Drawn(Arc<FrameBatch>),
    ToDraw(Arc<Snapshot>),
}

impl Picture {
    /// The frame in full. If it must be drawn, `work` pays for the time, and `account` for memory.
    pub async fn frame(self, view: View, work: &Work, account: Account) -> Result<Arc<FrameBatch>> {
        let snapshot = match self {
            Self::Drawn(frame) => return Ok(frame),
            Self::ToDraw(snapshot) => snapshot,
        };
        let mut camera = Camera::new(view, account.sibling());
        let cost = camera.frame_cost(&snapshot.board);
        let draw = move |turn: &Turn| {
            let Snapshot { board, revision, cache } = &*snapshot;
            if let Some(frame) = cache.get(&view) {
                return Ok(frame);
            }
            let mut frame = FrameBatch::new(&account);
            frame.add(&mut camera, board, *revision, turn)?;
            let frame = Arc::new(frame);
            cache.offer(view, &frame);
            Ok(frame)
        };
        work.run(cost, draw).await
    }
}
