//! How a session's task carries out each action.

use std::num::Saturating;
use std::sync::Arc;
use std::time::Duration;

use super::command::Change;
use super::command::{Action, Command, FirstFrame, Reply, Subscription, Tracking, WatchRequest};
use super::live::Live;
use super::picture::Picture;
use super::run::SessionTask;
use crate::edit::Edit;
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::pattern::Kind;
use crate::session::backend::RequestKey;
use crate::session::history::Head;
use crate::session::state::{Event, Sharing, Status, Target, Update};
use crate::simulation::{Pacer, Simulation};
use crate::view::{View, ViewSpec};
use crate::work::{Account, Turn, UNKNOWN_COST};

/// How long a step continues after its caller has left. Brief work is cheaper to finish than undo.
const GRACE: Duration = Duration::from_millis(30);

enum ActionError {
    /// The session is as it was.
    Refused(Error),
    /// The stored session is as it was, but the board in memory must be rebuilt.
    Spoiled(Error),
    /// The task must end.
    Fatal(Error),
}

use ActionError::{Fatal, Refused, Spoiled};

type Outcome<T> = Result<T, ActionError>;

/// Advances with `roomy_bytes` to work in. The board that it ends with must fit in `max_bytes`.
fn jump(
    board: &mut Board,
    generations: u64,
    (max_bytes, roomy_bytes): (u64, u64),
    turn: &Turn,
) -> Result<()> {
    let account = board.setup().account.clone();
    // A stored board may be over a limit that has been lowered since.
    let allowed_bytes = max_bytes.max(account.reserved_bytes());
    account.set_limit(roomy_bytes);
    board.advance(generations, turn)?;
    // As tiles if those fit, and else as a tree.
    for room_for_tiles in [max_bytes, 0] {
        if account.reserved_bytes() > max_bytes {
            board.compact(room_for_tiles, turn)?;
        }
    }
    account.set_limit(max_bytes);
    match account.reserved_bytes() {
        bytes if bytes > allowed_bytes => Err(account.exceeded(bytes).into()),
        _ => Ok(()),
    }
}

impl SessionTask {
    pub async fn handle_command(&mut self, command: Command) -> Result<()> {
        if command.is_abandoned() {
            return Ok(());
        }
        if let Err(error) = command.check(&self.claim.uid, Some(&self.head.status)) {
            command.decline(Some(error.into()));
            return Ok(());
        }
        let Command { target, action } = command;
        match action {
            Action::Describe(reply) => reply.send(Ok(self.present())),
            Action::Track(reply) => reply.send(Ok(Tracking {
                head: self.present_head(),
                changes: self.status.subscribe(),
                made_private: self.made_private.clone(),
            })),
            Action::Look(view, account, reply) => {
                let outcome = self.look(view, account).await;
                self.answer(reply, outcome).await?;
            }
            Action::Subscribe(request, reply) => {
                let outcome = self.subscribe(request).await;
                self.answer(reply, outcome).await?;
            }
            Action::Update(update, reply) => {
                let outcome = self.update(update, &target).await;
                self.answer(reply, outcome).await?;
            }
            Action::Step { generations, request_key, mut reply } => {
                let outcome = self.step(generations, request_key, &target, &mut reply).await;
                self.answer(reply, outcome).await?;
            }
            Action::Edit { change, request_key, reply } => {
                let outcome = self.edit(change, request_key, &target).await;
                self.answer(reply, outcome).await?;
            }
            // Deletions have their own queue, which `registry::ownership::hold` serves.
            Action::Remove(..) => {}
        }
        Ok(())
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
        let cost = Saturating(self.simulation.board.words());
        let copy = move |simulation: &mut Simulation<Live>, turn: &Turn| {
            Ok(simulation.new_picture(&account, turn))
        };
        self.simulation.compute(&self.work, cost, copy).await.map_err(Spoiled)?.map_err(Refused)
    }

    async fn look(&mut self, view: ViewSpec, account: Account) -> Outcome<(Status, View, Picture)> {
        let view = view
            .resolve(Kind::Other, self.head.status.shape, &self.head.status.rule)
            .map_err(Refused)?;
        Ok((self.present(), view, self.picture(view, account).await?))
    }

