//! `lifestream run`.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::board::{BoardFlags, Input};
use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::in_file;
use super::frame_stream::{Subject, numbers_only};
use super::output::{Animation, Canvas, Credits, Format, ImageFlags, Output, Snapshot};
use super::passes::Passes;
use super::print::{PrintFlags, rate};
use super::{Failure, Outcome, viewer};
use crate::files;
use crate::proto::{Encoding, Frame, Rect, SimulateRequest};

const EXAMPLES: &str = "\
Examples:
  lifestream run gosper-gun
  lifestream run --soup 200x100 --topology torus --until-settled
  lifestream run glider --generations 4 --json
  lifestream run breeder.rle --generations 1000000 --output later.mc
  lifestream run gosper-gun --generations 119 --output gun.gif
  lifestream run acorn --generations 5206 --populations acorn.csv
  cat board.csv | lifestream run - --generations 1";

const MAX_GIF_FRAMES: u64 = 10_000;
/// A larger area is zoomed out.
const MAX_GIF_SIDE_CELLS: u64 = 1024;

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

    /// Frames a second; 0 is as fast as possible [default: 20 on a terminal and in a .gif, else 0]
    #[arg(long, value_parser = rate)]
    fps: Option<f64>,

    /// Stop once the board has died out or repeated, apart from ships that escape
    #[arg(long)]
    until_settled: bool,

    /// Write the last board as .rle, .mc, .cells, .lif, .json, .csv or .png, perhaps with .gz, or
    /// every frame as .gif
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    image: ImageFlags,

    /// Write each frame's generation and population as CSV; - is standard output
    #[arg(long, value_name = "FILE")]
    populations: Option<PathBuf>,

    #[command(flatten)]
    print: PrintFlags,

    #[command(flatten)]
    connection: ConnectionFlags,
}

fn union(a: Rect, b: Rect) -> Rect {
    let (x, y) = (a.x.min(b.x), a.y.min(b.y));
    let width = (a.x.abs_diff(x) + a.width).max(b.x.abs_diff(x) + b.width);
    Rect { x, y, width, height: (a.y.abs_diff(y) + a.height).max(b.y.abs_diff(y) + b.height) }
}

impl Run {
    pub async fn execute(self) -> Outcome {
        let is_endless = self.generations.is_none() && !self.until_settled;
        for (flag, path) in
            [("--output", self.output.as_deref()), ("--populations", self.populations_file())]
        {
            if path.is_some() && is_endless {
                let advice = "give --generations (0 only converts) or --until-settled";
                return Err(format!("{flag} needs a last board: {advice}").into());
            }
        }
        let input = self.board.read()?;
        self.connection
            .with(EmbeddedStore::None, async |connection| self.run(&connection, input).await)
            .await
    }

    fn populations_file(&self) -> Option<&Path> {
        self.populations.as_deref().filter(|path| path.as_os_str() != "-")
    }

    async fn run(&self, connection: &Connection, input: Input) -> Outcome {
        let output = self.output.as_deref().map(Output::new).transpose()?;
        let (info, first) = input.first_frame(connection, Encoding::None).await?;
        let start = first.generation();
        let request = SimulateRequest {
            board: Some(input.board.clone()),
            view: Some(self.print.view(&info)),
            end_generation: self.generations.map(|count| start.saturating_add(count)),
            stride: self.stride,
            frames_per_second: self.fps.unwrap_or(0.0),
            max_frames_per_message: 256,
            stop_when_settled: self.until_settled,
            stop_when_escaping: self.until_settled,
            ..SimulateRequest::default()
        };
        let saves = output.is_some() || self.populations.is_some();
        if !saves && !self.print.are_given() && std::io::stdout().is_terminal() {
            let request =
                SimulateRequest { frames_per_second: self.fps.unwrap_or(20.0), ..request };
            return viewer::show(connection, Subject::Simulation(request), input.name, info, first)
                .await;
        }

        let passes = Passes { connection, request, info, start };
        // With --output, --viewport says what to save, and does not ask for printed frames.
        let prints = !saves
            || if output.is_some() { self.print.has_format() } else { self.print.are_given() };
        let mut last = passes.request.end_generation.filter(|_| !self.until_settled);
        if prints {
            last = unless_pipe_closed(self.print_frames(&passes).await)?.or(last);
        }
        if self.populations.is_some() {
            last = unless_pipe_closed(self.write_populations(&passes).await)?.or(last);
        }
        let Some(output) = output else { return Ok(()) };
        let contents = match output.format {
            Format::Gif => self.animate(&passes).await?,
            format => {
                let credits = Credits::of(&input.file(), passes.info.format());
                self.last_board(&passes, format, last, &credits).await?
            }
        };
        output.save(&contents)
    }

