//! Frames and messages on standard output, as text or as JSON.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::Once;

use clap::Args;
use prost::Message;
use prost_reflect::DynamicMessage;

use super::Outcome;
use super::choice::choice;
use super::failure::{note, printable};
use super::frame_stream::{Event, FrameStream};
use super::progress::progress;
use super::raster::Raster;
use super::words::describe_end;
use crate::proto::{self, BoardInfo, Encoding, Frame, Rect, View, frame::Cells};

#[derive(Args)]
#[command(next_help_heading = "Printed frames")]
pub struct PrintFlags {
    /// Print proto3 JSON, a message a line
    #[arg(long)]
    pub json: bool,

    /// The form of the cells [default: grid, or rle for more than two states; with --json, the server's choice]
    #[arg(long, value_parser = choice::<Encoding>("Encoding"))]
    encoding: Option<Encoding>,

    /// Only these cells
    #[arg(long, value_name = "X,Y,W,H", value_parser = viewport, allow_hyphen_values = true)]
    pub viewport: Option<Rect>,
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("write a number from 0 up")
}

fn viewport(text: &str) -> Result<Rect, &'static str> {
    let read = || {
        let [x, y, width, height] = text.split(',').collect::<Vec<_>>().try_into().ok()?;
        Some(Rect {
            x: x.parse().ok()?,
            y: y.parse().ok()?,
            width: width.parse().ok()?,
            height: height.parse().ok()?,
        })
    };
    read().ok_or("write four numbers, as in -10,-10,80,40")
}

/// A message of package `life.v1` as one line of proto3 JSON.
pub fn json(name: &str, message: &impl Message) -> Outcome<String> {
    let descriptor = proto::DESCRIPTORS.get_message_by_name(&format!("life.v1.{name}"));
    let mut dynamic =
        DynamicMessage::new(descriptor.ok_or_else(|| format!("there is no message {name}"))?);
    dynamic.transcode_from(message).map_err(|error| error.to_string())?;
    Ok(serde_json::to_string(&dynamic).map_err(|error| error.to_string())?)
}

pub fn line(text: &str) -> Outcome {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}

/// Output for programs, which is left exactly as it is unless it goes to a terminal.
pub fn data(bytes: &[u8]) -> Outcome {
    match io::stdout().is_terminal() {
        true => line(String::from_utf8_lossy(bytes).trim_end()),
        false => Ok(io::stdout().write_all(bytes)?),
    }
}

/// The rows of states of a rectangle that came in parts.
pub fn rows(parts: &[Frame]) -> Vec<Vec<u8>> {
    let (mut rows, mut left) = (Vec::<Vec<u8>>::new(), None);
    for part in parts {
        let (x, piece): (_, Vec<Vec<u8>>) = match (&part.cells, Raster::of(part)) {
            (Some(Cells::Grid(grid)), _) => (
                grid.x,
                grid.rows
                    .iter()
                    .map(|row| row.bytes().map(|cell| (cell == b'O').into()).collect())
                    .collect(),
            ),
            (_, Some(raster)) => {
                let row = |y| (0..raster.width).map(|x| raster.state(x, y)).collect();
                (raster.x, (0..raster.height).map(row).collect())
            }
            _ => continue,
        };
        let continues_a_row = x != *left.get_or_insert(x);
        match rows.last_mut().filter(|_| continues_a_row) {
            Some(row) => row.extend(piece.concat()),
            None => rows.extend(piece),
        }
    }
    rows
}

pub fn with_commas(states: &[u8]) -> String {
    let mut text = String::new();
    for state in states {
        let _ = write!(text, "{state},");
    }
    text.pop();
    text
}

/// The cells of a frame as text: a picture, a point a line, or the pattern itself.
pub fn cells_text(parts: Vec<Frame>, origin: (i64, i64)) -> String {
    let mut text = String::new();
    if let Some(warning) = parts.first().map(|part| &part.warning).filter(|text| !text.is_empty()) {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| note(&format!("warning: {warning}")));
    }
    for part in &parts {
        match &part.cells {
            Some(Cells::Pattern(piece)) => text += piece,
            Some(Cells::Points(points)) => {
                let cells = points.x.iter().zip(&points.y);
                for (index, (x, y)) in cells.enumerate() {
                    text += &format!("{} {}", x - origin.0, y - origin.1);
                    text.extend(points.states.get(index).map(|state| format!(" {state}")));
                    text.push('\n');
                }
            }
            _ => {}
        }
    }
    let are_states = parts.iter().any(|part| matches!(part.cells, Some(Cells::States(_))));
    let picture =
        |row: &[u8]| row.iter().map(|&state| if state == 0 { '.' } else { 'O' }).collect();
    text.extend(
        rows(&parts)
            .iter()
            .map(|row| if are_states { with_commas(row) } else { picture(row) } + "\n"),
    );
    text
}

