//! One client following a session: from the shared feed while it keeps up, and from its
//! own replay of history while it does not.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::watch;

use super::Sessions;
use super::command::{Action, Refusal, Reply, Seat, Target, failing_over};
use super::record::{Head, Position, Status};
use super::registry::Handle;
use super::replay::{Replay, Tape};
use super::stage::{Reel, Showing};
use crate::error::{Error, Reason, Result};
use crate::host::Host;
use crate::pattern::Kind;
use crate::resources::Load;
use crate::simulation::Pacer;
use crate::simulation::outbox::{End, Sender};
use crate::view::{Camera, Encoding, View, ViewSpec};

/// What a watcher is told about the session, with the encoding of its frames.
pub struct News(pub Status, pub Encoding);

pub struct Watcher {
    sessions: Arc<Sessions>,
    session: Handle,
    spec: ViewSpec,
    view: View,
    /// The next frame to send is the first at or after this. None means the newest.
    next: Option<Position>,
    told: Status,
    outbox: Sender<News>,
    /// Keeps the session in memory, and wakes a watcher that has no feed.
    changes: watch::Receiver<Status>,
}

/// Why a watch stops.
enum Stop {
    Deleted,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    fn after(ending: Result<()>) -> Self {
        ending.map_or_else(Self::Failed, |()| Self::Deleted)
    }
}

impl Watcher {
    pub async fn new(
        sessions: Arc<Sessions>,
        target: &Target,
        spec: ViewSpec,
        start: Option<Position>,
        outbox: Sender<News>,
    ) -> Result<Self, Refusal> {
        let (session, Reply { status, seat, .. }) =
            sessions.reach(target, Action::Look(None)).await?;
        let Seat { head, changes, .. } = *seat.ok_or_else(Error::panicked)?;
        let view = spec.resolve(Kind::Other, status.shape())?;
        start
            .map(|start| {
                head.segment_for(start).map_err(|error| error.in_field("start_generation"))
            })
            .transpose()?;
        outbox.announce(News(status.clone(), view.encoding));
        Ok(Self { sessions, session, spec, view, next: start, told: status, outbox, changes })
    }

    /// With a pacer, only the newest frame is sent at each tick.
    pub async fn run(mut self, pacer: Option<Pacer>) -> Result<()> {
        let Err(stop) = match pacer {
            Some(pacer) => self.sample(pacer).await,
            None => self.follow().await,
        };
        match stop {
            Stop::Deleted => self.outbox.end(End::Deleted),
            Stop::Failed(error) => return Err(error),
        }
        Ok(())
    }

    async fn ask(&self, action: Action) -> Result<Reply, Stop> {
        match self.session.ask(None, action).await {
            Some(Ok(reply)) => Ok(reply),
            Some(Err(Refusal::Failed(error))) => Err(error.into()),
            Some(Err(Refusal::Elsewhere(_))) => Err(failing_over().into()),
            None => Err(Stop::after(self.session.ended().await)),
        }
    }

    async fn room(&self) -> Result<()> {
        self.outbox.room(self.sessions.resources.stall_timeout).await
    }

    async fn tell(&mut self, status: &Status) -> Result<()> {
        if status.is_news_since(&self.told) {
            self.told = status.clone();
            self.room().await?;
            self.outbox.announce(News(status.clone(), self.view.encoding));
        }
        Ok(())
    }

    async fn send(&mut self, reel: &Reel) -> Result<()> {
        for part in &reel.parts {
            if !self.outbox.push(part.clone(), None)? {
                self.room().await?;
            }
            self.next = part
                .revision
                .map(|revision| Position { generation: part.generation, revision }.just_after());
        }
        Ok(())
    }

    /// Waits until the session has a frame to send, passing on its news meanwhile.
    async fn wait_for_frame(&mut self) -> Result<(), Stop> {
        loop {
            let status = self.changes.borrow_and_update().clone();
            if self.next.is_none_or(|next| status.position >= next) {
                return Ok(());
            }
            self.tell(&status).await?;
            tokio::select! {
                _ = self.changes.changed() => {}
                ending = self.session.ended() => return Err(Stop::after(ending)),
            }
        }
    }

