//! What the viewer shows and steers: a board of its own, or a session that others share.

use futures_util::future::BoxFuture;
use futures_util::stream::{BoxStream, StreamExt};
use tonic::Status;

use super::player::Player;
use crate::cli::connection::Connection;
use crate::cli::frame_stream::{Event, FrameStream, Subject, numbers_only};
use crate::proto::{
    Clock, End, SimulateRequest, StepSessionRequest, UpdateSessionRequest, View,
    WatchSessionRequest,
};

/// Beyond this, going faster skips generations.
const MAX_FRAMES_PER_SECOND: f64 = 60.0;

/// How many strides ahead of the picture the search for the board's fate keeps.
const SEARCH_LEAD: u64 = 256;

type Events = BoxStream<'static, Result<Event, Status>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Pause(bool),
    Step,
    StepBack,
    /// Multiplies the speed.
    Speed(f64),
}

pub struct OwnBoard {
    player: Player,
    first_generation: u64,
    /// For `--until-settled`: a stream of numbers that ends where the picture must, and its last generation.
    search: Option<(Events, u64)>,
    /// The last generation, once it is known, and why it is.
    end: Option<(u64, End)>,
    has_ended: bool,
}

impl OwnBoard {
    pub fn new(
        connection: &Connection,
        request: SimulateRequest,
        view: View,
        first_generation: u64,
    ) -> Self {
        let clock = Clock {
            paused: Some(false),
            generations_per_second: Some(request.frames_per_second * request.stride as f64),
            stride: Some(request.stride),
            pause_at: request.end_generation,
        };
        let player = Player::new(connection, request.board.clone(), view, clock, first_generation);
        let end = request
            .end_generation
            .filter(|_| !request.stop_when_settled)
            .map(|last| (last, End::default()));
        let search = request.stop_when_settled.then(|| {
            let request = SimulateRequest {
                view: Some(numbers_only(false)),
                frames_per_second: 0.0,
                ..request
            };
            (
                FrameStream::new(connection, Subject::Simulation(request)).into_stream(),
                first_generation,
            )
        });
        Self { player, first_generation, search, end, has_ended: false }
    }

    /// Whether it is paused, and its generations a second.
    pub fn clock(&self) -> (bool, f64) {
        (self.player.clock.paused(), self.player.clock.generations_per_second())
    }

    pub fn control(&mut self, control: Control) {
        let (clock, now) = (&mut self.player.clock, self.player.generation);
        let stride = clock.stride();
        match control {
            Control::Speed(factor) => {
                let rate =
                    Some(clock.generations_per_second() / stride as f64).filter(|&rate| rate > 0.0);
                let speed =
                    (rate.unwrap_or(MAX_FRAMES_PER_SECOND) * stride as f64 * factor).max(0.25);
                let stride = match speed / stride as f64 {
                    rate if rate > MAX_FRAMES_PER_SECOND => stride.saturating_mul(2).min(1 << 48),
                    _ if factor < 1.0 => (stride / 2).max(1),
                    _ => stride,
                };
                (clock.generations_per_second, clock.stride) = (Some(speed), Some(stride));
            }
            control => clock.paused = Some(control != Control::Pause(false)),
        }
        if let Control::Speed(..1.0) | Control::Pause(true) = control {
            self.player.cancel();
        }
        self.player.send_clock();
        match control {
            Control::Step => self
                .player
                .seek(now.saturating_add(stride).min(self.end.map_or(u64::MAX, |end| end.0))),
            Control::StepBack => {
                self.player.seek(now.saturating_sub(stride).max(self.first_generation))
            }
            _ => {}
        }
    }

