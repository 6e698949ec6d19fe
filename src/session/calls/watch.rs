//! One client following a session: from the shared feed while it keeps up, and from its own
//! replay of history while it does not, or if its view has no feed.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Reason, Result};
use crate::pattern::Kind;
use crate::session::history::{Head, Replay};
use crate::session::registry::{Handle, Sessions};
use crate::session::state::{
    Position, Right, Status, StatusUpdate, Target, failing_over, not_found,
};
use crate::session::task::{
    Action, FeedEvent, FirstFrame, FrameBatch, Picture, Refusal, Reply, Subscription, Tracking,
    WatchRequest,
};
use crate::simulation::Pacer;
use crate::simulation::outbox::{End, Sender};
use crate::view::{View, ViewSpec};
use crate::work::{Account, Work};

/// How often a watcher may ask the session to start a feed for its view.
const FEED_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Watcher {
    sessions: Arc<Sessions>,
    work: Work,
    session: Handle,
    target: Arc<Target>,
    /// Cancelled when the session becomes private. None if the caller may watch it even then.
    made_private: Option<CancellationToken>,
    spec: ViewSpec,
    view: View,
    /// The next frame to send is the first at or after this. None means the newest.
    next: Option<Position>,
    last_sent_status: Status,
    outbox: Sender<StatusUpdate>,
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
        work: Work,
        target: Target,
        spec: ViewSpec,
        start: Option<Position>,
        outbox: Sender<StatusUpdate>,
    ) -> Result<Self, Refusal> {
        let target = Arc::new(target);
        let (session, Tracking { head, changes, made_private }) =
            sessions.reach(&target, Action::Track).await?;
        let is_outsider =
            target.requester.as_ref().is_some_and(|requester| !requester.controls(&head.status));
        let view = spec.resolve(Kind::Other, head.status.shape, &head.status.rule)?;
        if let Some(start) = start {
            head.segment_for(start).map_err(|error| error.in_field("start_generation"))?;
        }
        outbox.announce(StatusUpdate(head.status.clone(), view.encoding));
        Ok(Self {
            sessions,
            work,
            session,
            target,
            made_private: is_outsider.then_some(made_private),
            spec,
            view,
            next: start,
            last_sent_status: head.status,
            outbox,
            changes,
        })
    }

    /// With a pacer, only the newest frame is sent at each tick.
    pub async fn run(mut self, pacer: Option<Pacer>) -> Result<()> {
        let made_private = self.made_private.take().map(CancellationToken::cancelled_owned);
        let id = self.target.id.clone();
        let watching = async {
            match pacer {
                Some(pacer) => self.sample(pacer).await,
                None => self.follow().await,
            }
        };
        let Err(stop) = tokio::select! {
            biased;
            Some(()) = OptionFuture::from(made_private) => return Err(not_found(&id)),
            outcome = watching => outcome,
        };
        match stop {
            Stop::Deleted => self.outbox.end(End::Deleted),
            Stop::Failed(error) => return Err(error),
        }
        Ok(())
    }

    async fn ask<T>(&self, action: impl FnOnce(Reply<T>) -> Action) -> Result<T, Stop> {
        match self.session.ask(&self.target, action).await {
            Some(Ok(reply)) => Ok(reply),
            Some(Err(Refusal::Failed(error))) => Err(error.into()),
            Some(Err(Refusal::Elsewhere(_))) => Err(failing_over().into()),
            None => Err(Stop::after(self.session.ended().await)),
        }
    }

    fn account(&self) -> Account {
        self.sessions.backend.resources.board_account(&self.work)
    }

    async fn room(&self) -> Result<()> {
        self.outbox.room(self.sessions.backend.resources.stall_timeout).await
    }

    async fn send_status(&mut self, status: &Status) -> Result<()> {
        if status.settings_or_fault_differ(&self.last_sent_status) {
            if let Some(requester) = &self.target.requester {
                requester.check(Right::Watch, status)?;
            }
            self.last_sent_status = status.clone();
            self.room().await?;
            self.outbox.announce(StatusUpdate(status.clone(), self.view.encoding));
        }
        Ok(())
    }

    async fn send(&mut self, batch: &FrameBatch) -> Result<()> {
        for part in &batch.parts {
            if !self.outbox.push(part.clone(), None)? {
                self.room().await?;
            }
            self.next = part
                .revision
                .map(|revision| Position { generation: part.generation, revision }.just_after());
        }
        Ok(())
    }

    async fn send_picture(&mut self, picture: Picture) -> Result<()> {
        let frame = picture.frame(self.view, &self.work, self.account()).await?;
        self.send(&frame).await
    }

    /// Waits until the session has a frame to send, forwarding status changes meanwhile.
    async fn wait_for_frame(&mut self) -> Result<(), Stop> {
        loop {
            let status = self.changes.borrow_and_update().clone();
            if self.next.is_none_or(|next| status.position >= next) {
                return Ok(());
            }
            self.send_status(&status).await?;
            tokio::select! {
                _ = self.changes.changed() => {}
                ending = self.session.ended() => return Err(Stop::after(ending)),
            }
        }
    }

    async fn sample(&mut self, mut pacer: Pacer) -> Result<Infallible, Stop> {
        loop {
            while let Some(due) = pacer.wait() {
                let last_sent_status = self.last_sent_status.clone();
                let news = async {
                    self.changes
                        .wait_for(|status| status.settings_or_fault_differ(&last_sent_status))
                        .await
                        .map(|s| s.clone())
                };
                tokio::select! {
                    () = tokio::time::sleep_until(due.into()) => {}
                    Ok(status) = news => self.send_status(&status).await?,
                    ending = self.session.ended() => return Err(Stop::after(ending)),
                }
            }
            self.wait_for_frame().await?;
            pacer.tick();
            let (status, _, picture) =
                self.ask(|reply| Action::Look(self.spec, self.account(), reply)).await?;
            self.send_status(&status).await?;
            self.send_picture(picture).await?;
        }
    }

    async fn follow(&mut self) -> Result<Infallible, Stop> {
        let (mut replay, mut has_feed, mut next_feed_try) = (None, true, Instant::now());
        self.wait_for_frame().await?;
        loop {
            let first_frame = match self.next {
                None => FirstFrame::Newest,
                // Without a feed, one replay is cheaper than a copy of the board for each frame.
                Some(next) if has_feed && replay.is_none() => FirstFrame::IfAt(next),
                Some(_) => FirstFrame::Never,
            };
            let may_start_feed = Instant::now() >= next_feed_try;
            if may_start_feed {
                next_feed_try = Instant::now() + FEED_RETRY_INTERVAL;
            }
            let (view, account) = (self.view, self.account());
            let request = WatchRequest { view, account, first_frame, may_start_feed };
            let Subscription { head, picture, feed } =
                self.ask(|reply| Action::Subscribe(request, reply)).await?;
            has_feed = feed.is_some();

            if let Some(picture) = picture {
                self.send_picture(picture).await?;
            } else if let Some(next) = self.next.filter(|&next| next <= head.status.position)
                && let Err(error) = self.replay(&head, next, &mut replay).await
            {
                self.fail_unless_pruned(error, &head).await?;
                replay = None;
                continue;
            }
            self.send_status(&head.status).await?;

            let Some(mut feed) = feed else {
                self.wait_for_frame().await?;
                continue;
            };
            // An error here means that we lagged or the feed closed. Either way, we ask again.
            while let Ok(event) = feed.recv().await {
                replay = None;
                match event {
                    FeedEvent::Frames(batch) => self.send(&batch).await?,
                    FeedEvent::StatusUpdate(status) => self.send_status(&status).await?,
                }
            }
        }
    }

    /// Entries that a replay misses may have been pruned or deleted, which is not damage. Returns
    /// `Ok` if they were pruned, so that the watcher subscribes again.
    async fn fail_unless_pruned(&self, error: Error, head: &Head) -> Result<(), Stop> {
        if error.reason() == Reason::SessionDamaged {
            let newer = self.ask(Action::Track).await?.head;
            if newer.oldest_entry() != head.oldest_entry() {
                return Ok(());
            }
        }
        Err(error.into())
    }

    /// Sends every frame from `next` up to the head's position. `kept` holds the replay between
    /// calls, so that each need not start from a checkpoint.
    async fn replay(
        &mut self,
        head: &Head,
        next: Position,
        kept: &mut Option<Replay>,
    ) -> Result<()> {
        let (backend, work) = (&self.sessions.backend, &self.work);
        head.segment_for(next)?;
        kept.take_if(|replay| replay.needs_pruned_entries(head));
        let replay = match kept {
            Some(replay) => replay,
            None => {
                let account = backend.resources.board_account(work);
                let mut replay = Replay::begin(backend, work, head, next, account).await?;
                replay.show_to(backend.resources.camera(self.view, work), self.outbox.clone());
                kept.insert(replay)
            }
        };
        replay.run_to(backend, work, head, head.status.position, &mut self.next).await
    }
}