    async fn subscribe(&mut self, request: WatchRequest) -> Outcome<Subscription> {
        let WatchRequest { view, account, first_frame, may_start_feed } = request;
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
            feed =
                self.simulation.compute(&self.work, UNKNOWN_COST, start).await.map_err(Spoiled)?;
        }
        let picture = match first_frame {
            FirstFrame::Never => None,
            FirstFrame::IfAt(position) if position != self.simulation.position() => None,
            _ => Some(self.picture(view, account).await?),
        };
        Ok(Subscription { head: self.present_head(), picture, feed })
    }

    async fn update(&mut self, update: Update, target: &Target) -> Outcome<Status> {
        if let Some(requester) = &target.requester
            && let Some(speed) = update.generations_per_second
        {
            requester.check_speed(speed).map_err(Refused)?;
        }
        let before = self.present();
        let settings = update.applied_to(before.settings).check(before.shape).map_err(Refused)?;
        let fault = before.fault.clone().filter(|_| settings.paused);
        let status = Status { settings, fault, ..before.clone() };
        if !status.settings_or_fault_differ(&before) {
            return Ok(before);
        }
        self.simulation.script.pacer = Pacer::after_one_interval(settings.generations_per_second);
        self.reset_lead_and_settling();
        let status = self.save(status, None, None).await.map_err(Fatal)?;
        if settings.sharing == Sharing::Private {
            std::mem::take(&mut self.made_private).cancel();
        }
        target.audit(&settings.changes_since(before.settings));
        Ok(status)
    }

    /// The stored reply, if this request is a retry.
    async fn stored_reply(&self, request_key: Option<&RequestKey>) -> Outcome<Option<Status>> {
        self.backend.receipts.stored_reply(&self.claim.uid, request_key).await.map_err(Refused)
    }

    async fn step(
        &mut self,
        generations: u64,
        request_key: Option<RequestKey>,
        target: &Target,
        reply: &mut Reply<Status>,
    ) -> Outcome<Status> {
        if let Some(status) = self.stored_reply(request_key.as_ref()).await? {
            return Ok(status);
        }
        if !self.head.status.settings.paused {
            let message = "only a paused session can be stepped; pause it first";
            return Err(Refused(Reason::SessionRunning.because(message)));
        }
        let in_range = self.simulation.board.generation_after(generations);
        in_range.map_err(|error| Refused(error.in_field("generations")))?;
        let limits = (self.backend.limits.max_session_bytes, self.backend.roomy_bytes());
        let advance = move |simulation: &mut Simulation<Live>, turn: &Turn| match generations {
            1 => Ok(simulation.board.step(turn)?),
            _ => jump(&mut simulation.board, generations, limits, turn),
        };
        // A step may be long, so it is abandoned when its caller leaves or the server stops.
        let caller_left = async {
            reply.abandoned().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            outcome = self.simulation.compute(&self.work, UNKNOWN_COST, advance) => outcome.map_err(Spoiled)?,
            () = self.backend.shutdown.cancelled() => return Err(Fatal(Error::shutting_down())),
            () = caller_left => {
                return Err(Spoiled(Reason::Cancelled.because("the caller has left")));
            }
        }
        metrics::counter!("lifestream_generations_total").increment(generations);
        self.reset_lead_and_settling();
        let event = (generations > 0).then_some(Event::Jump(generations));
        let status = self.save(self.present(), event, request_key).await.map_err(Fatal)?;
        target.audit(&format!("stepped by {generations}"));
        Ok(status)
    }

    async fn edit(
        &mut self,
        change: Arc<Change>,
        request_key: Option<RequestKey>,
        target: &Target,
    ) -> Outcome<Status> {
        if let Some(status) = self.stored_reply(request_key.as_ref()).await? {
            return Ok(status);
        }
        let now = self.simulation.position();
        for (field, expected, actual) in [
            ("expected_generation", change.expected.generation, now.generation),
            ("expected_revision", change.expected.revision, now.revision),
        ] {
            if let Some(expected) = expected.filter(|&expected| expected != actual) {
                let message =
                    format!("the session is at {actual}, not {expected}; look again, and retry");
                return Err(Refused(Reason::SessionChanged.because(message).in_field(field)));
            }
        }
        change.parsed.check_fits(self.simulation.board.setup()).map_err(Refused)?;

        let event = self.apply(change.parsed.edit.clone()).await.map_err(Spoiled)?;
        // Saving also sends watchers the changed board.
        let status = self.save(self.present(), Some(event), request_key).await.map_err(Fatal)?;
        match (change.parsed.edit.clear_all, change.parsed.edit.soup) {
            (true, Some(_)) => target.audit("cleared, and laid a soup"),
            (true, None) => target.audit("cleared"),
            (false, Some(_)) => target.audit("laid a soup"),
            (false, None) => {}
        }
        Ok(status)
    }

    /// Changes the board without showing it, and gives the event to save.
    pub(super) async fn apply(&mut self, edit: Edit) -> Result<Event> {
        let scratch = self.backend.resources.board_account(&self.work);
        let apply = move |simulation: &mut Simulation<Live>, turn: &Turn| {
            simulation.script.revision += 1;
            edit.apply(&mut simulation.board, &scratch, turn).map(|()| Event::Edit(edit))
        };
        let event = self.simulation.compute(&self.work, UNKNOWN_COST, apply).await?;
        self.reset_lead_and_settling();
        Ok(event)
    }
}