    /// It is safe to drop the future, and to call this again.
    pub async fn next(&mut self) -> Result<Event, Status> {
        if let Some((_, end)) = self.end.filter(|_| self.has_ended) {
            return Ok(Event::End(end));
        }
        let lead = self
            .player
            .generation
            .saturating_add(self.player.clock.stride().saturating_mul(SEARCH_LEAD));
        loop {
            let search = self.search.as_mut().filter(|search| search.1 < lead);
            let found = async {
                match search {
                    Some((events, _)) => events.next().await,
                    None => None,
                }
            };
            tokio::select! {
                event = self.player.next() => return event.inspect(|event| self.notice_end(event)),
                Some(found) = found => match (found?, &mut self.search) {
                    (Event::Frame(parts), Some((_, last))) => *last = parts[0].generation(),
                    (Event::End(end), &mut Some((_, last))) => {
                        (self.end, self.search, self.player.clock.pause_at) = (Some((last, end)), None, Some(last));
                        self.player.send_clock();
                    }
                    _ => {}
                },
            }
        }
    }

    fn notice_end(&mut self, event: &Event) {
        let (Event::Frame(parts), Some((last, _))) = (event, self.end) else { return };
        if parts[0].generation() > last {
            self.player.seek(last);
        }
        self.has_ended = parts[0].generation() == last && !self.player.clock.paused();
    }
}

pub struct SharedSession {
    connection: Connection,
    request: WatchSessionRequest,
    events: Events,
    clock: (bool, f64),
}

impl SharedSession {
    pub fn new(connection: &Connection, request: WatchSessionRequest, view: View) -> Self {
        let request = WatchSessionRequest { view: Some(view), ..request };
        let events = FrameStream::new(connection, Subject::Session(request.clone())).into_stream();
        Self { connection: connection.clone(), request, events, clock: (false, 0.0) }
    }

    /// It changes the session for everybody who watches it.
    fn control(&self, control: Control) -> BoxFuture<'static, Result<(), Status>> {
        let WatchSessionRequest { session_id, expected_uid, .. } = self.request.clone();
        let (mut sessions, speed) = (self.connection.sessions(), self.clock.1);
        Box::pin(async move {
            let mut update = UpdateSessionRequest {
                session_id: session_id.clone(),
                expected_uid: expected_uid.clone(),
                ..Default::default()
            };
            match control {
                Control::Pause(paused) => update.paused = Some(paused),
                Control::Step => update.paused = Some(true),
                Control::Speed(factor) => update.generations_per_second = Some(speed * factor),
                Control::StepBack => {
                    return Err(Status::failed_precondition("a session never goes back"));
                }
            }
            sessions.update_session(update).await?;
            if control == Control::Step {
                let step = StepSessionRequest { session_id, expected_uid, ..Default::default() };
                sessions.step_session(step).await?;
            }
            Ok(())
        })
    }
}

pub enum Source {
    Own(Box<OwnBoard>),
    Shared(Box<SharedSession>),
}

impl Source {
    pub fn open(connection: &Connection, subject: Subject, view: View, generation: u64) -> Self {
        match subject {
            Subject::Simulation(request) => {
                Self::Own(OwnBoard::new(connection, request, view, generation).into())
            }
            Subject::Session(request) => {
                Self::Shared(SharedSession::new(connection, request, view).into())
            }
        }
    }

    pub fn set_view(&mut self, view: View) {
        match self {
            Self::Own(board) => board.player.set_view(view),
            Self::Shared(session) => {
                **session = SharedSession {
                    clock: session.clock,
                    ..SharedSession::new(&session.connection, session.request.clone(), view)
                };
            }
        }
    }

    /// Whether it is paused, and its generations a second.
    pub fn clock(&self) -> (bool, f64) {
        match self {
            Self::Own(board) => board.clock(),
            Self::Shared(session) => session.clock,
        }
    }

    /// Returns the calls that are still to be made, so that keys need not wait for them.
    pub fn control(&mut self, control: Control) -> BoxFuture<'static, Result<(), Status>> {
        match self {
            Self::Own(board) => {
                board.control(control);
                Box::pin(async { Ok(()) })
            }
            Self::Shared(session) => session.control(control),
        }
    }

    pub async fn next(&mut self) -> Result<Event, Status> {
        let session = match self {
            Self::Own(board) => return board.next().await,
            Self::Shared(session) => session,
        };
        let event = session.events.next().await.unwrap_or_else(|| Err(Status::cancelled("")))?;
        if let Event::Session(status) = &event {
            session.clock = (status.paused, status.generations_per_second);
        }
        Ok(event)
    }
}
