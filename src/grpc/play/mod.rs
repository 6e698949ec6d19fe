//! A `Play` call: applies each command to its [`Play`] script, and between them lets that run.

mod commands;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use prost::Message as _;
use tonic::Status;

use super::input::Input;
use super::stream::Header;
use super::{Call, RequestStream, reply, request};
use crate::edit::{EditSpec, ParsedEdit};
use crate::engine::check_generation;
use crate::error::{Error, Reason, Result};
use crate::pattern::Kind;
use crate::proto::play_request::Command as Request;
use crate::proto::{self, BoardInfo, PlayResponse};
use crate::resources::Resources;
use crate::simulation::outbox::{End, Message, Sender};
use crate::simulation::{Cache, Clock, Goal, Pacer, Pause, Play, Script, Simulation, Timeline};
use crate::view::View;
use crate::work::{Interrupted, Reservation, TaskState, Turn, UNKNOWN_COST, cost_of};
use commands::{Cancellable, Canceller, Command, Commands};

/// Queued commands share an answer, but never more than this many.
const COMMANDS_PER_ANSWER: u32 = 64;

/// What an edit takes in the timeline beside its cells, and in `Start.edits` beside its own fields.
const EDIT_MEMORY_BYTES: u64 = 400;
const EDIT_WIRE_BYTES: u64 = 16;

impl Header for PlayResponse {
    type Response = Self;

    const URGENT: bool = false;

    fn response(
        Message { header, frames, end, generation_reached }: Message<Self, proto::Frame>,
    ) -> Self {
        Self { frames, end: end.map(reply::end), generation_reached, ..header.unwrap_or_default() }
    }

    fn heartbeat_after(last: &Self) -> Self {
        Self { commands_done: last.commands_done, ..Self::default() }
    }

    fn carry_over(heartbeat: &Self, response: &mut Self) {
        response.commands_done = response.commands_done.max(heartbeat.commands_done);
    }
}

pub async fn play(
    resources: Arc<Resources>,
    cache: Option<Arc<Cache>>,
    call: Arc<Call>,
    requests: RequestStream,
    outbox: Sender<PlayResponse>,
) -> Result<()> {
    let (mut commands, reading) = commands::read(call.clone(), requests);
    let playing = async {
        let first = commands.next().await;
        Player::start(resources, cache, call, first, outbox).await?.run(commands).await
    };
    tokio::select! {
        Err(error) = reading => Err(error),
        outcome = Box::pin(playing) => outcome,
    }
}

struct Player {
    resources: Arc<Resources>,
    call: Arc<Call>,
    simulation: TaskState<Simulation<Play<PlayResponse>>>,
    view: View,
    /// What the board came as, for a view that names no encoding.
    kind: Kind,
    info: BoardInfo,
    first_generation: u64,
    generations_per_second: f64,
    /// The size of a `start` that would resume this stream.
    resume_bytes: u64,
    edit_memory: Reservation,
    commands_done: u64,
    /// The header of the answer that is owed, and how many commands share it.
    owed: Option<(PlayResponse, u32)>,
}

impl Player {
    async fn start(
        resources: Arc<Resources>,
        cache: Option<Arc<Cache>>,
        call: Arc<Call>,
        first: Option<Command>,
        outbox: Sender<PlayResponse>,
    ) -> Result<Self> {
        let Some(Command { request: Some(Request::Start(start)), wire_bytes, _memory }) = first
        else {
            return Err(Error::invalid("start", "it must be the first command"));
        };
        let (board, view) = (request::board(start.board)?, request::view(start.view)?);
        let input = Input { resources: resources.clone(), cache, call: call.clone(), board, view };
        let scratch = resources.board_account(&call.work);
        let load = move |turn: &Turn| {
            let mut loaded = input.load(turn)?;
            let mut timeline = Timeline::new(loaded.cache_key.take(), scratch);
            timeline.keep_from(&loaded.board, turn).map(|()| (loaded, timeline))
        };
        let (loaded, timeline) = call.work.run(UNKNOWN_COST, load).await?;
        let first_generation = loaded.board.generation();
        let script = Play {
            timeline,
            camera: resources.camera(loaded.view, &call.work),
            clock: Clock { paused: false, stride: 1, pacer: None, pause_at: None },
            credit: start.credit.map(u64::from),
            goal: Goal::Answer,
            target: first_generation,
            reached: first_generation,
            owes_frame: false,
            header: None,
            outbox,
        };
        let mut player = Self {
            simulation: TaskState::new(Simulation { board: loaded.board, script }),
            view: loaded.view,
            kind: loaded.kind,
            info: BoardInfo { warnings: Vec::new(), ..loaded.info.clone() },
            first_generation,
            generations_per_second: 0.0,
            resume_bytes: wire_bytes,
            edit_memory: call.work.account.empty_reservation(),
            commands_done: 1,
            owed: Some((PlayResponse { info: Some(loaded.info), ..Default::default() }, 1)),
            resources,
            call,
        };
        player.set_clock(start.clock.unwrap_or_default())?;
        // In order of generation, each edit goes at the end of the timeline.
        let mut edits = Vec::from_iter(start.edits.into_iter().enumerate());
        edits.sort_by_key(|(_, edit)| edit.generation);
        for (index, edit) in edits {
            let generation =
                edit.generation.ok_or_else(|| Error::invalid("edits.generation", "it is required"));
            let adding = async {
                let generation = player.check_reachable("edits.generation", generation?.into())?;
                player.add_edit(generation, edit).await
            };
            adding.await.map_err(|error| error.in_item(format!("edits[{index}]")))?;
        }
        Ok(player)
    }

