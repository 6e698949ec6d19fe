//! The task that owns a session.
//!
//! Two rules keep its history from forking. No generation is shown beyond the durable
//! *horizon*, and whoever takes the session over advances to the horizon first. And a
//! change is durable, under this task's claim, before anyone sees it. When a write fails
//! or its fate is unknown, the task ends, and the next call loads what the store has.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::time::sleep_until;

use super::command::{Command, failing_over};
use super::record::{Event, Fault, Head, Key, Position, Receipt, Status};
use super::replay::Replay;
use super::stage::Stage;
use super::store::{Claim, Write};
use super::{Sessions, Ticket, cells};
use crate::engine::MAX_GENERATION;
use crate::error::{Error, Reason, Result};
use crate::host::Host;
use crate::resources::{Load, Owned};
use crate::simulation::Pacer;

/// How long a paused session that nobody uses stays in memory.
const IDLE_TIME: Duration = Duration::from_secs(60);

/// The horizon of a session whose real speed is not known yet.
const FIRST_LEAD: u64 = 32;

pub struct Owner {
    pub(super) sessions: Arc<Sessions>,
    pub(super) claim: Claim,
    /// As stored. The position in `status` is newer.
    pub(super) head: Head,
    pub(super) status: watch::Sender<Status>,
    pub(super) stage: Owned<Stage>,
    pub(super) pacer: Pacer,
    /// How many generations the session can run in about a second.
    lead: u64,
    /// The generation at the last shared renewal, and the time of the next.
    renewal: (u64, Instant),
    /// When `head` last counted the running time.
    clock: Instant,
    /// Time spent changing the board since the last checkpoint.
    pub(super) work: Duration,
}

/// Why a task ended without an error.
pub enum Exit {
    Idle,
    Deleted,
}

/// A pacer whose first generation is one interval away.
pub(super) fn start_clock(generations_per_second: f64) -> Pacer {
    let mut pacer = Pacer::new(generations_per_second);
    pacer.tick();
    pacer
}

/// A stage with the board at `target`.
async fn rebuild(
    sessions: &Sessions,
    head: &Head,
    target: Position,
    status: &watch::Sender<Status>,
) -> Result<Owned<Stage>> {
    // What was stored must open whatever the limit is now. The limit applies to growth.
    let (resources, limit) = (&sessions.resources, sessions.limits.max_session_bytes);
    let account =
        resources.budget.account(resources.max_board_bytes.max(4 * limit), "--max-session-bytes");
    let mut replay = Replay::begin(sessions, head, target, account.clone()).await?;
    replay.seek(sessions, target).await?;
    account.set_limit(3 * limit);
    let load = Load::of(replay.tape.board.words().saturating_mul(16));
    replay
        .tape
        .work(&resources.cores, load, move |tape, host| tape.board.tidy(limit, host))
        .await?;
    account.set_limit(limit);
    let board = replay.tape.into_inner().board;
    Ok(Owned::new(Stage::new(board, target.revision, status.clone(), resources.board_account())))
}

impl Owner {
    pub async fn recover(
        sessions: Arc<Sessions>,
        claim: Claim,
        head: &[u8],
        status: watch::Sender<Status>,
    ) -> Result<Self> {
        let mut head: Head = Key::Head { uid: &claim.uid }.open(head)?;
        let horizon = Position { generation: head.horizon, ..head.status.position };
        let started = Instant::now();
        let mut stage = rebuild(&sessions, &head, horizon, &status).await;
        if stage.as_ref().is_err_and(|error| error.reason() == Reason::Overflow) {
            // The last owner met the same wall, so it showed nothing beyond it.
            let last = last_good(&sessions, &head, &status).await?;
            stage = rebuild(&sessions, &head, last, &status).await;
        }
        let stage = stage?;
        (head.status.position, head.status.population) =
            (stage.position(), stage.board.population());
        status.send_replace(head.status.clone());
        let (pacer, clock) = (start_clock(head.status.generations_per_second), Instant::now());
        let renewal = (stage.board.generation(), sessions.next_renewal());
        Ok(Self {
            sessions,
            claim,
            head,
            status,
            stage,
            pacer,
            lead: FIRST_LEAD,
            renewal,
            clock,
            work: started.elapsed(),
        })
    }