/// The end of a frame's heading, if its rows do not start at the origin.
pub fn corner_note(frame: &Frame) -> String {
    match frame.cells {
        Some(
            Cells::Grid(proto::Grid { x, y, .. })
            | Cells::Bitmap(proto::Bitmap { x, y, .. })
            | Cells::States(proto::States { x, y, .. }),
        ) if (x, y) != (0, 0) => {
            format!(", from ({x}, {y})")
        }
        _ => String::new(),
    }
}

fn plain(parts: Vec<Frame>) -> String {
    let Some(first) = parts.first() else { return String::new() };
    let mut heading =
        format!("generation {}, population {}", first.generation(), first.population());
    heading.extend(first.revision.map(|revision| format!(", revision {revision}")));
    heading += &corner_note(first);
    match first.cells {
        None => heading,
        Some(_) => format!("{heading}\n{}\n", cells_text(parts, (0, 0)).trim_end()),
    }
}

impl PrintFlags {
    /// Whether `--json` or `--encoding` was given.
    pub fn has_format(&self) -> bool {
        self.json || self.encoding.is_some()
    }

    /// Whether the user asked for printed frames, even on a terminal.
    pub fn are_given(&self) -> bool {
        self.has_format() || self.viewport.is_some()
    }

    pub fn view(&self, info: &BoardInfo) -> View {
        let default = match info.states {
            _ if self.json => Encoding::Unspecified,
            ..=2 => Encoding::Grid,
            _ => Encoding::Rle,
        };
        View {
            encoding: self.encoding.unwrap_or(default).into(),
            viewport: self.viewport,
            allow_parts: true,
            ..View::default()
        }
    }

    pub fn print(&self, parts: Vec<Frame>) -> Outcome {
        if self.json {
            return parts.iter().try_for_each(|part| line(&json("Frame", part)?));
        }
        line(&plain(parts))
    }
}

/// Passes each frame to `show`, until the stream ends or `show` returns false. While a frame is
/// long in coming, a terminal shows the generation reached.
pub async fn follow(frames: FrameStream, show: impl FnMut(Vec<Frame>) -> Outcome<bool>) -> Outcome {
    let mut spinner = None;
    let show_progress = |reached| match reached {
        Some(generation) => {
            spinner.get_or_insert_with(|| progress(None, "generations")).set_position(generation)
        }
        None => spinner.take().into_iter().for_each(|spinner| spinner.finish_and_clear()),
    };
    follow_with(frames, show, show_progress).await
}

/// `show_progress` takes each generation that long work reaches, and None when a frame has come.
pub async fn follow_with(
    mut frames: FrameStream,
    mut show: impl FnMut(Vec<Frame>) -> Outcome<bool>,
    mut show_progress: impl FnMut(Option<u64>),
) -> Outcome {
    loop {
        match frames.next().await? {
            Event::Frame(parts) => {
                show_progress(None);
                if !show(parts)? {
                    return Ok(());
                }
                // Yield, so that an always-ready stream cannot starve signal handling.
                tokio::task::coop::consume_budget().await;
            }
            Event::Session(session) => {
                session.error.into_iter().for_each(|error| note(&error.message))
            }
            Event::Progress(generation) => show_progress(Some(generation)),
            Event::Interrupted(cause) => note(&format!("{cause}; resuming")),
            Event::End(end) => {
                describe_end(&end).inspect(|words| note(words));
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_come_in_pieces_are_joined() {
        let pieces =
            [(5, 0, "O."), (7, 0, ".O"), (9, 0, "O"), (5, 1, ".."), (7, 1, "OO"), (9, 1, ".")];
        let parts = pieces.map(|(x, y, row)| {
            let grid = proto::Grid { x, y, rows: vec![row.into()] };
            Frame { cells: Some(Cells::Grid(grid)), ..Frame::default() }
        });
        assert_eq!(cells_text(parts.into(), (0, 0)), "O..OO\n..OO.\n");
    }
}
