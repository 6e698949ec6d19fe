//! The task that holds a session's board.
//!
//! Two rules keep its history from forking. No generation is shown beyond the durable
//! *horizon*, and whoever takes the session over advances to the horizon first. And a
//! change is durable, under this task's claim, before anyone sees it. When a write fails
//! or its fate is unknown, the task ends, and the next call loads what the store has.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::command::Command;
use super::live::Live;
use super::settling::Settling;
use crate::edit::Edit;
use crate::error::{Error, Result};
use crate::saved;
use crate::session::backend::{Backend, RequestKey};
use crate::session::history::{Cadence, Head, Horizon, rebuild, recover};
use crate::session::state::{Event, Fault, Status, WhenSettled, failing_over};
use crate::session::store::{Claim, Write};
use crate::simulation::{Pause, Simulation};
use crate::work::{TaskState, Turn, UNKNOWN_COST, Work};

/// How long a paused session that nobody uses stays in memory.
const IDLE_TIME: Duration = Duration::from_secs(60);

/// How many generations ahead the horizon is set while a session's real speed is not known.
const FIRST_LEAD: u64 = 32;

/// How long a session waits before it asks again for memory that others hold.
const SHORTAGE_WAIT: Duration = Duration::from_millis(100);

pub struct SessionTask {
    pub(super) backend: Arc<Backend>,
    pub(super) work: Work,
    pub(super) claim: Claim,
    /// The head as last stored. The position in `self.status` may be newer.
    pub(super) head: Head,
    pub status: watch::Sender<Status>,
    /// Ends the watches of those who may not see a private session.
    pub(super) made_private: CancellationToken,
    /// Its `busy` time is counted from the last checkpoint.
    pub(super) simulation: TaskState<Simulation<Live>>,
    /// Caps how far ahead the horizon is set, from the session's measured speed.
    lead: u64,
    /// The generation at the last scheduled renewal of the horizon, and the time of the next.
    renewal: (u64, Instant),
    /// When `head.running_milliseconds` was last updated.
    clock: Instant,
}

impl SessionTask {
    pub async fn load(backend: Arc<Backend>, claim: Claim, mut head: Head) -> Result<Self> {
        let work = backend.session_work(&head.status);
        let started = Instant::now();
        let board = recover(&backend, &work, &head).await?;
        (head.status.position.generation, head.status.population) =
            (board.generation(), board.population());
        let renewal = (board.generation(), backend.next_renewal(Cadence::USUAL.interval));
        let status = watch::Sender::new(head.status.clone());
        let revision = head.status.position.revision;
        let mut simulation = TaskState::new(Simulation::live(board, revision, status.clone()));
        simulation.busy = started.elapsed();
        let (lead, clock, made_private) = (FIRST_LEAD, Instant::now(), CancellationToken::new());
        Ok(Self {
            backend,
            work,
            claim,
            head,
            status,
            made_private,
            simulation,
            lead,
            renewal,
            clock,
        })
    }

    /// Runs until the session is idle.
    pub async fn serve(&mut self, inbox: &mut mpsc::Receiver<Command>) -> Result<()> {
        let shutdown = self.backend.shutdown.clone();
        loop {
            let paused = self.head.status.settings.paused;
            let due = match paused {
                true => Some(Instant::now() + IDLE_TIME),
                false => self.next_step_time().map(|due| due.min(self.renewal.1)),
            };
            let alarm = async {
                match due {
                    Some(due) => sleep_until(due.into()).await,
                    None => tokio::task::yield_now().await,
                }
            };
            tokio::select! {
                Some(command) = inbox.recv() => {
                    self.handle_command(command).await?;
                    // A flood of calls must not starve the simulation.
                    if !self.head.status.settings.paused && self.next_step_time().is_none() {
                        self.run().await?;
                    }
                }
                () = alarm => match paused {
                    true if self.status.receiver_count() == 0 => return Ok(()),
                    true => {}
                    false => self.run().await?,
                },
                () = shutdown.cancelled() => {
                    if !paused {
                        self.save(self.present(), None, None).await?;
                    }
                    return Err(Error::shutting_down());
                }
            }
        }
    }