    pub async fn serve(&mut self, inbox: &mut mpsc::Receiver<Command>) -> Result<Exit> {
        let shutdown = self.sessions.shutdown.clone();
        loop {
            let (paused, now) = (self.head.status.paused, Instant::now());
            let due = if paused {
                Some(now + IDLE_TIME)
            } else {
                self.pacer.wait().map(|due| due.min(self.renewal.1))
            };
            let alarm = async {
                match due {
                    Some(due) => sleep_until(due.into()).await,
                    None => tokio::task::yield_now().await,
                }
            };
            tokio::select! {
                Some(command) = inbox.recv() => {
                    if let Some(exit) = self.obey(command).await? {
                        return Ok(exit);
                    }
                    // A flood of calls must not stop the clock.
                    if !self.head.status.paused && self.pacer.wait().is_none() {
                        self.run().await?;
                    }
                }
                () = alarm => match paused {
                    true if self.status.receiver_count() == 0 => return Ok(Exit::Idle),
                    true => {}
                    false => self.run().await?,
                },
                () = shutdown.cancelled() => {
                    if !paused {
                        // With the horizon pulled back, the next owner skips nothing.
                        self.lead = 0;
                        self.save(self.present(), None, None).await?;
                    }
                    return Err(Error::shutting_down());
                }
            }
        }
    }

    /// After a change that may slow the board. A horizon set by its old speed could take
    /// a successor hours to reach.
    pub(super) fn forget_speed(&mut self) {
        (self.lead, self.renewal.0) = (FIRST_LEAD, self.stage.board.generation());
    }

