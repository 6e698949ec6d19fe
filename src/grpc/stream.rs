//! Response streams: a supervised producer, batches, and heartbeats.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep};
use tokio_stream::Stream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tracing::Instrument;

use super::{Call, reply};
use crate::error::{Error, Result};
use crate::proto;
use crate::simulation::outbox::{Message, Next, Receiver};

/// Well within the minute after which proxies cut a silent stream.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// How long frames wait to fill a batch.
const LINGER: Duration = Duration::from_millis(10);

/// All of a message but its frames, such as `BoardInfo`, and how to build a response from it and its frames.
pub trait Header: Send + Sized + 'static {
    type Response: Default + Clone + Unpin;

    /// Whether a header is sent on its own after `LINGER`, instead of waiting longer for a frame.
    const URGENT: bool = true;

    fn response(message: Message<Self, proto::Frame>) -> Self::Response;

    /// What to send after a long silence.
    fn heartbeat_after(_last: &Self::Response) -> Self::Response {
        Self::Response::default()
    }

    /// Copies what every message must repeat from the last heartbeat that was made.
    fn carry_over(_heartbeat: &Self::Response, _response: &mut Self::Response) {}
}

/// The replies of any streaming call, from its producer's outbox.
pub struct ResponseStream<H: Header> {
    outbox: Receiver<H>,
    /// The producer's result. It is sent before the outbox closes, and read after that.
    outcome: Option<oneshot::Receiver<Result<(), Status>>>,
    heartbeat: Box<H::Response>,
    /// May fire early, since resetting it for every message would cost more than the message.
    timer: Pin<Box<Sleep>>,
    /// When the wait for a heartbeat began.
    idle_since: Option<Instant>,
    /// When the wait for a partial batch to fill began.
    partial_since: Option<Instant>,
    frames_sent: metrics::Counter,
    _producer: Option<AbortOnDropHandle<()>>,
    _call: Arc<Call>,
}

impl<H: Header> ResponseStream<H> {
    /// The producer runs as its own task, because a stream whose client does not read is not
    /// polled, and must still meet its deadline. The task is aborted when the client leaves.
    pub fn spawn<E: From<Error> + Into<Status> + Send + 'static>(
        call: Arc<Call>,
        outbox: Receiver<H>,
        producer: impl Future<Output = Result<(), E>> + Send + 'static,
    ) -> Self {
        let (work, closer) = (call.work.clone(), outbox.closer());
        let (producer, (report, outcome)) = (Box::pin(producer), oneshot::channel());
        let mut producer = Box::pin(async move {
            if let Ok(outcome) = AssertUnwindSafe(work.limit(producer)).catch_unwind().await {
                drop(report.send(outcome.map_err(Into::into)));
            }
            drop(closer);
        });
        // Poll once inline, so that a cheap first frame is sent together with the response headers.
        let is_done = producer.as_mut().now_or_never().is_some();
        let task = (!is_done).then(|| tokio::spawn(producer.in_current_span()));
        Self {
            outbox,
            outcome: Some(outcome),
            heartbeat: Box::default(),
            timer: Box::pin(sleep(HEARTBEAT)),
            idle_since: None,
            partial_since: None,
            frames_sent: metrics::counter!("lifestream_frames_total"),
            _producer: task.map(AbortOnDropHandle::new),
            _call: call,
        }
    }

    /// What to send if the stream starts with a long silence.
    pub fn with_heartbeat(self, heartbeat: H::Response) -> Self {
        Self { heartbeat: heartbeat.into(), ..self }
    }

    /// Whether `due` has passed. If not, the task will be woken no later than that.
    fn has_come(&mut self, due: Instant, context: &mut Context<'_>) -> bool {
        if due < self.timer.deadline() {
            self.timer.as_mut().reset(due);
        }
        while self.timer.as_mut().poll(context).is_ready() {
            if self.timer.deadline() >= due {
                return true;
            }
            self.timer.as_mut().reset(due);
        }
        false
    }
}

