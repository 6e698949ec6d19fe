//! How a session's task carries out each action.

use std::sync::Arc;
use std::time::Duration;

use super::Status;
use super::command::{Action, Command, FirstFrame, Interest, Reply, Subscription, Ticket, Update};
use super::edit::Change;
use super::history::Head;
use super::live::{Live, start_clock};
use super::picture::Picture;
use super::record::Event;
use super::task::{Exit, SessionTask};
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::pattern::Kind;
use crate::simulation::Simulation;
use crate::view::{View, ViewSpec};
use crate::work::{Account, Alone, Turn};

/// How long work goes on for a caller that has left. Brief work is cheaper to finish than to undo.
const GRACE: Duration = Duration::from_millis(30);

enum ActionError {
    /// The session is as it was.
    Refused(Error),
    /// The same, but the board must be rebuilt.
    Spoiled(Error),
    /// The task must end.
    Fatal(Error),
}

use ActionError::{Fatal, Refused, Spoiled};

type Outcome<T> = Result<T, ActionError>;

impl SessionTask {
    pub(super) async fn handle_command(&mut self, command: Command) -> Result<Option<Exit>> {
        if command.is_abandoned() {
            return Ok(None);
        }
        if let Err(error) = command.check_uid(&self.claim.id, &self.claim.uid) {
            command.decline(Some(error.into()));
            return Ok(None);
        }
        match command.action {
            Action::Describe(reply) => reply.send(Ok(self.present())),
            Action::Track(reply) => reply.send(Ok((self.present_head(), self.status.subscribe()))),
            Action::Look(view, account, reply) => {
                let outcome = self.look(view, account).await;
                self.answer(reply, outcome).await?;
            }
            Action::Subscribe(interest, reply) => {
                let outcome = self.subscribe(interest).await;
                self.answer(reply, outcome).await?;
            }
            Action::Update(update, reply) => {
                let outcome = self.update(update).await;
                self.answer(reply, outcome).await?;
            }
            Action::Step { generations, ticket, mut reply } => {
                let outcome = self.step(generations, ticket, &mut reply).await;
                self.answer(reply, outcome).await?;
            }
            Action::Edit { change, ticket, reply } => {
                let outcome = self.edit(change, ticket).await;
                self.answer(reply, outcome).await?;
            }
            Action::Delete(reply) => {
                let outcome = self.sessions.delete(&self.claim).await;
                self.answer(reply, outcome.map_err(Fatal)).await?;
                return Ok(Some(Exit::Deleted));
            }
        }
        Ok(None)
    }

    /// Replies, and then repairs whatever a failure has broken.
    async fn answer<T>(&mut self, reply: Reply<T>, outcome: Outcome<T>) -> Result<()> {
        match outcome {
            Ok(value) => reply.send(Ok(value)),
            Err(Refused(error)) => reply.send(Err(error)),
            Err(Spoiled(error)) => {
                reply.send(Err(error));
                self.rewind().await?;
            }
            Err(Fatal(error)) => {
                reply.send(Err(error.clone()));
                return Err(error);
            }
        }
        Ok(())
    }

    fn present_head(&self) -> Head {
        let mut head = self.head.clone();
        head.status = self.present();
        head
    }

    async fn picture(&mut self, view: View, account: Account) -> Outcome<Picture> {
        if let Some(picture) = self.simulation.shared_picture(view) {
            return Ok(picture);
        }
        if self.simulation.board.is_small() {
            return self.simulation.new_picture(&account, &Alone).map_err(Refused);
        }
        let copy = move |simulation: &mut Simulation<Live>, turn: &Turn| {
            Ok(simulation.new_picture(&account, turn))
        };
        self.simulation.compute(&self.work, copy).await.map_err(Spoiled)?.map_err(Refused)
    }

    async fn look(&mut self, view: ViewSpec, account: Account) -> Outcome<(Status, View, Picture)> {
        let view = view.resolve(Kind::Other, self.head.status.shape).map_err(Refused)?;
        Ok((self.present(), view, self.picture(view, account).await?))
    }

