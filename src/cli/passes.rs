//! The passes that `lifestream run` makes over a board's generations, with their progress bars.

use super::Outcome;
use super::connection::Connection;
use super::frame_stream::{FrameStream, Subject};
use super::print::{follow, follow_with};
use super::progress::progress;
use crate::proto::{BoardInfo, Frame, SimulateRequest, View};

/// A board that the server has accepted, and the frames that are wanted of it.
pub struct Passes<'a> {
    pub connection: &'a Connection,
    pub request: SimulateRequest,
    pub info: BoardInfo,
    pub start: u64,
}

impl Passes<'_> {
    pub async fn follow(
        &self,
        request: SimulateRequest,
        show: impl FnMut(Vec<Frame>) -> Outcome<bool>,
    ) -> Outcome {
        follow(FrameStream::new(self.connection, Subject::Simulation(request)), show).await
    }

    /// Calls `take` with every frame in `view`, unpaced, and returns the last frame's generation.
    pub async fn each_frame(
        &self,
        view: View,
        mut take: impl FnMut(Vec<Frame>) -> Outcome,
    ) -> Outcome<u64> {
        let request =
            SimulateRequest { view: Some(view), frames_per_second: 0.0, ..self.request.clone() };
        let bar = progress(request.end_generation.map(|end| end - self.start), "generations");
        let show_progress = |generation: u64| bar.set_position(generation - self.start);
        let mut last = self.start;
        let count = |parts: Vec<Frame>| {
            last = parts[0].generation();
            show_progress(last);
            take(parts).map(|()| true)
        };
        let frames = FrameStream::new(self.connection, Subject::Simulation(request));
        follow_with(frames, count, |reached| reached.into_iter().for_each(show_progress))
            .await
            .map(|()| last)
    }

    pub async fn frame_at(&self, generation: u64, view: View) -> Outcome<Vec<Frame>> {
        let request = SimulateRequest {
            board: self.request.board.clone(),
            view: Some(view),
            start_generation: Some(generation),
            end_generation: Some(generation),
            ..SimulateRequest::default()
        };
        let mut frame = Vec::new();
        let keep = |parts| {
            frame = parts;
            Ok(true)
        };
        self.follow(request, keep).await.map(|()| frame)
    }
}