    async fn sample(&mut self, mut pacer: Pacer) -> Result<Infallible, Stop> {
        loop {
            while let Some(due) = pacer.wait() {
                let told = self.told.clone();
                let news = async {
                    self.changes
                        .wait_for(|status| status.is_news_since(&told))
                        .await
                        .map(|s| s.clone())
                };
                tokio::select! {
                    () = tokio::time::sleep_until(due.into()) => {}
                    Ok(status) = news => self.tell(&status).await?,
                    ending = self.session.ended() => return Err(Stop::after(ending)),
                }
            }
            self.wait_for_frame().await?;
            pacer.tick();
            let Reply { status, frame, .. } = self.ask(Action::Look(Some(self.spec))).await?;
            self.tell(&status).await?;
            self.send(&frame.ok_or_else(Error::panicked)?.1).await?;
        }
    }

    async fn follow(&mut self) -> Result<Infallible, Stop> {
        self.wait_for_frame().await?;
        let mut replay = None;
        loop {
            let reply = self.ask(Action::Join(self.spec)).await?;
            let (Some((_, newest)), Some(seat)) = (reply.frame, reply.seat) else {
                return Err(Error::panicked().into());
            };
            let Seat { head, feed: Some(mut feed), .. } = *seat else {
                return Err(Error::panicked().into());
            };
            match self.next {
                Some(next) if next > head.status.position => {}
                Some(next) if next < head.status.position => {
                    if let Err(error) = self.replay(&head, next, &mut replay).await {
                        self.explain(error, &head).await?;
                        replay = None;
                        continue;
                    }
                }
                _ => self.send(&newest).await?,
            }
            drop(newest);
            self.tell(&head.status).await?;

            // An error here means that we lagged or the feed closed. Either way, we join again.
            while let Ok(showing) = feed.recv().await {
                replay = None;
                match showing {
                    Showing::Frames(reel) => self.send(&reel).await?,
                    Showing::News(status) => self.tell(&status).await?,
                    Showing::Failed(error) => return Err(error.into()),
                }
            }
        }
    }

    /// Tells a replay's missing entries from damage. They also vanish when they are pruned,
    /// in which case the watcher may join again, and when the session is deleted.
    async fn explain(&self, error: Error, head: &Head) -> Result<(), Stop> {
        if error.reason() == Reason::SessionDamaged {
            let seat = self.ask(Action::Look(None)).await?.seat.ok_or_else(Error::panicked)?;
            let oldest = |head: &Head| head.segments.first().map(|segment| segment.first_entry);
            if oldest(&seat.head) != oldest(head) {
                return Ok(());
            }
        }
        Err(error.into())
    }

    /// Sends every frame from `next` up to the head's. `kept` may be a replay that stands
    /// at the frame before.
    async fn replay(
        &mut self,
        head: &Head,
        next: Position,
        kept: &mut Option<Replay>,
    ) -> Result<()> {
        let (sessions, last) = (self.sessions.clone(), head.status.position);
        head.segment_for(next)?;
        kept.take_if(|replay| replay.is_overtaken(head));
        let replay = match kept {
            Some(replay) => replay,
            None => kept.insert(
                Replay::begin(&sessions, head, next, sessions.resources.board_account()).await?,
            ),
        };
        replay.extend_to(head);
        replay.seek(&sessions, next).await?;

        let mut camera = sessions.resources.camera(self.view);
        let mut is_sent = false;
        while !is_sent || replay.tape.position() < last {
            if is_sent {
                replay.feed(&sessions).await?;
            }
            let outbox = self.outbox.clone();
            let play = move |tape: &mut Tape, host: &dyn Host| {
                let is_sent = play(tape, &mut camera, is_sent, last, &outbox, host)?;
                Ok((camera, is_sent))
            };
            (camera, is_sent) =
                replay.tape.work(&sessions.resources.cores, Load::Heavy, play).await?;
            let position = replay.tape.position();
            self.next = Some(if is_sent { position.just_after() } else { position });
            self.room().await?;
        }
        Ok(())
    }
}

/// Sends frames for one slice of time. `is_sent`, given and returned, is whether the tape's
/// own frame has gone out whole.
fn play(
    tape: &mut Tape,
    camera: &mut Camera,
    mut is_sent: bool,
    last: Position,
    outbox: &Sender<News>,
    host: &dyn Host,
) -> Result<bool> {
    let deadline = Instant::now() + Load::Heavy.slice();
    loop {
        if is_sent {
            if tape.position() >= last || tape.is_starved() {
                return Ok(true);
            }
            tape.move_toward(tape.position().just_after(), host)?;
        }
        let mut part = camera.next_part(&tape.board, host)?;
        (part.revision, is_sent) = (Some(tape.position().revision), !part.more);
        if !outbox.push(part, None)? || Instant::now() >= deadline {
            return Ok(is_sent);
        }
    }
}
