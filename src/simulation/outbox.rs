//! The queue between a stream's producer and its client, bounded in bytes for backpressure: when it
//! is full, the producer waits, and gives up after the stall timeout. Frames are batched into the
//! newest message, which may be sent before it is full, so that no frame waits for a slow
//! successor.
//!
//! A stream is guaranteed memory for only one frame at a time. It works ahead of its client only
//! while memory is plentiful, so streams that nobody reads cannot fill the server.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::engine::fate::Fate;
use crate::error::{Error, Result};
use crate::view::{Frame, MAX_MESSAGE_BYTES};
use crate::work::SendBuffer;

/// The queue is full at `QUEUE_BYTES`, or at `BATCH_BYTES` while it holds fewer than two batches.
const QUEUE_BYTES: u64 = 256 << 10;
const BATCH_BYTES: u64 = 2 << 20;

/// tonic encodes small messages into one buffer, which grows to this size.
const ENCODER_BYTES: u64 = 64 << 10;

/// How often long work tells of its progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// Why a stream ended without an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Settled(Fate),
    Reached,
    Deleted,
    CommandsEnded,
}

/// `H` is a header, which is all of a message but its frames: the stream's metadata, sent at the
/// start and whenever it changes, or a whole response.
pub struct Message<H, F> {
    pub header: Option<H>,
    pub frames: Vec<F>,
    /// How far long work has got. Such a message has no frames.
    pub generation_reached: Option<u64>,
    pub end: Option<End>,
}

/// A message in the queue. The reader takes it whole, so that the lock is held only for a moment.
struct Queued<H> {
    header: Option<Box<H>>,
    frames: Vec<Frame>,
    /// The header is a complete response, and waits for no frame.
    is_whole: bool,
    wire_bytes: u64,
    memory_bytes: u64,
}

impl<H> Queued<H> {
    fn with_capacity(frames: usize) -> Self {
        Self {
            header: None,
            frames: Vec::with_capacity(frames),
            is_whole: false,
            wire_bytes: 0,
            memory_bytes: 0,
        }
    }
}

struct Shared<H> {
    state: Mutex<State<H>>,
    send_buffer: Arc<SendBuffer>,
    batch: usize,
}

struct State<H> {
    messages: VecDeque<Queued<H>>,
    /// Sent with the last message.
    end: Option<End>,
    bytes: u64,
    frames: usize,
    /// The size of the last frame, as a guess at the next.
    frame_bytes: u64,
    /// The bytes reserved for the queue and the [`SendBuffer`] together.
    reserved_bytes: u64,
    reader: Option<Waker>,
    is_closed: bool,
    /// When the producer began to work towards its next frame, or last told of progress.
    working_since: Option<Instant>,
    generation_reached: Option<u64>,
}

pub struct Sender<H>(Arc<Shared<H>>);

/// Closes the queue when it is dropped. What is queued can still be read.
pub struct Closer<H>(Arc<Shared<H>>);

pub struct Receiver<H>(Arc<Shared<H>>);

/// What a reader finds.
pub enum Next<H, F> {
    Message(Message<H, F>),
    /// Less than a batch. More may come in a moment.
    PartialBatch,
    /// Only a header, which is waiting to be sent with the next frame.
    Header,
    Nothing,
    Closed,
}

/// A `batch` of 0 means 1.
pub fn channel<H>(batch: u32, send_buffer: Arc<SendBuffer>) -> (Sender<H>, Receiver<H>) {
    let (messages, end, reader, is_closed) = (VecDeque::new(), None, None, false);
    let state = State {
        messages,
        end,
        bytes: 0,
        frames: 0,
        frame_bytes: 0,
        reserved_bytes: 0,
        reader,
        is_closed,
        working_since: None,
        generation_reached: None,
    };
    let shared =
        Arc::new(Shared { state: state.into(), send_buffer, batch: batch.max(1) as usize });
    (Sender(shared.clone()), Receiver(shared))
}

impl<H> State<H> {
    fn is_below(&self, share: u64, batch: usize) -> bool {
        let short_of_batches = (self.frames as u64) * share < 2 * batch as u64;
        self.bytes * share < QUEUE_BYTES
            || (batch > 1 && short_of_batches && self.bytes * share < BATCH_BYTES)
    }

