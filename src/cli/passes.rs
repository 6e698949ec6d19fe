//! The passes that `lifestream run` makes over a board's generations, with their progress bars.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Outcome;
use super::connection::Connection;
use super::frame_stream::{FrameStream, Subject};
use super::print::follow;
use crate::proto::{BoardInfo, Frame, SimulateRequest, View};

/// Frames that only show progress are at least this far apart, so that they cost little.
const PROGRESS_STRIDE: u64 = 4096;
const PROGRESS_STEPS: u64 = 32;

/// A progress bar, which shows only on a terminal.
pub fn progress(length: Option<u64>, unit: &'static str) -> ProgressBar {
    let template = match length {
        Some(_) => "{spinner} {wide_bar} {human_pos} of {human_len} {msg}, {elapsed}",
        None => "{spinner} {human_pos} {msg}, {elapsed}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length.unwrap_or(0))
        .with_style(style)
        .with_message(unit)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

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
        let mut last = self.start;
        let count = |parts: Vec<Frame>| {
            last = parts[0].generation();
            bar.set_position(last - self.start);
            take(parts).map(|()| true)
        };
        self.follow(request, count).await.map(|()| last)
    }

    /// The frame of one generation. Those on the way only show the progress.
    pub async fn frame_at(&self, generation: u64, view: View) -> Outcome<Vec<Frame>> {
        // A power of two, since HashLife jumps fastest by those.
        let stride =
            ((generation - self.start) / PROGRESS_STEPS).next_power_of_two().max(PROGRESS_STRIDE);
        let request = SimulateRequest {
            board: self.request.board.clone(),
            view: Some(view),
            start_generation: Some(generation.min(self.start + stride)),
            end_generation: Some(generation),
            stride,
            ..SimulateRequest::default()
        };
        let bar = progress(Some(generation - self.start), "generations");
        let mut newest = Vec::new();
        let keep = |parts: Vec<Frame>| {
            bar.set_position(parts[0].generation() - self.start);
            newest = parts;
            Ok(true)
        };
        self.follow(request, keep).await.map(|()| newest)
    }
}