    /// Returns the last frame's generation.
    async fn print_frames(&self, passes: &Passes<'_>) -> Outcome<u64> {
        let mut last = passes.start;
        let print = |parts: Vec<Frame>| {
            last = parts[0].generation();
            self.print.print(parts).map(|()| true)
        };
        passes.follow(passes.request.clone(), print).await.map(|()| last)
    }

    /// Returns the last frame's generation.
    async fn write_populations(&self, passes: &Passes<'_>) -> Outcome<u64> {
        let write = async |file: &mut dyn Write| {
            let mut file = BufWriter::new(file);
            writeln!(file, "generation,population")?;
            let row = |parts: Vec<Frame>| {
                Ok(writeln!(file, "{},{}", parts[0].generation(), parts[0].population())?)
            };
            let last = passes.each_frame(numbers_only(false), row).await?;
            Ok(file.flush().map(|()| last)?)
        };
        let Some(path) = self.populations_file() else {
            return write(&mut std::io::stdout()).await;
        };
        let mut draft = files::draft(path).map_err(|error| in_file(path, error))?;
        let last = write(&mut draft).await?;
        draft.commit().map(|()| last).map_err(|error| in_file(path, error))
    }

    async fn last_board(
        &self,
        passes: &Passes<'_>,
        format: Format,
        last: Option<u64>,
        credits: &Credits,
    ) -> Outcome<Vec<u8>> {
        let last = match last {
            Some(last) => last,
            None => passes.each_frame(numbers_only(false), |_| Ok(())).await?,
        };
        let mut life = None;
        if format == Format::Png
            && self.print.viewport.is_none()
            && passes.info.width.min(passes.info.height) == 0
        {
            life = passes
                .frame_at(last, numbers_only(true))
                .await?
                .first()
                .and_then(|frame| frame.bounds);
        }
        let snapshot = Snapshot::new(format, &passes.info, self.print.viewport, life, &self.image)?;
        snapshot.contents(&passes.info, passes.frame_at(last, snapshot.view()).await?, credits)
    }

    /// A first pass finds what the picture must cover.
    async fn animate(&self, passes: &Passes<'_>) -> Outcome<Vec<u8>> {
        let (mut life, mut count) = (None, 0);
        let measure = |parts: Vec<Frame>| {
            life = life.into_iter().chain(parts[0].bounds).reduce(union);
            count += 1;
            if count > MAX_GIF_FRAMES {
                let advice = "give fewer --generations, or a --stride";
                return Err(format!("a .gif has at most {MAX_GIF_FRAMES} frames; {advice}").into());
            }
            Ok(())
        };
        passes.each_frame(numbers_only(true), measure).await?;
        let canvas =
            Canvas::new(&passes.info, self.print.viewport, life, MAX_GIF_SIDE_CELLS, &self.image)?;
        let view = canvas.view();
        let mut animation = Animation::new(canvas, self.fps.unwrap_or(20.0))?;
        passes.each_frame(view, |parts| animation.add(&parts)).await?;
        animation.finish()
    }
}

/// Ignores a broken pipe on standard output, so that the output files are still written.
fn unless_pipe_closed<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Failure::PipeClosed) => Ok(None),
        outcome => outcome.map(Some),
    }
}