impl<H: Header> Stream for ResponseStream<H> {
    type Item = Result<H::Response, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut is_overdue = false;
        loop {
            let due = match self.outbox.next(is_overdue, context.waker(), reply::frame) {
                Next::Message(message) => {
                    (self.idle_since, self.partial_since) = (None, None);
                    self.frames_sent.increment(message.frames.len() as u64);
                    let mut response = H::response(message);
                    H::carry_over(&self.heartbeat, &mut response);
                    *self.heartbeat = H::heartbeat_after(&response);
                    return Poll::Ready(Some(Ok(response)));
                }
                Next::Closed => {
                    let failure =
                        self.outcome.take().and_then(|mut outcome| match outcome.try_recv() {
                            Ok(outcome) => outcome.err(),
                            Err(_) => Some(Error::panicked().into()),
                        });
                    return Poll::Ready(failure.map(Err));
                }
                Next::Nothing if is_overdue => {
                    self.idle_since = None;
                    return Poll::Ready(Some(Ok(H::Response::clone(&self.heartbeat))));
                }
                Next::Header if !H::URGENT => {
                    *self.idle_since.get_or_insert_with(Instant::now) + HEARTBEAT
                }
                Next::Nothing => *self.idle_since.get_or_insert_with(Instant::now) + HEARTBEAT,
                Next::PartialBatch | Next::Header => {
                    *self.partial_since.get_or_insert_with(Instant::now) + LINGER
                }
            };
            is_overdue = self.has_come(due, context);
            if !is_overdue {
                return Poll::Pending;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio_stream::StreamExt;
    use tonic::Code;

    use super::*;
    use crate::access::{Access, Credentials};
    use crate::grpc::{Arrival, Calls, Method, Peer};
    use crate::simulation::outbox::{self, Sender};
    use crate::view::Frame;
    use crate::work::testing::{caller, callers};

    fn stream<F: Future<Output = Result<()>> + Send + 'static>(
        batch: u32,
        producer: impl FnOnce(Sender<proto::BoardInfo>) -> F,
    ) -> ResponseStream<proto::BoardInfo> {
        let method = Method::at("/life.v1.LifeService/Simulate").unwrap();
        let address = [127, 0, 0, 1].into();
        let credentials = Credentials { address, token: None, certificate: None };
        let arrival = Arrival {
            peer: Peer::new(address, None).into(),
            grant: Access::new(Default::default(), Default::default()).admit(&credentials).unwrap(),
            caller: caller(&callers(1, 1 << 30), 1),
            audit_context: Arc::default(),
        };
        let call = Calls::new(1, HEARTBEAT).admit(arrival, method, &Default::default()).unwrap();
        let (sender, receiver) = outbox::channel(batch, call.send_buffer.clone());
        ResponseStream::spawn(call, receiver, producer(sender))
    }

    #[tokio::test]
    async fn a_panic_comes_after_the_good_frames_and_is_no_normal_end() {
        let mut frames = stream(1, async |sender| {
            sender.push(Frame::default(), None)?;
            panic!("on purpose")
        });
        assert_eq!(frames.next().await.unwrap().unwrap().frames.len(), 1);
        assert_eq!(frames.next().await.unwrap().unwrap_err().code(), Code::Internal);
    }

    #[tokio::test]
    async fn a_header_begins_a_message_and_the_end_goes_with_the_last() {
        let frames = stream(3, async |sender| {
            for generation in 0..8 {
                if generation % 4 == 0 {
                    sender.announce(proto::BoardInfo::default());
                }
                let mut frame = Frame::default();
                frame.generation = generation;
                sender.push(frame, (generation == 7).then_some(outbox::End::Reached))?;
            }
            Ok(())
        });
        let outline = frames.map(Result::unwrap).map(|message| {
            let generations = Vec::from_iter(message.frames.iter().map(proto::Frame::generation));
            (message.info.is_some(), generations, message.end.is_some())
        });
        assert_eq!(
            outline.collect::<Vec<_>>().await,
            [
                (true, vec![0, 1, 2], false),
                (false, vec![3], false),
                (true, vec![4, 5, 6], false),
                (false, vec![7], true),
            ]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_frame_lingers_briefly_and_silence_brings_heartbeats() {
        let start = Instant::now();
        let mut frames = stream(100, async |sender| {
            sender.push(Frame::default(), None)?;
            std::future::pending().await
        });
        assert_eq!(frames.next().await.unwrap().unwrap().frames.len(), 1);
        assert_eq!(start.elapsed(), LINGER);
        for beats in 1..=3 {
            assert_eq!(frames.next().await.unwrap().unwrap(), proto::SimulateResponse::default());
            assert_eq!(start.elapsed(), LINGER + HEARTBEAT * beats);
        }
    }
}
