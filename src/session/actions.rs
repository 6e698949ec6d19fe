//! How a session's task carries out each action.

use std::sync::Arc;
use std::time::Duration;

use super::command::{Action, Change, Command, Reply, Seat, Ticket, failing_over};
use super::owner::{Exit, Owner, start_clock};
use super::record::{Event, Head, Status};
use super::stage::Stage;
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::host::Host;
use crate::pattern::Kind;
use crate::resources::Load;
use crate::view::ViewSpec;

/// How long work goes on for a caller that has left. Brief work is cheaper to finish than to undo.
const GRACE: Duration = Duration::from_millis(30);

enum Failure {
    /// The caller's request was no good. The session is as it was.
    Refused(Error),
    /// The same, but the board must be rebuilt.
    Spoiled(Error),
    /// The task must end.
    Fatal(Error),
}

use Failure::{Fatal, Refused, Spoiled};

impl Owner {
    pub(super) async fn obey(&mut self, mut command: Command) -> Result<Option<Exit>> {
        if command.reply.is_closed() {
            return Ok(None);
        }
        let outcome = match command.check_uid(&self.claim.id, &self.claim.uid) {
            Ok(()) => self.perform(&mut command).await,
            Err(error) => Err(Refused(error)),
        };
        let is_deletion = matches!(command.action, Action::Delete);
        match outcome {
            Ok(reply) => {
                command.answer(Ok(reply));
                return Ok(is_deletion.then_some(Exit::Deleted));
            }
            Err(Refused(error)) => command.answer(Err(error.into())),
            Err(Spoiled(error)) => {
                command.answer(Err(error.into()));
                self.rewind().await?;
            }
            Err(Fatal(error)) => {
                command.answer(Err(error.clone().into()));
                return Err(error);
            }
        }
        Ok(None)
    }

    async fn perform(&mut self, command: &mut Command) -> Result<Reply, Failure> {
        if let Action::Step { ticket: Some(ticket), .. } | Action::Edit { ticket: Some(ticket), .. } =
            &command.action
            && let Some(status) =
                self.sessions.first_reply(&self.claim.uid, ticket).await.map_err(Refused)?
        {
            return Ok(Reply { status, ..Reply::default() });
        }
        let status = match command.action.clone() {
            Action::Look(None) => {
                return Ok(Reply { status: self.present(), seat: Some(self.seat()), frame: None });
            }
            Action::Look(Some(view)) => return self.look(view, false).await,
            Action::Join(view) => return self.look(view, true).await,
            Action::Update { paused, generations_per_second } => {
                self.update(paused, generations_per_second).await?
            }
            Action::Step { generations, ticket } => self.step(generations, ticket, command).await?,
            Action::Edit { change, ticket } => self.edit(change, ticket).await?,
            Action::Delete => match self.sessions.store.delete(&self.claim).await.map_err(Fatal)? {
                true => self.present(),
                false => return Err(Fatal(failing_over())),
            },
        };
        Ok(Reply { status, ..Reply::default() })
    }

    fn seat(&self) -> Box<Seat> {
        let head = Head { status: self.present(), ..self.head.clone() };
        Seat { head, changes: self.status.subscribe(), feed: None }.into()
    }

    /// Work that may be long is given up when its caller leaves, or the server stops.
    async fn for_caller<T: Send + 'static>(
        &mut self,
        command: &mut Command,
        load: Load,
        work: impl FnOnce(&mut Stage, &dyn Host) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let shutdown = self.sessions.shutdown.clone();
        tokio::select! {
            biased;
            outcome = self.change_board(load, work) => outcome.map_err(Spoiled),
            () = shutdown.cancelled() => Err(Fatal(Error::shutting_down())),
            () = async {
                command.reply.closed().await;
                tokio::time::sleep(GRACE).await;
            } => Err(Spoiled(Reason::Cancelled.because("the caller has left"))),
        }
    }

    async fn look(&mut self, view: ViewSpec, joins: bool) -> Result<Reply, Failure> {
        let view = view.resolve(Kind::Other, self.head.status.shape()).map_err(Refused)?;
        let look = move |stage: &mut Stage, host: &dyn Host| {
            Ok(match joins {
                true => stage.join(view, host).map(|(reel, feed)| (reel, Some(feed))),
                false => stage.still(view, host).map(|reel| (reel, None)),
            })
        };
        let load = self.stage.still_load(view);
        let looked = self.stage.work(&self.sessions.resources.cores, load, look).await;
        let (reel, feed) = looked.map_err(Spoiled)?.map_err(Refused)?;
        let seat = feed.map(|feed| Seat { feed: Some(feed), ..*self.seat() }.into());
        Ok(Reply { status: self.present(), frame: Some((view, reel)), seat })
    }

    async fn update(
        &mut self,
        paused: Option<bool>,
        speed: Option<f64>,
    ) -> Result<Status, Failure> {
        let before = self.present();
        let mut status = before.clone();
        status.paused = paused.unwrap_or(before.paused);
        status.generations_per_second = speed.unwrap_or(before.generations_per_second);
        status.fault.take_if(|_| !status.paused);
        if !status.is_news_since(&before) {
            return Ok(before);
        }
        self.pacer = start_clock(status.generations_per_second);
        self.forget_speed();
        self.save(status, None, None).await.map_err(Fatal)
    }

    async fn step(
        &mut self,
        generations: u64,
        ticket: Option<Ticket>,
        command: &mut Command,
    ) -> Result<Status, Failure> {
        if !self.head.status.paused {
            return Err(Refused(
                Reason::SessionRunning
                    .because("only a paused session can be stepped; pause it first"),
            ));
        }
        self.stage
            .board
            .generation_after(generations)
            .map_err(|error| Refused(error.in_field("generations")))?;
        let load = Load::of(self.stage.board.stepping_cost(generations));
        let advance = move |stage: &mut Stage, host: &dyn Host| match generations {
            1 => stage.board.step(host),
            _ => stage.board.advance(generations, host),
        };
        self.for_caller(command, load, advance).await?;
        metrics::counter!("lifestream_generations_total").increment(generations);
        self.save(self.present(), (generations > 0).then_some(Event::Jump(generations)), ticket)
            .await
            .map_err(Fatal)
    }

    async fn edit(
        &mut self,
        change: Arc<Change>,
        ticket: Option<Ticket>,
    ) -> Result<Status, Failure> {
        let now = self.stage.position();
        for (field, expected, actual) in [
            ("expected_generation", change.expected_generation, now.generation),
            ("expected_revision", change.expected_revision, now.revision),
        ] {
            if let Some(expected) = expected.filter(|&expected| expected != actual) {
                let message =
                    format!("the session is at {actual}, not {expected}; look again, and retry");
                return Err(Refused(Reason::SessionChanged.because(message).in_field(field)));
            }
        }
        for &(field, reach) in &change.reach {
            let on_board = Board::check_on_board(self.head.status.shape(), Some(reach));
            on_board.map_err(|error| Refused(error.in_field(field)))?;
        }

        let (load, event) =
            (Load::of(change.cost.saturating_add(self.stage.board.words())), change.edit.clone());
        let apply = move |stage: &mut Stage, host: &dyn Host| {
            stage.revision += 1;
            change.edit.apply(&mut stage.board, &stage.scratch.sibling(), host)
        };
        self.change_board(load, apply).await.map_err(Spoiled)?;
        self.forget_speed();
        self.save(self.present(), Some(Event::Edit(event)), ticket).await.map_err(Fatal)
    }
}
