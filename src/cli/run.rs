//! `lifestream run`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::board::{BoardFlags, Input};
use super::connection::{Connection, ConnectionFlags, Store};
use super::feed::{Feed, Subject};
use super::output::Output;
use super::print::{PrintFlags, follow, rate};
use super::{Outcome, viewer};
use crate::proto::{Encoding, Frame, SimulateRequest, View};

const EXAMPLES: &str = "\
Examples:
  lifestream run gosper-gun
  lifestream run --soup 200x100 --topology torus --until-settled
  lifestream run glider --generations 4 --json
  lifestream run breeder.rle --generations 1000000 --output later.mc
  cat board.csv | lifestream run - --generations 1";

/// Frames that only show progress are at least this far apart, so that they cost little.
const PROGRESS_STRIDE: u64 = 4096;
const PROGRESS_STEPS: u64 = 32;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    #[command(flatten)]
    board: BoardFlags,

    /// Stop after this many generations [default: never]
    #[arg(long, short = 'n', value_name = "N")]
    generations: Option<u64>,

    /// Generations between frames
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    stride: u64,

    /// Frames a second; 0 is as fast as possible [default: 20 on a terminal, else 0]
    #[arg(long, value_parser = rate)]
    fps: Option<f64>,

    /// Stop once the board has died out or repeated
    #[arg(long)]
    until_settled: bool,

    /// Write only the last board, as .rle, .mc, .cells, .lif, .json or .csv, perhaps with .gz
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    print: PrintFlags,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// It shows only on a terminal.
fn progress(length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{spinner} {wide_bar} {human_pos} of {human_len} generations, {elapsed}",
        None => "{spinner} {human_pos} generations, {elapsed}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length.unwrap_or(0))
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

impl Run {
    pub async fn execute(self) -> Outcome {
        if self.output.is_some() && self.generations.is_none() && !self.until_settled {
            let advice = "--output needs a last board: give --generations (0 only converts) or --until-settled";
            return Err(advice.to_owned().into());
        }
        let input = self.board.read()?;
        self.connection
            .with(Store::None, async |connection| self.run(&connection, input).await)
            .await
    }

    async fn run(&self, connection: &Connection, input: Input) -> Outcome {
        let output = self.output.as_deref().map(Output::create).transpose()?;
        let (info, first) = input.first_frame(connection, Encoding::None).await?;
        let start = first.generation();
        let request = SimulateRequest {
            board: Some(input.board),
            view: Some(self.print.view()),
            end_generation: self.generations.map(|count| start.saturating_add(count)),
            stride: self.stride,
            frames_per_second: self.fps.unwrap_or(0.0),
            max_frames_per_message: 256,
            stop_when_settled: self.until_settled,
            start_generation: None,
        };
        let feed = |request| Feed::new(connection, Subject::Simulation(request));
        let mut last = request.end_generation.unwrap_or(start);
        if output.is_none() && !self.print.are_given() && std::io::stdout().is_terminal() {
            let request =
                SimulateRequest { frames_per_second: self.fps.unwrap_or(20.0), ..request };
            return viewer::show(connection, Subject::Simulation(request), input.name, info, first)
                .await;
        } else if output.is_none() || self.print.are_given() {
            let print = |parts: Vec<_>| {
                last = parts.first().map_or(last, Frame::generation);
                self.print.print(parts).map(|()| true)
            };
            follow(feed(request.clone()), print).await?;
        } else if self.until_settled {
            let (numbers, bar) =
                (View { encoding: Encoding::None.into(), ..View::default() }, progress(None));
            let count = |parts: Vec<Frame>| {
                last = parts[0].generation();
                bar.set_position(last - start);
                Ok(true)
            };
            follow(feed(SimulateRequest { view: Some(numbers), ..request.clone() }), count).await?;
        }

        let Some(output) = output else { return Ok(()) };
        // A power of two, which is what HashLife likes best.
        let stride = ((last - start) / PROGRESS_STEPS).next_power_of_two().max(PROGRESS_STRIDE);
        let request = SimulateRequest {
            board: request.board,
            view: Some(output.view()),
            start_generation: Some(last.min(start + stride)),
            end_generation: Some(last),
            stride,
            ..SimulateRequest::default()
        };
        let (bar, mut newest) = (progress(Some(last - start)), Vec::new());
        let keep = |parts: Vec<Frame>| {
            bar.set_position(parts[0].generation() - start);
            newest = parts;
            Ok(true)
        };
        follow(feed(request), keep).await?;
        drop(bar);
        output.write(&info, newest)
    }
}