    async fn run(mut self, mut commands: Commands) -> Result<()> {
        self.answer().await?;
        loop {
            if commands.is_empty()
                || self.owed.as_ref().is_some_and(|owed| owed.1 >= COMMANDS_PER_ANSWER)
            {
                self.answer().await?;
            }
            let pause =
                if self.owed.is_none() { self.run_clock(&commands).await? } else { Pause::Yield };
            let wait = match pause {
                Pause::Yield => Some(Duration::ZERO),
                Pause::Until(due) => Some(due.saturating_duration_since(Instant::now())),
                Pause::OutOfMemory(shortage) => return Err(shortage.into()),
                Pause::Done => None,
            };
            let script = &self.simulation.script;
            if commands.have_ended()
                && self.owed.is_none()
                && (wait.is_none() || !script.has_credit())
            {
                script.outbox.end(End::CommandsEnded);
                return Ok(());
            }
            let command = match wait {
                Some(Duration::ZERO) if commands.is_empty() => None,
                Some(wait) if commands.have_ended() => {
                    tokio::time::sleep(wait).await;
                    None
                }
                Some(wait) => tokio::time::timeout(wait, commands.next()).await.ok().flatten(),
                None => commands.next().await,
            };
            if let Some(command) = command {
                self.obey(command, commands.canceller()).await?;
            }
        }
    }

    /// One turn of the step loop, once the client has room. After an error from the loop, which is
    /// the inner one, the board must be brought back with [`Self::go_back`].
    async fn take_turn(&mut self, canceller: Option<Canceller>) -> Result<Result<Pause>> {
        let Simulation { board, script } = &*self.simulation;
        if script.goal != Goal::Reach {
            script.outbox.room(self.resources.stall_timeout).await?;
        }
        let (cost, before) = (script.cost_of_turn(board), board.generation());
        let take = move |simulation: &mut Simulation<Play<_>>, turn: &Turn| {
            Ok(simulation.step_loop(&turn.through(&Cancellable(turn, canceller.as_ref()))))
        };
        let outcome = self.simulation.compute(&self.call.work, cost, take).await?;
        self.call.work.mark_begun();
        let time = std::mem::take(&mut self.simulation.busy);
        self.simulation.script.timeline.add_computing_time(time);
        metrics::counter!("lifestream_generations_total")
            .increment(self.simulation.board.generation().saturating_sub(before));
        Ok(match outcome {
            Ok(Pause::OutOfMemory(shortage)) => Err(shortage.into()),
            outcome => outcome,
        })
    }

