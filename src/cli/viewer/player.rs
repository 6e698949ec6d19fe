//! The viewer's `Play` stream. After a dropped connection it starts anew, and seeks to where it was.

use std::collections::VecDeque;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use crate::cli::connection::Connection;
use crate::cli::failure::describe;
use crate::cli::frame_stream::{Event, GIVE_UP_AFTER};
use crate::cli::retry::{RETRY_DELAY, is_transient};
use crate::proto::play_request::Command;
use crate::proto::{Board, Clock, PlayRequest, PlayResponse, Start, View};

/// One frame may be on its way while another is drawn, and no more, so the picture never lags.
const CREDIT: u32 = 2;

pub struct Player {
    connection: Connection,
    board: Option<Board>,
    view: View,
    pub clock: Clock,
    /// Of the last frame, or of the last seek while that has no answer.
    pub generation: u64,
    requests: mpsc::UnboundedSender<PlayRequest>,
    responses: BoxStream<'static, Result<PlayResponse, Status>>,
    sent: u64,
    /// The numbers of the commands that have yet to be answered.
    unanswered: VecDeque<u64>,
    /// The number of the command that set the view. Earlier frames show another.
    view_command: u64,
    /// The number of the seek that brings a new stream to where the last one was.
    resume_command: u64,
    failing_since: Option<Instant>,
}

impl Player {
    pub fn new(
        connection: &Connection,
        board: Option<Board>,
        view: View,
        clock: Clock,
        generation: u64,
    ) -> Self {
        let mut player = Self {
            connection: connection.clone(),
            board,
            view,
            clock,
            generation,
            requests: mpsc::unbounded_channel().0,
            responses: stream::pending().boxed(),
            sent: 0,
            unanswered: VecDeque::new(),
            view_command: 0,
            resume_command: 0,
            failing_since: None,
        };
        player.open(std::future::ready(()).boxed());
        player
    }

    fn open(&mut self, delay: BoxFuture<'static, ()>) {
        let ((requests, queue), mut life) = (mpsc::unbounded_channel(), self.connection.life());
        let opening = async move {
            delay.await;
            life.play(UnboundedReceiverStream::new(queue)).await.map(tonic::Response::into_inner)
        };
        (self.requests, self.responses) = (requests, stream::once(opening).try_flatten().boxed());
        (self.sent, self.unanswered) = (0, VecDeque::new());
        let (board, view, paused) =
            (self.board.clone(), Some(self.view), Clock { paused: Some(true), ..Clock::default() });
        self.send(Command::Start(Start {
            board,
            view,
            clock: Some(paused),
            credit: Some(CREDIT),
            edits: Vec::new(),
        }));
        self.seek(self.generation);
        (self.view_command, self.resume_command) = (self.sent, self.sent);
        self.send_clock();
    }

    fn send(&mut self, command: Command) {
        self.sent += 1;
        self.unanswered.extend((!matches!(command, Command::Credit(_))).then_some(self.sent));
        // If the stream has failed, its error is about to be read.
        drop(self.requests.send(PlayRequest { command: Some(command) }));
    }

    pub fn set_view(&mut self, view: View) {
        self.view = view;
        self.send(Command::View(view));
        self.view_command = self.sent;
    }

    pub fn send_clock(&mut self) {
        self.send(Command::Clock(self.clock));
    }

    pub fn seek(&mut self, generation: u64) {
        self.generation = generation;
        self.send(Command::Seek(generation));
    }

    /// Ends a stride that is taking long. A resume goes on, or the place would be lost.
    pub fn cancel(&mut self) {
        if !self.unanswered.contains(&self.resume_command) {
            self.send(Command::Cancel(Default::default()));
        }
    }

    /// It is safe to drop the future, and to call this again.
    pub async fn next(&mut self) -> Result<Event, Status> {
        loop {
            let cut_short = || Err(Status::unavailable("the stream was cut short"));
            let mut response = match self.responses.next().await.unwrap_or_else(cut_short) {
                Ok(response) => response,
                Err(status) => {
                    let since = *self.failing_since.get_or_insert_with(Instant::now);
                    if !is_transient(&status) || since.elapsed() > GIVE_UP_AFTER {
                        return Err(status);
                    }
                    self.open(tokio::time::sleep(RETRY_DELAY).boxed());
                    return Ok(Event::Interrupted(describe(&status)));
                }
            };
            if let Some(generation) = response.generation_reached {
                return Ok(Event::Progress(generation));
            }
            let Some(frame) = response.frames.pop() else { continue };
            let waiting = self.unanswered.len();
            self.unanswered.retain(|&number| number > response.commands_done);
            if self.unanswered.len() == waiting {
                self.send(Command::Credit(1));
            }
            if self.unanswered.is_empty() {
                (self.generation, self.failing_since) = (frame.generation(), None);
            }
            if let Some(refusal) = response.refusal {
                return Err(Status::new(refusal.code.into(), refusal.message));
            } else if response.commands_done >= self.view_command {
                return Ok(Event::Frame(vec![frame]));
            }
        }
    }
}