    /// The status that has been shown.
    pub(super) fn present(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Renews the horizon if it is time, and runs the generations that are due.
    async fn run(&mut self) -> Result<()> {
        let generation = self.stage.board.generation();
        let (is_time, is_blocked) =
            (Instant::now() >= self.renewal.1, generation >= self.head.horizon);
        if is_time {
            self.lead = (generation - self.renewal.0).saturating_mul(3).max(FIRST_LEAD);
            self.renewal = (generation, self.sessions.next_renewal());
        } else if is_blocked {
            self.lead = self.lead.saturating_mul(3);
        }
        if is_blocked || (is_time && generation != self.head.status.position.generation) {
            self.save(self.present(), None, None).await?;
        }
        if self.pacer.wait().is_some() {
            return Ok(());
        }

        let (pacer, horizon, load) = (self.pacer, self.head.horizon, self.stage.load(1));
        match self
            .change_board(load, move |stage, host| stage.run(pacer, horizon, load, host))
            .await
        {
            Ok(pacer) => {
                metrics::counter!("lifestream_generations_total")
                    .increment(self.stage.board.generation() - generation);
                self.pacer = pacer;
                Ok(())
            }
            Err(error) => {
                tracing::warn!(session = self.claim.id, cause = ?error.to_string(), "pausing a session");
                self.rewind().await?;
                let status =
                    Status { paused: true, fault: Some(Fault::of(&error)), ..self.present() };
                self.save(status, None, None).await.map(drop)
            }
        }
    }

    /// If this fails, the stage is lost, and [`Self::rewind`] must follow.
    pub(super) async fn change_board<T: Send + 'static>(
        &mut self,
        load: Load,
        change: impl FnOnce(&mut Stage, &dyn Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let timed = |stage: &mut Stage, host: &dyn Host| {
            let started = Instant::now();
            Ok((change(stage, host)?, started.elapsed()))
        };
        let (result, time) = self.stage.work(&self.sessions.resources.cores, load, timed).await?;
        self.work += time;
        Ok(result)
    }

    /// Rebuilds the board as it was last shown. Watchers find their feeds closed, and rejoin.
    pub(super) async fn rewind(&mut self) -> Result<()> {
        let shown = self.status.borrow().position;
        self.stage = rebuild(&self.sessions, &self.head, shown, &self.status).await?;
        Ok(())
    }

    /// Makes `status` and the stage's board durable, with the event that led to them from
    /// what was last shown, and only then shows them.
    pub(super) async fn save(
        &mut self,
        mut status: Status,
        event: Option<Event>,
        ticket: Option<Ticket>,
    ) -> Result<Status> {
        let (sessions, before, moved) = (self.sessions.clone(), self.present(), event.is_some());
        let (max_bytes, cores) = (sessions.limits.max_history_bytes, &sessions.resources.cores);
        let position = self.stage.position();
        (status.position, status.population) = (position, self.stage.board.population());
        let lead = if status.paused {
            0
        } else {
            self.lead.min(status.generations_per_second.ceil() as u64)
        };

        let head = &mut self.head;
        let ran = std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        head.running_milliseconds += if before.paused { 0 } else { ran.as_millis() as u64 };
        // One past the last generation, so that the step that overflows is tried, and says so.
        head.horizon = position.generation.saturating_add(lead).min(MAX_GENERATION + 1);
        head.status = status;
        let mut entries: Vec<_> =
            event.map(|event| head.append(before.position, event)).into_iter().collect();
        if head.needs_checkpoint(self.work, max_bytes) {
            let load = Load::of(self.stage.board.words().saturating_mul(64));
            let save = |stage: &mut Stage, host: &dyn Host| {
                Ok(cells::save(&stage.board, &stage.scratch.sibling(), host))
            };
            // Without memory for a checkpoint the log is still whole, only longer.
            if let Ok(saved) = self.stage.work(cores, load, save).await? {
                entries.push(head.append(position, Event::Checkpoint(saved)));
                self.work = Duration::ZERO;
            }
        }
        let keep_from = head.prune(max_bytes).unwrap_or(0);
        if !sessions
            .journal
            .write(Write { entries, keep_from, ..head.to_write(self.claim.clone(), ticket) })
            .await?
        {
            return Err(failing_over());
        }

        let status = self.head.status.clone();
        self.status.send_replace(status.clone());
        if moved {
            let show = |stage: &mut Stage, host: &dyn Host| {
                stage.show(host);
                Ok(())
            };
            let load = self.stage.load(0);
            self.stage.work(cores, load, show).await?;
        }
        if status.is_news_since(&before) {
            self.stage.tell(&status);
        }
        Ok(status)
    }
}

impl Head {
    /// A write of the head alone, with a receipt for `ticket`.
    pub(super) fn to_write(&self, claim: Claim, ticket: Option<Ticket>) -> Write {
        let uid = &self.status.uid;
        let receipt = ticket.map(|Ticket { request_id, digest }| {
            let sealed = Key::Receipt { uid, request_id: &request_id }
                .seal(&Receipt { digest, reply: self.status.clone() });
            (request_id, sealed)
        });
        let head = Key::Head { uid }.seal(self);
        Write {
            claim,
            head,
            running: !self.status.paused,
            entries: Vec::new(),
            receipt,
            keep_from: 0,
        }
    }
}

/// The last position before the board leaves the plane or the generations run out.
async fn last_good(
    sessions: &Sessions,
    head: &Head,
    status: &watch::Sender<Status>,
) -> Result<Position> {
    let mut stage = rebuild(sessions, head, head.status.position, status).await?;
    let horizon = head.horizon;
    let probe = move |stage: &mut Stage, host: &dyn Host| loop {
        let good = stage.position();
        match (good.generation < horizon).then(|| stage.board.step(host)) {
            Some(Ok(())) => {}
            Some(Err(error)) if error.reason() != Reason::Overflow => return Err(error),
            _ => return Ok(good),
        }
    };
    stage.work(&sessions.resources.cores, Load::Heavy, probe).await
}