    /// Takes turns until the goal is met, or until a `cancel`.
    async fn pursue(&mut self, goal: Goal, canceller: Option<Canceller>) -> Result<Result<()>> {
        self.simulation.script.goal = goal;
        loop {
            match self.take_turn(canceller.clone()).await? {
                Ok(Pause::Done) => return Ok(Ok(())),
                Ok(_) if canceller.as_ref().is_some_and(Canceller::has_cancelled) => {
                    return Ok(Err(Interrupted.into()));
                }
                Ok(_) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    /// Returns to the last generation that was reached, after work that failed or was cancelled.
    async fn go_back(&mut self) -> Result<()> {
        let script = &mut self.simulation.script;
        script.timeline.spoil();
        script.target = script.reached;
        script.camera = self.resources.camera(self.view, &self.call.work);
        self.pursue(Goal::Reach, None).await?
    }

    /// Runs by the clock for a turn, and on to the end of any stride or frame that it has begun.
    async fn run_clock(&mut self, commands: &Commands) -> Result<Pause> {
        let canceller = commands.canceller();
        let script = &mut self.simulation.script;
        if script.clock.paused && !(script.owes_frame && script.has_credit()) {
            return Ok(Pause::Done);
        }
        script.goal = Goal::Run;
        loop {
            // A frame that has begun must be finished, and single steps are quick enough to wait for.
            let script = &self.simulation.script;
            let may_cancel = script.clock.stride > 1 && !self.view.allow_parts;
            match self.take_turn(may_cancel.then(|| canceller.clone())).await? {
                Ok(pause) if self.simulation.script.is_between_frames(&self.simulation.board) => {
                    return Ok(pause);
                }
                Ok(_) => {}
                Err(error) if error.reason() == Reason::Cancelled => {
                    return self.go_back().await.map(|()| Pause::Yield);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Sends the answer that is owed, if there is one.
    async fn answer(&mut self) -> Result<()> {
        let Some((header, _)) = self.owed.take() else { return Ok(()) };
        let script = &mut self.simulation.script;
        script.header = Some(PlayResponse { commands_done: self.commands_done, ..header });
        // A new camera has nothing to take a delta from.
        script.camera = self.resources.camera(self.view, &self.call.work);
        self.pursue(Goal::Answer, None).await?
    }

    fn owed_header(&mut self) -> &mut PlayResponse {
        &mut self.owed.get_or_insert_default().0
    }

    /// Only an error that ends the stream is returned. A refusal goes to the client.
    async fn obey(
        &mut self,
        Command { request, wire_bytes, _memory }: Command,
        canceller: Canceller,
    ) -> Result<()> {
        self.commands_done += 1;
        let here = self.simulation.script.reached;
        let outcome = match request {
            Some(Request::Credit(count)) if self.simulation.script.credit.is_some() => {
                let script = &mut self.simulation.script;
                script.credit = script.credit.map(|credit| credit.saturating_add(count.into()));
                script.header =
                    Some(PlayResponse { commands_done: self.commands_done, ..Default::default() });
                return Ok(());
            }
            Some(Request::Credit(_)) => Err(Error::invalid("credit", "it needs a credit in start")),
            Some(Request::View(view)) => self.set_view(view).await?,
            Some(Request::Clock(clock)) => self.set_clock(clock),
            Some(Request::Step(count)) => {
                let outcome =
                    self.go_to("step", u128::from(here) + u128::from(count), canceller).await?;
                self.simulation.script.clock.paused |= outcome.is_ok();
                outcome
            }
            Some(Request::Seek(generation)) => {
                self.go_to("seek", generation.into(), canceller).await?
            }
            Some(Request::Edit(edit)) => self.edit(edit, wire_bytes).await?,
            Some(Request::Cancel(_)) => Ok(()),
            Some(Request::Start(_)) => {
                Err(Error::invalid("start", "it comes only once; open a new stream"))
            }
            None => {
                Err(Error::invalid("command", "it is missing, or is none that this server knows"))
            }
        };
        self.owed.get_or_insert_default().1 += 1;
        let Err(error) = outcome else { return Ok(()) };
        // The two messages have the same fields.
        self.owed_header().refusal = proto::Refusal::decode(Status::from(error).details()).ok();
        self.answer().await
    }

    fn set_clock(&mut self, new: proto::Clock) -> Result<()> {
        let speed = new.generations_per_second.unwrap_or(self.generations_per_second);
        request::pacer("clock.generations_per_second", speed)?;
        let Play { clock, reached, .. } = &mut self.simulation.script;
        clock.stride = new.stride.unwrap_or(clock.stride).max(1);
        clock.paused = new.paused.unwrap_or(clock.paused) || new.pause_at == Some(*reached);
        clock.pause_at = new.pause_at.or(clock.pause_at);
        clock.pacer = (speed > 0.0).then(|| Pacer::after_one_interval(speed / clock.stride as f64));
        self.generations_per_second = speed;
        Ok(())
    }

    /// The view is tried first, so that one whose frame is too large is refused.
    async fn set_view(&mut self, view: proto::View) -> Result<Result<()>> {
        let setup = self.simulation.board.setup();
        let (shape, rule) = (setup.shape, setup.rule.clone());
        let view = match request::view(Some(view))
            .and_then(|view| view.resolve(self.kind, shape, &rule))
        {
            Ok(view) => view,
            Err(error) => return Ok(Err(error)),
        };
        let mut camera = self.resources.camera(view, &self.call.work);
        let cost = camera.frame_cost(&self.simulation.board);
        let draw = move |simulation: &mut Simulation<_>, turn: &Turn| {
            Ok(camera.next_part(&simulation.board, turn).map(drop))
        };
        Ok(self.simulation.compute(&self.call.work, cost, draw).await?.map(|()| {
            self.view = view;
            self.info.encoding = reply::info(shape, &rule, view.encoding).encoding;
            let info = self.info.clone();
            self.owed_header().info.get_or_insert(info).encoding = self.info.encoding;
        }))
    }

    fn check_reachable(&self, field: &'static str, generation: u128) -> Result<u64> {
        match check_generation(generation).map_err(|error| error.in_field(field))? {
            early if early < self.first_generation => Err(Error::invalid(
                field,
                format!(
                    "{early} is before the board, which is generation {}",
                    self.first_generation
                ),
            )),
            generation => Ok(generation),
        }
    }

    async fn go_to(
        &mut self,
        field: &'static str,
        generation: u128,
        canceller: Canceller,
    ) -> Result<Result<()>> {
        match self.check_reachable(field, generation) {
            Ok(target) => self.simulation.script.target = target,
            Err(error) => return Ok(Err(error)),
        }
        let Err(error) = self.pursue(Goal::Reach, Some(canceller)).await? else {
            return Ok(Ok(()));
        };
        self.go_back().await?;
        Ok(if error.reason() == Reason::Cancelled { Ok(()) } else { Err(error.in_field(field)) })
    }

    /// Parses an edit, and puts it on the timeline. Returns its index there.
    async fn add_edit(&mut self, generation: u64, message: proto::Edit) -> Result<usize> {
        let (spec, resources) = (EditSpec::try_from(message)?, self.resources.clone());
        let (setup, scratch) =
            (self.simulation.board.setup().clone(), resources.board_account(&self.call.work));
        let cost = spec.cost();
        let read = move |turn: &Turn| {
            let account = scratch.sibling();
            let parsed =
                spec.read(setup.shape, &setup.rule, &resources.loader(&account, turn), &scratch)?;
            parsed.check_fits(&setup).map(|()| parsed)
        };
        let ParsedEdit { edit, warnings, .. } = self.call.work.run(cost, read).await?;
        self.edit_memory
            .grow_to(self.edit_memory.bytes() + EDIT_MEMORY_BYTES + edit.encoded_len() as u64)?;
        if !warnings.is_empty() {
            let info = self.info.clone();
            let known = &mut self.owed_header().info.get_or_insert(info).warnings;
            known.extend(
                warnings.into_iter().take(ParsedEdit::MAX_WARNINGS.saturating_sub(known.len())),
            );
        }
        let timeline = &self.simulation.script.timeline;
        let cost = cost_of(edit.encoded_len() + timeline.edits_after(generation), 4);
        let insert = move |simulation: &mut Simulation<Play<_>>, _: &Turn| {
            Ok(simulation.script.timeline.insert(generation, edit))
        };
        self.simulation.compute(&self.call.work, cost, insert).await
    }

    async fn edit(&mut self, message: proto::Edit, wire_bytes: u64) -> Result<Result<()>> {
        let (here, limit) = (self.simulation.script.reached, self.resources.max_request_bytes);
        let resume_bytes = self.resume_bytes + wire_bytes + EDIT_WIRE_BYTES;
        if let Some(expected) = message.generation.filter(|&expected| expected != here) {
            return Ok(Err(Error::invalid(
                "edit.generation",
                format!("the board is at {here}, not {expected}"),
            )));
        } else if resume_bytes > limit {
            let message = "with this edit, a start that lists them all would be over --max-request-bytes; start anew from a frame of the whole board";
            return Ok(Err(Reason::LimitExceeded
                .because(message)
                .with_limit(limit, "--max-request-bytes")
                .in_field("edit")));
        }
        let index = match self.add_edit(here, message).await {
            Ok(index) => index,
            Err(error) => return Ok(Err(error)),
        };
        let outcome = self.pursue(Goal::Reach, None).await?;
        if outcome.is_ok() {
            self.resume_bytes = resume_bytes;
        } else {
            self.simulation.script.timeline.remove(index);
            self.go_back().await?;
        }
        Ok(outcome)
    }
}
