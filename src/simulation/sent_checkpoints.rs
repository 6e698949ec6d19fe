//! Copies of the whole board among a stream's frames, so that its client can start a new stream
//! without the server computing everything again.

use std::time::Duration;

use crate::engine::Board;
use crate::error::{Reason, Result};
use crate::view::{Camera, Encoding, Frame, View};
use crate::work::{Account, Turn};

/// The compute time between checkpoints. The threshold is lower before the last frame, because a
/// client that asks for one frame per call would otherwise repeat that work in every call.
const INTERVAL: Duration = Duration::from_millis(200);
const INTERVAL_AT_END: Duration = Duration::from_millis(20);

/// Large checkpoints come more rarely, so that they stay a small part of the work and the traffic.
const INTERVAL_PER_BYTE: Duration = Duration::from_micros(1);

pub struct SentCheckpoints {
    /// Limited to the size of a request, since the client could not send a larger board back.
    account: Account,
    /// The stream's compute time since the last checkpoint, not counting the current turn.
    computed: Duration,
    /// The turn that finishes a checkpoint does not count towards the next.
    has_just_finished: bool,
    last_bytes: u32,
    /// Whether a checkpoint has failed, and whether the client has been told so.
    has_failed: bool,
    has_warned: bool,
    /// Present only while a checkpoint is being sent.
    camera: Option<Box<Camera>>,
}

impl SentCheckpoints {
    pub fn new(account: Account) -> Self {
        Self {
            account,
            computed: Duration::ZERO,
            has_just_finished: false,
            last_bytes: 0,
            has_failed: false,
            has_warned: false,
            camera: None,
        }
    }

    pub fn end_turn(&mut self, time: Duration) {
        if !std::mem::take(&mut self.has_just_finished) {
            self.computed += time;
        }
    }

    pub const TOO_LARGE: &str = "the board is too large to send back in a request, so this stream \
        has no checkpoints; the server keeps its own, so resume with start_generation";

    /// Whether it is known already that no checkpoint of `board` will fit.
    pub fn can_never_hold(&self, board: &Board) -> bool {
        let cells_a_byte = if board.setup().rule.states() > 2 { 1 } else { 8 };
        board
            .setup()
            .shape
            .size()
            .is_some_and(|size| size.area() / cells_a_byte >= self.account.limit())
    }

    /// True once, after the first checkpoint that did not fit.
    pub fn take_warning(&mut self) -> bool {
        self.has_failed && !std::mem::replace(&mut self.has_warned, true)
    }

    /// The next part of a checkpoint, if one is due.
    pub fn next_part(&mut self, board: &Board, is_end: bool, turn: &Turn) -> Result<Option<Frame>> {
        let interval = INTERVAL.max(INTERVAL_PER_BYTE * self.last_bytes);
        if self.camera.is_none() {
            if self.computed + turn.elapsed() < if is_end { INTERVAL_AT_END } else { interval } {
                return Ok(None);
            }
            self.last_bytes = 0;
        }
        let camera = self.camera.get_or_insert_with(|| {
            let encoding = if board.setup().shape.size().is_none() {
                Encoding::Macrocell
            } else {
                Encoding::raster(&board.setup().rule)
            };
            Camera::new(View::whole(encoding), self.account.clone()).into()
        });
        let part = match camera.next_part(board, turn) {
            Ok(mut part) => {
                part.checkpoint = true;
                Some(part)
            }
            Err(error) if error.reason() == Reason::Cancelled => return Err(error),
            // The checkpoint does not fit, so the stream goes on without it.
            Err(_) => {
                self.has_failed = true;
                None
            }
        };
        let bytes = part.as_ref().map_or(self.account.limit(), Frame::wire_bytes);
        self.last_bytes = self.last_bytes.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        if part.as_ref().is_none_or(|part| !part.more) {
            (self.camera, self.computed, self.has_just_finished) = (None, Duration::ZERO, true);
        }
        Ok(part)
    }
}
