//! A `Play` stream, a command at a time.

use lifestream::proto::play_request::Command;
use lifestream::proto::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::{Life, PATIENCE};

pub struct Playing {
    requests: Option<mpsc::UnboundedSender<PlayRequest>>,
    pub responses: Streaming<PlayResponse>,
    pub sent: u64,
}

pub fn paused(board: Board, view: View) -> Start {
    let clock = Some(Clock { paused: Some(true), ..Clock::default() });
    Start { board: Some(board), view: Some(view), clock, ..Start::default() }
}

impl Playing {
    /// With the answer to `start` read already.
    pub async fn start(life: &Life, start: Start) -> Self {
        let (requests, queue) = mpsc::unbounded_channel();
        let responses =
            life.clone().play(UnboundedReceiverStream::new(queue)).await.unwrap().into_inner();
        let mut playing = Self { requests: Some(requests), responses, sent: 0 };
        playing.ask(Command::Start(start)).await;
        playing
    }

    pub fn send(&mut self, command: Command) {
        self.sent += 1;
        self.requests.as_ref().unwrap().send(PlayRequest { command: Some(command) }).unwrap();
    }

    pub fn stop_sending(&mut self) {
        self.requests = None;
    }

    pub async fn next(&mut self) -> PlayResponse {
        tokio::time::timeout(PATIENCE, self.responses.message()).await.unwrap().unwrap().unwrap()
    }

    /// The first message with a frame that comes after the command.
    pub async fn ask(&mut self, command: Command) -> PlayResponse {
        self.send(command);
        loop {
            let response = self.next().await;
            if response.commands_done == self.sent && !response.frames.is_empty() {
                return response;
            }
        }
    }

    pub async fn frame_after(&mut self, command: Command) -> Frame {
        self.ask(command).await.frames.remove(0)
    }
}