    /// None if a step is due now.
    fn next_step_time(&self) -> Option<Instant> {
        self.simulation.script.pacer.wait()
    }

    /// Call it after a change that may slow the board, or unsettle it. A horizon set by the old
    /// speed could take the next owner hours to reach.
    pub(super) fn reset_lead_and_settling(&mut self) {
        self.simulation.script.settling = None;
        (self.lead, self.renewal.0) = (FIRST_LEAD, self.simulation.board.generation());
    }

    /// The status that clients currently see.
    pub(super) fn present(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Renews the horizon if it is time, and runs the generations that are due.
    async fn run(&mut self) -> Result<()> {
        let generation = self.simulation.board.generation();
        let (is_time, is_due) = (Instant::now() >= self.renewal.1, self.next_step_time().is_none());
        let is_blocked =
            is_due && !self.simulation.script.horizon.allows_step(&self.simulation.board);
        if is_time {
            self.lead = (generation - self.renewal.0).saturating_mul(3).max(FIRST_LEAD);
            self.renewal = (generation, self.backend.next_renewal(Cadence::USUAL.interval));
        } else if is_blocked && generation >= self.head.horizon.generation {
            self.lead = self.lead.saturating_mul(3);
        }
        let has_run = generation != self.head.status.position.generation;
        if is_blocked || (is_time && has_run) {
            self.save(self.present(), None, None).await?;
        }
        if !is_due {
            return Ok(());
        }
        if self.head.status.settings.when_settled != WhenSettled::Continue {
            let search = || Settling::new(self.backend.resources.board_account(&self.work));
            self.simulation.script.settling.get_or_insert_with(search);
        }
        self.work.mark_begun();
        let busy_before = self.simulation.busy;
        let outcome = self.simulation.take_turn(&self.work).await;
        let shown = self.status.borrow().position.generation;
        metrics::counter!("lifestream_generations_total").increment(shown - generation);
        match outcome {
            Ok(Pause::OutOfMemory(shortage)) if shortage.is_temporary() => {
                self.simulation.script.pacer.postpone(SHORTAGE_WAIT);
                Ok(())
            }
            Ok(Pause::OutOfMemory(shortage)) => self.pause(Some(shortage.into())).await,
            Ok(_) => self.act_if_settled(self.simulation.busy - busy_before).await,
            Err(error) => self.recover_from(error).await,
        }
    }

    /// `time` is what the last turn took.
    async fn act_if_settled(&mut self, time: Duration) -> Result<()> {
        let Some(settling) = &mut self.simulation.script.settling else { return Ok(()) };
        settling.add_computing_time(time);
        if !settling.has_settled {
            return Ok(());
        }
        let reseeds = self.head.status.settings.when_settled == WhenSettled::Reseed;
        let Some(size) = self.head.status.shape.size().filter(|_| reseeds) else {
            self.reset_lead_and_settling();
            return self.pause(None).await;
        };
        // A reseed uses up a tick, so that soups which die at once cannot make a busy loop.
        self.simulation.script.pacer.tick();
        match self.apply(Edit::reseed(size, self.head.status.soup_density)).await {
            Ok(event) => self.save(self.present(), Some(event), None).await.map(drop),
            Err(error) => self.recover_from(error).await,
        }
    }

    /// Rebuilds the board after a failed step or reseed, and then retries later or pauses.
    async fn recover_from(&mut self, error: Error) -> Result<()> {
        self.rewind().await?;
        if error.is_temporary() {
            self.simulation.script.pacer.postpone(SHORTAGE_WAIT);
            return Ok(());
        }
        self.pause(Some(error)).await
    }

    async fn pause(&mut self, error: Option<Error>) -> Result<()> {
        if let Some(error) = &error {
            tracing::warn!(cause = ?error.to_string(), "pausing a session");
        }
        let mut status = Status { fault: error.as_ref().map(Fault::of), ..self.present() };
        status.settings.paused = true;
        self.save(status, None, None).await.map(drop)
    }

    /// After a computation has failed, and so lost the board: rebuilds it as it was last shown.
    /// Watchers find their feeds closed, and subscribe again.
    pub(super) async fn rewind(&mut self) -> Result<()> {
        let shown = self.status.borrow().position;
        let rebuilding = async {
            loop {
                match rebuild(&self.backend, &self.work, &self.head, shown).await {
                    Err(error) if error.is_temporary() => sleep(SHORTAGE_WAIT).await,
                    outcome => return outcome,
                }
            }
        };
        let board = self.backend.shutdown.run_until_cancelled(rebuilding).await;
        let board = board.ok_or_else(Error::shutting_down)??;
        let busy = self.simulation.busy;
        self.simulation =
            TaskState::new(Simulation::live(board, shown.revision, self.status.clone()));
        self.simulation.busy = busy;
        Ok(())
    }

    /// Returns how many generations the next horizon allows, and schedules its renewal.
    fn plan_horizon(&mut self) -> u64 {
        let Simulation { board, script } = &*self.simulation;
        let many = script.pacer.events_within(Cadence::INFREQUENT.lead);
        // A shared store needs frequent writes: other replicas list the session from its head, and
        // take over from its horizon.
        let (cadence, steps) =
            match !self.backend.store.is_shared() && Cadence::is_cheap(board, many) {
                true => (Cadence::INFREQUENT, many),
                false => {
                    (Cadence::USUAL, script.pacer.events_within(Cadence::USUAL.lead).min(self.lead))
                }
            };
        self.renewal.1 = self.backend.next_renewal(cadence.interval);
        steps
    }

    /// Makes `status` and the board durable, with the event that led to them from what was last
    /// shown, and only then shows them.
    pub(super) async fn save(
        &mut self,
        mut status: Status,
        event: Option<Event>,
        request_key: Option<RequestKey>,
    ) -> Result<Status> {
        let (before, position) = (self.present(), self.simulation.position());
        let max_bytes = self.backend.limits.max_history_bytes;
        (status.position, status.population) = (position, self.simulation.board.population());
        // Before a clean stop the horizon is pulled back, so that the next owner skips nothing.
        let is_stopping = status.settings.paused || self.backend.shutdown.is_cancelled();
        let lead = if is_stopping { 0 } else { self.plan_horizon() };

        let head = &mut self.head;
        let ran = std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        head.running_milliseconds +=
            if before.settings.paused { 0 } else { ran.as_millis() as u64 };
        head.horizon = Horizon::ahead_of(&self.simulation.board, lead);
        head.status = status;
        let mut entries: Vec<_> =
            event.map(|event| head.append(before.position, event)).into_iter().collect();
        if head.needs_checkpoint(self.simulation.busy, max_bytes) {
            let scratch = self.backend.resources.board_account(&self.work);
            let save = move |simulation: &mut Simulation<Live>, turn: &Turn| {
                Ok(saved::save(&simulation.board, &scratch, turn))
            };
            // Skipping a checkpoint for lack of memory is safe: replay only takes longer.
            if let Ok(cells) = self.simulation.compute(&self.work, UNKNOWN_COST, save).await? {
                entries.push(head.append(position, Event::Checkpoint(cells)));
                self.simulation.busy = Duration::ZERO;
            }
        }
        let keep_from = head.prune(max_bytes).unwrap_or(0);
        if let Some(request_key) = &request_key {
            self.backend.receipts.add(request_key);
        }
        let write = Write { entries, keep_from, ..head.to_write(self.claim.clone(), request_key) };
        if !self.backend.journal.write(write, self.work.caller.id.clone()).await? {
            return Err(failing_over());
        }

        let status = self.head.status.clone();
        self.status.send_replace(status.clone());
        if position != before.position {
            // An empty horizon allows no step, so this turn only sends the changed board, from
            // `Live::end_turn`.
            self.simulation.script.horizon = Horizon::default();
            self.simulation.take_turn(&self.work).await?;
        }
        self.simulation.script.horizon = self.head.horizon;
        if status.settings_or_fault_differ(&before) {
            self.simulation.script.feeds.send_status(&status);
        }
        Ok(status)
    }
}