    /// Whether the oldest message should be sent now. A message with a header waits for only one
    /// frame, not a whole batch, so that the first frame goes out at once.
    fn is_ready(&self, batch: usize) -> bool {
        let is_filled = |oldest: &Queued<H>| {
            oldest.is_whole
                || oldest.frames.len() >= if oldest.header.is_some() { 1 } else { batch }
        };
        self.end.is_some()
            || self.messages.len() > 1
            || self.messages.front().is_some_and(is_filled)
    }

    fn add(&mut self, frame: Frame, memory_bytes: u64, batch: usize) {
        let (wire_bytes, newest) = (frame.wire_bytes(), self.messages.back());
        let fits = |newest: &Queued<H>| {
            newest.frames.len() < batch && newest.wire_bytes + wire_bytes <= MAX_MESSAGE_BYTES
        };
        if !newest.is_some_and(fits) {
            let expected_frames = newest.map_or(1, |newest| newest.frames.len());
            self.messages.push_back(Queued::with_capacity(expected_frames));
        }
        self.frame_bytes = memory_bytes;
        (self.bytes, self.frames) = (self.bytes + self.frame_bytes, self.frames + 1);
        let newest = self.messages.back_mut().expect("there is one with room");
        newest.wire_bytes += wire_bytes;
        newest.memory_bytes += self.frame_bytes;
        newest.frames.push(frame);
    }

    fn wake_reader(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl<H> Shared<H> {
    /// The memory that a `backlog` of frames takes, with the encoder's copy of one message.
    fn memory_for(&self, backlog: u64, frame_bytes: u64) -> u64 {
        let message = (frame_bytes * self.batch as u64).min(MAX_MESSAGE_BYTES);
        (backlog + backlog.min(message + ENCODER_BYTES)).next_multiple_of(1024)
    }

    /// Reserves memory for one frame or message of this size.
    fn reserve_for_one(&self, bytes: u64, state: &mut State<H>) -> Result<()> {
        let needed = self.memory_for(bytes, bytes);
        if needed > state.reserved_bytes {
            self.send_buffer.prepay().grow_to(needed)?;
            state.reserved_bytes = needed;
        }
        Ok(())
    }

    /// Whether the queue has room for another frame, and there is memory for it.
    fn has_room(&self, state: &mut State<H>) -> bool {
        if !state.is_below(1, self.batch) {
            return false;
        }
        let needed = |state: &State<H>| {
            let backlog = state.bytes + self.send_buffer.bytes() + state.frame_bytes;
            self.memory_for(backlog, state.frame_bytes)
        };
        let mut has_memory = needed(state) <= state.reserved_bytes;
        if !has_memory {
            // Set before the bytes are read again, so that no wake-up is missed.
            self.send_buffer.is_producer_waiting.store(true, SeqCst);
            let mut memory = self.send_buffer.prepay();
            has_memory = memory.grow_if_plentiful(needed(state).next_multiple_of(4096))
                || (state.frames == 0
                    && !state.messages.iter().any(|message| message.is_whole)
                    && self.send_buffer.bytes() == 0);
            state.reserved_bytes = memory.bytes();
        }
        if has_memory && self.send_buffer.is_producer_waiting.load(SeqCst) {
            self.send_buffer.is_producer_waiting.store(false, SeqCst);
        }
        has_memory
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
        let frame_bytes = frame.memory_bytes();
        self.0.reserve_for_one(frame_bytes, &mut state)?;
        state.add(frame, frame_bytes, self.0.batch);
        (state.working_since, state.generation_reached) = (None, None);
        if end.is_some() {
            state.end = end;
        }
        let has_room = self.0.has_room(&mut state);
        // The first frame starts the reader's wait for the rest of a batch.
        if state.frames == 1 || state.is_ready(self.0.batch) || !has_room {
            state.wake_reader();
        }
        Ok(has_room)
    }

    pub fn is_batched(&self) -> bool {
        self.0.batch > 1
    }

    /// Call it often during work that sends nothing. Only the latest report waits for the reader.
    pub fn report_progress(&self, generation: u64) {
        let (mut state, now) = (self.0.state.lock(), Instant::now());
        if now - *state.working_since.get_or_insert(now) >= PROGRESS_INTERVAL {
            (state.working_since, state.generation_reached) = (Some(now), Some(generation));
            state.wake_reader();
        }
    }

    pub fn announce(&self, header: H) {
        let (header, memory_bytes) = (Some(header.into()), size_of::<H>() as u64);
        let mut state = self.0.state.lock();
        state.messages.push_back(Queued { header, memory_bytes, ..Queued::with_capacity(1) });
        state.bytes += memory_bytes;
        state.wake_reader();
    }

    /// Queues a message that is complete already, and waits for room for the next.
    pub async fn send_whole(&self, message: H, stall_timeout: Duration) -> Result<()>
    where
        H: prost::Message,
    {
        {
            // Decoded, a message takes more than it does on the wire.
            let memory_bytes = (size_of::<H>() + 4 * message.encoded_len()) as u64;
            let mut state = self.0.state.lock();
            self.0.reserve_for_one(memory_bytes, &mut state)?;
            let header = Some(message.into());
            state.messages.push_back(Queued {
                header,
                is_whole: true,
                memory_bytes,
                ..Queued::with_capacity(0)
            });
            (state.bytes, state.frame_bytes) = (state.bytes + memory_bytes, memory_bytes);
            state.wake_reader();
        }
        self.room(stall_timeout).await
    }

    pub fn end(&self, end: End) {
        self.0.state.lock().end = Some(end);
    }

    /// Waits for room. It fails if the client takes nothing for `stall_timeout`.
    pub async fn room(&self, stall_timeout: Duration) -> Result<()> {
        let Shared { state, send_buffer, .. } = &*self.0;
        let backlog = || (state.lock().bytes, send_buffer.bytes());
        loop {
            if self.0.has_room(&mut state.lock()) {
                return Ok(());
            }
            let before = backlog();
            let waited = tokio::time::timeout(stall_timeout, send_buffer.progress.notified()).await;
            if waited.is_err() && backlog() == before {
                return Err(Error::reader_stalled(stall_timeout));
            }
        }
    }
}

impl<H> Drop for Closer<H> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        state.wake_reader();
    }
}

