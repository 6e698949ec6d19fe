//! A stream of whole frames that resumes by itself after a dropped connection.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use backon::RetryableWithContext;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use tonic::Status;

use super::connection::Connection;
use super::failure::describe;
use super::retry::{BACKOFF, is_transient};
use crate::proto::{
    Encoding, End, Frame, Session, SimulateRequest, SimulateResponse, View, WatchSessionRequest,
    WatchSessionResponse,
};

pub const GIVE_UP_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum Subject {
    Simulation(SimulateRequest),
    Session(WatchSessionRequest),
}

pub enum Event {
    /// One frame, in all its parts.
    Frame(Vec<Frame>),
    /// The generation that long work has reached.
    Progress(u64),
    Session(Box<Session>),
    /// The connection failed with this message. The stream reconnects by itself.
    Interrupted(String),
    End(End),
}

/// Each with the generation that it says long work has reached.
type Messages = BoxStream<'static, Result<(WatchSessionResponse, Option<u64>), Status>>;

pub struct FrameStream {
    connection: Connection,
    subject: Subject,
    stream: Option<Messages>,
    events: VecDeque<Event>,
    parts: Vec<Frame>,
    /// The generation and revision of the last whole frame.
    last: Option<(u64, u64)>,
    failing_since: Option<Instant>,
}

/// A view with no cells: only the generation, the population and perhaps the bounds.
pub fn numbers_only(bounds: bool) -> View {
    View { encoding: Encoding::None.into(), bounds, ..View::default() }
}

impl FrameStream {
    pub fn new(connection: &Connection, subject: Subject) -> Self {
        Self {
            connection: connection.clone(),
            subject,
            stream: None,
            events: VecDeque::new(),
            parts: Vec::new(),
            last: None,
            failing_since: None,
        }
    }

    /// Must not be called again after an end or an error.
    pub async fn next(&mut self) -> Result<Event, Status> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            if let Some(since) = self.failing_since {
                let is_worth_retrying =
                    |status: &Status| is_transient(status) && since.elapsed() < GIVE_UP_AFTER;
                Self::receive.retry(BACKOFF).context(&mut *self).when(is_worth_retrying).await.1?;
            } else if let (_, Err(status)) = self.receive().await {
                self.failing_since = Some(Instant::now());
                return if is_transient(&status) {
                    Ok(Event::Interrupted(describe(&status)))
                } else {
                    Err(status)
                };
            }
        }
    }

    pub fn into_stream(self) -> BoxStream<'static, Result<Event, Status>> {
        futures_util::stream::unfold(self, async |mut frames| Some((frames.next().await, frames)))
            .boxed()
    }

    /// Reads one message. Returns `self` too, as `backon`'s retry with context requires.
    async fn receive(&mut self) -> (&mut Self, Result<(), Status>) {
        let outcome = self.read_message().await;
        if outcome.is_err() {
            (self.stream, self.parts) = (None, Vec::new());
        }
        (self, outcome)
    }

    async fn read_message(&mut self) -> Result<(), Status> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(open(&self.connection, self.subject.clone(), self.last).await?),
        };
        let (message, generation_reached) = stream
            .try_next()
            .await?
            .ok_or_else(|| Status::unavailable("the stream was cut short"))?;
        let (before, is_heartbeat) = (self.last, message == WatchSessionResponse::default());
        if let (Some(session), Subject::Session(request)) = (message.session, &mut self.subject) {
            // So that a new session of the same name is not taken for this one.
            request.expected_uid = session.uid.clone();
            self.events.push_back(Event::Session(session.into()));
        }
        self.events.extend(generation_reached.map(Event::Progress));
        for part in message.frames {
            let (position, is_whole) = (Some((part.generation(), part.revision())), !part.more);
            if position > self.last {
                // A resumed stream starts with the last frame that we had, which is dropped.
                self.parts.push(part);
                if is_whole {
                    self.last = position;
                    self.events.push_back(Event::Frame(std::mem::take(&mut self.parts)));
                }
            }
        }
        // A stream that only repeats its last frame and fails again has not recovered.
        self.failing_since.take_if(|_| is_heartbeat || self.last > before);
        self.events.extend(message.end.map(Event::End));
        Ok(())
    }
}

async fn open(
    connection: &Connection,
    subject: Subject,
    last: Option<(u64, u64)>,
) -> Result<Messages, Status> {
    Ok(match subject {
        Subject::Simulation(mut request) => {
            request.start_generation =
                last.map(|(generation, _)| generation).or(request.start_generation);
            let messages = connection.life().simulate(request).await?.into_inner();
            messages
                .map_ok(|SimulateResponse { frames, end, generation_reached, .. }| {
                    (WatchSessionResponse { session: None, frames, end }, generation_reached)
                })
                .boxed()
        }
        Subject::Session(mut request) => {
            // A watch that skips frames resumes at the newest, since history may be gone.
            if let Some((generation, revision)) =
                last.filter(|_| request.max_frames_per_second == 0.0)
            {
                (request.start_generation, request.start_revision) = (Some(generation), revision);
            }
            connection
                .sessions()
                .watch_session(request)
                .await?
                .into_inner()
                .map_ok(|message| (message, None))
                .boxed()
        }
    })
}