    async fn subscribe(&mut self, interest: Interest) -> Outcome<Subscription> {
        let Interest { view, account, first_frame, may_start_feed } = interest;
        let feeds = &mut self.simulation.script.feeds;
        let mut feed = feeds.subscribe(view);
        if feed.is_none() && may_start_feed && feeds.can_afford_another() {
            let account = account.clone();
            let start = move |simulation: &mut Simulation<Live>, turn: &Turn| {
                let Simulation { board, script } = simulation;
                let started = script.feeds.start(view, account, (board, script.revision), turn);
                Ok(started.map(|(frame, feed)| {
                    simulation.cache().offer(view, &frame.into());
                    feed
                }))
            };
            feed = self.simulation.compute(&self.work, start).await.map_err(Spoiled)?;
            self.simulation.expect_long_slice();
        }
        let picture = match first_frame {
            FirstFrame::Never => None,
            FirstFrame::IfAt(position) if position != self.simulation.position() => None,
            _ => Some(self.picture(view, account).await?),
        };
        Ok(Subscription { head: self.present_head(), picture, feed })
    }

    async fn update(&mut self, update: Update) -> Outcome<Status> {
        let before = self.present();
        let mut status = before.clone();
        status.paused = update.paused.unwrap_or(before.paused);
        status.generations_per_second =
            update.generations_per_second.unwrap_or(before.generations_per_second);
        status.fault.take_if(|_| !status.paused);
        if !status.is_news_since(&before) {
            return Ok(before);
        }
        self.simulation.script.pacer = start_clock(status.generations_per_second);
        self.forget_speed();
        self.save(status, None, None).await.map_err(Fatal)
    }

    /// What this request was told before, if it is a repeat.
    async fn first_reply(&self, ticket: Option<&Ticket>) -> Outcome<Option<Status>> {
        self.sessions.first_reply(&self.claim.uid, ticket).await.map_err(Refused)
    }

    async fn step(
        &mut self,
        generations: u64,
        ticket: Option<Ticket>,
        reply: &mut Reply<Status>,
    ) -> Outcome<Status> {
        if let Some(status) = self.first_reply(ticket.as_ref()).await? {
            return Ok(status);
        }
        if !self.head.status.paused {
            let message = "only a paused session can be stepped; pause it first";
            return Err(Refused(Reason::SessionRunning.because(message)));
        }
        let in_range = self.simulation.board.generation_after(generations);
        in_range.map_err(|error| Refused(error.in_field("generations")))?;
        let advance = move |simulation: &mut Simulation<Live>, turn: &Turn| match generations {
            1 => Ok(simulation.board.step(turn)?),
            _ => simulation.board.advance(generations, turn),
        };
        // It may be long, so it is given up when its caller leaves or the server stops.
        let caller_left = async {
            reply.abandoned().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            outcome = self.simulation.compute(&self.work, advance) => outcome.map_err(Spoiled)?,
            () = self.sessions.shutdown.cancelled() => return Err(Fatal(Error::shutting_down())),
            () = caller_left => return Err(Spoiled(Reason::Cancelled.because("the caller has left"))),
        }
        metrics::counter!("lifestream_generations_total").increment(generations);
        let event = (generations > 0).then_some(Event::Jump(generations));
        self.save(self.present(), event, ticket).await.map_err(Fatal)
    }

    async fn edit(&mut self, change: Arc<Change>, ticket: Option<Ticket>) -> Outcome<Status> {
        if let Some(status) = self.first_reply(ticket.as_ref()).await? {
            return Ok(status);
        }
        let now = self.simulation.position();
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
            let on_board = Board::check_on_board(self.head.status.shape, Some(reach));
            on_board.map_err(|error| Refused(error.in_field(field)))?;
        }

        let (event, scratch) =
            (Event::Edit(change.edit.clone()), self.sessions.resources.board_account(&self.work));
        let apply = move |simulation: &mut Simulation<Live>, turn: &Turn| {
            simulation.script.revision += 1;
            change.edit.apply(&mut simulation.board, &scratch, turn)
        };
        self.simulation.compute(&self.work, apply).await.map_err(Spoiled)?;
        self.forget_speed();
        self.save(self.present(), Some(event), ticket).await.map_err(Fatal)
    }
}
