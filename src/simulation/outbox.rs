//! The queue between a producer and its client. It is bounded in bytes: when it is full,
//! the producer waits, and gives up after the stall timeout. Frames are batched as they
//! leave, so none waits for a slow successor.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::budget::{Account, Reservation};
use crate::engine::fate::Fate;
use crate::error::{Error, Reason, Result};
use crate::view::{Frame, MAX_MESSAGE_BYTES};

/// The queue is full at this size, or at the larger one while it is short of a batch.
const QUEUE_BYTES: u64 = 256 << 10;
const BATCH_BYTES: u64 = 2 << 20;

/// Why a stream ended well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Settled(Fate),
    Reached,
    Deleted,
}

/// `H` is a header: what a stream says about its frames, first and when it changes.
pub struct Message<H, F> {
    pub header: Option<H>,
    pub frames: Vec<F>,
    pub end: Option<End>,
}

enum Item<H> {
    Header(Box<H>),
    Frame(Frame),
    End(End),
}

struct Shared<H> {
    state: Mutex<State<H>>,
    room: Notify,
    batch: usize,
}

struct State<H> {
    items: VecDeque<Item<H>>,
    bytes: u64,
    /// The most that was ever needed, for the queue and for messages on their way out.
    memory: Reservation,
    /// To be woken once there are this many items.
    reader: Option<(Waker, usize)>,
    outcome: Option<Result<()>>,
}

pub struct Sender<H>(Arc<Shared<H>>);

/// Ends the stream when it is dropped: as it was told to, or else as a panic.
pub struct Closer<H> {
    shared: Arc<Shared<H>>,
    pub outcome: Result<()>,
}

pub struct Receiver<H>(Arc<Shared<H>>);

/// What a reader finds.
pub enum Next<H, F> {
    Message(Message<H, F>),
    /// Less than a batch. More may come in a moment.
    Few,
    /// A header without a frame to ride with.
    Header,
    Nothing,
    Closed(Result<()>),
}

/// A `batch` of 0 means 1.
pub fn channel<H>(batch: u32, account: &Account) -> (Sender<H>, Closer<H>, Receiver<H>) {
    let memory = account.nothing();
    let state = State { items: VecDeque::new(), bytes: 0, memory, reader: None, outcome: None };
    let shared =
        Arc::new(Shared { state: state.into(), room: Notify::new(), batch: batch.max(1) as usize });
    let closer = Closer { shared: shared.clone(), outcome: Err(Error::panicked()) };
    (Sender(shared.clone()), closer, Receiver(shared))
}

impl<H> State<H> {
    fn is_below(&self, share: u64, batch: usize) -> bool {
        let short_of_batches = (self.items.len() as u64) * share < 2 * batch as u64;
        self.bytes * share < QUEUE_BYTES
            || (batch > 1 && short_of_batches && self.bytes * share < BATCH_BYTES)
    }

    fn wake_reader(&mut self, regardless: bool) {
        let count = self.items.len();
        if let Some((reader, _)) = self.reader.take_if(|(_, wanted)| regardless || count >= *wanted)
        {
            reader.wake();
        }
    }
}

impl<H> Clone for Sender<H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<H> Sender<H> {
    /// Queues a frame, and says whether there is room for more.
    pub fn push(&self, frame: Frame, end: Option<End>) -> Result<bool> {
        let mut state = self.0.state.lock();
        let bytes = state.bytes + frame.memory_bytes();
        // The transport holds up to three messages that a stalled client has not taken.
        let in_transit =
            3 * (frame.wire_bytes() * self.0.batch as u64).min(bytes).min(MAX_MESSAGE_BYTES);
        if bytes + in_transit > state.memory.bytes() {
            state.memory.grow_to((bytes + in_transit).next_multiple_of(4096))?;
        }
        state.bytes = bytes;
        state.items.push_back(Item::Frame(frame));
        state.items.extend(end.map(Item::End));
        let has_room = state.is_below(1, self.0.batch);
        state.wake_reader(!has_room || end.is_some());
        Ok(has_room)
    }

    pub fn announce(&self, header: H) {
        let mut state = self.0.state.lock();
        state.items.push_back(Item::Header(header.into()));
        state.bytes += size_of::<H>() as u64;
        state.wake_reader(true);
    }

    pub fn end(&self, end: End) {
        self.0.state.lock().items.push_back(Item::End(end));
    }

    pub fn batch(&self) -> usize {
        self.0.batch
    }

    pub fn has_room(&self) -> bool {
        self.0.state.lock().is_below(1, self.0.batch)
    }

    /// Waits for room. The limit is on time in which the client takes next to nothing.
    pub async fn room(&self, stall_timeout: Duration) -> Result<()> {
        loop {
            let queued = {
                let state = self.0.state.lock();
                if state.is_below(1, self.0.batch) {
                    return Ok(());
                }
                state.bytes
            };
            let waited = tokio::time::timeout(stall_timeout, self.0.room.notified()).await;
            if waited.is_err() && self.0.state.lock().bytes == queued {
                let message =
                    format!("the client read nothing for {stall_timeout:?}; resume when it can");
                let stalled = Reason::ReaderStalled.because(message);
                return Err(stalled.with_limit(stall_timeout.as_millis() as u64, "--stall-timeout"));
            }
        }
    }
}

impl<H> Drop for Closer<H> {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.outcome = Some(self.outcome.clone());
        state.wake_reader(true);
    }
}

impl<H> Receiver<H> {
    /// Takes a message if there is a full batch, or anything at all if `impatient`.
    /// Otherwise `waker` is woken when that may have changed.
    pub fn next<F>(
        &self,
        impatient: bool,
        waker: &Waker,
        convert: impl Fn(Frame) -> F,
    ) -> Next<H, F> {
        let (mut state, batch) = (self.0.state.lock(), self.0.batch);
        let is_last = state.outcome.is_some() || matches!(state.items.back(), Some(Item::End(_)));
        // A header waits for one frame to ride with, and no more: the first frame goes at once.
        let has_header = matches!(state.items.front(), Some(Item::Header(_)));
        let wanted = if has_header { 2 } else { batch };
        if state.items.is_empty() {
            if let Some(outcome) = state.outcome.as_mut() {
                return Next::Closed(std::mem::replace(outcome, Ok(())));
            }
            state.reader = Some((waker.clone(), 1));
            return Next::Nothing;
        }
        if state.items.len() < wanted && !impatient && !is_last && state.is_below(1, batch) {
            state.reader = Some((waker.clone(), wanted));
            return if has_header { Next::Header } else { Next::Few };
        }

        let frames = Vec::with_capacity(batch.min(state.items.len()));
        let mut message = Message { header: None, frames, end: None };
        let mut wire_bytes = 0;
        while let Some(item) = state.items.pop_front_if(|item| match item {
            Item::Header(_) => message.header.is_none() && message.frames.is_empty(),
            Item::Frame(frame) => {
                message.frames.len() < batch && wire_bytes + frame.wire_bytes() <= MAX_MESSAGE_BYTES
            }
            Item::End(_) => true,
        }) {
            match item {
                Item::Header(header) => {
                    state.bytes -= size_of::<H>() as u64;
                    message.header = Some(*header);
                }
                Item::Frame(frame) => {
                    state.bytes -= frame.memory_bytes();
                    wire_bytes += frame.wire_bytes();
                    message.frames.push(convert(frame));
                }
                Item::End(end) => message.end = Some(end),
            }
        }
        // Waking at half full lets the producer work in slices, not frame by frame.
        if state.is_below(2, batch) {
            self.0.room.notify_one();
        }
        Next::Message(message)
    }
}