impl<H> Receiver<H> {
    pub fn closer(&self) -> Closer<H> {
        Closer(self.0.clone())
    }

    /// Takes a message if there is a full batch, or anything at all if `is_overdue`.
    /// Otherwise `waker` is woken when that may have changed.
    pub fn next<F>(
        &self,
        is_overdue: bool,
        waker: &Waker,
        convert: impl Fn(Frame) -> F,
    ) -> Next<H, F> {
        let (mut state, batch) = (self.0.state.lock(), self.0.batch);
        let generation_reached =
            if state.frames == 0 { state.generation_reached.take() } else { None };
        let is_overdue = is_overdue || generation_reached.is_some();
        if state.messages.is_empty() && state.end.is_none() && generation_reached.is_none() {
            if state.is_closed {
                return Next::Closed;
            }
            state.reader = Some(waker.clone());
            return Next::Nothing;
        }
        let is_full =
            || !state.is_below(1, batch) || self.0.send_buffer.is_producer_waiting.load(SeqCst);
        if !state.is_ready(batch) && !is_overdue && !state.is_closed && !is_full() {
            state.reader = Some(waker.clone());
            return if state.frames == 0 { Next::Header } else { Next::PartialBatch };
        }

        let oldest = state.messages.pop_front().unwrap_or_else(|| Queued::with_capacity(0));
        let end = if state.messages.is_empty() { state.end.take() } else { None };
        state.bytes -= oldest.memory_bytes;
        state.frames -= oldest.frames.len();
        // Waking at half full lets the producer work in bursts, not frame by frame. A producer that
        // is short of memory is woken later, when the transport has sent these bytes.
        if state.is_below(2, batch) && !self.0.send_buffer.is_producer_waiting.load(SeqCst) {
            self.0.send_buffer.progress.notify_one();
        }
        drop(state);
        let frames = oldest.frames.into_iter().map(convert).collect();
        Next::Message(Message {
            header: oldest.header.map(|header| *header),
            frames,
            end,
            generation_reached,
        })
    }
}
